"""LTGR (Du et al. 2021) and its three baselines. Each trains anew on the whole pool, without edits."""

from collections.abc import Sequence
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from robench.registry import trainers
from robench.trainers import Batch, Course, Guidance, Lesson, Sampled, cross_entropy


def smoothed(teacher: np.ndarray, degrees: np.ndarray) -> np.ndarray:
    """A degree of 0 keeps a row of probabilities, and 1 makes it uniform."""
    powers = teacher ** (1 - degrees[:, None])
    return powers / powers.sum(axis=1, keepdims=True)


def _with_aids(rows: Sequence[Sampled], aids: np.ndarray) -> list[Lesson]:
    return [Lesson(row.original, row.label, aid=aid) for row, aid in zip(rows, aids.tolist(), strict=True)]


def _bias_for_gold(rows: Sequence[Sampled], guidance: Guidance) -> list[float]:
    return [float(own[guidance.classes.index(row.label)]) for row, own in zip(rows, guidance.bias, strict=True)]


@trainers.register("ltgr", needs=["pool", "teacher", "degrees"])
def ltgr(rows: Sequence[Sampled], guidance: Guidance, *, alpha: Annotated[float, Field(ge=0, le=1)] = 0.8) -> Course:
    """LTGR (Du et al. 2021): learn from the base model's probabilities, flattened where it takes a shortcut."""

    def batch_loss(batch: Batch) -> Any:
        from_teacher = -(batch.aids * batch.logits.log_softmax(1)).sum(1)
        return (1 - alpha) * cross_entropy(batch.logits, batch.labels) + alpha * from_teacher

    return Course(_with_aids(rows, smoothed(guidance.teacher, guidance.degrees)), batch_loss=batch_loss)


@trainers.register("reweight", needs=["pool", "bias"])
def reweight(rows: Sequence[Sampled], guidance: Guidance) -> Course:
    """Weigh each row by how far a model of the last field alone is from its label."""
    biases = zip(rows, _bias_for_gold(rows, guidance), strict=True)
    return Course([Lesson(row.original, row.label, weight=1 - bias) for row, bias in biases], weighted_mean=True)


@trainers.register("product-of-experts", needs=["pool", "bias"])
def product_of_experts(rows: Sequence[Sampled], guidance: Guidance) -> Course:
    """Train the product with a frozen model of the last field alone, and predict without it."""
    lessons = _with_aids(rows, np.log(guidance.bias.clip(min=1e-8)))
    return Course(lessons, batch_loss=lambda batch: cross_entropy(batch.logits + batch.aids, batch.labels))


@trainers.register("order-changes", needs=["pool", "bias"])
def order_changes(rows: Sequence[Sampled], guidance: Guidance) -> Course:
    """Train without shuffling, first on the rows that a model of the last field alone finds easiest."""
    order = np.argsort(-np.array(_bias_for_gold(rows, guidance)), kind="stable")
    return Course([Lesson(rows[index].original, rows[index].label) for index in order], shuffled=False)
