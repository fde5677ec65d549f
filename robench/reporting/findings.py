"""What the records show, in sentences that say no more than the paired intervals do."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from robench.config.base import assignments
from robench.evaluation.agreement import Agreement
from robench.evaluation.outcomes import Column
from robench.evaluation.transfer import Transfer
from robench.registry import metrics
from robench.reporting.ablation import effects
from robench.reporting.formats import cell, escape, number
from robench.reporting.tables import OUT_OF_DOMAIN, MethodResults, ResultTable
from robench.stats.intervals import Estimate

METHOD = (
    "Each answer's intervals are corrected for its comparisons within a suite, so they can be wider than those below. "
    "A method with one seed gets no verdict."
)


class Gain(NamedTuple):
    name: str
    estimate: Estimate


Gains = Callable[[ResultTable, int], list[Gain]]
"""A table's gains, with intervals that are corrected for so many comparisons."""


ColumnOf = Callable[[ResultTable], Column | None]


def _name(subject: str, table: ResultTable) -> str:
    record = table.example
    notes = ([] if record.preset == "laptop" else [record.preset]) + assignments(record.changes)
    return f"{subject} on {record.suite}" + (f" ({', '.join(notes)})" if notes else "")


def _over_controls(column_of: ColumnOf, with_edits: bool = True) -> Gains:
    def gain(method: MethodResults, table: ResultTable, column: Column, comparisons: int) -> Gain | None:
        control = table.control(method)
        if not control or method.collapsed or control.collapsed or len(method.paired_seeds(control)) < 2:
            return None
        ahead, behind = (control, method) if metrics[column.metric].traits.better == "lower" else (method, control)
        estimate = ahead.minus(behind, column, comparisons)
        return Gain(_name(method.name, table), estimate) if estimate else None

    def gains(table: ResultTable, comparisons: int) -> list[Gain]:
        column = column_of(table)
        methods = [method for method in table.methods if bool(method.first.method.generator) == with_edits]
        return list(filter(None, (gain(method, table, column, comparisons) for method in methods))) if column else []

    return gains


def _over_random(column_of: ColumnOf) -> Gains:
    def gains(table: ResultTable, comparisons: int) -> list[Gain]:
        column = column_of(table)
        return [
            Gain(_name(effect.choice, table), effect.difference)
            for effect in (effects(table, column, comparisons) if column else [])
            if (effect.axis, effect.against) == ("sampler", "random") and effect.seeds > 1
        ]

    return gains


def _under_attack(metric: str) -> ColumnOf:
    return lambda table: Column("", metric, (key,)) if (key := table.example.headline_attack) else None


def _under_other_attack(metric: str) -> ColumnOf:
    return lambda table: Column("", metric, (key,)) if (key := table.example.other_attack) else None


def _out_of_domain(table: ResultTable) -> Column | None:
    return next((column for column in table.headline if column.title == OUT_OF_DOMAIN), None)


def _agreement(table: ResultTable) -> Column:
    return Column("", "kendall-tau", tuple(table.example.of_type(Agreement))[:1])


QUESTIONS: dict[str, list[tuple[str, Gains, str]]] = {
    "Does training on counterfactuals beat its control?": [
        ("In robust accuracy", _over_controls(_under_attack("robust-accuracy")), "percent"),
        ("In after-attack accuracy", _over_controls(_under_other_attack("after-attack-accuracy")), "percent"),
        ("Out of domain", _over_controls(_out_of_domain), "percent"),
    ],
    "Does any sampler beat a random draw?": [
        ("In robust accuracy", _over_random(_under_attack("robust-accuracy")), "percent"),
        ("In after-attack accuracy", _over_random(_under_other_attack("after-attack-accuracy")), "percent"),
        ("Out of domain", _over_random(_out_of_domain), "percent"),
    ],
    "How much of the gain on fixed pairs survives a fresh attack?": [
        (
            "In flips of the pairs made against the base model",
            _over_controls(lambda table: Column("", "transfer-flip-rate", tuple(table.example.of_type(Transfer)))),
            "percent",
        ),
        ("In flips under a fresh attack", _over_controls(_under_other_attack("flip-rate")), "percent"),
    ],
    "Do explanations become more consistent?": [("In Kendall's tau", _over_controls(_agreement), "number")],
    "Do the methods that make no edits beat their control?": [
        ("In robust accuracy", _over_controls(_under_attack("robust-accuracy"), with_edits=False), "percent"),
        ("Out of domain", _over_controls(_out_of_domain, with_edits=False), "percent"),
    ],
}


def _answer(gains: list[Gain], unit: str) -> str:
    def among(count: int) -> str:
        return f" in {count} of {len(gains)} comparisons" if len(gains) > 1 else ""

    def span(lows: Iterable[float], highs: Iterable[float]) -> str:
        return f"{number(min(lows), unit, signed=True)} to {number(max(highs), unit, signed=True)}"

    points, parts = " points" if unit == "percent" else "", []
    better = [gain for gain in gains if gain.estimate.low > 0]
    worse = [gain for gain in gains if gain.estimate.high < 0]
    for verdict, decided in (("better", better), ("worse", worse)):
        if values := [gain.estimate.value for gain in decided]:
            size = span(values, values) if decided[1:] else cell(decided[0].estimate, unit, signed=True)
            names = ", ".join(escape(gain.name) for gain in decided)
            parts.append(f"**{verdict}**{among(len(decided))}, by {size}{points}, for {names}")
    if unsure := [gain.estimate for gain in gains if gain not in better + worse]:
        gain, loss = number(max(one.high for one in unsure), unit), number(-min(one.low for one in unsure), unit)
        parts.append(f"**cannot tell**{among(len(unsure))}: no gain above {gain}{points}, and no loss above {loss}")
    return "; ".join(parts)


def findings(tables: Sequence[ResultTable]) -> list[str]:
    """Markdown blocks. Tables that are not fit to compare methods by are left out, and so are unasked questions."""
    fit = [
        table
        for table in tables
        if table.example.preset != "smoke" and not table.example.validation_only
        if not table.backdoor or table.backdoor.learnt
    ]
    lines = []
    for question, measures in QUESTIONS.items():
        answers = []
        for title, gains_of, unit in measures:
            counts = Counter(table.example.suite for table in fit for _ in gains_of(table, 1))
            if gains := [gain for table in fit for gain in gains_of(table, counts[table.example.suite] or 1)]:
                answers.append(f"  - {title}: {_answer(gains, unit)}.")
        lines += [f"- {question}", *answers] if answers else []
    return ["## What the intervals support", "\n".join(lines), METHOD] if lines else []
