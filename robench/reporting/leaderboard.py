"""The Markdown leaderboard: a function of the records in a folder."""

import re
from collections.abc import Iterable
from difflib import unified_diff
from itertools import islice
from pathlib import Path

from robench.errors import CheckFailed, InputError
from robench.files import check_output, read_text, remove, write_text
from robench.records.record import Record
from robench.reporting import grids, plots
from robench.reporting.formats import printable, terminal_table
from robench.reporting.frame import Frame
from robench.reporting.markdown import MARK, PAGES, Pages
from robench.reporting.plots import Plot
from robench.reporting.remarks import remarks, setting
from robench.reporting.tables import ResultTable, tables
lazy from robench.reporting.drawing import draw

FOREWORD = "foreword.md"


def render(records: Iterable[Record], folder: Path) -> dict[str, str | Plot]:
    """The pages and their plots, by their paths."""
    foreword = read_text(path) if (path := folder / FOREWORD).is_file() else ""
    return Pages(tables(records), "\n".join(foreword.strip().splitlines())).files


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
    linked = {folder / name for name in re.findall(rf"\]\(({PAGES}/[\w-]+\.md)\)", _written(page))}
    for path, content in files.items():
        if isinstance(content, str):
            write_text(path, content)
        elif not content.is_drawn_in(_written(path)):
            write_text(path, draw(content))
    for path in set(folder.glob("plots/*.svg")) - set(files):
        if re.fullmatch(r"([0-9a-f]{8}|sweep)-\d+|.+-overview", path.stem) and plots.MARK in _written(path):
            remove(path)
    for path in linked - set(files):
        if _written(path).startswith(MARK):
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
