"""The four samplers of Luu 2023. Each scores from 0 (certain) to 1."""

import numpy as np

from robench.registry import samplers
from robench.samplers import Array, Pool


@samplers.register("random", needs=[])
def random(pool: Pool) -> Array:
    """Draw uniformly: the control for the other samplers."""
    return pool.rng.random(len(pool.texts))


@samplers.register("margin", seeded=False)
def margin(pool: Pool) -> Array:
    """Prefer examples whose two likeliest classes are close."""
    second, first = np.sort(pool.probabilities, axis=1)[:, -2:].T
    return 1 - (first - second)


@samplers.register("least-confidence", seeded=False)
def least_confidence(pool: Pool) -> Array:
    """Prefer examples whose likeliest class has a low probability."""
    classes = len(pool.classes)
    return (1 - pool.probabilities.max(axis=1)) * classes / (classes - 1)


@samplers.register("entropy", seeded=False)
def entropy(pool: Pool) -> Array:
    """Prefer examples whose probabilities are spread over all classes."""
    shares = pool.probabilities
    return -(shares * np.log(np.where(shares > 0, shares, 1))).sum(axis=1) / np.log(len(pool.classes))
