"""The slices that `scan` looks at: by the file's other columns, by length, by constructions and by words."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import regex

from robench.text.dictionary import is_word
from robench.text.words import Fields, is_negation, words

SMALLEST_ROWS, SMALLEST_SHARE = 30, 0.02
"""A smaller slice is not looked at, so no value is shown that few rows have."""
MOST_LEVELS = 12
"""A column of numbers with more is cut at its quartiles."""
READ_CHARACTERS = 5000
_PERSONAL = regex.compile(r"@|\d[\d\s().-]{6,}\d")
_CONSTRUCTIONS = {
    "a contrast, such as “but”": r"(?i)\b(but|however|although|though|yet|despite)\b",
    "a condition, such as “if”": r"(?i)\b(if|unless|would|could)\b",
    "a comparison with “than”": r"(?i)\bthan\b",
    "a question mark": r"\?",
    "an exclamation mark": r"!",
    "quotation marks": r"[\"“”]|``",
    "a number": r"\d",
    "a word in capitals": r"\b\p{Lu}{3,}\b",
    "a link or a handle": r"https?://|www\.|(?<!\w)@\w",
    "an emoji": r"\p{Emoji_Presentation}",
    "letters outside A to Z": r"(?![A-Za-z])\p{L}",
}


class Slice(NamedTuple):
    by: str
    """column, length, construction or word."""
    description: str
    """Goes on from “Rows”."""


def _ends(values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """The lowest quarter and the highest."""
    low, high = np.nanquantile(values, [0.25, 0.75], method="nearest")
    yield f"at most {low:g}", np.flatnonzero(values <= low)
    yield f"at least {high:g}", np.flatnonzero(values >= high)


def _as_number(cell: str) -> float | None:
    try:
        return float(cell or "nan")
    except ValueError:
        return None


def _of_column(name: str, cells: Sequence[str]) -> Iterator[tuple[Slice, np.ndarray]]:
    by_value: dict[str, list[int]] = defaultdict(list)
    for row, cell in enumerate(cells):
        by_value[" ".join(cell.split()).casefold()].append(row)
    if len(by_value) > MOST_LEVELS and None not in (numbers := [_as_number(cell.strip()) for cell in cells]):
        for bound, rows in _ends(np.array(numbers, dtype=float)):
            yield Slice("column", f"where {name} is {bound}"), rows
        return
    for number, (value, members) in enumerate(by_value.items(), 1):
        is_date = regex.fullmatch(r"\d{4}-\d\d(-\d\d)?", value)
        shown = f"one withheld value (no. {number})" if _PERSONAL.search(value) and not is_date else f"“{value[:60]}”"
        yield Slice("column", f"where {name} is {shown if value else 'empty'}"), np.array(members)


def _of_texts(texts: Sequence[Fields], english: bool) -> Iterator[tuple[Slice, np.ndarray]]:
    joined = [" ".join(text[:READ_CHARACTERS] for text in fields) for fields in texts]
    found = [[word.text for word in words((text,))] for text in joined]
    for bound, rows in _ends(np.array([len(own) for own in found], dtype=float)):
        yield Slice("length", f"of {bound} words"), rows
    yield Slice("construction", "with a negation"), np.flatnonzero([any(map(is_negation, own)) for own in found])
    for name, pattern in _CONSTRUCTIONS.items():
        yield (
            Slice("construction", f"with {name}"),
            np.flatnonzero([bool(regex.search(pattern, text)) for text in joined]),
        )
    by_word, in_lower_case = defaultdict(list), {word for own in found for word in own if word.islower()}
    for row, own in enumerate(found):
        for word in dict.fromkeys(map(str.lower, own)):
            by_word[word].append(row)
    for word, members in by_word.items():
        if word in in_lower_case and word.isalpha() and (not english or is_word(word)):  # and so, no name
            yield Slice("word", f"with the word “{word}”"), np.array(members)


def candidate_slices(
    texts: Sequence[Fields], columns: Mapping[str, Sequence[str]], english: bool
) -> dict[Slice, np.ndarray]:
    smallest = max(SMALLEST_ROWS, math.ceil(SMALLEST_SHARE * len(texts)))
    every = [*(pair for name, cells in columns.items() for pair in _of_column(name, cells)), *_of_texts(texts, english)]
    return {name: rows for name, rows in every if smallest <= len(rows) <= len(texts) - smallest}
