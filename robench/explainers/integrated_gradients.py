"""Integrated gradients: our batched one, and the package that Luu used."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveInt
lazy from transformers_interpret import SequenceClassificationExplainer

from robench.errors import InputError
from robench.explainers import Attribution, Question
from robench.models import Classifier, Differentiable, able
from robench.registry import explainers

if TYPE_CHECKING:  # not lazy, since listing the explainers reads their signatures, and must not wait for torch
    from robench.models.network_classifier import NetworkClassifier

# The fewest whose mean rank correlation with 50 steps is 0.95: see benchmarks/attributions.py.
DEFAULT_STEPS = 17


@explainers.register("integrated-gradients", baseline="padding token")
def integrated_gradients(
    classifier: Classifier, questions: Sequence[Question], *, steps: PositiveInt = DEFAULT_STEPS
) -> list[Attribution]:
    """Integrated gradients of the class probability from an all-padding text, batched, for texts and pairs."""
    texts, targets = [question.fields for question in questions], [question.target for question in questions]
    model = able(classifier, Differentiable, "Integrated gradients")
    return [
        Attribution(tokens.pool(vectors.sum(1), question.spans), abs(float(vectors.sum() - change)))
        for question, (tokens, vectors, change) in zip(
            questions, model.integrated_gradients(texts, targets, steps, "padding"), strict=True
        )
    ]


@explainers.register("transformers-interpret", baseline="padding token", package="transformers_interpret", pairs=False)
def transformers_interpret(
    classifier: NetworkClassifier, questions: Sequence[Question], *, steps: PositiveInt = 50
) -> list[Attribution]:
    """The transformers-interpret package, one text at a time. Single texts only; needs the `interpret` extra."""

    class Explainer(SequenceClassificationExplainer):
        def _clean_text(self, text: str) -> str:
            return text  # its own puts spaces round punctuation, and so explains another text

        def encode(self, text: str) -> list[int]:
            encoding = classifier.encoder.encode([(text,)])[0]
            return np.array(encoding.ids)[encoding.spans.fields >= 0].tolist()

    explainer = Explainer(classifier.network, classifier.tokenizer)
    attributions = []
    for question in questions:
        encoding = classifier.encoder.encode([question.fields])[0]
        pieces = explainer(question.fields[0], index=question.target, n_steps=steps, internal_batch_size=16)
        if len(pieces) != len(encoding):
            raise InputError("transformers-interpret does not fit this model's tokenizer. Use integrated-gradients.")
        scores = np.array([score for _, score in pieces])
        attributions.append(Attribution(encoding.spans.pool(scores, question.spans)))
    return attributions
