"""Figures and names as table cells."""

import re
from collections.abc import Sequence

from tabulate import DataRow, Line, TableFormat, tabulate

from robench.stats.intervals import Estimate

ABSENT = "n/a"
_FLOAT_NOISE = 1e-12
Grid = Sequence[Sequence[str]]
"""A header row, then the rows."""
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {"[": "{[}", "]": "{]}", "−": "$-$"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "*": "{*}", "†": r"\dag{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
# Without padding, so that a figure that changes moves no other line of a page.
_PIPES = DataRow("|", "|", "|")
_MARKDOWN = TableFormat(None, lambda widths, _: "|" + " --- |" * len(widths), None, None, _PIPES, _PIPES, 1, None)
_BOOKTABS = TableFormat(
    lineabove=lambda _, aligns: rf"\begin{{tabular}}{{{''.join(align[0] for align in aligns)}}} \toprule",
    linebelowheader=Line(r"\midrule", "", "", ""),
    linebetweenrows=None,
    linebelow=Line(r"\bottomrule \end{tabular}", "", "", ""),
    headerrow=DataRow("", "&", r"\\"),
    datarow=DataRow("", "&", r"\\"),
    padding=1,
    with_header_hide=None,
)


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


def markdown_table(grid: Grid) -> str:
    header, *rows = ([escape(text) for text in row] for row in grid)
    return tabulate(rows, header, _MARKDOWN, stralign=None, disable_numparse=True)


def terminal_table(grid: Grid) -> str:
    header, *rows = ([printable(text) for text in row] for row in grid)
    return tabulate(rows, header, disable_numparse=True)


def latex_text(text: str) -> str:
    """pdflatex stops at a character that its fonts lack, so those are given by their code."""
    escaped = re.sub(r"(?<![\w-])-(?=\d)", "$-$", printable(text).translate(str.maketrans(_LATEX)))
    return re.sub(r"[^ -~À-ÏÑ-Ýß-ïñ-ýÿ‘’“”–—]", lambda found: f"(U+{ord(found[0]):04X})", escaped)


def latex_table(grid: Grid, text_columns: int) -> str:
    header, *rows = ([latex_text(text) for text in row] for row in grid)
    align = ["left"] * text_columns + ["right"] * (len(header) - text_columns)
    return tabulate(rows, header, _BOOKTABS, colalign=align, disable_numparse=True)
