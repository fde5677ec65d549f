"""Two methods or two models, set by set."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

lazy import pandas as pd

from robench.errors import CheckFailed, InputError
from robench.evaluation.attack import Attack
from robench.evaluation.outcomes import Column
from robench.records.record import Record
from robench.reporting.formats import cell, number, printable, terminal_table
from robench.reporting.summary import Summary
from robench.reporting.tables import MethodResults
from robench.stats.decisions import decide
from robench.stats.intervals import Estimate, difference, estimate

MAX_LOSS = 0.1


class Side(NamedTuple):
    title: str
    results: MethodResults
    is_method: bool = False
    """Whether it was named as a method, and not as one model."""


@dataclass
class Comparison:
    summary: Summary = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.summary["comparisons"])

    def require_no_worse(self, max_loss: float = MAX_LOSS) -> None:
        """Raise `CheckFailed` unless the rows show that B is nowhere worse, and rule out a loss of `max_loss`."""
        if not 0 < max_loss <= 1:
            raise InputError("--max-loss is a rate between 0 and 1, as in 0.05.")
        summary = self.summary
        faults = [
            fault for line in [*summary["comparisons"], *summary["macro_f1"]] if (fault := _fault(line, max_loss))
        ]
        faults += [f"has no figure on the same rows of {name}" for name in summary["not_compared"]]
        faults += [f"has collapsed to one class on {name}" for name in summary["collapsed"]]
        faults += ["has one seed, which shows nothing of a method"] if summary["needs_seeds"] else []
        if faults:
            raise CheckFailed(printable(f"The gate failed: {summary['b']} {', and '.join(faults)}."))

    def __str__(self) -> str:
        summary = self.summary
        grid = [["On", "Rows", "A", "B", "B - A", "p", "B is", "To tell"]]
        grid += [
            [
                *(_place(line), f"{line['n']:,}", number(line["a"]), number(line["b"])),
                cell(Estimate(line["difference"], *line["interval"]), signed=True),
                "<0.001" if line["p_value"] < 0.001 else f"{line['p_value']:.3f}",
                *(line["verdict"], _to_tell(line, summary["seeds"])),
            ]
            for line in [*summary["comparisons"], *summary["macro_f1"]]
        ]
        head = printable(f"A: {summary['a']}. B: {summary['b']}. Seeds: {summary['seeds']}.")
        head += printable(f" From the records in {summary['results']}.") if summary.get("results") else ""
        foot = (
            f"Accuracy and macro-F1 on each set, and robust or after-attack accuracy under each attack, in percent.\n"
            f"The 95% intervals and p-values are corrected for {len(summary['comparisons'])} set(s) and attack(s).\n"
            "`To tell` supposes that the difference seen is the true one."
        )
        return "\n\n".join([head, terminal_table(grid), *map(printable, summary["remarks"]), foot])


def _place(line: Summary) -> str:
    return f"{line['on']} (macro-F1)" if line["metric"] == "macro-f1" else line["on"]


def _fault(line: Summary, max_loss: float) -> str | None:
    if line["verdict"] == "worse":
        return f"is worse on {_place(line)}"
    # A class with few rows can rule out no loss at all, so macro-F1 is held to the loss that was seen.
    lowest = line["difference"] if line["metric"] == "macro-f1" else line["lowest"]
    if lowest < -max_loss:
        return (
            f"may be {number(-lowest)} points worse on {_place(line)}, where {number(max_loss)} are allowed "
            f"(--max-loss): its {line['n']:,} rows in {line['groups']:,} independent group(s) cannot rule that out"
        )
    return None


def _to_tell(line: Summary, seeds: int) -> str:
    def size(needed: dict[str, int]) -> str:
        parts = [
            f"{needed[unit]:,} {unit}" for unit, now in (("rows", line["n"]), ("seeds", seeds)) if needed[unit] != now
        ]
        return " and ".join(parts) or "a few more rows"

    if line["needed"]:
        return "about " + " or ".join(map(size, line["needed"]))
    return "too small a gap to say" if line["verdict"] == "cannot tell" else ""


def _columns(record: Record) -> list[Column]:
    sets = {key: rows for key, rows in record.sets.items() if rows.name != "validation"} or record.sets
    columns = [Column(rows.name, "accuracy", (key,)) for key, rows in sets.items()]
    return columns + [
        Column(f"attack {attack.name}", attack.accuracy_metric, (key,)) for key, attack in record.attacks.items()
    ]


def _on_the_same_rows(column: Column, records: list[Record]) -> bool:
    measured = [record.outcomes.get(column.keys[0]) for record in records]
    return all(measured) and len({(rows.rows_digest, *rows.groups) for rows in measured if rows}) == 1


def have_rows_in_common(a: Record, b: Record) -> bool:
    return any(_on_the_same_rows(column, [a, b]) for column in _columns(a))


def _by_seed(a: MethodResults, b: MethodResults) -> tuple[list[tuple[Record, Record]], list[str]]:
    seeds = a.paired_seeds(b)
    pairs = [(first, second) for first in a.runs for second in b.runs if (first.seed, second.seed) in seeds]
    pairs = pairs or list(zip(a.runs, b.runs, strict=False))
    return pairs, ["Seeds that only one side has are left out."] if len(pairs) < max(len(a.runs), len(b.runs)) else []


def _at_worst(record: Record) -> Record:
    attacks = {key: attack.at_worst() for key, attack in record.of_type(Attack).items()}
    return record.model_copy(update={"outcomes": record.outcomes | attacks})


def _line(column: Column, pairs: list[tuple[Record, Record]], comparisons: int, needs_seeds: bool) -> Summary:
    before, after, worst = (
        [measured for record in records if (measured := column.read(record.outcomes))]
        for records in ([a for a, _ in pairs], [b for _, b in pairs], [_at_worst(b) for _, b in pairs])
    )
    decision = decide(after, before, comparisons)
    # Rows that both sides left unattacked are no loss. Those that only B did may be.
    at_worst_too = [measured for a, _ in pairs if (measured := column.read(_at_worst(a).outcomes))]
    lowest = min(decision.difference.low, difference(worst, at_worst_too, comparisons).low)
    return {
        **{"on": column.title, "metric": column.metric, "n": before[0].rows, "groups": before[0].groups},
        **{"a": estimate(before).value, "b": estimate(after).value, "difference": decision.difference.value},
        **{"interval": list(decision.difference[1:]), "lowest": lowest, "p_value": decision.p_value},
        "verdict": "cannot tell" if needs_seeds else decision.verdict,
        "needed": [{"rows": before[0].rows, "seeds": 3}] if needs_seeds else decision.needed,
    }


def compare_sides(a: Side, b: Side) -> Comparison:
    (pairs, remarks), columns = _by_seed(a.results, b.results), _columns(a.results.first)
    records = [record for pair in pairs for record in pair]
    shared = [
        column
        for column in columns
        if _on_the_same_rows(column, records) and all(column.read(record.outcomes) for record in records)
    ]
    sets = [column for column in shared if column.metric == "accuracy"]
    left_out = [column.title for column in columns if column not in shared]
    needs_seeds = len(pairs) == 1 and (a.is_method or b.is_method)
    if needs_seeds:
        remarks.append(
            "One seed gives no verdict on a method. Run --seeds 0,1,2, or give two records to compare models."
        )
    elif len(pairs) == 1 and any(record.seed is not None for record in records):
        remarks.append("With one seed, this compares two models and not two methods. Run --seeds 0,1,2 for that.")
    elif len({(record.base_model.digest, record.seed is None) for record in records}) == 1 and records[0].seed is None:
        remarks.append("A and B are the same weights.")
    if (a.is_method or b.is_method) and len({record.base_model.digest for record in records}) > 1:
        remarks.append("A and B start from different base models, which may be the cause of a difference.")
    if left_out:
        remarks.append(f"Not compared, since a side has other rows or no figure: {', '.join(left_out)}.")
    remarks += [f"{side.title} has collapsed to one class." for side in (a, b) if side.results.collapsed]
    collapsed = [
        column.title
        for column in sets
        for name in column.keys
        if any(new.sets[name].constant_class and not old.sets[name].constant_class for old, new in pairs)
    ]
    return Comparison(
        {
            **{"a": a.title, "b": b.title, "seeds": len(pairs), "needs_seeds": needs_seeds},
            "comparisons": [_line(column, pairs, len(shared), needs_seeds) for column in shared],
            "macro_f1": [_line(replace(column, metric="macro-f1"), pairs, len(shared), needs_seeds) for column in sets],
            **{"not_compared": left_out, "collapsed": collapsed, "remarks": remarks},
        }
    )
