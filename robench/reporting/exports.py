"""The leaderboard's figures as CSV, JSON and LaTeX."""

import csv
import io
import json
import math
import re
from collections.abc import Sequence
from pathlib import Path

from robench.errors import InputError
from robench.files import write_output
from robench.hashing import digest
from robench.reporting import grids
from robench.reporting.formats import latex_table, latex_text, printable
from robench.reporting.frame import Figure, Frame
from robench.reporting.remarks import remarks, setting


def _rows(frames: Sequence[Frame]) -> list[list[object]]:
    """The open end of an interval is empty."""
    return [
        [(round(value, 6) if math.isfinite(value) else None) if isinstance(value, float) else value for value in figure]
        for frame in frames
        for figure in frame
    ]


def _csv(frames: Sequence[Frame]) -> str:
    def as_text(value: object) -> object:
        """The apostrophe keeps a spreadsheet from running a name as a formula."""
        return re.sub(r"^(?=\s*[=+@-])", "'", printable(value)) if isinstance(value, str) else value

    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(
        [Figure._fields, *(map(as_text, row) for row in _rows(frames))]
    )
    return text.getvalue()


def _json(frames: Sequence[Frame]) -> str:
    return (
        json.dumps([dict(zip(Figure._fields, row, strict=True)) for row in _rows(frames)], indent=1, ensure_ascii=False)
        + "\n"
    )


def _latex(frames: Sequence[Frame]) -> str:
    blocks = ["% Needs the packages booktabs and graphicx."]
    for frame in frames:
        table, record = frame.table, frame.table.example
        caption = [
            f"{record.suite}, {record.preset}.",
            setting(table),
            *remarks(table),
            "In percent, with 95% intervals.",
        ]
        lines = [r"\begin{table*}", r"\resizebox{\linewidth}{!}{%", latex_table(grids.headline(frame), 2) + "}"]
        blocks.append("\n".join([*lines, rf"\caption{{{latex_text(' '.join(caption))}}}", r"\end{table*}"]))
    return _sealed("\n\n".join(blocks) + "\n")


def _sealed(latex: str) -> str:
    """People write round a table in its own file, so the last line tells whether anyone has."""
    return f"{latex}% Written by robench: {digest(latex)}\n"


def _is_export(content: bytes) -> bool:
    text = content.decode().replace("\r\n", "\n")
    if text.startswith("%"):
        return text == _sealed(text.rpartition("% Written by robench: ")[0])
    rows = json.loads(text) if text.startswith("[") else csv.DictReader(io.StringIO(text))
    return {tuple(row) for row in rows} == {Figure._fields}


def export(frames: Sequence[Frame], path: Path) -> None:
    formats = {".csv": _csv, ".json": _json, ".tex": _latex}
    if path.suffix.lower() not in formats:
        raise InputError(f"Give --export a name that ends in {', '.join(formats)}, and not {path.name}.")
    write_output(path, formats[path.suffix.lower()](frames), _is_export)
