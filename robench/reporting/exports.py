"""The leaderboard's figures as CSV, JSON and LaTeX."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from robench.errors import InputError
from robench.files import write_output
from robench.hashing import digest
from robench.reporting import grids
from robench.reporting.columns import sections
from robench.reporting.formats import printable
from robench.reporting.standings import Standings

KEYS = (
    "suite",
    "preset",
    "model",
    "table_id",
    "method",
    "minus",
    "seeds",
    "rank",
    "section",
    "column",
    "metric",
    "value",
    "low",
    "high",
)
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "−": "$-$"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "*": "{*}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}


def figures(tables: Sequence[Standings]) -> Iterator[dict[str, Any]]:
    """One for each figure, and for each difference: those have the other method under `minus`."""
    for standings in tables:
        record = standings.example
        table = {
            "suite": record.suite,
            "preset": record.preset,
            "model": record.base_model["name"],
            "table_id": record.table_id,
        }
        for heading, columns in {"Headline": standings.headline, **sections(record)}.items():
            for each, other in [*((each, None) for each in standings.contenders), *standings.comparisons()]:
                method = {
                    "method": each.name,
                    "minus": other and other.name,
                    "seeds": len(each.runs),
                    "rank": standings.rank(each),
                }
                for column in columns:
                    if found := each.minus(other, column) if other else each.estimate(column):
                        place = {"section": heading, "column": column.title, "metric": column.metric}
                        yield table | method | place | {key: round(value, 6) for key, value in found._asdict().items()}


def _csv(tables: Sequence[Standings]) -> str:
    rows, text = list(figures(tables)), io.StringIO()
    writer = csv.DictWriter(text, KEYS, lineterminator="\n")
    writer.writeheader()
    for row in rows:  # the apostrophe keeps a spreadsheet from running a name as a formula
        writer.writerow(
            {k: re.sub(r"^(?=\s*[=+@-])", "'", printable(v)) if isinstance(v, str) else v for k, v in row.items()}
        )
    return text.getvalue()


def _json(tables: Sequence[Standings]) -> str:
    return json.dumps(list(figures(tables)), indent=1, ensure_ascii=False) + "\n"


def _tex(text: str) -> str:
    return re.sub(r"(?<![\w-])-(?=\d)", "$-$", printable(text).translate(str.maketrans(_LATEX)))


def _latex(tables: Sequence[Standings]) -> str:
    blocks = ["% Needs the packages booktabs and graphicx."]
    for standings in tables:
        header, *rows = (" & ".join(map(_tex, row)) + r" \\" for row in grids.headline(standings))
        record, layout = standings.example, "ll" + "r" * (len(standings.headline) + 2)
        caption = [f"{record.suite}, {record.preset}.", grids.setting(standings), *grids.remarks(standings)]
        lines = [r"\begin{table*}", r"\resizebox{\linewidth}{!}{%", rf"\begin{{tabular}}{{{layout}}}", r"\toprule"]
        lines += [header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}}"]
        lines += [rf"\caption{{{_tex(' '.join([*caption, 'In percent, with 95% intervals.']))}}}", r"\end{table*}"]
        blocks.append("\n".join(lines))
    return _sealed("\n\n".join(blocks) + "\n")


def _sealed(latex: str) -> str:
    """People write round a table in its own file, so the last line tells whether anyone has."""
    return f"{latex}% Written by robench: {digest(latex)}\n"


def _is_export(content: bytes) -> bool:
    text = content.decode().replace("\r\n", "\n")
    if text.startswith("%"):
        return text == _sealed(text.rpartition("% Written by robench: ")[0])
    rows = json.loads(text) if text.startswith("[") else csv.DictReader(io.StringIO(text))
    return {tuple(row) for row in rows} == {KEYS}


def export(tables: Sequence[Standings], path: Path) -> None:
    formats = {".csv": _csv, ".json": _json, ".tex": _latex}
    if path.suffix.lower() not in formats:
        raise InputError(f"Give --export a name that ends in {', '.join(formats)}, and not {path.name}.")
    write_output(path, formats[path.suffix.lower()](tables), _is_export)
