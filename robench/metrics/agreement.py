"""How far two attributions over the same positions agree."""

import numpy as np


def agreement(original: np.ndarray, edited: np.ndarray, k: int) -> tuple[float | None, float | None]:
    """Kendall's tau-b and the top-k intersection, over the positions seen in both texts. None where undefined."""
    from scipy.stats import kendalltau

    seen = ~np.isnan(original) & ~np.isnan(edited)
    original, edited = original[seen], edited[seen]
    if not len(original):
        return None, None
    tau = float(kendalltau(original, edited).statistic) if np.ptp(original) and np.ptp(edited) else None
    k = min(k, len(original))
    first, second = (set(np.argsort(-scores, kind="stable")[:k]) for scores in (original, edited))
    return tau, len(first & second) / k
