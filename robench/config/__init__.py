"""Schemas of suites and methods."""
