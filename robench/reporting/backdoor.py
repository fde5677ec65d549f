"""Whether the plainly trained model learnt a planted backdoor. If it did not, there is nothing to compare."""

from typing import NamedTuple

from robench.config.record import Record
from robench.metrics.definitions import answer_rate
from robench.metrics.intervals import Estimate, estimate, measure
from robench.reporting.formats import cell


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
            + " So no method is ranked."
            * (not self.learnt)
        )


def backdoor_in(record: Record) -> Backdoor | None:
    for outcomes in record.outcomes.values():
        plant = outcomes.about.get("plant")
        if plant and (unmarked := record.outcomes.get(f"set:{plant['unmarked']}")):
            rates = [measure(answer_rate(each, plant["label"]), each.groups) for each in (outcomes, unmarked)]
            return Backdoor(plant["label"], *(estimate([rate]) for rate in rates if rate))
    return None
