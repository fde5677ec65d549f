"""The built-in trainers. `needs` says which stages the planner puts before one."""

from collections.abc import Sequence

from pydantic import NonNegativeFloat

from robench.registry import trainers
from robench.trainers import Course, Lesson, Sampled


@trainers.register("none", needs=[])
def none(rows: Sequence[Sampled]) -> Course:
    """Leave the base model as it is."""
    return Course([])


@trainers.register("clean", needs=["sample"])
def clean(rows: Sequence[Sampled]) -> Course:
    """Fine-tune on the sampled rows alone: the control."""
    return Course([Lesson(row.original, row.label) for row in rows])


@trainers.register("augment", needs=["sample", "edits"])
def augment(rows: Sequence[Sampled], *, edit_weight: NonNegativeFloat = 1.0) -> Course:
    """Fine-tune on the sampled rows and their edits, which inherit the gold label (Luu 2023)."""
    edits = [Lesson(row.edited, row.label, True, edit_weight) for row in rows if row.edited and edit_weight]
    return Course([*clean(rows).lessons, *edits])
