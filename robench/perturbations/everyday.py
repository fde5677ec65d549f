"""What people type without meaning anything by it."""

from collections.abc import Iterator
from functools import lru_cache
from itertools import pairwise

import regex

from robench.perturbations import of_each_word
from robench.registry import perturbations
from robench.text.dictionary import is_word
from robench.text.edits import Edit
from robench.text.keyboard import neighbouring_keys
from robench.text.words import Fields, token_spans, words

_OTHER_MARKS = {"'": "’", "’": "'", "...": "…", "…": "...", "--": "—", "—": "--", "–": "-"}


@lru_cache(maxsize=50_000)
def _slips(word: str) -> tuple[str, ...]:
    # In a shorter word, or in one that a reader may not know, a slip hides what was meant.
    if len(word) < 5 or not (word.isascii() and word.isalpha() and is_word(word)):
        return ()
    slips = []
    for place in range(1, len(word) - 1):
        before, letter, after = word[:place], word[place], word[place + 1 :]
        slips += [before + typed + after for typed in ("", letter * 2, *neighbouring_keys(letter))]
        if len(after) > 1:
            slips.append(before + after[0] + letter + after[1:])
    return tuple(slip for slip in dict.fromkeys(slips) if not is_word(slip))


@perturbations.register("typos", english=True, per_word=2)
def typos(fields: Fields) -> Iterator[Edit]:
    """Drop, double, swap or mistype a letter inside a word of five or more, so that it makes no other word."""
    return of_each_word(fields, _slips)


@perturbations.register("case", few=True)
def case(fields: Fields) -> Iterator[Edit]:
    """Write a word of four or more letters in capitals, or a text's first word in the other case."""

    def recased(word: str, *ways: str) -> list[str]:
        return [text for text in ways if text.lower() == word.lower() and word.isalpha() and len(word) > 3]

    yield from of_each_word(fields, lambda word: recased(word, word.upper()))
    for word in words(fields):
        if not word.start and (word.text.istitle() or word.text.islower()):
            yield from (Edit(*word.span, text) for text in recased(word.text, word.text[0].swapcase() + word.text[1:]))


@perturbations.register("punctuation", few=True)
def punctuation(fields: Fields) -> Iterator[Edit]:
    """Drop or add the last full stop, or change the style of an apostrophe, quotation marks, a dash or an ellipsis."""
    yield from of_each_word(fields, lambda word: [word.replace("'", "’"), word.replace("’", "'")])
    for field, text in enumerate(fields):
        marks = {start for start, end in token_spans(text) if end == start + 1}  # not those in links and tags
        for match in regex.finditer(r"""\.{3,}|-{2,}|["“”…—–]""", text):
            opens = not text[: match.start()][-1:].strip("( \n")
            other = {'"': "“" if opens else "”", "“": '"', "”": '"'}.get(match[0]) or _OTHER_MARKS.get(match[0])
            if other and match.start() in marks:
                yield Edit(field, match.start(), match.end(), other)
        if stop := regex.search(r"(?<=\p{L}{3}) ?\.(?=\s*$)", text):
            yield Edit(field, stop.start(), stop.end(), "")
    yield from (Edit(*word.span, word.text + ".") for word in words(fields) if _ends_text(fields, word.field, word.end))


def _ends_text(fields: Fields, field: int, end: int) -> bool:
    return end == len(fields[field].rstrip()) and fields[field][end - 1].isalpha()


@perturbations.register("spacing", few=True, places=6)
def spacing(fields: Fields) -> Iterator[Edit]:
    """Double a space or break the line there, or add or drop the space beside a comma or a full stop."""
    for first, second in pairwise(words(fields)):
        gap = fields[first.field][first.end : second.start] if first.field == second.field else ""
        mark, is_prose = gap.strip(), first.text.isalpha() and second.text.isalpha()
        if gap == " ":
            yield from (Edit(first.field, first.end, second.start, text) for text in ("  ", "\n"))
        elif is_prose and len(mark) == 1 and mark in ",.;!?" and gap.endswith(" "):
            others = (text for text in (mark, f"{mark} ", f" {mark} ") if text != gap)
            yield from (Edit(first.field, first.end, second.start, text) for text in others)


_LINKS = ("https://t.co/x7Kq2LmB9d", "www.example.com/p/4821", "@user", "@j_4821")
_OPENINGS = ("Anyway, ", "By the way, ", "For the record, ", "Note: ")


@perturbations.register("links", few=True)
def links(fields: Fields) -> Iterator[Edit]:
    """Add a link or a handle that says nothing, before or after the text."""
    for field, text in enumerate(fields):
        for link in _LINKS if text.strip() else ():
            yield Edit(field, len(text), len(text), f" {link}")
            if link[0] == "@":
                yield Edit(field, 0, 0, f"{link} ")


@perturbations.register("phrases", english=True, few=True)
def phrases(fields: Fields) -> Iterator[Edit]:
    """Open the text with a phrase that says nothing, such as "By the way"."""
    return (Edit(word.field, 0, 0, opening) for word in words(fields) if not word.start for opening in _OPENINGS)
