"""`robench compare`: two methods or two checkpoints, set by set."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robench.config.record import Record
from robench.errors import CheckFailed, InputError, listing, unknown
from robench.metrics.decisions import decide
from robench.metrics.intervals import Estimate, estimate
from robench.reporting.columns import Column, named
from robench.reporting.formats import cell, number, printable, terminal_table
from robench.reporting.records import default_results, read_record, read_records
from robench.reporting.standings import Contender, tables

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Comparison:
    summary: dict[str, Any] = field(repr=False)

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.summary["comparisons"])

    def require_no_worse(self) -> None:
        """Raise `CheckFailed` if B is worse anywhere, or lacks a figure that A has."""
        faults = [f"worse on {each['on']}" for each in self.summary["comparisons"] if each["verdict"] == "worse"]
        faults += [f"not measured on the same rows of {name}" for name in self.summary["not_compared"]]
        if faults:
            raise CheckFailed(printable(f"The gate failed: {self.summary['b']} is {', and '.join(faults)}."))

    def __str__(self) -> str:
        summary = self.summary
        grid = [["On", "Rows", "A", "B", "B − A", "p", "B is", "To tell"]]
        grid += [
            [
                *(each["on"], f"{each['n']:,}", number(each["a"]), number(each["b"])),
                cell(Estimate(each["difference"], *each["interval"]), signed=True),
                "<0.001" if each["p_value"] < 0.001 else f"{each['p_value']:.3f}",
                *(each["verdict"], _to_tell(each, summary["seeds"])),
            ]
            for each in summary["comparisons"]
        ]
        head = printable(f"A: {summary['a']}. B: {summary['b']}. Seeds: {summary['seeds']}.")
        foot = (
            f"Accuracy on each set, and robust accuracy under each attack, in percent.\n"
            f"The 95% intervals and the p-values are corrected for {len(grid) - 1} comparison(s).\n"
            "`To tell` supposes that the difference seen is the true one."
        )
        return "\n\n".join([head, terminal_table(grid), *map(printable, summary["remarks"]), foot])


def _to_tell(found: dict[str, Any], seeds: int) -> str:
    def size(each: dict[str, int]) -> str:
        parts = [f"{each['rows']:,} rows"] * (each["rows"] != found["n"]) + [f"{each['seeds']} seeds"] * (
            each["seeds"] != seeds
        )
        return " and ".join(parts) or "a few more rows"

    if found["needed"]:
        return "about " + " or ".join(map(size, found["needed"]))
    return "too small a gap to say" * (found["verdict"] == "cannot tell")


def _title(contender: Contender) -> str:
    return contender.first.base_model["name"] if contender.is_untrained else contender.name


def _candidates(given: str, results: Path, suite: str | None, preset: str | None) -> list[Contender]:
    """The contenders that a record's path, a method's name or an evaluated model's name can mean."""
    path = Path(given)
    if path.suffix == ".json":
        return [Contender((record := read_record(path)).name, [record])]
    records = [each for each in read_records(results) if suite in (None, each.suite) and preset in (None, each.preset)]
    known = [each for standings in tables(records) for each in standings.contenders]
    names = (given, path.name) if path.is_dir() else (given,)
    if found := [each for each in known if each.name == given or _title(each) in names]:
        return found
    raise unknown(
        f"method or model in {results}:", given, dict.fromkeys([*(e.name for e in known), *map(_title, known)])
    )


def _columns(record: Record) -> list[Column]:
    sets = [name for name in named(record, "set:") if name != "validation"] or ["validation"]
    return [Column(name, "accuracy", (f"set:{name}",)) for name in sets] + [
        Column(f"attack {name}", "robust-accuracy", (f"attack:{name}",)) for name in named(record, "attack:")
    ]


def _on_the_same_rows(column: Column, records: list[Record]) -> bool:
    found = [record.outcomes.get(column.outcomes[0]) for record in records]
    return all(found) and len({(each.rows_digest, *each.groups) for each in found if each}) == 1


def _choose(firsts: list[Contender], seconds: list[Contender]) -> tuple[Contender, Contender]:
    pairs = [
        (a, b)
        for a in firsts
        for b in seconds
        if any(_on_the_same_rows(each, [a.first, b.first]) for each in _columns(a.first))
    ]
    if not pairs:
        raise InputError("A and B were not measured on the same rows of any set. Give both the same data and --limit.")
    pairs = [(a, b) for a, b in pairs if a.first.table_id == b.first.table_id] or pairs
    if len(pairs) > 1:
        places = listing(dict.fromkeys(f"{a.first.suite}, {a.first.preset}" for a, _ in pairs))
        raise InputError(
            f"These names fit {len(pairs)} pairs of results, in {places}. Choose with --suite and --preset, "
            "keep one table's records in a folder of their own, or give the paths of two records."
        )
    return pairs[0]


def _by_seed(a: Contender, b: Contender) -> tuple[list[tuple[Record, Record]], list[str]]:
    if a.is_untrained or b.is_untrained:
        pairs = [(first, second) for first in a.runs for second in b.runs]
    else:
        pairs = [(first, second) for first in a.runs for second in b.runs if first.seed == second.seed]
        pairs = pairs or list(zip(a.runs, b.runs, strict=False))
    remarks = ["Seeds that only one side has are left out."] * (len(pairs) < max(len(a.runs), len(b.runs)))
    if len(pairs) == 1 and not (a.is_untrained and b.is_untrained):
        remarks.append("With one seed, this compares two models and not two methods. Run --seeds 0,1,2 for that.")
    return pairs, remarks


def compare(
    a: str | os.PathLike[str],
    b: str | os.PathLike[str],
    *,
    results: str | os.PathLike[str] | None = None,
    suite: str | None = None,
    preset: str | None = None,
) -> Comparison:
    """Whether B is better than A. Each is a method's name, an evaluated model's name, or the path of a record."""
    folder = Path(results) if results else default_results()
    first, second = _choose(*(_candidates(os.fspath(each), folder, suite, preset) for each in (a, b)))
    (pairs, remarks), columns = _by_seed(first, second), _columns(first.first)
    shared = [each for each in columns if _on_the_same_rows(each, [record for pair in pairs for record in pair])]
    found = []
    for column in shared:
        before, after = ([each for pair in pairs if (each := column.read(pair[side]))] for side in (0, 1))
        decision = decide(after, before, len(shared))
        found.append(
            {
                **{"on": column.title, "metric": column.metric, "n": before[0].rows},
                **{"a": estimate(before).value, "b": estimate(after).value, "difference": decision.difference.value},
                **{"interval": list(decision.difference[1:]), "p_value": decision.p_value},
                **{"verdict": decision.verdict, "needed": decision.needed},
            }
        )
    left_out = [each.title for each in columns if each not in shared]
    remarks += [f"Not compared, since B lacks it or has other rows: {', '.join(left_out)}."] * bool(left_out)
    remarks += [f"{_title(each)} has collapsed to one class." for each in (first, second) if each.collapsed]
    names = {"a": _title(first), "b": _title(second), "seeds": len(pairs)}
    return Comparison(names | {"comparisons": found, "not_compared": left_out, "remarks": remarks})
