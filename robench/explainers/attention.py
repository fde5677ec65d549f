"""Attention weights as an explanation."""

from collections.abc import Sequence

from robench.explainers import Attribution, Question
from robench.models import Attending, Classifier, able
from robench.registry import explainers


@explainers.register("attention", encoders_only=True)
def attention(classifier: Classifier, questions: Sequence[Question]) -> list[Attribution]:
    """The first token's attention in the last layer, averaged over heads. It is the same for every class."""
    paid = able(classifier, Attending, "The explainer attention").attention([question.fields for question in questions])
    return [
        Attribution(tokens.pool(weights, question.spans))
        for question, (tokens, weights) in zip(questions, paid, strict=True)
    ]
