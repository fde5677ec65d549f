"""95% intervals that leave related rows out together (a jackknife) and count the spread between seeds.

Nothing here is random, so a table can be rebuilt to the last digit.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from robench.metrics import Statistic

# A true difference of this many half-widths is found four times in five: (1.96 + 0.84) / 1.96.
DETECTABLE_HALF_WIDTHS = 1.43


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
    from_counts: bool


def measure(statistic: Statistic, groups: Sequence[int]) -> Measured | None:
    value = statistic.value
    if value is None:
        return None
    sums = np.zeros((max(groups) + 1, statistic.terms.shape[1]))
    np.add.at(sums, np.asarray(groups), statistic.terms)
    counted = sums.any(axis=1)
    count = int(counted.sum())
    left_out = statistic.formula(sums.sum(axis=0) - sums)
    deviations = np.where(counted, left_out - left_out[counted].mean(), 0) * np.sqrt((count - 1) / count)
    rows = int(statistic.terms.any(axis=1).sum())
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


def _error(values: np.ndarray, deviations: np.ndarray, groups: int, comparisons: int = 1) -> tuple[float, float]:
    """The variance of the mean over seeds, and the t quantile that goes with it."""
    seeds, level = len(values), 1 - 0.025 / comparisons
    from_rows = float((deviations.mean(axis=0) ** 2).sum())
    row_quantile = float(stdtrit(max(groups - 1, 1), level))
    if seeds == 1:
        return from_rows, row_quantile
    # Noise that is particular to one row under one seed is in both spreads. Taking all of it out of a spread
    # that comes from three seeds covers only 92% in simulation, so half of it stays.
    shared = float(((deviations - deviations.mean(axis=0)) ** 2).sum()) / (seeds * (seeds - 1))
    from_seeds = max(float(values.var(ddof=1)) / seeds - shared / 2, 0)
    variance = from_rows + from_seeds
    if not variance:
        return 0, row_quantile
    squared = row_quantile**2 * from_rows + float(stdtrit(seeds - 1, level)) ** 2 * from_seeds
    return variance, (squared / variance) ** 0.5


def _symmetric(
    values: np.ndarray,
    deviations: np.ndarray,
    groups: int,
    bounds: tuple[float, float],
    from_counts: bool,
    comparisons: int = 1,
) -> Estimate:
    value = float(values.mean())
    if groups < 2:
        return Estimate(value, *bounds)
    variance, quantile = _error(values, deviations, groups, comparisons)
    # As if one more group had gone each way (Bonett and Price), so that no disagreement is not taken for certainty.
    half_width = quantile * (variance + from_counts * 2 / (groups + 2) ** 2) ** 0.5
    return Estimate(value, max(value - half_width, bounds[0]), min(value + half_width, bounds[1]))


def estimate(runs: Sequence[Measured]) -> Estimate:
    """The mean over runs with different seeds on the same rows."""
    values, deviations = np.array([run.value for run in runs]), np.array([run.deviations for run in runs])
    groups = min(run.groups for run in runs)
    if not runs[0].is_proportion or groups < 2:
        return _symmetric(values, deviations, groups, runs[0].bounds, runs[0].from_counts)
    # Wilson's interval, which holds near 0 and 1, at the number of independent rows that the variance implies.
    share, (variance, quantile) = float(values.mean()), _error(values, deviations, groups)
    size = min(share * (1 - share) / variance, runs[0].rows * len(runs)) if variance > 1e-15 else groups
    pull = quantile**2 / size
    centre = (share + pull / 2) / (1 + pull)
    half_width = (pull * share * (1 - share) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Estimate(share, max(min(centre - half_width, share), 0), min(max(centre + half_width, share), 1))


def difference(runs: Sequence[Measured], controls: Sequence[Measured], comparisons: int = 1) -> Estimate:
    """Paired by row and by seed: `controls[i]` belongs to `runs[i]`. Widened for `comparisons` (Bonferroni)."""
    pairs = list(zip(runs, controls, strict=True))
    reach = runs[0].bounds[1] - runs[0].bounds[0]
    return _symmetric(
        np.array([run.value - control.value for run, control in pairs]),
        np.array([run.deviations - control.deviations for run, control in pairs]),
        min(each.groups for each in (*runs, *controls)),
        (-reach, reach),
        runs[0].from_counts,
        comparisons,
    )
