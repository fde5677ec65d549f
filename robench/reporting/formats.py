"""Figures and names as table cells."""

import re
from collections.abc import Sequence

from tabulate import tabulate

from robench.metrics.intervals import Estimate

ABSENT = "n/a"
_FLOAT_NOISE = 1e-12
Grid = list[list[str]]
"""A header row, then the rows."""


def number(value: float, unit: str = "percent", signed: bool = False) -> str:
    scale, digits = {"percent": (100, 1), "count": (1, 1)}.get(unit, (1, 3))
    rounded = round(value * scale, digits)
    # A difference that rounds to zero keeps its sign, which says whether an interval excludes zero.
    keeps_sign = signed and abs(value) > _FLOAT_NOISE
    return f"{rounded if keeps_sign else rounded + 0.0:{'+' if signed else ''}.{digits}f}"


def cell(estimate: Estimate | None, unit: str = "percent", signed: bool = False) -> str:
    if not estimate:
        return ABSENT
    value, low, high = (number(each, unit, signed) for each in estimate)
    return f"{value} [{low}, {high}]"


def printable(text: object) -> str:
    """One line, with nothing that a terminal would obey."""
    return "".join(character if character.isprintable() else " " for character in str(text))


def escape(text: object) -> str:
    """Users' names stay text in Markdown. Figures such as `1.0 [0.5, 1.5]` pass unchanged."""
    escaped = re.sub(
        r"[\\`*|<>&~$]|(?<![^\W_])_|_(?![^\W_])|\](?=[(\[:])|^[#=-]+(?=\s|$)", _backslashed, printable(text)
    )
    return re.sub(r"(?<=\w):(?=//)|(?<=www)\.|@(?=\w)", _backslashed, escaped)


def _backslashed(match: re.Match[str]) -> str:
    return "\\" + match.group()


def code_block(text: str) -> str:
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}sh\n{text}\n{fence}"


def markdown_table(grid: Sequence[Sequence[str]]) -> str:
    header, *rows = ([escape(each) for each in row] for row in grid)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, ["---"] * len(header), *rows))


def terminal_table(grid: Sequence[Sequence[str]]) -> str:
    header, *rows = ([printable(each) for each in row] for row in grid)
    return tabulate(rows, header, disable_numparse=True)
