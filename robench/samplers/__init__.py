"""A sampler is a score function over a pool. Selection is written once, here."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from robench.errors import InputError
from robench.text.words import Fields

Array = np.ndarray


@dataclass
class Pool:
    texts: Sequence[Fields]
    labels: Sequence[str]
    classes: Sequence[str]
    """The order of the columns of `probabilities`."""
    probabilities: Array
    rng: np.random.Generator
    embed: Callable[[], Array]
    signals: Mapping[str, Array] = field(default_factory=dict)
    """Those that the sampler `needs`. Each is an attribute too."""

    def __getattr__(self, name: str) -> Array:
        if name not in self.signals:
            raise AttributeError(f"The pool has no {name}. Is it among the sampler's `needs`?")
        return self.signals[name]

    @cached_property
    def embeddings(self) -> Array:
        """Sentence vectors, for samplers registered with `needs=["probabilities", "embeddings"]`."""
        return self.embed()


def select(
    scores: Array, pool_size: int, size: int, taken: Collection[int] = (), labels: Sequence[str] | None = None
) -> list[int]:
    """The indices of the highest scores. Ties go to the earlier row, and rows stand in the order of their hashes.

    With `labels`, the classes take turns, for as long as each has rows.
    """
    scores = np.asarray(scores, dtype=float)
    if scores.shape != (pool_size,) or np.isnan(scores).any():
        raise InputError(f"A sampler must return one number for each of the {pool_size} rows, and no NaN.")
    ranked = [index for index in np.argsort(-scores, kind="stable").tolist() if index not in taken]
    if labels:
        turns, passed = {}, Counter[str]()
        for index in ranked:
            turns[index] = passed[labels[index]]
            passed[labels[index]] += 1
        ranked.sort(key=turns.__getitem__)
    return ranked[:size]


def same_samplers(names: Collection[str], labels: Sequence[str]) -> str | None:
    """A remark, if some of these are bound to choose the same rows."""
    twins = sorted({"entropy", "least-confidence", "margin"}.intersection(names))
    if len(labels) != 2 or len(twins) < 2:
        return None
    return f"With two classes, the samplers {' and '.join(twins)} put rows in the same order, so they are one choice."
