"""Sampling by Du et al.'s shortcut degree."""

from robench.registry import samplers
from robench.samplers import Array, Pool


@samplers.register("shortcut", needs=["degrees"], seeded=False)
def shortcut(pool: Pool) -> Array:
    """Prefer examples that the base model solves by a shortcut. The suite needs a base recipe."""
    assert pool.degrees is not None
    return pool.degrees
