"""The columns that were asked for, as text, whatever they were read from."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from robench.errors import InputError, listing, unknown

MAX_ROWS = 5_000_000
MAX_FILE_BYTES = 2_000_000_000
MAX_TEXT_CHARACTERS = 1_000_000


@dataclass
class Table:
    columns: dict[str, list[str]]
    """By the name that the user gave."""
    class_names: dict[str, list[str]] = field(default_factory=dict)
    """For columns of numbers whose source names the classes."""
    header: Sequence[str] = field(default=(), compare=False)
    """The names of all columns of plain values, those that were not read too."""


def check_row_count(count: int) -> None:
    if count > MAX_ROWS:
        raise InputError(f"it has more than {MAX_ROWS:,} rows, which is the limit. Give a part of it.")


def check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError("it holds more than 2 GB, which is the limit. Give a part of it.")


def as_text(value: object) -> str:
    if isinstance(value, str):  # JSON can hold half of an emoji, as in tweets cut short. No tokenizer accepts that.
        return value if value.isascii() else value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return ""
    if isinstance(value, list | tuple | set | dict | bytes | np.ndarray):
        raise InputError(
            f"a cell holds a {type(value).__name__}, not one text or label. For nested JSON, name the value by its "
            "path, as in `info.0.score`. Multi-label data is not supported."
        )
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)


def folded(name: str) -> str:
    return " ".join(name.replace("\ufeff", "").split()).casefold()


def is_number(name: str) -> bool:
    return name.isascii() and name.isdigit()


def find_column(name: str, header: Sequence[str]) -> int:
    """Letter case and spaces round a name do not matter, unless only they tell two columns apart."""
    found = [index for index, cell in enumerate(header) if cell == name] or [
        index for index, cell in enumerate(header) if folded(cell) == folded(name)
    ]
    if len(found) > 1:
        raise InputError(f"it has {len(found)} columns called {name!r}. Rename all but one.")
    if found:
        return found[0]
    if is_number(name) and int(name) < len(header):
        return int(name)
    raise unknown("column", name, header)


def has_columns(row: Sequence[str], wanted: Iterable[str]) -> bool:
    cells = {folded(cell) for cell in row}
    return all(folded(name) in cells for name in wanted if not is_number(name))


def no_header(wanted: Sequence[str], first_rows: Sequence[Sequence[str]]) -> InputError:
    """The error for a grid in which no row holds the wanted names."""
    likeliest = max(
        first_rows, key=lambda row: (sum(has_columns(row, [name]) for name in wanted), len(row) > 1), default=[]
    )
    absent = next((name for name in wanted if not has_columns(likeliest, [name])), wanted[0])
    near = str(unknown("column", absent, [cell.strip() for cell in likeliest])).partition(" Known:")[0]
    return InputError(
        f"{near} Columns found: {listing(likeliest)}. "
        "If the file has no header, give column numbers, as in --text 0 --label 1."
    )
