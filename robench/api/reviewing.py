"""`robench review`: pairs out to a spreadsheet, and people's decisions back."""

import json
import os
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
lazy import pandas as pd

from robench.data.review import DECISIONS, MAX_CELL_CHARACTERS, MAX_PAIRS, SheetPair, read_sheet, write_sheet
from robench.data.table import MAX_FILE_BYTES
from robench.errors import InputError
from robench.files import read_text
from robench.hashing import digest
from robench.judges import VERDICTS
from robench.metrics import mean
from robench.notes import note
from robench.reporting.formats import cell, terminal_table
from robench.reporting.summary import Summary
from robench.stats.agreement import cohens_kappa
from robench.stats.intervals import Estimate, estimate, measure

JUDGED = VERDICTS[1:]


@dataclass
class Review:
    pairs: list[SheetPair] = field(repr=False)
    summary: Summary

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.pairs)

    def __str__(self) -> str:
        summary, judge = self.summary, self.summary["judge"]
        counts = ", ".join(f"{name} {count}" for name, count in summary["decisions"].items())
        head = f"{summary['reviewed']} of {summary['n']} pairs are reviewed: {counts}."
        if not judge["n"]:
            return f"{head}\nNone of them has a judge's verdict to compare with."
        grid = [
            ["Model-judged", *DECISIONS],
            *([name, *map(str, row.values())] for name, row in judge["table"].items()),
        ]
        if left_out := summary["reviewed"] - judge["n"]:
            head += f"\n{left_out} of them were changed in the sheet or never judged, and are left out below."
        agreement, kappa = (judge[key] and Estimate(**judge[key]) for key in ("agreement", "kappa"))
        return (
            f"{head}\n\n{terminal_table(grid)}\n\nOn these {judge['n']} pairs, `valid` agrees with `keep` in "
            f"{cell(agreement)}%. Cohen's kappa: {cell(kappa, 'number')}. Intervals are 95%."
        )


def _pairs_in(path: Path) -> tuple[list[SheetPair], list[str]]:
    """The flips in a file from `generate`, or the edits in one from `export`, and the class names that occur."""
    if not path.is_file() or path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"There is no file {path}, or it is over the limit of 2 GB.")
    pairs, classes = [], set()
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            case = json.loads(line) if line.strip() else None
            if case and case["edited"] and case.get("outcome", "flipped") == "flipped":
                sides = [tuple(case[side]) for side in ("original", "edited") if isinstance(case[side], list)]
                if {len(sides[0]), len(sides[1])} not in ({1}, {2}) or {*map(type, sides[0] + sides[1])} != {str}:
                    raise ValueError
                pairs.append(SheetPair(sides[0], sides[1], str(case["label"] or ""), str(case.get("verdict") or "")))
            classes |= {
                str(case[key]) for key in ("label", "prediction", "edited_prediction") if case and case.get(key)
            }
        except ValueError, LookupError, TypeError, AttributeError:
            raise InputError(f"{path.name}: line {number} is not one that `generate` or `export` writes.") from None
    return pairs, sorted(classes)


def _export(source: Path, out: Path, limit: int | None) -> list[SheetPair]:
    if out.suffix.lower() != ".xlsx":
        raise InputError(f"A spreadsheet turns text in a CSV into formulas and dates. Give --out {out.stem}.xlsx.")
    if out.exists():
        raise InputError(f"{out} exists, and may hold someone's decisions. Give another --out.")
    flips, classes = _pairs_in(source)
    pairs = [pair for pair in flips if max(map(len, pair.original + pair.edited)) <= MAX_CELL_CHARACTERS]
    if len(pairs) < len(flips):
        note(f"Left out {len(flips) - len(pairs)} pair(s) with a text too long for a cell.")
    # In a random order, a sheet that is reviewed in part is still a fair sample.
    pairs = sorted(pairs, key=lambda pair: digest(pair[:2]))[:limit]
    if not 0 < len(pairs) <= MAX_PAIRS:
        raise InputError(f"{source.name} has {len(pairs):,} flips. A sheet takes 1 to {MAX_PAIRS:,} (see --limit).")
    write_sheet(out, pairs, classes)
    return read_sheet(out)


def _against_judge(pairs: list[SheetPair]) -> Summary:
    judged = [pair for pair in pairs if pair.decision and pair.verdict in JUDGED]
    counts = Counter((pair.verdict, pair.decision) for pair in judged)
    valid = np.array([pair.verdict == "valid" for pair in judged], dtype=bool)
    kept = np.array([pair.decision == "keep" for pair in judged], dtype=bool)
    numbers: dict[object, int] = {}
    groups = [numbers.setdefault(pair.original, len(numbers)) for pair in judged]
    figures = {"agreement": mean(valid == kept), "kappa": cohens_kappa(valid, kept)}
    measured = {name: statistic and measure(statistic, groups) for name, statistic in figures.items()}
    return {
        "n": len(judged),
        "table": {verdict: {decision: counts[verdict, decision] for decision in DECISIONS} for verdict in JUDGED},
        **{name: value and estimate([value])._asdict() for name, value in measured.items()},
    }


def review(
    file: str | os.PathLike[str], *, out: str | os.PathLike[str] | None = None, limit: int | None = None
) -> Review:
    """With `out`, write the pairs of a JSON Lines file to a sheet. Without, read a sheet back."""
    path = Path(file).expanduser()
    if out is None and (limit or path.suffix.lower() in (".jsonl", ".ndjson", ".json")):
        raise InputError("To make a sheet, give --out review.xlsx. To read one back, name that sheet alone.")
    pairs = read_sheet(path) if out is None else _export(path, Path(out), limit)
    decisions = {name: sum(pair.decision == name for pair in pairs) for name in DECISIONS}
    summary = {"n": len(pairs), "reviewed": sum(decisions.values()), "decisions": decisions}
    return Review(pairs, summary | {"judge": _against_judge(pairs)})
