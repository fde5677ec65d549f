"""A generator is a recipe: a search, proposers and constraints, run by one batching driver."""

from robench.generators.parts import Constraint, Proposer, Recipe, Search
from robench.generators.task import Steps, Task

__all__ = ["Constraint", "Proposer", "Recipe", "Search", "Steps", "Task"]
