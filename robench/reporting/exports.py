"""The leaderboard's figures as CSV, JSON and LaTeX."""

import csv
import io
import json
import math
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from robench.config.base import assignments
from robench.errors import InputError
from robench.files import write_output
from robench.hashing import digest
from robench.reporting import grids
from robench.reporting.formats import Grid, latex_table, latex_text, printable
from robench.reporting.frame import Figure, Frame
from robench.reporting.remarks import DEFENDED, remarks, setting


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


def _latex_float(grid: Grid, text_columns: int, caption: str, label: str) -> str:
    """A table is shrunk to the line where it is wider, and never stretched."""
    fitted = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"
    lines = [r"\begin{table*}", r"\centering", fitted, latex_table(grid, text_columns) + "}"]
    return "\n".join([*lines, rf"\caption{{{latex_text(caption)}}}", rf"\label{{{label}}}", r"\end{table*}"])


def _latex(frames: Sequence[Frame]) -> str:
    blocks, uses = ["% Needs the packages booktabs and graphicx."], Counter[str]()
    for frame in frames:
        table, record = frame.table, frame.table.example
        name = re.sub(r"[^a-z0-9]+", "-", f"{record.suite} {record.preset}".lower()).strip("-")
        uses[name] += 1
        label = f"tab:{name}" + (f"-{uses[name]}" if uses[name] > 1 else "")
        where = f"on {record.suite} with {record.base_model.name}, in percent, with 95% intervals."
        marked = (
            f" {DEFENDED} A defence stands in front of the model."
            if any(run.method.defences for run in table.runs)
            else ""
        )
        changes = (
            f" Changed: {', '.join(assignments(record.changes_besides_model))}." if record.changes_besides_model else ""
        )
        notices = filter(None, [record.settings.notice, record.validation_only and "On validation rows only."])
        blocks.append("\n".join(f"% {printable(line)}" for line in (setting(table), *remarks(table))))
        caption = " ".join([f"Results {where} Gains over the control are paired.{marked}{changes}", *map(str, notices)])
        blocks.append(_latex_float(grids.headline(frame), 2, caption, label))
        blocks.append(
            _latex_float(grids.by_set(frame), 1, f"Accuracy on each test set {where}{marked}", f"{label}-sets")
        )
        if len(ablation := grids.ablation(table)) > 1:
            caption = f"The effect of each axis, with the others held equal, {where}"
            blocks.append(_latex_float(ablation, 3, caption, f"{label}-ablation"))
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
