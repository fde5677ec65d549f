"""Notice a model whose classes are in another order than its labels say."""

import shlex
from collections.abc import Sequence

import numpy as np

from robench.errors import InputError

MIN_GAIN = 0.2
"""In mean recall, so that a model that always gives one class gains nothing from any order."""
MAX_CHANCE = 0.01


def check_label_order(predicted: np.ndarray, gold: np.ndarray, labels: Sequence[str], where: str) -> None:
    from scipy.optimize import linear_sum_assignment
    from scipy.special import bdtrc

    counts = np.zeros((len(labels), len(labels)))
    np.add.at(counts, (predicted, gold), 1)
    sizes = counts.sum(axis=0)
    if (sizes > 0).sum() < 2:
        return
    recalls = counts / np.maximum(sizes, 1) / (sizes > 0).sum()
    indices, better = linear_sum_assignment(recalls + 1e-9 * np.eye(len(labels)), maximize=True)
    right_now, right_then = predicted == gold, better[predicted] == gold
    won, lost = int((right_then & ~right_now).sum()), int((right_now & ~right_then).sum())
    if recalls[indices, better].sum() - recalls.trace() < MIN_GAIN or bdtrc(won - 1, won + lost, 0.5) > MAX_CHANCE:
        return
    suggestion = shlex.quote(",".join(f"{index}={labels[name]}" for index, name in enumerate(better)))
    raise InputError(
        f"The label order looks wrong. On {len(gold)} rows of {where} the model scores {right_now.mean():.0%} as its "
        f"classes are named, and {right_then.mean():.0%} with --model-labels {suggestion}. Use that, or correct the "
        "data's --label-map. If these rows were made to fool the model, give --no-label-check."
    )
