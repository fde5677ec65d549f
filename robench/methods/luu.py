"""Training on sampled rows and their edits (Luu 2023), and the controls of all methods."""

from collections.abc import Sequence
from typing import Literal

from pydantic import NonNegativeFloat
lazy from torch import Tensor

from robench.registry import trainers
from robench.trainers import Batch, Course, Lesson, Sampled, cross_entropy


@trainers.register("none", needs=[], control=None)
def none(rows: Sequence[Sampled]) -> Course:
    """Leave the base model as it is."""
    return Course([])


@trainers.register("clean", needs=["sample"], control=None)
def clean(rows: Sequence[Sampled]) -> Course:
    """Fine-tune on the sampled rows alone: the control."""
    return Course([Lesson(row.original, row.label) for row in rows])


@trainers.register("plain", needs=["pool"], control=None)
def plain(rows: Sequence[Sampled]) -> Course:
    """Train on the whole pool as it is: the control of the trainers that take the whole pool."""
    return clean(rows)


@trainers.register("augment", needs=["sample", "edits"])
def augment(rows: Sequence[Sampled], *, edit_weight: NonNegativeFloat = 1.0) -> Course:
    """Fine-tune on the sampled rows and their edits, which inherit the gold label (Luu 2023)."""
    edits = [Lesson(row.edited, row.label, True, edit_weight) for row in rows if row.edited and edit_weight]
    return Course([*clean(rows).lessons, *edits])


def kullback_leibler(log_target: Tensor, log_other: Tensor) -> Tensor:
    return (log_target.exp() * (log_target - log_other)).sum(1)


@trainers.register("consistency", needs=["sample", "edits"], attempts=True)
def consistency(
    rows: Sequence[Sampled],
    *,
    weight: NonNegativeFloat = 1.0,
    divergence: Literal["symmetric", "to-original"] = "symmetric",
    edit_weight: NonNegativeFloat = 0.0,
) -> Course:
    """Cross-entropy on the sampled rows, plus the KL divergence between the predictions on a row and on its edit.

    `to-original` moves the edit's prediction alone. `edit_weight` adds cross-entropy on the edit.
    """

    def batch_loss(batch: Batch) -> Tensor:
        before, after = batch.logits[batch.paired].log_softmax(1), batch.partner_logits.log_softmax(1)
        if divergence == "to-original":
            apart = kullback_leibler(before.detach(), after)
        else:
            apart = (kullback_leibler(before, after) + kullback_leibler(after, before)) / 2
        on_edit = cross_entropy(batch.partner_logits, batch.labels[batch.paired])
        return cross_entropy(batch.logits, batch.labels) + batch.for_paired(weight * apart + edit_weight * on_edit)

    lessons = [Lesson(row.original, row.label, partner=row.edited if weight or edit_weight else None) for row in rows]
    return Course(lessons, batch_loss=batch_loss)
