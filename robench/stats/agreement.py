"""How far two attributions, or two raters, agree."""

import numpy as np
lazy from scipy.stats import kendalltau

from robench.metrics import Statistic, ratio


def agreement(original: np.ndarray, edited: np.ndarray, k: int) -> tuple[float | None, float | None]:
    """Kendall's tau-b and the top-k intersection, over the positions seen in both texts. None where undefined."""
    seen = ~np.isnan(original) & ~np.isnan(edited)
    original, edited = original[seen], edited[seen]
    if not len(original):
        return None, None
    tau = float(kendalltau(original, edited).statistic) if np.ptp(original) and np.ptp(edited) else None
    k = min(k, len(original))
    first, second = (set(np.argsort(-scores, kind="stable")[:k]) for scores in (original, edited))
    return tau, len(first & second) / k


def cohens_kappa(first: np.ndarray, second: np.ndarray) -> Statistic | None:
    """For two columns of booleans. None where all of both are the same, so that chance explains everything."""

    def formula(sums: np.ndarray) -> np.ndarray:
        size, same, yes_first, yes_second = np.moveaxis(sums, -1, 0)
        chance = yes_first * yes_second + (size - yes_first) * (size - yes_second)
        return ratio(same * size - chance, size**2 - chance)

    if len({*first.tolist(), *second.tolist()}) < 2:
        return None
    return Statistic(np.stack([np.ones(len(first)), first == second, first, second], axis=1), formula, (-1, 1))
