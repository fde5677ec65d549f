"""Whether the plainly trained model learnt a planted backdoor. If it did not, there is nothing to compare."""

from typing import NamedTuple

from robench.metrics import mean
from robench.records.record import Record
from robench.reporting.formats import cell
from robench.stats.intervals import Estimate, estimate, measure


class Backdoor(NamedTuple):
    label: str
    marked: Estimate
    unmarked: Estimate

    @property
    def learnt(self) -> bool:
        return self.marked.low > self.unmarked.high

    def __str__(self) -> str:
        return (
            f"The plain model {'learnt' if self.learnt else 'did not clearly learn'} the backdoor: it answers "
            f"{self.label} to {cell(self.marked)}% of the rows with the mark, and {cell(self.unmarked)}% without."
            + ("" if self.learnt else " So no method is ranked.")
        )


def backdoor_in(record: Record) -> Backdoor | None:
    by_name = {outcomes.name: outcomes for outcomes in record.sets.values()}
    for marked in by_name.values():
        if marked.plant and (unmarked := by_name.get(marked.plant.unmarked or "")):
            label = marked.plant.label
            rates = [measure(mean(rows.having("predicted", label)), rows.groups) for rows in (marked, unmarked)]
            return Backdoor(label, *(estimate([rate]) for rate in rates if rate))
    return None
