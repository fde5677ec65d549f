"""LIME (Ribeiro, Singh and Guestrin 2016), with the copies of many texts scored together."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field
lazy from scipy.special import softmax
lazy from sklearn.linear_model import Ridge

from robench.explainers import Attribution, Question
from robench.hashing import random_stream
from robench.models import Classifier, seen_by
from robench.registry import explainers
from robench.text.edits import Edit, apply
from robench.text.words import Fields, Span

KERNEL_WIDTH = 0.25
"""In cosine distance, as in the `lime` package."""
_TEXTS_AT_ONCE = 4096


def kept_words(words: int, samples: int) -> np.ndarray:
    """A row for each copy, the first of them whole. Texts of one length share them, so noise is no disagreement."""
    rng = random_stream("lime", words, samples)
    removed = np.concatenate([[0], rng.integers(1, words + 1, samples - 1)])
    return rng.random((samples, words)).argsort(axis=1) >= removed[:, None]


def _copies(fields: Fields, spans: Sequence[Span], kept: np.ndarray) -> list[Fields]:
    def deletion(span: Span) -> Edit:
        return Edit(span.field, span.start - (fields[span.field][span.start - 1 : span.start] == " "), span.end, "")

    deletions = [deletion(span) for span in spans]
    copies = (apply(fields, (deletions[index] for index in np.flatnonzero(~row))) for row in kept)
    return [tuple(text.strip() for text in copy) for copy in copies]


def _fit(kept: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    distances = 1 - np.sqrt(kept.mean(axis=1))
    return Ridge(alpha=1).fit(kept, probabilities, np.exp(-(distances**2) / (2 * KERNEL_WIDTH**2))).coef_


@explainers.register("lime", baseline="the word removed", gradients=False)
def lime(
    classifier: Classifier, questions: Sequence[Question], *, samples: Annotated[int, Field(ge=2)] = 500
) -> list[Attribution]:
    """LIME: a weighted ridge regression of the class probability on which words are kept. Needs no gradient."""
    attributions, step = [], max(1, _TEXTS_AT_ONCE // samples)
    for start in range(0, len(questions), step):
        jobs = []
        part = questions[start : start + step]
        for question, seen in zip(part, seen_by(classifier, [question.fields for question in part]), strict=True):
            # The rest is cut off, or removing a word would let the model read on.
            fields = tuple(text[start:end] for text, (_, start, end) in zip(question.fields, seen, strict=True))
            visible = [index for index, span in enumerate(question.spans) if seen[span.field].holds(span)]
            spans = [
                Span(field, start - seen[field].start, end - seen[field].start)
                for field, start, end in (question.spans[index] for index in visible)
            ]
            kept = kept_words(len(visible), samples) if visible else np.empty((0, 0), dtype=bool)
            jobs.append((question, visible, kept, _copies(fields, spans, kept)))
        distinct = list(dict.fromkeys(copy for *_, copies in jobs for copy in copies))
        answers = dict(zip(distinct, softmax(classifier.logits(distinct), axis=1), strict=True))
        for question, visible, kept, copies in jobs:
            scores = np.full(len(question.spans), np.nan)
            if visible:
                scores[visible] = _fit(kept, np.array([answers[copy][question.target] for copy in copies]))
            attributions.append(Attribution(scores))
    return attributions
