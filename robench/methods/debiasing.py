"""LTGR's three baselines, which discount what a model of the last field alone knows already."""

from collections.abc import Sequence

import numpy as np

from robench.config.suite import Suite
from robench.data.rows import Rows
from robench.engine.executor import Given
from robench.engine.stage import Stage
from robench.registry import signals, trainers
from robench.stages.inputs import Inputs
from robench.stats.shortcuts import one_field_probabilities
from robench.trainers import Course, Guidance, Lesson, Sampled, cross_entropy


class Bias(Stage[list[float]]):
    pool: Rows
    classes: list[str]
    code = ("stats/shortcuts.py", "text/words.py")

    def compute(self, given: Given, shard: slice) -> list[list[float]]:
        texts, labels = [row.fields[-1] for row in self.pool.examples], [row.label for row in self.pool.examples]
        numbers: dict[str, int] = {}  # rows that share the field share a fold, or the model would know the answer
        groups = [numbers.setdefault(text, len(numbers)) for text in texts]
        return one_field_probabilities(texts, labels, self.classes, groups).tolist()


def _has_no_pairs(suite: Suite) -> str | None:
    return (
        "its bias model reads one field of a pair, and this suite has single texts" if len(suite.fields) == 1 else None
    )


@signals.register("bias", misfit=_has_no_pairs)
def bias(inputs: Inputs) -> Bias:
    """The probabilities of a model that reads the last field alone."""
    return Bias(title="Fitting a model to the last field alone", pool=inputs.pool, classes=inputs.base.labels)


def _bias_for_gold(rows: Sequence[Sampled], guidance: Guidance) -> list[float]:
    return [float(shares[guidance.classes.index(row.label)]) for row, shares in zip(rows, guidance.bias, strict=True)]


@trainers.register("reweight", needs=["pool", "bias"])
def reweight(rows: Sequence[Sampled], guidance: Guidance) -> Course:
    """Weigh each row by how far a model of the last field alone is from its label."""
    biases = zip(rows, _bias_for_gold(rows, guidance), strict=True)
    return Course([Lesson(row.original, row.label, weight=1 - share) for row, share in biases], weighted_mean=True)


@trainers.register("product-of-experts", needs=["pool", "bias"])
def product_of_experts(rows: Sequence[Sampled], guidance: Guidance) -> Course:
    """Train the product with a frozen model of the last field alone, and predict without it."""
    logarithms = zip(rows, np.log(guidance.bias.clip(min=1e-8)).tolist(), strict=True)
    lessons = [Lesson(row.original, row.label, aid=aid) for row, aid in logarithms]
    return Course(lessons, batch_loss=lambda batch: cross_entropy(batch.logits + batch.aids, batch.labels))


@trainers.register("order-changes", needs=["pool", "bias"])
def order_changes(rows: Sequence[Sampled], guidance: Guidance) -> Course:
    """Train without shuffling, first on the rows that a model of the last field alone finds easiest."""
    order = np.argsort(-np.array(_bias_for_gold(rows, guidance)), kind="stable").tolist()
    return Course([Lesson(rows[index].original, rows[index].label) for index in order], shuffled=False)
