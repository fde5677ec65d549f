"""Intervals, tests and other arithmetic."""
