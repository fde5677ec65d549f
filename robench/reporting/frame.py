"""One tidy frame of results, from which every table, plot and export is laid out."""

from collections.abc import Iterator
from typing import NamedTuple

from robench.reporting.tables import ResultTable
from robench.stats.intervals import Estimate


class Figure(NamedTuple):
    """A row of the frame. A difference has the other method under `minus`."""

    suite: str
    preset: str
    model: str
    table_id: str
    method: str
    minus: str | None
    seeds: int
    rank: int | None
    section: str
    column: str
    metric: str
    value: float
    low: float
    high: float

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.low, self.high)


def _figures(table: ResultTable, heading: str) -> Iterator[Figure]:
    record = table.example
    place = record.suite, record.preset, record.base_model.name, record.table
    columns = next(section.columns for section in table.sections if section.heading == heading)
    for method, other in [*((method, None) for method in table.methods), *table.comparisons()]:
        who = method.name, other.name if other else None, len(method.runs), table.ranks.get(method)
        for column in columns:
            if estimate := method.minus(other, column) if other else method.estimate(column):
                yield Figure(*place, *who, heading, column.title, column.metric, *estimate)


class Frame:
    """A table's figures. Those of a section are worked out when it is first read."""

    def __init__(self, table: ResultTable) -> None:
        self.table = table
        self._sections: dict[str, dict[tuple[str, str | None, str], Figure]] = {}

    def section(self, heading: str) -> dict[tuple[str, str | None, str], Figure]:
        if heading not in self._sections:
            self._sections[heading] = {
                (row.method, row.minus, row.column): row for row in _figures(self.table, heading)
            }
        return self._sections[heading]

    def estimate(self, heading: str, column: str, method: str, minus: str | None = None) -> Estimate | None:
        figure = self.section(heading).get((method, minus, column))
        return figure.estimate if figure else None

    def __iter__(self) -> Iterator[Figure]:
        return (figure for section in self.table.sections for figure in self.section(section.heading).values())
