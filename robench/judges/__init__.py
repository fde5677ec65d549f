"""A judge says whether an edit keeps the label. Its verdicts are a model's, and are called model-judged."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from robench.models import Classifier
from robench.text.edits import Draft, apply
from robench.text.words import Fields

VERDICTS = ("unjudged", "valid", "changed", "undecided")
"""Only flips are judged."""


class Pair(NamedTuple):
    original: Fields
    edits: Draft
    label: str
    """Empty where the data has none."""

    @property
    def edited(self) -> Fields:
        return apply(self.original, self.edits)


class Judge(NamedTuple):
    decide: Callable[[Classifier, Sequence[Pair]], Sequence[bool | None]]
    """From the classifier of `model` and pairs to: keeps the label, changes it, or cannot tell."""
    model: str | None = None
    """A classifier that robench finds, hashes, checks for independence and loads."""
    classes: Sequence[str] = ()
    """Those that the model must have."""
    for_inference: bool = False
    """Whether it needs the task to be inference on a premise and a hypothesis."""


def verdict_of(keeps_label: bool | None) -> str:
    return "undecided" if keeps_label is None else "valid" if keeps_label else "changed"
