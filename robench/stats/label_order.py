"""Notice a model whose classes are in another order than its labels say."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np
lazy from scipy.optimize import linear_sum_assignment
lazy from scipy.special import bdtrc

from robench.errors import InputError, map_option

MIN_GAIN = 0.2
"""In mean recall, so that a model that always gives one class gains nothing from any order."""
MAX_CHANCE = 0.01


def _best_order(predicted: np.ndarray, gold: np.ndarray, classes: int) -> np.ndarray:
    """For each class that the model answers, the one that it seems to mean."""
    counts = np.zeros((classes, classes))
    np.add.at(counts, (predicted, gold), 1)
    return linear_sum_assignment(counts / np.maximum(counts.sum(axis=0), 1) + 1e-9 * np.eye(classes), maximize=True)[1]


def check_label_order(predicted: np.ndarray, gold: np.ndarray, outputs: Sequence[str], where: str) -> None:
    """Among many classes some order always fits by chance, so each half of the rows tests the other half's choice."""
    labels, sizes = list(dict.fromkeys(outputs)), np.bincount(gold)
    if np.count_nonzero(sizes) < 2:
        return
    by_class, reordered = np.argsort(gold, kind="stable"), np.empty_like(predicted)
    for choosing, tested in permutations([by_class[::2], by_class[1::2]]):
        reordered[tested] = _best_order(predicted[choosing], gold[choosing], len(labels))[predicted[tested]]
    right_now, right_then = predicted == gold, reordered == gold
    won, lost = int((right_then & ~right_now).sum()), int((right_now & ~right_then).sum())
    gain = ((right_then.astype(int) - right_now) / sizes[gold]).sum() / np.count_nonzero(sizes)
    if gain < MIN_GAIN or bdtrc(won - 1, won + lost, 0.5) > MAX_CHANCE:
        return
    better = _best_order(predicted, gold, len(labels))
    renames = {str(index): labels[better[labels.index(name)]] for index, name in enumerate(outputs)}
    raise InputError(
        f"The label order looks wrong. On {len(gold)} rows of {where} the model scores {right_now.mean():.0%} as its "
        f"classes are named, and {(better[predicted] == gold).mean():.0%} with "
        f"{map_option('--model-labels', renames)}. Use that, or correct the data's --label-map. If these rows were "
        "made to fool the model, give --no-label-check."
    )
