"""There is one training loop. A trainer gives it lessons and a loss."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from robench.text.words import Fields


class Sampled(NamedTuple):
    """A sampled row, and its edit if the generator kept one."""

    original: Fields
    edited: Fields | None
    label: str


class Lesson(NamedTuple):
    fields: Fields
    label: str
    is_edit: bool = False
    weight: float = 1.0
    partner: Fields | None = None
    """An edit that goes through the model in the same step, for the course's `pair_loss`."""


def cross_entropy(logits: Any, labels: Any) -> Any:
    return -logits.log_softmax(1).gather(1, labels[:, None])[:, 0]


class Course(NamedTuple):
    lessons: Sequence[Lesson]
    loss: Callable[[Any, Any], Any] = cross_entropy
    """From logits and class indices to one loss a lesson."""
    pair_loss: Callable[[Any, Any, Any], Any] | None = None
    """Added for each lesson with a partner: from its logits, the partner's logits and the class index."""
