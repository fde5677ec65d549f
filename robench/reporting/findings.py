"""What the records show, in sentences that say no more than the paired intervals do."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from robench.config.base import assignments
from robench.metrics.intervals import Estimate
from robench.registry import metrics
from robench.reporting.ablation import effects
from robench.reporting.columns import Column, agreement_headings, headline_attack
from robench.reporting.formats import cell, escape, number
from robench.reporting.standings import Contender, Standings

METHOD = (
    "Each answer's intervals are corrected for its number of comparisons, so they can be wider than those below. "
    "A method with one seed gets no verdict."
)


class Gain(NamedTuple):
    name: str
    estimate: Estimate


Gains = Callable[[Standings, int], list[Gain]]
"""A table's gains, with intervals that are corrected for so many comparisons."""


ColumnOf = Callable[[Standings], Column | None]


def _name(subject: str, standings: Standings) -> str:
    record = standings.example
    notes = [record.preset] * (record.preset != "laptop") + assignments(record.changes)
    return f"{subject} on {record.suite}" + f" ({', '.join(notes)})" * bool(notes)


def _over_controls(column_of: ColumnOf, with_edits: bool = True) -> Gains:
    def gain(each: Contender, standings: Standings, column: Column, comparisons: int) -> Gain | None:
        control = standings.control(each)
        if not control or each.collapsed or control.collapsed or bool(each.first.method.get("generator")) != with_edits:
            return None
        ahead, behind = (control, each) if metrics[column.metric].traits["better"] == "lower" else (each, control)
        found = ahead.minus(behind, column, comparisons)
        return Gain(_name(each.name, standings), found) if found and each.shared_seeds(control) > 1 else None

    def gains(standings: Standings, comparisons: int) -> list[Gain]:
        column = column_of(standings)
        return [
            found for each in standings.contenders if column and (found := gain(each, standings, column, comparisons))
        ]

    return gains


def _over_random(column_of: ColumnOf) -> Gains:
    def gains(standings: Standings, comparisons: int) -> list[Gain]:
        column = column_of(standings)
        return [
            Gain(_name(each.choice, standings), each.difference)
            for each in (effects(standings, column, comparisons) if column else [])
            if (each.axis, each.against) == ("sampler", "random") and each.seeds > 1
        ]

    return gains


def _under_attack(metric: str) -> ColumnOf:
    return lambda each: Column("", metric, (name,)) if (name := headline_attack(each.example)) else None


def _out_of_domain(standings: Standings) -> Column | None:
    return next((each for each in standings.headline if each.title == "Mean out of domain"), None)


def _agreement(standings: Standings) -> Column:
    return Column("", "kendall-tau", tuple(agreement_headings(standings.example))[:1])


QUESTIONS: dict[str, list[tuple[str, Gains, str]]] = {
    "Does training on counterfactuals beat its control?": [
        ("In robust accuracy", _over_controls(_under_attack("robust-accuracy")), "percent"),
        ("Out of domain", _over_controls(_out_of_domain), "percent"),
    ],
    "Does any sampler beat a random draw?": [
        ("In robust accuracy", _over_random(_under_attack("robust-accuracy")), "percent"),
        ("Out of domain", _over_random(_out_of_domain), "percent"),
    ],
    "How much of the gain on fixed pairs survives a fresh attack?": [
        (
            "In flips of the pairs made against the base model",
            _over_controls(lambda _: Column("", "transfer-flip-rate", ("transfer",))),
            "percent",
        ),
        ("In flips under a fresh attack", _over_controls(_under_attack("flip-rate")), "percent"),
    ],
    "Do explanations become more consistent?": [("In Kendall's tau", _over_controls(_agreement), "number")],
    "Do the methods that make no edits beat their control?": [
        ("Out of domain", _over_controls(_out_of_domain, with_edits=False), "percent")
    ],
}


def _answer(gains: list[Gain], unit: str) -> str:
    def among(count: int) -> str:
        return f" in {count} of {len(gains)} comparisons" * (len(gains) > 1)

    def span(lows: Iterable[float], highs: Iterable[float]) -> str:
        return f"{number(min(lows), unit, signed=True)} to {number(max(highs), unit, signed=True)}"

    points, parts = " points" * (unit == "percent"), []
    better, worse = (
        [each for each in gains if each.estimate.low > 0],
        [each for each in gains if each.estimate.high < 0],
    )
    for verdict, own in (("better", better), ("worse", worse)):
        if values := [each.estimate.value for each in own]:
            size = span(values, values) if own[1:] else cell(own[0].estimate, unit, signed=True)
            names = ", ".join(escape(each.name) for each in own)
            parts.append(f"**{verdict}**{among(len(own))}, by {size}{points}, for {names}")
    if unsure := [each.estimate for each in gains if each not in better + worse]:
        _, lows, highs = zip(*unsure, strict=True)
        parts.append(f"**cannot tell**{among(len(unsure))}, where the gain lies within {span(lows, highs)}{points}")
    return "; ".join(parts)


def findings(tables: Sequence[Standings]) -> list[str]:
    """Markdown blocks. Tables that are not fit to compare methods by are left out, and so are unasked questions."""
    fit = [
        each
        for each in tables
        if each.example.preset != "smoke" and not each.example.validation_only
        if not each.backdoor or each.backdoor.learnt
    ]
    lines = []
    for question, measures in QUESTIONS.items():
        answers = []
        for title, gains_of, unit in measures:
            if count := sum(len(gains_of(each, 1)) for each in fit):
                answers.append(
                    f"  - {title}: {_answer([gain for each in fit for gain in gains_of(each, count)], unit)}."
                )
        lines += [f"- {question}", *answers] * bool(answers)
    return ["## What the intervals support", "\n".join(lines), METHOD] if lines else []
