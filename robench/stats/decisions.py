"""Whether a paired difference is real, and what it would take to tell."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
lazy from scipy.optimize import brentq

from robench.stats.intervals import DETECTABLE_HALF_WIDTHS, Estimate, Measured, Spread, difference, paired

SMALLEST_P = 1e-12
MOST_TIMES_THE_ROWS, MOST_SEEDS = 10_000, 1000


class Decision(NamedTuple):
    difference: Estimate
    p_value: float
    verdict: str
    needed: list[dict[str, int]]
    """Sizes, any one of which would show a true difference as large as this one four times in five."""


def _p_value(value: float, spread: Spread) -> float:
    """The level at which the interval just reaches zero."""
    if spread.groups < 2 or not value:
        return 1.0
    if spread.half_width(SMALLEST_P) < abs(value):
        return SMALLEST_P
    return math.exp(brentq(lambda log: spread.half_width(math.exp(log)) - abs(value), math.log(SMALLEST_P), 0))


def _needed(value: float, spread: Spread, rows: int, alpha: float) -> list[dict[str, int]]:
    def suffices(times: float, seeds: int) -> bool:
        from_seeds = spread.from_seeds * spread.seeds / seeds
        larger = Spread(
            spread.from_rows / times, spread.groups * times, from_seeds, seeds, spread.from_counts, rows * times
        )
        return DETECTABLE_HALF_WIDTHS * larger.half_width(alpha) <= abs(value)

    factors: Any = np.geomspace(1, MOST_TIMES_THE_ROWS, 200)
    more_rows = [(times, spread.seeds) for times in factors]
    more_seeds = [(1, seeds) for seeds in range(spread.seeds, MOST_SEEDS)] * bool(spread.from_seeds)
    both = [(times, math.ceil(spread.seeds * times)) for times in factors if spread.seeds * times <= MOST_SEEDS]
    firsts = [next((size for size in sizes if suffices(*size)), None) for sizes in (more_rows, more_seeds, both)]
    found = list(filter(None, firsts[:2])) or list(filter(None, firsts[2:]))
    return [
        {"rows": int(float(f"{rows * times:.2g}")) if times > 1 else rows, "seeds": seeds} for times, seeds in found
    ]


def decide(runs: Sequence[Measured], others: Sequence[Measured], comparisons: int) -> Decision:
    """For a figure of which more is better. Interval and p-value carry Bonferroni's correction, so they agree."""
    (value, spread), interval = paired(runs, others), difference(runs, others, comparisons)
    verdict = "better" if interval.low > 0 else "worse" if interval.high < 0 else "cannot tell"
    needed = _needed(value, spread, runs[0].rows, 0.05 / comparisons) if verdict == "cannot tell" else []
    return Decision(interval, min(_p_value(value, spread) * comparisons, 1), verdict, needed)
