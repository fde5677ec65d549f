"""95% intervals that leave related rows out together (a jackknife) and count the spread between seeds.

Nothing here is random, so a table can be rebuilt to the last digit.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import chdtri, stdtrit
lazy from scipy.sparse import csr_array

from robench.metrics import Statistic

# A true difference of this many half-widths is found four times in five: (1.96 + 0.84) / 1.96.
DETECTABLE_HALF_WIDTHS = 1.43
SPREAD_BOUND = 0.88
_NUMBERS_AT_ONCE = 200_000


class Estimate(NamedTuple):
    value: float
    low: float
    high: float

    @property
    def detectable(self) -> float:
        return DETECTABLE_HALF_WIDTHS * (self.high - self.low) / 2


class Measured(NamedTuple):
    """One run's value, with what each group of rows adds to its error."""

    value: float
    deviations: np.ndarray
    """One for each group. Their squares sum to the variance."""
    rows: int
    groups: int
    bounds: tuple[float, float]
    is_proportion: bool
    from_counts: float


def _sums_by_group(terms: np.ndarray | csr_array, groups: np.ndarray) -> Iterator[np.ndarray]:
    """Sparse terms are filled out a few groups at a time."""
    if isinstance(terms, np.ndarray):
        yield np.stack([np.bincount(groups, column) for column in terms.T], axis=1)
        return
    members = type(terms)((np.ones(len(groups)), (groups, np.arange(len(groups)))))
    sums, at_once = members @ terms, max(_NUMBERS_AT_ONCE // terms.shape[1], 1)
    yield from (sums[start : start + at_once].toarray() for start in range(0, sums.shape[0], at_once))


def measure(statistic: Statistic, groups: Sequence[int] | np.ndarray) -> Measured | None:
    value = statistic.value
    if value is None:
        return None
    terms, groups = statistic.terms, np.asarray(groups)
    counts = abs(terms) @ np.ones(terms.shape[1]) > 0
    counted = np.bincount(groups, counts) > 0
    count, total = int(counted.sum()), terms.sum(axis=0)
    left_out = np.concatenate([statistic.formula(total - sums) for sums in _sums_by_group(terms, groups)])
    deviations = np.where(counted, left_out - left_out[counted].mean(), 0) * np.sqrt((count - 1) / count)
    rows = int(counts.sum())
    return Measured(value, deviations, rows, count, statistic.bounds, statistic.is_proportion, statistic.from_counts)


def average(sets: Sequence[Measured]) -> Measured:
    """The unweighted mean over independent test sets."""
    return Measured(
        float(np.mean([each.value for each in sets])),
        np.concatenate([each.deviations for each in sets]) / len(sets),
        sum(each.rows for each in sets),
        sum(each.groups for each in sets),
        sets[0].bounds,
        sets[0].is_proportion and len(sets) == 1,
        sets[0].from_counts,
    )


class Spread(NamedTuple):
    """The variance of a mean over seeds, by where it comes from."""

    from_rows: float
    groups: float
    from_seeds: float
    seeds: int
    from_counts: float = 0
    rows: float = 0

    @property
    def variance(self) -> float:
        return self.from_rows + self.from_seeds

    def quantile(self, alpha: float = 0.05) -> float:
        """Student's t at Satterthwaite's degrees of freedom."""
        freedom = max(self.groups - 1, 1)
        if self.from_seeds:
            # Two or three seeds often understate their spread, which would also overstate the freedom: intervals
            # then cover 90%. So here the spread counts at its upper confidence bound.
            at_most = self.from_seeds * (self.seeds - 1) / float(chdtri(self.seeds - 1, SPREAD_BOUND))
            freedom = (self.from_rows + at_most) ** 2 / (self.from_rows**2 / freedom + at_most**2 / (self.seeds - 1))
        return -float(stdtrit(freedom, alpha / 2))

    def half_width(self, alpha: float = 0.05) -> float:
        # The Bonett-Price adjustment, without which no disagreement would give an interval of no width.
        by_row, by_group = (
            self.from_counts * 2 / (size + 2) ** 2 for size in (max(self.rows, self.groups), self.groups)
        )
        return self.quantile(alpha) * max(self.variance + by_row, by_group) ** 0.5


def _spread(values: np.ndarray, deviations: np.ndarray, groups: int, from_counts: float) -> Spread:
    seeds, from_rows = len(values), float((deviations.mean(axis=0) ** 2).sum())
    if seeds == 1:
        return Spread(from_rows, groups, 0, 1, from_counts)
    # Noise that is particular to one row under one seed is in both spreads. Taking all of it out of a spread
    # that comes from three seeds covers only 92% in simulation, so half of it stays.
    shared = float(((deviations - deviations.mean(axis=0)) ** 2).sum()) / (seeds * (seeds - 1))
    return Spread(from_rows, groups, max(float(values.var(ddof=1)) / seeds - shared / 2, 0), seeds, from_counts)


def _symmetric(value: float, spread: Spread, bounds: tuple[float, float], alpha: float = 0.05) -> Estimate:
    half_width = spread.half_width(alpha) if spread.groups >= 2 else np.inf
    return Estimate(value, max(value - half_width, bounds[0]), min(value + half_width, bounds[1]))


def estimate(runs: Sequence[Measured]) -> Estimate:
    """The mean over runs with different seeds on the same rows."""
    values, deviations = np.array([run.value for run in runs]), np.array([run.deviations for run in runs])
    share, groups = float(values.mean()), min(run.groups for run in runs)
    spread = _spread(values, deviations, groups, runs[0].from_counts)
    if not runs[0].is_proportion or groups < 2:
        return _symmetric(share, spread, runs[0].bounds)
    # Wilson's interval, which holds near 0 and 1, at the number of independent rows that the variance implies.
    size = min(share * (1 - share) / spread.variance, runs[0].rows * len(runs)) if spread.variance > 1e-15 else groups
    pull = spread.quantile() ** 2 / size
    centre = (share + pull / 2) / (1 + pull)
    half_width = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Estimate(share, max(min(centre - half_width, share), 0), min(max(centre + half_width, share), 1))


def paired(runs: Sequence[Measured], controls: Sequence[Measured]) -> tuple[float, Spread]:
    """The difference, paired by row and by seed: `controls[i]` belongs to `runs[i]`."""
    pairs = list(zip(runs, controls, strict=True))
    values = np.array([run.value - control.value for run, control in pairs])
    deviations = np.array([run.deviations - control.deviations for run, control in pairs])
    groups = min(each.groups for each in (*runs, *controls))
    return float(values.mean()), _spread(values, deviations, groups, runs[0].from_counts)._replace(rows=runs[0].rows)


def difference(runs: Sequence[Measured], controls: Sequence[Measured], comparisons: int = 1) -> Estimate:
    """Widened for `comparisons` (Bonferroni)."""
    reach = runs[0].bounds[1] - runs[0].bounds[0]
    return _symmetric(*paired(runs, controls), (-reach, reach), 0.05 / comparisons)


def pooled(runs: Sequence[Measured]) -> Measured:
    """The mean over models that were measured on the same rows."""
    value, deviations = np.mean([run.value for run in runs]), np.mean([run.deviations for run in runs], axis=0)
    return runs[0]._replace(value=float(value), deviations=deviations, is_proportion=False)
