"""What a classifier must do, and what else it may. Components ask for the abilities that they use."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol, runtime_checkable

import numpy as np

from robench.errors import InputError
from robench.text.words import Fields, Span, whole


@runtime_checkable
class Classifier(Protocol):
    labels: list[str]

    def logits(self, texts: Sequence[Fields]) -> np.ndarray:
        """A row for each text, and a column for each of `labels`."""


class TokenSpans(NamedTuple):
    """Where each token stands. The field of a token that the tokenizer adds is -1."""

    fields: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    def inside(self, span: Span) -> np.ndarray:
        return np.flatnonzero((self.fields == span.field) & (self.starts < span.end) & (self.ends > span.start))

    def pool(self, token_scores: np.ndarray, spans: Sequence[Span]) -> np.ndarray:
        """Sum the scores of each span's pieces. A span that the model did not see gets NaN."""
        return np.array([token_scores[pieces].sum() if len(pieces) else np.nan for pieces in map(self.inside, spans)])


@dataclass(frozen=True)
class Gradient:
    """Of a text's logit margin, by the embedding of each of its tokens."""

    tokens: TokenSpans
    gradients: np.ndarray
    vectors: np.ndarray
    vectors_of: Callable[[Sequence[str]], np.ndarray]
    """The mean embedding of each word's pieces."""

    def norm(self, span: Span) -> float:
        return float(np.linalg.norm(self.gradients[self.tokens.inside(span)]))

    def change(self, span: Span, words: Sequence[str]) -> np.ndarray:
        """The first-order change of the margin if each of `words` stood at `span`."""
        pieces = self.tokens.inside(span)
        now = (self.gradients[pieces] * self.vectors[pieces]).sum()
        return self.vectors_of(words) @ self.gradients[pieces].sum(0) - now


class Integrated(NamedTuple):
    """A text's integrated gradients."""

    tokens: TokenSpans
    vectors: np.ndarray
    """One for each token."""
    change: float
    """Of the target's probability from the baseline to the text, which the vectors should sum to."""


@runtime_checkable
class Tokenizing(Protocol):
    def seen(self, texts: Sequence[Fields]) -> list[tuple[Span, ...]]:
        """The part of each field that the model sees."""

    def special_spans(self, fields: Fields) -> list[Span]:
        """Where the tokenizer's special tokens stand."""


@runtime_checkable
class Quick(Protocol):
    def scorer(self, first: Sequence[Fields]) -> Callable[[Sequence[Fields]], np.ndarray]:
        """A faster `logits`, with the same winners. It is exact for `first`, and for close calls.

        Texts with the same tokens, such as those that differ in case alone, are computed once.
        """

    def roughly(self) -> AbstractContextManager[None]:
        """In this context, all models may compute in a lower precision."""


@runtime_checkable
class Differentiable(Protocol):
    def gradients(self, texts: Sequence[Fields], targets: Sequence[int]) -> list[Gradient]:
        """Of the margin of each text's target class over the likeliest other."""

    def integrated_gradients(
        self, texts: Sequence[Fields], targets: Sequence[int], steps: int, baseline: Literal["padding", "zero"]
    ) -> list[Integrated]:
        """Of the target's probability, with embeddings interpolated from the baseline."""


@runtime_checkable
class Attending(Protocol):
    def attention(self, texts: Sequence[Fields]) -> list[tuple[TokenSpans, np.ndarray]]:
        """What the first token pays to each token in the last layer, as a mean over the heads."""


def seen_by(classifier: Classifier, texts: Sequence[Fields]) -> list[tuple[Span, ...]]:
    return classifier.seen(texts) if isinstance(classifier, Tokenizing) else [whole(fields) for fields in texts]


def quick_logits(classifier: Classifier, first: Sequence[Fields]) -> Callable[[Sequence[Fields]], np.ndarray]:
    return classifier.scorer(first) if isinstance(classifier, Quick) else classifier.logits


def able[Ability](classifier: object, ability: Callable[..., Ability], user: str) -> Ability:
    """The classifier, for a component that cannot do without an ability."""
    if not isinstance(classifier, ability):  # type: ignore[arg-type]
        raise InputError(f"{user} needs a model that is {ability.__name__.lower()}. The explainer lime takes any.")
    return classifier  # type: ignore[return-value]
