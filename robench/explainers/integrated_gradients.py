"""Integrated gradients: our batched one, and the package that Luu used."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from pydantic import PositiveInt

from robench.errors import InputError
from robench.explainers import Attribution, Question
from robench.registry import explainers

if TYPE_CHECKING:
    from robench.models.classifier import Classifier

# The fewest whose mean rank correlation with 50 steps is 0.95: see benchmarks/attributions.py.
DEFAULT_STEPS = 17


@explainers.register("integrated-gradients", baseline="padding token")
def integrated_gradients(
    classifier: "Classifier", questions: Sequence[Question], *, steps: PositiveInt = DEFAULT_STEPS
) -> list[Attribution]:
    """Integrated gradients of the class probability from an all-padding text, batched, for texts and pairs."""
    from scipy.special import softmax

    nodes, weights = np.polynomial.legendre.leggauss(steps)
    encodings = classifier.encoder.encode([question.fields for question in questions])

    def walk(shares: list[float], gradients: bool) -> list[list[tuple[np.ndarray, np.ndarray]]]:
        points = classifier.along_path(
            [encoding for encoding in encodings for _ in shares],
            [question.target for question in questions for _ in shares],
            shares * len(questions),
            gradients,
        )
        return [points[start : start + len(shares)] for start in range(0, len(points), len(shares))]

    attributions = []
    paths, ends = walk(((nodes + 1) / 2).tolist(), gradients=True), walk([0.0, 1.0], gradients=False)
    for question, encoding, path, end in zip(questions, encodings, paths, ends, strict=True):
        token_scores = weights / 2 @ np.array([scores for _, scores in path])
        empty, full = (softmax(logits)[question.target] for logits, _ in end)
        error = abs(float(token_scores.sum() - (full - empty)))
        attributions.append(Attribution(encoding.spans.pool(token_scores, question.spans), error))
    return attributions


@explainers.register("transformers-interpret", baseline="padding token", package="transformers_interpret", pairs=False)
def transformers_interpret(
    classifier: "Classifier", questions: Sequence[Question], *, steps: PositiveInt = 50
) -> list[Attribution]:
    """The transformers-interpret package, one text at a time. Single texts only; needs the `interpret` extra."""
    from transformers_interpret import SequenceClassificationExplainer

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
