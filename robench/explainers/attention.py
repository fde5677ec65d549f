"""Attention weights as an explanation."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from robench.explainers import Attribution, Question
from robench.registry import explainers

if TYPE_CHECKING:
    from robench.models.classifier import Classifier


@explainers.register("attention", encoders_only=True)
def attention(classifier: "Classifier", questions: Sequence[Question]) -> list[Attribution]:
    """The first token's attention in the last layer, averaged over heads. It is the same for every class."""
    encodings = classifier.encoder.encode([question.fields for question in questions])
    return [
        Attribution(encoding.spans.pool(paid, question.spans))
        for question, encoding, paid in zip(questions, encodings, classifier.attention(encodings), strict=True)
    ]
