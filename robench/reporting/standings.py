"""Records that may be compared, by method, with estimates over seeds and paired differences."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from robench.config.record import Record
from robench.metrics.definitions import constant_class
from robench.metrics.intervals import Estimate, difference, estimate
from robench.reporting.backdoor import backdoor_in
from robench.reporting.columns import Column, headline_columns, main_outcomes


@dataclass(frozen=True, eq=False)
class Contender:
    name: str
    runs: list[Record]
    """One for each seed."""

    @property
    def first(self) -> Record:
        return self.runs[0]

    @property
    def is_untrained(self) -> bool:
        return self.first.seed is None

    @property
    def collapsed(self) -> bool:
        return any(constant_class(run.outcomes[main_outcomes(run)]) for run in self.runs)

    @property
    def can_be_judged(self) -> bool:
        """One seed shows a model, and not the method that made it."""
        return not self.collapsed and (self.is_untrained or len(self.runs) > 1)

    def shared_seeds(self, other: "Contender") -> int:
        if self.is_untrained or other.is_untrained:
            return max(len(self.runs), len(other.runs))
        return len({run.seed for run in self.runs} & {run.seed for run in other.runs})

    def estimate(self, column: Column) -> Estimate | None:
        return _combined(column, self.runs, [])

    def minus(self, other: "Contender", column: Column, comparisons: int = 1) -> Estimate | None:
        """Over the seeds that both have. An untrained model stands against every seed."""
        theirs = {run.seed: run for run in other.runs}
        pairs = [
            (run, theirs[seed]) for run in self.runs if (seed := None if other.is_untrained else run.seed) in theirs
        ]
        return _combined(column, [run for run, _ in pairs], [run for _, run in pairs], comparisons)


def _combined(column: Column, runs: list[Record], controls: list[Record], comparisons: int = 1) -> Estimate | None:
    same_rows = len({tuple(column.rows_digests(record)) for record in (*runs, *controls)}) == 1
    measured = [each for each in map(column.read, (*runs, *controls)) if each]
    if not same_rows or len(measured) < len(runs) + len(controls):
        return None
    return difference(measured[: len(runs)], measured[len(runs) :], comparisons) if controls else estimate(measured)


class Standings:
    def __init__(self, records: Iterable[Record]) -> None:
        by_method: dict[str, dict[int | None, Record]] = defaultdict(dict)
        for record in sorted(records, key=lambda record: (record.name, record.method_id, record.seed or 0)):
            by_method[record.method_id].setdefault(record.seed, record)
        names = {method_id: next(iter(runs.values())).name for method_id, runs in by_method.items()}
        self._by_id = {
            method_id: Contender(
                name + f" #{method_id[:6]}" * (list(names.values()).count(name) > 1), list(runs.values())
            )
            for (method_id, name), runs in zip(names.items(), by_method.values(), strict=True)
        }
        # The record with the most figures lends the table its columns.
        self.example = min(
            (each.first for each in self._by_id.values()),
            key=lambda record: (
                -sum(len(each.columns) for each in record.outcomes.values()) - sum(map(len, record.totals.values())),
                record.seed is not None,
            ),
        )
        self.headline = headline_columns(self.example)
        self.contenders = sorted(self._by_id.values(), key=lambda each: (each.collapsed, -self._score(each)))
        self.untrained = next((each for each in self.contenders if each.is_untrained), None)
        plain = [each for each in self.contenders if each.first.method["trainer"]["name"] in ("plain", "none")]
        self.backdoor = backdoor_in(min(plain, key=lambda each: each.is_untrained).first) if plain else None

    def _score(self, contender: Contender) -> float:
        found = contender.estimate(self.headline[0])
        return round(found.value, 9) if found else -1

    def rank(self, contender: Contender) -> int | None:
        """One more than the number of methods that are better beyond their paired interval, corrected for all pairs."""
        ranked = [each for each in self.contenders if each.can_be_judged and each.estimate(self.headline[0])]
        is_alone = len(ranked) == 1 < len(self.contenders)
        if contender not in ranked or is_alone or (self.backdoor and not self.backdoor.learnt):
            return None
        column, pairs = self.headline[0], math.comb(len(self.contenders), 2)
        gaps = (
            (other.minus(contender, column, pairs), contender.minus(other, column, pairs))
            for other in ranked
            if self._score(other) > self._score(contender) and other.shared_seeds(contender) > 1
        )
        return 1 + sum(bool((ahead and ahead.low > 0) or (behind and behind.high < 0)) for ahead, behind in gaps)

    def control(self, contender: Contender) -> Contender | None:
        return self._by_id.get(contender.first.control_id or "")

    def comparisons(self) -> list[tuple[Contender, Contender]]:
        """Each method against its control, then each against the untrained model."""
        pairs = [(each, self.control(each)) for each in self.contenders]
        pairs += [(each, self.untrained) for each in self.contenders if not each.is_untrained]
        return [(each, other) for each, other in pairs if other]


def tables(records: Iterable[Record]) -> list[Standings]:
    def place(record: Record) -> tuple:
        return record.suite, record.preset, record.validation_only, len(record.changes), record.table_id

    grouped = defaultdict(list)
    for record in sorted(records, key=lambda record: (place(record), record.base_model["digest"])):
        grouped[record.table_id, record.base_model["digest"]].append(record)
    return [Standings(group) for group in grouped.values()]
