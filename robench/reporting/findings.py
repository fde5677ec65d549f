"""What the records show, in sentences that say no more than the paired intervals do."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from robench.config.base import assignments
from robench.config.suite import DEFAULT_PRESET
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
    subject: str
    place: str
    estimate: Estimate
    models: Hashable
    """Equal where two tables compare the same models."""


Gains = Callable[[ResultTable, int], list[Gain]]
"""A table's gains, with intervals that are corrected for so many comparisons."""
ColumnOf = Callable[[ResultTable], Column | None]
OtherOf = Callable[[ResultTable, MethodResults], MethodResults | None]


class Question(NamedTuple):
    text: str
    measures: dict[str, Gains]
    is_ablation: bool = False
    """Whether an overview answers it from every table, and not from each suite's leading one."""


def _place(table: ResultTable) -> str:
    record = table.example
    notes = ([] if record.preset == DEFAULT_PRESET else [record.preset]) + assignments(record.changes)
    return record.suite + (f" ({', '.join(notes)})" if notes else "")


def _gain(method: MethodResults, other: MethodResults | None, column: Column, comparisons: int) -> Estimate | None:
    if not other or method.collapsed or other.collapsed or len(method.paired_seeds(other)) < 2:
        return None
    ahead, behind = (other, method) if metrics[column.metric].traits.better == "lower" else (method, other)
    return ahead.minus(behind, column, comparisons)


def _untrained(table: ResultTable, method: MethodResults) -> MethodResults | None:
    """For methods alone, and not for their controls."""
    return table.untrained if table.control(method) else None


def _over(other_of: OtherOf, column_of: ColumnOf, trainer: str | None = None) -> Gains:
    def gains(table: ResultTable, comparisons: int) -> list[Gain]:
        column = column_of(table)
        return [
            Gain(method.name, _place(table), estimate, (method.first.method_id, method.first.base_model.digest))
            for method in table.methods
            if column and trainer in (None, method.first.method.trainer.name)
            if (estimate := _gain(method, other_of(table, method), column, comparisons))
        ]

    return gains


_over_controls = partial(_over, ResultTable.control)


def _over_random(column_of: ColumnOf) -> Gains:
    def gains(table: ResultTable, comparisons: int) -> list[Gain]:
        column = column_of(table)
        return [
            Gain(effect.choice, _place(table), effect.difference, effect)
            for effect in (effects(table, column, comparisons) if column else [])
            if (effect.axis, effect.against) == ("sampler", "random") and effect.seeds > 1
        ]

    return gains


def _headline(metric: str) -> ColumnOf:
    return lambda table: table.headline[0] if table.headline[0].metric == metric else None


def _flips(table: ResultTable) -> Column | None:
    return Column("", "flip-rate", (key,)) if (key := table.example.other_attack) else None


def _transfer(table: ResultTable) -> Column | None:
    keys = tuple(table.example.of_type(Transfer))
    return Column("", "transfer-flip-rate", keys) if table.example.other_attack else None


def _in_domain(table: ResultTable) -> Column:
    return next(column for column in table.headline if column.keys == (table.example.main_key,))


def _out_of_domain(table: ResultTable) -> Column | None:
    return next((column for column in table.headline if column.title == OUT_OF_DOMAIN), None)


def _agreement(metric: str) -> ColumnOf:
    return lambda table: Column("", metric, tuple(table.example.of_type(Agreement))[:1])


_ROBUSTNESS: dict[str, ColumnOf] = {
    "In robust accuracy": _headline("robust-accuracy"),
    "In after-attack accuracy": _headline("after-attack-accuracy"),
    "Out of domain": _out_of_domain,
}
_FLIPS = {"In flips of the pairs made against the base model": _transfer, "In flips under a fresh attack": _flips}
_TAU = "In Kendall's tau"
QUESTIONS = [
    Question("Which methods beat their control?", {title: _over_controls(of) for title, of in _ROBUSTNESS.items()}),
    Question("What do they cost?", {"In accuracy, against the untrained model": _over(_untrained, _in_domain)}),
    Question(
        "Does Luu's method, training on a sample and its edits, beat its control? With which edits?",
        {title: _over_controls(of, trainer="augment") for title, of in (_ROBUSTNESS | _FLIPS).items()}
        | {
            "In robust accuracy, against the untrained model": _over(
                _untrained, _headline("robust-accuracy"), "augment"
            )
        },
        is_ablation=True,
    ),
    Question(
        "Does any sampler beat a random draw?",
        {title: _over_random(of) for title, of in _ROBUSTNESS.items()},
        is_ablation=True,
    ),
    Question(
        "Do explanations become more consistent?",
        {
            _TAU: _over_controls(_agreement("kendall-tau")),
            "In top-k agreement": _over_controls(_agreement("top-k-agreement")),
        },
    ),
]


def _names(decided: Sequence[Gain], asked: Sequence[Gain]) -> str:
    places, tried = defaultdict(list), Counter(gain.subject for gain in asked)
    for gain in decided:
        places[gain.subject].append(gain.place)
    return ", ".join(
        escape(f"{subject} on " + (f"all {len(own)}" if 2 < len(own) == tried[subject] else " and ".join(own)))
        for subject, own in places.items()
    )


def _answer(gains: list[Gain], unit: str) -> str:
    def among(count: int) -> str:
        return f" in {count} of {len(gains)} comparisons" if len(gains) > 1 else ""

    def span(values: Sequence[float]) -> str:
        return f"{number(min(values), unit, signed=True)} to {number(max(values), unit, signed=True)}"

    points, parts = " points" if unit == "percent" else "", []
    better = [gain for gain in gains if gain.estimate.low > 0]
    worse = [gain for gain in gains if gain.estimate.high < 0]
    for verdict, decided in (("better", better), ("worse", worse)):
        if values := [gain.estimate.value for gain in decided]:
            size = span(values) if decided[1:] else cell(decided[0].estimate, unit, signed=True)
            parts.append(f"**{verdict}**{among(len(decided))}, by {size}{points}, for {_names(decided, gains)}")
    if unsure := [gain for gain in gains if gain not in better + worse]:
        gain = number(max(one.estimate.high for one in unsure), unit)
        loss = number(-min(one.estimate.low for one in unsure), unit)
        names = escape(", ".join(dict.fromkeys(one.subject for one in unsure)))
        parts.append(
            f"**cannot tell**{among(len(unsure))}, for {names}: no gain above {gain}{points}, and no loss above {loss}"
        )
    return "; ".join(parts)


def _advice(table: ResultTable) -> str | None:
    """The best method that beats its control and the untrained model, and the best that does so by training alone."""
    column = table.headline[0]
    compared = [method for method in table.methods if _gain(method, table.control(method), column, 1)]
    gains = {method: _gain(method, table.control(method), column, len(compared)) for method in compared}
    beat_control = [method for method, gain in gains.items() if gain and gain.low > 0]
    if not beat_control:
        return "no method can be shown to beat its control" if compared else None
    # Training can cost more than the edits win back.
    net = {method: _gain(method, table.untrained, column, len(compared)) for method in beat_control}
    gaining = [method for method, gain in net.items() if not gain or gain.low > 0]
    if not gaining:
        names = escape(", ".join(method.name for method in beat_control))
        return f"no method can be shown to beat the untrained model. Better than the control alone: {names}"

    def described(method: MethodResults) -> str:
        return f"**{escape(method.name)}**, {cell(gains[method], signed=True)}"

    best, undefended = gaining[0], [method for method in compared if not method.first.method.defences]
    parts = [f"{described(best)} points of {column.title.lower()} over its control"]
    if equals := [one.name for one in gaining[1:] if table.ranks.get(one) == table.ranks.get(best)]:
        parts.append(f"It shares its rank with {escape(', '.join(equals))}")
    if undefended and best not in undefended:
        trained = next((described(method) for method in gaining if method in undefended), "none can be shown to gain")
        parts.append(f"Without a defence: {trained}")
    return ". ".join(parts)


def _fit(tables: Iterable[ResultTable]) -> list[ResultTable]:
    return [
        table
        for table in tables
        if table.example.preset != "smoke" and not table.example.validation_only
        if not table.backdoor or table.backdoor.learnt
    ]


def _gains(gains_of: Gains, tables: Sequence[ResultTable]) -> list[Gain]:
    """A comparison that two tables of a suite share counts once, with the figure of the default preset."""
    distinct: dict[tuple[str, Hashable], tuple[ResultTable, int]] = {}
    for table in sorted(tables, key=lambda table: table.example.preset != DEFAULT_PRESET):
        for index, gain in enumerate(gains_of(table, 1)):
            distinct.setdefault((table.example.suite, gain.models), (table, index))
    counts = Counter(suite for suite, _ in distinct)
    corrected = {table: gains_of(table, counts[table.example.suite] or 1) for table in tables}
    return [corrected[table][index] for table, index in distinct.values()]


def findings(tables: Sequence[ResultTable], leads: Sequence[ResultTable] | None = None) -> list[str]:
    """Markdown blocks. Tables that are not fit to compare methods by are left out, and so are unasked questions."""
    main = _fit(leads or tables)
    every = list(dict.fromkeys([*main, *_fit(tables)]))
    answers = {
        "Which method should I use?": {f"On {escape(_place(table))}": _advice(table) for table in main},
    }
    for question in QUESTIONS:
        answers[question.text] = {
            title: _answer(gains, "number" if title == _TAU else "percent")
            for title, gains_of in question.measures.items()
            if (gains := _gains(gains_of, every if question.is_ablation else main))
        }
    lines = []
    for text, parts in answers.items():
        if any(parts.values()):
            lines += [f"- {text}", *(f"  - {title}: {answer}." for title, answer in parts.items() if answer)]
    return ["## What the intervals support", "\n".join(lines), METHOD] if lines else []
