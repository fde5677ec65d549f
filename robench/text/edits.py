"""An edit is (field, character span, new text). Every other character of the original stays as it is."""

from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from robench.text.words import Fields, Span, words


class Edit(NamedTuple):
    field: int
    start: int
    end: int
    text: str

    @property
    def span(self) -> Span:
        return Span(self.field, self.start, self.end)

    def collides(self, other: "Edit | Span") -> bool:
        same_place = (self.start, self.end) == (other.start, other.end)
        return self.field == other.field and (same_place or (self.start < other.end and other.start < self.end))


Draft = tuple[Edit, ...]
"""Edits that do not collide, in text order. Their spans always refer to the original."""


class Gap(NamedTuple):
    """A place for which a masked LM is to propose `words` words."""

    left: str
    right: str
    words: int
    among: tuple[str, ...] = ()
    """If given, these are ranked instead of the vocabulary, each by its first piece."""


def with_edit(draft: Draft, edit: Edit) -> Draft:
    """Add an edit, in place of any that it collides with."""
    return tuple(sorted([*(other for other in draft if not other.collides(edit)), edit]))


def apply(fields: Fields, draft: Iterable[Edit]) -> Fields:
    edited = list(fields)
    for edit in sorted(draft, reverse=True):
        text = edited[edit.field]
        edited[edit.field] = text[: edit.start] + edit.text + text[edit.end :]
    return tuple(edited)


def locate(span: Span, draft: Draft) -> Span:
    """Where a span of the original, or the text that replaced it, stands in the edited text."""
    shift = growth = 0
    for edit in draft:
        change = len(edit.text) - (edit.end - edit.start)
        if edit.span == span:
            growth = change
        elif edit.field == span.field and edit.end <= span.start:
            shift += change
    return Span(span.field, span.start + shift, span.end + shift + growth)


def surroundings(fields: Fields, draft: Draft, span: Span) -> tuple[str, str]:
    """The edited field to the left and to the right of a span of the original."""
    others = tuple(edit for edit in draft if not edit.collides(span))
    text = apply(fields, others)[span.field]
    place = locate(span, others)
    return text[: place.start], text[place.end :]


def words_changed(original: Fields, edited: Fields) -> int:
    """Word-level edit distance."""
    return sum(
        Levenshtein.distance([word.text for word in words((before,))], [word.text for word in words((after,))])
        for before, after in zip(original, edited, strict=True)
        if before != after
    )
