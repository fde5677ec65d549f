"""LTGR (Du et al. 2021): the shortcut degree, and the sampler and the trainer that go by it."""

import math
from collections.abc import Sequence
from typing import Annotated

import numpy as np
from pydantic import Field, PositiveInt
lazy from torch import Tensor

from robench.config.suite import Suite
from robench.data.rows import Example, Rows
from robench.engine.executor import Given
from robench.engine.stage import MODEL_CODE, Model, Stage
from robench.models import Differentiable, able
from robench.registry import samplers, signals, trainers
from robench.samplers import Pool
from robench.stages.inputs import Inputs
from robench.stages.predict import RowStage, Score, score_pool
from robench.stats.shortcuts import Explained, shortcut_degrees, units
from robench.trainers import Batch, Course, Guidance, Lesson, Sampled, cross_entropy

TEXTS_AT_ONCE = 32
"""Each holds a vector for every token until it is done."""


class Attribute(RowStage[Explained]):
    """The length of each word's or mark's integrated gradient for the gold class, from zero embeddings."""

    model: Model
    steps: int
    shard_rows = 256
    code = (*MODEL_CODE, "stats/shortcuts.py")

    @property
    def passes(self) -> float:
        return self.size * (2 * self.steps + 1)

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> list[Explained]:
        classifier, texts = given.classifier(self.model), [example.fields for example in examples]
        model = able(classifier, Differentiable, "A shortcut degree")
        targets = [self.model.labels.index(row.label) for row in examples]
        scores = []
        for start in range(0, len(texts), TEXTS_AT_ONCE):
            part = slice(start, start + TEXTS_AT_ONCE)
            integrated = model.integrated_gradients(texts[part], targets[part], self.steps, "zero")
            for fields, (tokens, vectors, _) in zip(texts[part], integrated, strict=True):
                squares = tokens.pool(np.square(vectors).sum(1), [unit.span for unit in units(fields)])
                scores.append([float(f"{length:.4g}") for length in np.nan_to_num(squares) ** 0.5])
        return list(map(Explained, classifier.logits(texts).argmax(axis=1).tolist(), scores, strict=True))


class Degrees(Stage[float]):
    pool: Rows
    early: Attribute
    final: Attribute
    code = ("stats/shortcuts.py", "text/words.py")

    def compute(self, given: Given, shard: slice) -> list[float]:
        texts = [[unit.text for unit in units(example.fields)] for example in self.pool.examples]
        labels = [example.label for example in self.pool.examples]
        return shortcut_degrees(texts, labels, given[self.early], given[self.final]).tolist()


def _has_no_recipe(suite: Suite) -> str | None:
    return "it needs the model's first epoch, which only a suite with a `base` recipe has" if suite.model else None


@signals.register("degrees", misfit=_has_no_recipe)
def degrees(inputs: Inputs, *, degree_steps: PositiveInt = 50) -> Degrees:
    """Each row's shortcut degree, from 0 to 1."""
    recipe = inputs.suite.base
    assert recipe

    def attribute(model: Model, when: str) -> Attribute:
        title = f"Explaining the pool {when} ({len(inputs.pool):,} rows)"
        return Attribute(title=title, model=model, rows=inputs.pool, steps=degree_steps)

    # A recipe of less than two epochs has no early stage to speak of, so its middle stands in.
    epoch = min(len(inputs.untrained.rows) / recipe.training.batch_size, recipe.training.steps / 2)
    early = attribute(inputs.by_recipe("the base model's first epoch", stop=math.ceil(epoch)), "after the first epoch")
    return Degrees(
        title="Finding shortcut degrees", pool=inputs.pool, early=early, final=attribute(inputs.base, "at the end")
    )


@signals.register("teacher")
def teacher(inputs: Inputs) -> Score:
    """The base model's probabilities."""
    return score_pool(inputs.base, inputs.pool)


@samplers.register("shortcut", needs=["degrees"], seeded=False)
def shortcut(pool: Pool) -> np.ndarray:
    """Prefer examples that the base model solves by a shortcut. The suite needs a base recipe."""
    return pool.degrees


def smoothed(probabilities: np.ndarray, shortcuts: np.ndarray) -> np.ndarray:
    """A degree of 0 keeps a row of probabilities, and 1 makes it uniform."""
    powers = probabilities ** (1 - shortcuts[:, None])
    return powers / powers.sum(axis=1, keepdims=True)


@trainers.register("ltgr", needs=["pool", "teacher", "degrees"])
def ltgr(rows: Sequence[Sampled], guidance: Guidance, *, alpha: Annotated[float, Field(ge=0, le=1)] = 0.8) -> Course:
    """LTGR (Du et al. 2021): learn from the base model's probabilities, flattened where it takes a shortcut."""

    def batch_loss(batch: Batch) -> Tensor:
        from_teacher = -(batch.aids * batch.logits.log_softmax(1)).sum(1)
        return (1 - alpha) * cross_entropy(batch.logits, batch.labels) + alpha * from_teacher

    soft_labels = zip(rows, smoothed(guidance.teacher, guidance.degrees).tolist(), strict=True)
    return Course([Lesson(row.original, row.label, aid=aid) for row, aid in soft_labels], batch_loss=batch_loss)
