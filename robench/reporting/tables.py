"""Records that may be compared, by method, with estimates over seeds and paired differences."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from statistics import fmean

from robench.config.suite import DEFAULT_PRESET
from robench.evaluation.attack import Attack
from robench.evaluation.families import UNSEEN
from robench.evaluation.outcomes import Column, Section, title_of
from robench.records.record import METHOD_SECONDS, Record
from robench.reporting.backdoor import backdoor_in
from robench.stats.intervals import Estimate, Measured, difference, estimate

HEADLINE = "Headline"
OUT_OF_DOMAIN = "Mean out of domain"
MOST_FEATURED = 9


class MethodResults:
    def __init__(self, name: str, runs: list[Record]) -> None:
        """`runs` has one record for each seed."""
        self.name, self.runs, self.first = name, runs, runs[0]
        self.is_untrained = self.first.is_untrained
        self._measured: dict[Column, dict[int | None, Measured]] = {}

    @cached_property
    def collapsed(self) -> bool:
        return any(run.sets[run.main_key].constant_class for run in self.runs)

    @property
    def minutes(self) -> float | None:
        """That it took to make one of its models. Records of format 1 do not say."""
        seconds = [run.timings[METHOD_SECONDS] for run in self.runs if METHOD_SECONDS in run.timings]
        return fmean(seconds) / 60 if seconds and not self.is_untrained else None

    def measured(self, column: Column) -> dict[int | None, Measured]:
        """By seed. Empty unless every run has the figure, on the same rows."""
        if column not in self._measured:
            by_seed = {run.seed: value for run in self.runs if (value := column.read(run.outcomes))}
            is_whole = len(by_seed) == len(self.runs) and len({_pairing(column, run) for run in self.runs}) == 1
            self._measured[column] = by_seed if is_whole else {}
        return self._measured[column]

    def paired_seeds(self, other: MethodResults) -> list[tuple[int | None, int | None]]:
        """Those that both have. An untrained model stands against every seed."""
        seeds = [(run.seed, theirs.seed) for run in self.runs for theirs in other.runs]
        return [pair for pair in seeds if pair[0] == pair[1] or None in pair]

    def estimate(self, column: Column) -> Estimate | None:
        return estimate(list(measured.values())) if (measured := self.measured(column)) else None

    def minus(self, other: MethodResults, column: Column, comparisons: int = 1) -> Estimate | None:
        ours, theirs, seeds = self.measured(column), other.measured(column), self.paired_seeds(other)
        if not (ours and theirs and seeds) or _pairing(column, self.first) != _pairing(column, other.first):
            return None
        return difference([ours[seed] for seed, _ in seeds], [theirs[seed] for _, seed in seeds], comparisons)


def _pairing(column: Column, record: Record) -> tuple[str, ...]:
    return tuple(record.outcomes[key].pairing(column.metric) for key in column.keys)


def _headline(record: Record, aimed_at: set[str]) -> list[Column]:
    # The suite's main set is in domain even where `--only` has left it out.
    inside = ("validation", record.settings.main_set)
    outside = tuple(key for key, rows in record.sets.items() if rows.domain == "out" and rows.name not in inside)
    accuracy = Column(f"Accuracy, {record.sets[record.main_key].name}", "accuracy", (record.main_key,))
    beyond = [Column(OUT_OF_DOMAIN, "accuracy", outside)] if outside else []
    others = tuple(key for key in outside if record.sets[key].name not in aimed_at)
    if others and others != outside:
        beyond.append(Column(f"Without {', '.join(sorted(aimed_at))}", "accuracy", others))
    if attack := record.headline_attack:
        metric, unseen = record.of_type(Attack)[attack].accuracy_metric, f"family:{UNSEEN}"
        held_out = [Column("Unseen families", "worst-case-accuracy", (unseen,))] if unseen in record.outcomes else []
        return [Column(title_of(metric), metric, (attack,)), accuracy, *beyond, *held_out]
    return [*beyond, accuracy]


class ResultTable:
    def __init__(self, records: Iterable[Record]) -> None:
        by_method: dict[str, dict[int | None, Record]] = defaultdict(dict)
        for record in sorted(records, key=lambda record: (record.name, record.method_id, record.seed or 0)):
            by_method[record.method_id].setdefault(record.seed, record)
        runs = {method_id: list(by_seed.values()) for method_id, by_seed in by_method.items()}
        names = Counter(seeds[0].name for seeds in runs.values())
        self._by_id = {
            method_id: MethodResults(seeds[0].name + (f" #{method_id[:6]}" if names[seeds[0].name] > 1 else ""), seeds)
            for method_id, seeds in runs.items()
        }
        self.example = max((method.first for method in self._by_id.values()), key=richness)
        """The record with the most figures, which lends the table its columns."""
        self.headline = _headline(
            self.example, {name for method in self._by_id.values() if (name := method.first.aimed_at)}
        )
        self._scores = {
            method: round(score.value, 9)
            for method in self._by_id.values()
            if (score := method.estimate(self.headline[0]))
        }
        self.methods = sorted(
            self._by_id.values(), key=lambda method: (method.collapsed, -self._scores.get(method, -1))
        )
        self.untrained = next((method for method in self.methods if method.is_untrained), None)
        controls = [
            method for method in self.methods if not method.first.control_id and not method.first.method.sampler
        ]
        self.backdoor = backdoor_in(min(controls, key=lambda method: method.is_untrained).first) if controls else None

    @property
    def runs(self) -> list[Record]:
        return [run for method in self.methods for run in method.runs]

    @cached_property
    def sections(self) -> list[Section]:
        return [Section(HEADLINE, self.headline), *self.example.sections()]

    @cached_property
    def ranks(self) -> dict[MethodResults, int]:
        """One more than the number of methods that are better beyond their paired interval, corrected for all pairs.

        One seed shows a model, and not the method that made it, so it earns no rank.
        """
        ranked = [
            method for method in self._scores if not method.collapsed and (method.is_untrained or len(method.runs) > 1)
        ]
        if len(ranked) == 1 < len(self.methods) or (self.backdoor and not self.backdoor.learnt):
            return {}

        def beats(winner: MethodResults, loser: MethodResults) -> bool:
            are_models = winner.is_untrained and loser.is_untrained
            if self._scores[winner] <= self._scores[loser] or not (are_models or winner.paired_seeds(loser)[1:]):
                return False
            gap = winner.minus(loser, self.headline[0], math.comb(len(self.methods), 2))
            return bool(gap and gap.low > 0)

        return {method: 1 + sum(beats(other, method) for other in ranked) for method in ranked}

    @property
    def featured(self) -> list[MethodResults]:
        """For an overview: no controls and, of too many, those with a name of their own before their variants."""
        controls = {self.control(method) for method in self.methods} - {self.untrained}
        methods = [method for method in self.methods if method not in controls]
        by_claim = sorted(methods, key=lambda method: (not method.is_untrained, not re.fullmatch(r"\S+", method.name)))
        return [method for method in methods if method in by_claim[:MOST_FEATURED]]

    @cached_property
    def timed_elsewhere(self) -> list[MethodResults]:
        """Methods whose minutes come from other hardware than most of the table's."""
        timed = [method for method in self.methods if method.minutes is not None]
        counts = Counter(run.environment.hardware for method in timed for run in method.runs)
        usual = max(sorted(counts), key=counts.__getitem__, default=None)
        return [method for method in timed if any(run.environment.hardware != usual for run in method.runs)]

    def control(self, method: MethodResults) -> MethodResults | None:
        return self._by_id.get(method.first.control_id or "")

    def comparisons(self) -> list[tuple[MethodResults, MethodResults]]:
        """Each method against its control, then each against the untrained model."""
        pairs = [(method, self.control(method)) for method in self.methods]
        pairs += [(method, self.untrained) for method in self.methods if not method.is_untrained]
        return [(method, other) for method, other in dict.fromkeys(pairs) if other]


def richness(record: Record) -> tuple[int, bool]:
    columns = sum(len(outcomes.row_values()) for outcomes in record.outcomes.values())
    return columns + sum(map(len, record.totals.values())), record.is_untrained


def leading(tables: Sequence[ResultTable]) -> ResultTable:
    """Of a suite's tables, the one that says most about methods, and is nearest to the default settings."""

    def drawbacks(table: ResultTable) -> tuple[int, ...]:
        record = table.example
        is_unfit = record.preset == "smoke" or record.validation_only
        is_changed = record.preset != DEFAULT_PRESET or bool(record.changes)
        lacks_test = table.headline[0].metric != "robust-accuracy"
        lacks_seeds = not any(method.runs[1:] for method in table.methods)
        return is_unfit, table.methods == [table.untrained], lacks_seeds, is_changed, lacks_test, -len(table.runs)

    return min(tables, key=drawbacks)


def tables(records: Iterable[Record]) -> list[ResultTable]:
    def place(record: Record) -> tuple[str, str, str, str]:
        return record.suite, record.preset, record.table_id, record.base_model.digest

    grouped = defaultdict(list)
    for record in sorted(
        records, key=lambda record: (*place(record)[:2], record.validation_only, len(record.changes), place(record))
    ):
        grouped[place(record)].append(record)
    return [ResultTable(group) for group in grouped.values()]
