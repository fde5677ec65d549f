"""What every measurement has: its stages, its per-row outcomes, and the columns that it adds to a table."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from robench.config.source import Source
from robench.data.draws import groups
from robench.data.rows import Example
from robench.engine.stage import Results, Stage
from robench.evaluation.packing import ID_DIGITS, Groups, Ids, Numbers
from robench.metrics import Statistic
from robench.registry import metrics
from robench.stats.intervals import Measured, average, measure
from robench.traits import Unit


class Categorical(NamedTuple):
    levels: Sequence[str]
    values: Sequence[str | None]

    @property
    def codes(self) -> list[int | None]:
        numbers: dict[str | None, int] = {level: code for code, level in enumerate(self.levels)}
        return [numbers[value] if value or value in numbers else None for value in self.values]


Columns = dict[str, Categorical | Sequence[float | None]]


class Outcomes(BaseModel):
    """One measurement, a column at a time. It holds no text. Rows that share a number in `groups` are related."""

    model_config = ConfigDict(extra="allow")  # the fields of a plugin's outcome type, where the plugin is not loaded

    kind: str
    name: str = ""
    """Among the measurements of its kind, such as that of a set or an attack."""
    rows_digest: str
    """Equal where two records measured the same rows in the same way, so that they can be paired."""
    levels: dict[str, list[str]] = Field(default_factory=dict)
    """The names behind the numbers of each categorical column."""
    ids: Ids
    groups: Groups
    columns: dict[str, Numbers]

    categorical: ClassVar[tuple[str, ...]] = ()
    """Columns that it cannot be without."""

    @classmethod
    def of(cls, examples: Sequence[Example], source: Source, columns: Columns, **fields: object) -> Self:
        if source.watch and examples[0].label:
            columns = {**columns, "watched": [example.label == source.watch for example in examples]}
        given = {
            "ids": [example.id[:ID_DIGITS] for example in examples],
            "groups": groups(examples, source),
            "levels": {name: column.levels for name, column in columns.items() if isinstance(column, Categorical)},
            "columns": {
                name: column.codes if isinstance(column, Categorical) else column for name, column in columns.items()
            },
        }
        return cls.model_validate(given | fields)

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if not self.ids or {len(self.groups), *map(len, self.row_values())} != {len(self.ids)}:
            raise ValueError("its columns differ in length")
        if max(self.groups) >= len(self.ids):
            raise ValueError("its groups are not numbered from 0")
        for name in {*self.categorical, *(self.levels.keys() & self.columns.keys())}:
            if name not in self.columns or not {*self.columns[name]} <= {None, *range(len(self.levels.get(name, ())))}:
                raise ValueError(f"its column {name} is missing, or does not fit its levels")
        return self

    def row_values(self) -> list[Numbers]:
        return list(self.columns.values())

    def __getitem__(self, column: str) -> np.ndarray:
        return np.array(self.columns[column], dtype=float)

    def having(self, column: str, level: str) -> np.ndarray:
        return self[column] == (self.levels[column].index(level) if level in self.levels[column] else -1)

    @property
    def right(self) -> np.ndarray:
        return self["predicted"] == self["gold"]

    def statistic(self, metric: str, part: Hashable = None) -> Statistic | None:
        """None where the metric does not apply. What a `part` is, each outcome type says."""
        known = metrics[metric]
        return known.function(self) if known.traits.reads in (None, *self.columns) else None

    def is_withheld(self, metric: str) -> bool:
        """Whether a figure would mislead."""
        return False

    def is_requested(self, metric: str) -> bool:
        return False

    def pairing(self, metric: str) -> str:
        """Equal for outcomes whose figures may be subtracted."""
        return self.rows_digest

    def statistics(self) -> dict[str, Statistic]:
        """Of every registered metric that applies."""
        offered = [name for name, metric in metrics.all().items() if metric.traits.on == self.kind]
        asked = [name for name in offered if not metrics[name].traits.on_request or self.is_requested(name)]
        return {name: statistic for name in asked if (statistic := self.statistic(name))}

    def totals(self) -> dict[str, float | None]:
        values = {
            name: None if self.is_withheld(name) else statistic.value for name, statistic in self.statistics().items()
        }
        return {name: None if value is None else round(value, 6) for name, value in values.items()}

    def metric_columns(self, key: str) -> list[Column]:
        return [Column(title_of(metric), metric, (key,)) for metric in self.statistics()]

    @classmethod
    def sections(cls, measured: Mapping[str, Self]) -> list[Section]:
        """The tables for all of a record's outcomes of this type, which are given by their keys."""
        return [Section(title_of(key), outcomes.metric_columns(key)) for key, outcomes in measured.items()]

    def remarks(self, method: str, seeds: Sequence[Self]) -> list[str]:
        """What a reader must know of a method's figures, from its outcomes under each seed."""
        return []


def title_of(name: str) -> str:
    return (name in metrics.all() and metrics[name].traits.title) or name.replace("-", " ").capitalize()


@dataclass(frozen=True)
class Column:
    """A figure that can be read from any record of a table."""

    title: str = field(compare=False)
    metric: str
    keys: tuple[str, ...]
    """Of the outcomes that it reads. Several are averaged."""
    part: Hashable = None

    @property
    def unit(self) -> Unit:
        return metrics[self.metric].traits.unit

    def read(self, measured: Mapping[str, Outcomes]) -> Measured | None:
        parts = []
        for outcomes in map(measured.get, self.keys):
            statistic = (
                outcomes and not outcomes.is_withheld(self.metric) and outcomes.statistic(self.metric, self.part)
            )
            if not outcomes or not statistic or not (part := measure(statistic, outcomes.groups)):
                return None
            parts.append(part)
        return average(parts) if parts else None


class Section(NamedTuple):
    heading: str
    columns: list[Column]
    explanation: str = ""
    is_breakdown: bool = False
    """Whether its columns are parts of one set."""


@dataclass(frozen=True)
class Measurement:
    key: str
    """Of its outcomes in the record."""
    stages: Sequence[Stage]
    collect: Callable[[Results], Outcomes | None]
    settings: object = None
    """What decides its figures, beside the model. Runs share a table only if this is equal."""
