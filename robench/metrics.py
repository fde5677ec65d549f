"""A metric turns per-example outcomes into a `Statistic`, from which its value and intervals follow."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Statistic(NamedTuple):
    """A formula over the sums of per-example terms, so that any group of rows is quick to leave out."""

    terms: np.ndarray | csr_array
    """One row for each example; all zero where an example does not count."""
    formula: Callable[[np.ndarray], np.ndarray]
    """Takes sums along its last axis."""
    bounds: tuple[float, float] = (0, 1)
    is_proportion: bool = False
    from_counts: float = 1
    """The weight of the Bonett-Price adjustment. 0 for the mean of a continuous value."""

    @property
    def value(self) -> float | None:
        if not abs(self.terms).sum():
            return None
        return float(self.formula(self.terms.sum(axis=0)))

    def within(self, rows: np.ndarray) -> Statistic:
        return self._replace(terms=self.terms * rows[:, None])


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Zero where the denominator is."""
    return numerator / np.where(denominator == 0, np.inf, denominator)


def mean(
    values: np.ndarray, where: np.ndarray | bool = True, bounds: tuple[float, float] = (-np.inf, np.inf)
) -> Statistic:
    """The mean over the rows in `where` that have a value. The mean of booleans is a proportion."""
    counted = ~np.isnan(values) & where
    terms = np.stack([np.where(counted, values, 0), counted], axis=1).astype(float)
    is_proportion = values.dtype == bool
    bounds = (0, 1) if is_proportion else bounds
    return Statistic(terms, lambda sums: ratio(sums[..., 0], sums[..., 1]), bounds, is_proportion, is_proportion)
