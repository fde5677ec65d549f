"""Schemas of suites, methods and records."""
