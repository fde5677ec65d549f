"""Each model's predictions on the pairs that flipped the base model."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from robench.data.rows import Example
from robench.engine.executor import Given
from robench.engine.stage import MODEL_CODE, Model, Results
from robench.evaluation.attack import Judged, JudgeInfo, attack_stage, source_of_pairs, verdict_columns
from robench.evaluation.outcomes import Categorical, Columns, Measurement, Section
from robench.hashing import digest
from robench.metrics import Statistic, mean
from robench.registry import measurements, metrics
from robench.stages.generate import Generate
from robench.stages.inputs import Inputs
from robench.stages.judge import Verdicts, judge_flips
from robench.stages.predict import RowStage
from robench.text.edits import apply

EXPLANATION = (
    "The base model flips on all of these by construction, and any retraining looks like a gain. Read a method "
    "against its control only. Their fluency and words changed are those of the attack on the untrained model."
)


class Classes(NamedTuple):
    original: str
    edited: str


class PredictPairs(RowStage[Classes | None]):
    """Nothing for a row that did not flip the base model."""

    model: Model
    pairs: Generate
    kind = "transfer"
    shard_rows = 512
    code = (*MODEL_CODE, "generators/driver.py")

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> list[Classes | None]:
        cases, classifier = self.pairs.cases(given)[shard], given.classifier(self.model)
        flips = [index for index, case in enumerate(cases) if case.flipped]
        sides = [
            [examples[index].fields for index in flips],
            [apply(examples[index].fields, cases[index].edits) for index in flips],
        ]
        before, after = (
            [self.model.labels[best] for best in classifier.logits(texts).argmax(axis=1)] if flips else []
            for texts in sides
        )
        answers = dict(zip(flips, map(Classes, before, after, strict=True), strict=True))
        return [answers.get(index) for index in range(len(cases))]


class Transfer(Judged):
    kind: str = "transfer"
    categorical = ("gold", "predicted", "predicted_on_edit")

    @property
    def flipped(self) -> np.ndarray:
        return self["predicted"] != self["predicted_on_edit"]

    @classmethod
    def sections(cls, measured: Mapping[str, Self]) -> list[Section]:
        heading = "Pairs made against the base model"
        return [Section(heading, outcomes.metric_columns(key), EXPLANATION) for key, outcomes in measured.items()]


def pairs_digest(pairs: Generate, results: Results) -> str:
    return digest(pairs.rows.identity, [case.edits for case in results[pairs]])


def _collect(inputs: Inputs, stage: PredictPairs, verdicts: Verdicts | None, results: Results) -> Transfer | None:
    answers = {index: classes for index, classes in enumerate(results[stage]) if classes}
    if not answers:
        return None
    examples, labels = [stage.rows.examples[index] for index in answers], inputs.suite.labels
    columns: Columns = {
        "gold": Categorical(labels, [example.label for example in examples]),
        "predicted": Categorical(labels, [classes.original for classes in answers.values()]),
        "predicted_on_edit": Categorical(labels, [classes.edited for classes in answers.values()]),
    }
    if verdicts:
        columns |= verdict_columns([results[verdicts][index] for index in answers], verdicts.judge)
    judge = verdicts and JudgeInfo.of(verdicts.judge)
    return Transfer.of(
        examples, inputs.main_source, columns, rows_digest=pairs_digest(stage.pairs, results), judge=judge
    )


def transfer_stage(inputs: Inputs, model: Model, who: str) -> PredictPairs | None:
    if not inputs.suite.attacks or not inputs.suite.train:
        return None
    pairs = attack_stage(inputs, inputs.base, source_of_pairs(inputs), "untrained")
    return PredictPairs(
        title=f"{who}: predicting the base model's counterfactuals", rows=pairs.rows, model=model, pairs=pairs
    )


@measurements.register("transfer", outcomes=Transfer, order=3)
def transfer(inputs: Inputs, model: Model, who: str) -> list[Measurement]:
    """How a model does on the first attack's flips of the base model."""
    if not (stage := transfer_stage(inputs, model, who)):
        return []
    verdicts = judge_flips(stage.pairs, inputs.judge)
    return [Measurement("transfer", [stage, verdicts or stage], partial(_collect, inputs, stage, verdicts))]


@metrics.register("transfer-flip-rate", on="transfer", better="lower")
def transfer_flip_rate(pairs: Transfer) -> Statistic:
    """How often the prediction differs within pairs that were made against the base model."""
    return mean(pairs.flipped)


@metrics.register("transfer-valid-share", on="transfer", reads="verdict", title="Judged valid")
def transfer_valid_share(pairs: Transfer) -> Statistic:
    """The share of those flips that are model-judged to keep the label."""
    return mean(pairs.valid, pairs.flipped)


@metrics.register("valid-transfer-flip-rate", on="transfer", better="lower", reads="verdict")
def valid_transfer_flip_rate(pairs: Transfer) -> Statistic:
    """The share of those pairs that flip and are model-judged to keep the label."""
    return mean(pairs.valid & pairs.flipped)


@metrics.register("counterfactual-accuracy", on="transfer", better="higher")
def counterfactual_accuracy(pairs: Transfer) -> Statistic:
    """Accuracy on the edits that were made against the base model, with the original's label as gold."""
    return mean(pairs["predicted_on_edit"] == pairs["gold"])
