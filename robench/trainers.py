"""What a trainer is given, and what it gives the one training loop: lessons, and how to learn from them."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from robench.text.words import Fields

if TYPE_CHECKING:
    from torch import Tensor

    from robench.models.encoding import Tokens
    from robench.training.trainee import Trainee


class Sampled(NamedTuple):
    """A row, and its edit if the generator kept one."""

    original: Fields
    edited: Fields | None
    label: str


class Guidance:
    """The signals that a trainer `needs`, as attributes: a row for each of its rows, and columns by `classes`."""

    def __init__(self, classes: Sequence[str], **signals: np.ndarray) -> None:
        self.classes, self._signals = classes, signals

    def __getattr__(self, name: str) -> np.ndarray:
        if name not in self._signals:
            raise AttributeError(f"The guidance has no {name}. Is it among the trainer's `needs`?")
        return self._signals[name]


class Lesson(NamedTuple):
    fields: Fields
    label: str
    is_edit: bool = False
    weight: float = 1.0
    partner: Fields | None = None
    """An edit that goes through the model in the same step."""
    aid: Sequence[float] = ()
    """Numbers for the course's `batch_loss`, such as soft labels."""


class Batch(NamedTuple):
    """One pass of the model over some lessons, and then the partners of those that have one."""

    lessons: Sequence[Lesson]
    labels: Tensor
    logits: Tensor
    paired: list[int]
    """The lessons that have a partner."""
    partner_logits: Tensor
    encodings: Sequence[Tokens]

    @property
    def aids(self) -> Tensor:
        return self.logits.new_tensor([lesson.aid for lesson in self.lessons])

    def for_paired(self, losses: Tensor) -> Tensor:
        """From one loss a partner to one a lesson."""
        return self.logits.new_zeros(len(self.lessons)).index_add(0, self.labels.new_tensor(self.paired), losses)


def cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    return -logits.log_softmax(1).gather(1, labels[:, None])[:, 0]


class Course(NamedTuple):
    lessons: Sequence[Lesson]
    loss: Callable[[Tensor, Tensor], Tensor] = cross_entropy
    """From logits and class indices to one loss a lesson."""
    batch_loss: Callable[[Batch], Tensor] | None = None
    """In place of `loss`, where that needs more."""
    shuffled: bool = True
    weighted_mean: bool = False
    """Divide a step's loss by the sum of its lessons' weights, and not by their number."""
    draw: Callable[[Trainee, list[Lesson], np.random.Generator], Sequence[Lesson]] | None = None
    """Makes a step's batch from the lessons whose turn it is, so that edits can be drawn afresh."""
    step: Callable[[Trainee, Sequence[Lesson]], Iterable[Tensor]] | None = None
    """Is given the model, and yields one loss a lesson, once or more. Each is back-propagated before it goes on."""

    def losses(self, model: Trainee, lessons: Sequence[Lesson]) -> Iterable[Tensor]:
        if self.step:
            return self.step(model, lessons)
        batch = model.run(lessons)
        return [self.batch_loss(batch) if self.batch_loss else self.loss(batch.logits, batch.labels)]
