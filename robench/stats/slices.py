"""Find the slices of rows on which a model errs more often, with a correction for how many were looked at."""

from collections.abc import Mapping

import numpy as np
lazy from scipy.stats import hypergeom

ALPHA = 0.05


def _p_values(wrong: np.ndarray, counted: np.ndarray, slices: list[np.ndarray]) -> np.ndarray:
    """Fisher's exact test, one-sided, among the counted rows."""
    sizes, errors = ([int(among[rows].sum()) for rows in slices] for among in (counted, counted & wrong))
    return hypergeom.sf(np.array(errors) - 1, max(counted.sum(), 1), (counted & wrong).sum(), sizes)


def weak_slices[Name](wrong: np.ndarray, groups: np.ndarray, slices: Mapping[Name, np.ndarray]) -> list[Name]:
    """`slices` hold indices of rows. If errors fall at random, the chance of any finding is at most `ALPHA`.

    Related rows count once. Each finding must also hold without the rows of the stronger ones, so none repeats another.
    """
    counted = np.isin(np.arange(len(wrong)), np.unique(groups, return_index=True)[1])
    left, found = list(slices), list[Name]()
    while left:
        p_values = _p_values(wrong, counted, [slices[name] for name in left])
        left = [left[index] for index in np.argsort(p_values, kind="stable") if p_values[index] < ALPHA / len(slices)]
        if left:
            found.append(left.pop(0))
            counted[slices[found[-1]]] = False
    return found
