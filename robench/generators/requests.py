"""What a search can ask for. It yields one of these and is sent the answer; it never calls a model."""

from collections.abc import Sequence
from typing import NamedTuple

from robench.models.chat import Prompt
from robench.registry import Bound
from robench.text.edits import Gap
from robench.text.words import Fields, Span
from robench.traits import ExplainerTraits


class Score(NamedTuple):
    """Answered with an array of logits, one row a text."""

    texts: Sequence[Fields]


class Differentiate(NamedTuple):
    """Answered with the `Gradient` of the target's logit margin."""

    text: Fields
    target: int


class Attribute(NamedTuple):
    """Answered with the explainer's score for each span."""

    text: Fields
    target: int
    spans: Sequence[Span]
    explainer: Bound[ExplainerTraits]


class Fill(NamedTuple):
    """Answered, for each gap, with the masked LM's likeliest (word, probability) pairs."""

    gaps: Sequence[Gap]


class Embed(NamedTuple):
    """Answered with an array of unit sentence vectors."""

    texts: Sequence[str]


class Infer(NamedTuple):
    """Answered, for each premise and hypothesis, with the checker's probabilities by class name."""

    pairs: Sequence[Fields]


class Write(NamedTuple):
    """Answered with the instruction-tuned model's reply to each prompt."""

    prompts: Sequence[Prompt]


Request = Score | Differentiate | Attribute | Fill | Embed | Infer | Write
