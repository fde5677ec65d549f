"""Searches. Each is a Python generator over one example that yields requests and returns a draft."""

from robench.generators.searches import greedy, guided, noise, population, rewriting

__all__ = ["greedy", "guided", "noise", "population", "rewriting"]
