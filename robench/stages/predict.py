"""Stages that pass rows through a classifier."""

from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
lazy from scipy.special import softmax

from robench.data.rows import Example, Rows
from robench.engine.executor import Given
from robench.engine.stage import Model, Results, Stage
from robench.models import seen_by
from robench.models.source import ModelSource
from robench.text.words import whole


class RowStage[Item](Stage[Item]):
    """A stage that gives one item for each of its rows."""

    rows: Rows
    passes_a_row: ClassVar[float] = 1
    """About what a row costs, in passes through the classifier."""

    @property
    def passes(self) -> float:
        return self.size * self.passes_a_row

    @property
    def work(self) -> float:
        return self.passes * self.rows.usual_length

    @property
    def asked(self) -> Model | None:
        return getattr(self, "model", None)

    def texts_for(self, source: ModelSource) -> float:
        return self.passes if self.asked and self.asked.weights is source else 0

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> Sequence[Item]:
        raise NotImplementedError

    def examples(self, results: Results) -> Sequence[Example]:
        return self.rows.examples

    def compute(self, given: Given, shard: slice) -> Sequence[Item]:
        return self.compute_rows(given, self.examples(given)[shard], shard)

    @property
    def size(self) -> int:
        return len(self.rows)

    def ids(self, results: Results) -> Sequence[str]:
        return [example.id for example in self.examples(results)]


class Prediction(NamedTuple):
    best: int
    best_allowed: int
    truncated: bool


class Predict(RowStage[Prediction]):
    model: Model
    among: Sequence[str] = ()
    """The classes that the set has, if the model has more."""
    shard_rows = 512

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> list[Prediction]:
        classifier, texts = given.classifier(self.model), [example.fields for example in examples]
        logits = np.asarray(classifier.logits(texts))
        allowed = np.where([not self.among or label in self.among for label in self.model.labels], logits, -np.inf)
        truncated = [seen != whole(fields) for fields, seen in zip(texts, seen_by(classifier, texts), strict=True)]
        best, best_allowed = logits.argmax(axis=1).tolist(), allowed.argmax(axis=1).tolist()
        return list(map(Prediction, best, best_allowed, truncated, strict=True))


class Score(RowStage[list[float]]):
    """Each row's probabilities."""

    model: Model
    shard_rows = 512

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> list[list[float]]:
        return softmax(given.classifier(self.model).logits([example.fields for example in examples]), axis=1).tolist()


def score_pool(model: Model, pool: Rows) -> Score:
    return Score(title=f"Scoring the pool ({len(pool):,} rows)", model=model, rows=pool)
