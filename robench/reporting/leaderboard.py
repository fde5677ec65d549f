"""The Markdown leaderboard: a function of the records in a folder."""

import re
from collections.abc import Iterable
from difflib import unified_diff
from itertools import islice
from pathlib import Path
from textwrap import shorten

from robench.config.base import assignments
from robench.errors import CheckFailed, InputError
from robench.files import check_output, read_text, remove, write_text
from robench.hashing import digest
from robench.records.record import Record
from robench.reporting import grids, plots
from robench.reporting.findings import findings
from robench.reporting.formats import code_block, escape, markdown_table, printable, terminal_table
from robench.reporting.frame import Frame
from robench.reporting.plots import Plot
from robench.reporting.remarks import commands, remarks, setting
from robench.reporting.tables import ResultTable, tables

MARK = "<!-- Written by `robench leaderboard` from the records. Edits here are overwritten. -->"
FOREWORD = "foreword.md"
PREAMBLE = """## How to read the tables

- **Robust accuracy** is the share of rows that a model gets right, and keeps right under the worst combination found
  of up to three edits that keep the label, such as typos. No method trains on the **unseen families** of edits.
- **After-attack accuracy** is the same under an attack whose edits can change the label, so it understates robustness.
- **Judged valid** is the share of flips whose edit keeps the label in an independent model's view, which can be wrong.
  The **perplexity ratio** is 1 for an edit as fluent as its original, and higher for a worse one.
- A method's **control** is trained on the same rows, without edits or a loss of its own, for the same steps.
- Rates are in percent, with 95% intervals. Differences are paired. An interval from one seed covers the choice of
  test rows alone, and not the luck of training.
- Methods share a **rank** unless a paired interval, corrected for the number of pairs, tells them apart. A model
  that has collapsed to one class has none, and neither has a method with one seed.
- The **smallest detectable difference** is the true difference that a column would show four times in five."""


def _table(frame: Frame, pictures: str) -> list[str]:
    table, record = frame.table, frame.table.example
    title = ", ".join([record.suite, record.preset, *assignments(record.changes)])
    blocks = [f"## {escape(shorten(title, 70, placeholder=' …'))}", escape(setting(table))]
    blocks += [
        *(f"> {escape(remark)}" for remark in remarks(table)),
        markdown_table(grids.headline(frame, narrow=True)),
    ]
    blocks += [code_block("\n".join(commands(table))) if commands(table) else "", pictures]
    if len(ablation := grids.ablation(table)) > 1:
        blocks += ["### Each axis, with the others held equal", markdown_table(ablation)]
    blocks += ["<details><summary>All figures, with their intervals</summary>"]
    for section, grid in grids.all_details(frame):
        blocks += [f"### {escape(section.heading)}", section.explanation, markdown_table(grid)]
    return [*blocks, "</details>"]


def render(records: Iterable[Record], folder: Path) -> dict[str, str | Plot]:
    """The page and its plots, by their paths."""
    files: dict[str, str | Plot] = {}
    frames = [Frame(table) for table in tables(records)]

    def pictures(stem: str, drawn: Iterable[Plot]) -> str:
        paths = {f"plots/{stem}-{number}.svg": plot for number, plot in enumerate(drawn, 1)}
        files.update(paths)
        return "\n".join(f"![{re.sub(r'[^A-Za-z0-9 ]', ' ', plot.name)}]({path})" for path, plot in paths.items())

    foreword = read_text(path) if (path := folder / FOREWORD).is_file() else ""
    blocks = [MARK, "# Leaderboard", "\n".join(foreword.strip().splitlines())]
    blocks += [*findings([frame.table for frame in frames]), PREAMBLE]
    for frame, grid in grids.models(frames):
        record = frame.table.example
        blocks += [f"## Models without training: {escape(record.suite)}, {escape(record.preset)}"]
        blocks += [markdown_table(grid), "Each model has a table of its own below, with its command."]
    for frame in frames:
        record = frame.table.example
        stem = digest(record.suite, record.preset, record.table_id, record.base_model)[:8]
        blocks += _table(frame, pictures(stem, plots.of_table(frame)))
    if swept := pictures("sweep", plots.of_sweeps(frames)):
        blocks += ["## Swept settings", swept]
    return {"README.md": "\n\n".join(filter(None, blocks)) + "\n", **files}


def for_terminal(table: ResultTable) -> str:
    lines = [f"{table.example.suite}, {table.example.preset}. {setting(table)}", *remarks(table)]
    shown = (grid for grid in (grids.headline(Frame(table)), grids.ablation(table)) if len(grid) > 1)
    return "\n\n".join(["\n".join(map(printable, lines)), *map(terminal_table, shown)])


def _is_ours(content: bytes) -> bool:
    return content.startswith(MARK.encode()) or content.splitlines()[1] == plots.MARK.encode()


def page_in(folder: Path) -> Path:
    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder with --out.")
    check_output(folder / "README.md", _is_ours)
    return folder / "README.md"


def _written(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""


def write(records: Iterable[Record], folder: Path) -> Path:
    page, files = page_in(folder), {folder / name: content for name, content in render(records, folder).items()}
    for path in files:
        check_output(path, _is_ours)
    for path, content in files.items():
        if isinstance(content, str):
            write_text(path, content)
        elif not content.is_drawn_in(_written(path)):
            from robench.reporting.drawing import draw  # matplotlib takes half a second to load

            write_text(path, draw(content))
    for path in set(folder.glob("plots/*.svg")) - set(files):
        if re.fullmatch(r"([0-9a-f]{8}|sweep)-\d+", path.stem) and plots.MARK in _written(path):
            remove(path)
    return page


def check(records: Iterable[Record], folder: Path) -> Path:
    for name, content in render(records, folder).items():
        written = _written(folder / name)
        failure = f"{folder / name} differs from its records. Run `robench leaderboard`."
        if isinstance(content, Plot):
            if not content.is_drawn_in(written):
                raise CheckFailed(failure)
        elif written.splitlines() != content.splitlines():
            lines = unified_diff(written.splitlines(), content.splitlines(), name, "the records", n=0, lineterm="")
            raise CheckFailed("\n".join([failure, *islice(lines, 12)]))
    return folder / "README.md"
