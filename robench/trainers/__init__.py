"""There is one training loop. A trainer gives it lessons and a loss."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from robench.text.words import Fields


class Sampled(NamedTuple):
    """A row, and its edit if the generator kept one."""

    original: Fields
    edited: Fields | None
    label: str


class Guidance(NamedTuple):
    """For a trainer that `needs` any of these: one row for each of its rows, and columns in the order of `classes`."""

    classes: Sequence[str]
    teacher: Any = None
    """The base model's probabilities."""
    degrees: Any = None
    bias: Any = None
    """The probabilities of a model that reads the last field alone."""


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
    labels: Any
    logits: Any
    paired: list[int]
    """The lessons that have a partner."""
    partner_logits: Any
    encodings: Sequence[Any]
    keep_probabilities: Any
    """For each text and token, where the model has word masks."""

    @property
    def aids(self) -> Any:
        return self.logits.new_tensor([lesson.aid for lesson in self.lessons])

    def for_paired(self, losses: Any) -> Any:
        """From one loss a partner to one a lesson."""
        return self.logits.new_zeros(len(self.lessons)).index_add(0, self.labels.new_tensor(self.paired), losses)


def cross_entropy(logits: Any, labels: Any) -> Any:
    return -logits.log_softmax(1).gather(1, labels[:, None])[:, 0]


class Course(NamedTuple):
    lessons: Sequence[Lesson]
    loss: Callable[[Any, Any], Any] = cross_entropy
    """From logits and class indices to one loss a lesson."""
    batch_loss: Callable[[Batch], Any] | None = None
    """In place of `loss`, where that needs more."""
    shuffled: bool = True
    weighted_mean: bool = False
    """Divide a step's loss by the sum of its lessons' weights, and not by their number."""
