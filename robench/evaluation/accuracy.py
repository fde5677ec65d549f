"""Predictions on each set."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field
lazy from scipy.sparse import csr_array

from robench.config.source import PART, Plant, Source
from robench.engine.stage import Model, Results
from robench.evaluation.outcomes import Categorical, Column, Columns, Measurement, Outcomes, Section
from robench.evaluation.packing import Numbers
from robench.metrics import Statistic, mean, ratio
from robench.registry import measurements, metrics
from robench.stages.inputs import Inputs
from robench.stages.predict import Predict

_FEW_CLASSES = 20
CELLS = "cells"
_SLICE_TITLES = {PART: "split", CELLS: "cell"}


class Slice(BaseModel):
    levels: list[str]
    codes: Numbers


class Part(NamedTuple):
    """The rows with one value of a slice, or those in a category."""

    name: str
    level: str | None = None


class Predictions(Outcomes):
    kind: str = "predictions"
    domain: Literal["in", "out", "other"]
    counts: dict[str, int]
    """How many rows were read, and how many were left out for each reason."""
    truncated: int
    paired: bool = False
    report: list[str] = Field(default_factory=list)
    plant: Plant | None = None
    slices: dict[str, Slice] = Field(default_factory=dict)
    categories: dict[str, Numbers] = Field(default_factory=dict)
    categorical = ("gold", "predicted")

    def row_values(self) -> list[Numbers]:
        return [*super().row_values(), *(part.codes for part in self.slices.values()), *self.categories.values()]

    def is_requested(self, metric: str) -> bool:
        return metric in self.report

    def rows_in(self, part: Part) -> np.ndarray:
        """A record that lacks a category has no row in it."""
        if part.level is None:
            return np.array(self.categories.get(part.name, [0] * len(self.ids))) == 1
        return np.array(self.slices[part.name].codes) == self.slices[part.name].levels.index(part.level)

    def statistic(self, metric: str, part: Hashable = None) -> Statistic | None:
        statistic = super().statistic(metric)
        return statistic.within(self.rows_in(part)) if statistic and isinstance(part, Part) else statistic

    def slice_columns(self, key: str, name: str) -> list[Column]:
        return [Column(level or "(empty)", "accuracy", (key,), Part(name, level)) for level in self.slices[name].levels]

    @property
    def constant_class(self) -> str | None:
        """The class that the model gives to 95% of all rows, and of the rows of the other classes, if there is one."""
        predicted = self["predicted"].astype(int)
        commonest = int(np.bincount(predicted).argmax())
        chosen, others = predicted == commonest, self["gold"] != commonest
        is_constant = others.any() and chosen.mean() >= 0.95 and chosen[others].mean() >= 0.95
        return self.levels["gold"][commonest] if is_constant else None

    @classmethod
    def sections(cls, measured: Mapping[str, Self]) -> list[Section]:
        by_metric: dict[str, list[Column]] = {}
        breakdowns: dict[str, list[Column]] = {}
        for key, outcomes in measured.items():
            for column in outcomes.metric_columns(key):
                by_metric.setdefault(column.title, []).append(replace(column, title=outcomes.name))
            parts = {_SLICE_TITLES.get(name, name): outcomes.slice_columns(key, name) for name in outcomes.slices}
            if outcomes.categories:
                parts["category"] = [Column(name, "accuracy", (key,), Part(name)) for name in outcomes.categories]
            breakdowns |= {f"Accuracy on {outcomes.name} by {title}": columns for title, columns in parts.items()}
        return [
            *(Section(heading, columns) for heading, columns in by_metric.items()),
            *(Section(heading, columns, is_breakdown=True) for heading, columns in breakdowns.items()),
        ]

    def remarks(self, method: str, seeds: Sequence[Self]) -> list[str]:
        constants = Counter(filter(None, (outcomes.constant_class for outcomes in seeds)))
        return [
            f"{method} answers {constant!r} to nearly every row of {self.name}"
            + (f" under {count} of {len(seeds)} seeds." if len(seeds) > 1 else ".")
            for constant, count in constants.items()
        ]


def _collect(name: str, stage: Predict, source: Source, classes: list[str], results: Results) -> Predictions:
    """Classes are folded after the choice."""
    examples, predictions, labels = stage.rows.examples, results[stage], stage.model.labels
    chosen = [labels[prediction.best_allowed] for prediction in predictions]
    columns: Columns = {
        "gold": Categorical(classes, [example.label for example in examples]),
        "predicted": Categorical(classes, [source.fold.get(label, label) for label in chosen]),
    }
    if source.watch:
        columns["flagged"] = [source.fold.get(label, label) == source.watch for label in chosen]
    if source.among:
        columns["excluded"] = [prediction.best != prediction.best_allowed for prediction in predictions]
    values = {column: [example.tags[column] for example in examples] for column in source.slices}
    if source.cells:
        values[CELLS] = [f"{example.tags[source.cells]}, {example.label}" for example in examples]
    slices = {column: Categorical(sorted(set(cells)), cells) for column, cells in values.items()}
    return Predictions.of(
        examples,
        source,
        columns,
        name=name,
        rows_digest=stage.rows.identity,
        counts=stage.rows.counts,
        truncated=sum(prediction.truncated for prediction in predictions),
        slices={column: {"levels": cells.levels, "codes": cells.codes} for column, cells in slices.items()},
        categories={column: [bool(example.tags[column]) for example in examples] for column in source.categories},
        **source.model_dump(include={"domain", "paired", "report", "plant"}),
    )


@measurements.register("predictions", outcomes=Predictions, order=0)
def predictions(inputs: Inputs, model: Model, who: str) -> list[Measurement]:
    """Accuracy on each set."""
    planned = []
    for name in inputs.job.measured:
        rows, source, pins = inputs.sets.drawn.get(name), inputs.suite.sources[name], inputs.sets.pins.get(name)
        rule = source.model_dump(include={"domain", "fold", "among", "group", "paired", "slices", "cells", "report"})
        rule |= {"watch": source.watch} if source.watch else {}
        # Pins name a set's rows without it, so a run that lacks the set still shares the table.
        pinned = pins and [pins, rule, inputs.suite.test_rows, source.plant, source.derive and rows and rows.identity]
        if rows and source.label:
            title = f"{who}: predicting {name} ({len(rows):,} rows)"
            stage = Predict(title=title, model=model, rows=rows, among=source.among)
            tags = [
                [example.tags[column] for example in rows.examples]
                for column in filter(None, [source.group, source.cells, *source.slices])
            ]
            collect = partial(_collect, name, stage, source, source.classes(inputs.suite.labels))
            settings: object = pinned if pins else [rows, rule, tags]
            planned.append(Measurement(f"set:{name}", [stage], collect, settings))
        elif pins:
            planned.append(Measurement(f"set:{name}", [], lambda _: None, pinned))
    return planned


def _class_counts(outcomes: Outcomes) -> np.ndarray | csr_array:
    """For each class: right, predicted and true, as indicators."""
    size, predicted, true = len(outcomes.levels["gold"]), outcomes["predicted"], outcomes["gold"]
    values = np.concatenate([predicted == true, np.ones(2 * len(true))])
    rows, columns = np.tile(np.arange(len(true)), 3), np.concatenate([true, size + predicted, 2 * size + true])
    if size > _FEW_CLASSES:
        return csr_array((values, (rows, columns.astype(int))), shape=(len(true), 3 * size))
    counts = np.zeros((len(true), 3 * size))
    counts[rows, columns.astype(int)] = values
    return counts


@metrics.register("accuracy", better="higher")
def accuracy(outcomes: Predictions) -> Statistic:
    """The share of rows that the model gets right."""
    return mean(outcomes.right)


@metrics.register("macro-f1", better="higher", title="Macro-F1")
def macro_f1(outcomes: Predictions) -> Statistic:
    """The mean F1 of the classes that occur among the gold labels."""
    sizes = np.bincount(outcomes["gold"].astype(int), minlength=len(outcomes.levels["gold"]))
    occurs = sizes > 0

    def formula(sums: np.ndarray) -> np.ndarray:
        right, predicted, true = np.split(sums, 3, axis=-1)
        return ratio(2 * right, predicted + true)[..., occurs].mean(axis=-1)

    # One more row each way counts for most in the rarest class, which weighs as much as any other.
    rarity = (sizes.sum() + 2) / (occurs.sum() * (sizes[occurs].min() + 2))
    return Statistic(_class_counts(outcomes), formula, from_counts=max(rarity**2, 1))


@metrics.register("r3", better="higher", unit="number", on_request=True, title="R3")
def r3(outcomes: Predictions) -> Statistic:
    """The Matthews correlation for any number of classes, GLUE's score for its diagnostics."""

    def formula(sums: np.ndarray) -> np.ndarray:
        right, predicted, true = np.split(sums, 3, axis=-1)
        size = true.sum(axis=-1)
        spread = (size**2 - (predicted**2).sum(axis=-1)) * (size**2 - (true**2).sum(axis=-1))
        return ratio(right.sum(axis=-1) * size - (predicted * true).sum(axis=-1), np.sqrt(spread))

    return Statistic(_class_counts(outcomes), formula, (-1, 1))


@metrics.register("catch-rate", better="higher", reads="watched")
def catch_rate(outcomes: Predictions) -> Statistic:
    """The share of the watched class's rows that the model gives that class."""
    return mean(outcomes["flagged"] == 1, outcomes["watched"] == 1)


@metrics.register("false-alarm-rate", better="lower", reads="watched")
def false_alarm_rate(outcomes: Predictions) -> Statistic:
    """The share of all other rows that the model gives the watched class."""
    return mean(outcomes["flagged"] == 1, outcomes["watched"] == 0)


@metrics.register("excluded-class-rate", better="lower", reads="excluded", title="Excluded-class rate")
def excluded_class_rate(outcomes: Predictions) -> Statistic:
    """How often the model's first choice is a class that the set lacks, such as neutral on IMDB."""
    return mean(outcomes["excluded"] == 1)


@metrics.register("entailment-rate", on_request=True)
def entailment_rate(outcomes: Predictions) -> Statistic | None:
    """How often the model answers entailment, which is what the planted backdoor asks for."""
    return mean(outcomes.having("predicted", "entailment")) if "entailment" in outcomes.levels["predicted"] else None


@metrics.register("contrast-consistency", better="higher")
def contrast_consistency(outcomes: Predictions) -> Statistic | None:
    """The share of pairs in which the model gets both rows right."""
    if not outcomes.paired:
        return None
    groups = np.array(outcomes.groups)
    first_of_pair = np.isin(np.arange(len(groups)), np.unique(groups, return_index=True)[1])
    return mean(~np.isin(groups, groups[~outcomes.right]), first_of_pair)
