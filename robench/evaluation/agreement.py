"""How far the attributions of a text and of its edit agree."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from robench.config.base import Choice, portable
from robench.data.rows import Example
from robench.engine.executor import Given
from robench.engine.stage import MODEL_CODE, Model, Results
from robench.evaluation.attack import attack_stage, source_of_pairs
from robench.evaluation.outcomes import Column, Measurement, Outcomes, Section
from robench.evaluation.packing import Numbers
from robench.evaluation.transfer import pairs_digest
from robench.explainers import Question
from robench.hashing import digest
from robench.metrics import Statistic, mean
from robench.models import seen_by
from robench.registry import Bound, explainers, measurements, metrics
from robench.stages.generate import Generate, generate
from robench.stages.inputs import Inputs
from robench.stages.predict import RowStage
from robench.stats.agreement import agreement
from robench.text.edits import apply, locate
from robench.text.words import words_within
from robench.traits import ExplainerTraits

ON_SUBSTITUTIONS = (
    "Between each original and a copy with words substituted without asking any classifier. The pairs are the same "
    "for every model."
)
ON_ATTACK = (
    "Between each row that the model got right and the first attack's edit of it, whether or not that flipped it. "
    "Each model has pairs of its own."
)


class Compared(NamedTuple):
    tau: float | None
    top_k: list[float | None]
    completeness_error: float | None


class Explain(RowStage[Compared]):
    """The gold class on each original and on its edit, with words aligned through the edits."""

    model: Model
    pairs: Generate
    count: int
    explainer: Bound[ExplainerTraits]
    top_k: list[int]
    right_only: bool
    shard_rows = 20
    passes_a_row = 70
    code = (*MODEL_CODE, "stats/agreement.py", "text/edits.py", "generators/driver.py")

    @property
    def size(self) -> int:
        return self.count

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> list[Compared]:
        classifier, questions, explained = given.classifier(self.model), [], []
        for index, (example, case) in enumerate(zip(examples, self.pairs.cases(given)[shard], strict=True)):
            if case.edits and (case.prediction == example.label or not self.right_only):
                spans = [word.span for word in words_within(example.fields, *seen_by(classifier, [example.fields]))]
                target, moved = self.model.labels.index(example.label), [locate(span, case.edits) for span in spans]
                questions += [
                    Question(example.fields, target, spans),
                    Question(apply(example.fields, case.edits), target, moved),
                ]
                explained.append(index)
        attributions = list(self.explainer(classifier, questions))
        compared = [Compared(None, [None] * len(self.top_k), None)] * len(examples)
        for index, original, edited in zip(explained, attributions[::2], attributions[1::2], strict=True):
            taus, shared = zip(*(agreement(original.scores, edited.scores, k) for k in self.top_k), strict=True)
            compared[index] = Compared(taus[0], list(shared), original.completeness_error)
        return compared


class Agreement(Outcomes):
    kind: str = "agreement"
    on_attack: bool = False
    explainer: Choice
    baseline: str | None
    median_completeness_error: float | None
    undefined: int
    k: int
    """Of the column `top_k`."""
    other_k: dict[int, Numbers] = Field(default_factory=dict)

    def row_values(self) -> list[Numbers]:
        return [
            *super().row_values(),
            *self.other_k.values(),
            *(self.columns.get(name, []) for name in ("tau", "top_k")),
        ]

    def statistic(self, metric: str, part: Hashable = None) -> Statistic | None:
        """The part is another k."""
        if isinstance(part, int) and part != self.k:
            return self.model_copy(update={"columns": {"top_k": self.other_k[part]}}).statistic(metric)
        return super().statistic(metric)

    def top_k_columns(self, key: str) -> list[Column]:
        return [Column(f"Top {k}", "top-k-agreement", (key,), k) for k in sorted({self.k, *self.other_k})]

    @classmethod
    def sections(cls, measured: Mapping[str, Self]) -> list[Section]:
        sections = []
        for key, outcomes in measured.items():
            heading = "Agreement of attributions" + (" on the attack's pairs" if outcomes.on_attack else "")
            if len(measured) > 1 or outcomes.explainer.name != "integrated-gradients":
                heading += f": {outcomes.name or outcomes.explainer.name}"
            columns = outcomes.metric_columns(key)
            if outcomes.other_k:
                columns = [column for column in columns if column.metric != "top-k-agreement"] + outcomes.top_k_columns(
                    key
                )
            sections.append(Section(heading, columns, ON_ATTACK if outcomes.on_attack else ON_SUBSTITUTIONS))
        return sections


def _rounded(values: Sequence[float | None]) -> list[float | None]:
    return [value and round(value, 5) for value in values]


def _collect(inputs: Inputs, name: str, stage: Explain, results: Results) -> Agreement:
    compared, pairs = results[stage], stage.pairs
    errors = [row.completeness_error for row in compared if row.completeness_error is not None]
    by_k = {k: _rounded([row.top_k[index] for row in compared]) for index, k in enumerate(stage.top_k)}
    return Agreement.of(
        stage.rows.examples[: stage.count],
        inputs.main_source,
        {"tau": _rounded([row.tau for row in compared]), "top_k": by_k.pop(stage.top_k[0])},
        name=name,
        # An attack's edits differ from model to model, and are paired by row as its success is.
        rows_digest=digest(stage.rows.identity, pairs.generator.identity, stage.count)
        if stage.right_only
        else pairs_digest(pairs, results),
        on_attack=stage.right_only,
        explainer=portable({"name": stage.explainer.name, **stage.explainer.parameters}),
        baseline=stage.explainer.traits.baseline,
        median_completeness_error=round(float(np.median(errors)), 5) if errors else None,
        undefined=sum(row.tau is None for row in compared),
        k=stage.top_k[0],
        other_k=by_k,
    )


@measurements.register("agreement", outcomes=Agreement, order=4)
def agreements(inputs: Inputs, model: Model, who: str) -> list[Measurement]:
    """Kendall's tau and top-k agreement under each explainer."""
    settings, planned = inputs.suite.agreement, list[Measurement]()
    if not settings.rows:
        return planned
    rows, substitutions = inputs.fixed_rows(settings.rows), inputs.generator(settings.substitutions)
    kinds = {"agreement": generate("Making pairs to explain", inputs.base, rows, substitutions, stream="agreement")}
    if settings.on_attack:
        kinds["agreement on attack"] = attack_stage(inputs, model, source_of_pairs(inputs), who)
    for (kind, pairs), choice in product(kinds.items(), settings.explainers):
        count, name = min(settings.rows, len(pairs.rows)), choice.title if planned else ""
        stage = Explain(
            title=f"{who}: explaining {count} pairs with {choice.name}",
            rows=pairs.rows,
            model=model,
            pairs=pairs,
            count=count,
            explainer=choice.bind(explainers),
            top_k=settings.sizes,
            right_only=pairs is not kinds["agreement"],
        )
        decisive = [pairs.rows.identity, pairs.generator.identity, count, stage.explainer.identity, settings.sizes]
        planned.append(
            Measurement(f"{kind}:{name}" if name else kind, [stage], partial(_collect, inputs, name, stage), decisive)
        )
    return planned


@metrics.register("kendall-tau", on="agreement", better="higher", unit="number", title="Kendall tau")
def kendall_tau(outcomes: Agreement) -> Statistic:
    """Rank correlation (tau-b) between the word attributions of a text and of its substituted copy."""
    return mean(outcomes["tau"], bounds=(-1, 1))


@metrics.register("top-k-agreement", on="agreement", better="higher", title="Top-k agreement")
def top_k_agreement(outcomes: Agreement) -> Statistic:
    """The share of the k most important positions that a text and its substituted copy have in common."""
    return mean(outcomes["top_k"], bounds=(0, 1))
