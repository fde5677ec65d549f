"""An edit is (field, character span, new text). Every other character of the original stays as it is."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from rapidfuzz.distance import Levenshtein

from robench.text.words import Fields, Span, token_spans, words

PASSAGE_CHARACTERS = 300
"""A field up to this long is one passage. A longer one is cut at sentence ends, or this far from an edit."""
_SENTENCE_END = re.compile(r"(?<=[.!?])[\"')]*\s+|\n+|(?:<br ?/?>)+")


class Edit(NamedTuple):
    field: int
    start: int
    end: int
    text: str

    @property
    def span(self) -> Span:
        return Span(self.field, self.start, self.end)

    def collides(self, other: Edit | Span) -> bool:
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


def difference(original: Fields, edited: Fields) -> Draft:
    """The fewest edits of whole words and marks that give the edited fields. Changes of spacing alone are left out."""
    draft = []
    for field, (before, after) in enumerate(zip(original, edited, strict=True)):
        old, new = token_spans(before), token_spans(after)
        codes = Levenshtein.opcodes([before[slice(*span)] for span in old], [after[slice(*span)] for span in new])
        # Each stretch between equal tokens, with the spaces round it.
        equal = [code for code in codes if code.tag == "equal"]
        starts = [(0, 0), *((old[code.src_end - 1][1], new[code.dest_end - 1][1]) for code in equal)]
        ends = [*((old[code.src_start][0], new[code.dest_start][0]) for code in equal), (len(before), len(after))]
        for (start, new_start), (end, new_end) in zip(starts, ends, strict=True):
            gone, text = before[start:end], after[new_start:new_end]
            if gone.strip() and text.strip():  # the original's spacing stays wherever both have some
                left = (len(gone) - len(gone.lstrip())) * (text[0].isspace() or not start)
                right = (len(gone) - len(gone.rstrip())) * (text[-1].isspace() or end == len(before))
                text = text.lstrip() if left else text
                draft.append(Edit(field, start + left, end - right, text.rstrip() if right else text))
            elif gone.strip() or text.strip():
                draft.append(Edit(field, start, end, text))
    return tuple(draft)


def replaced_words(original: Fields, edited: Fields) -> list[tuple[Span, Span]]:
    """Where each word that has a substitute stands, and where that does. Insertions and deletions have none."""
    before, after = words(original), words(edited)
    steps = Levenshtein.editops(*([(word.field, word.text) for word in side] for side in (before, after)))
    return [(before[step.src_pos].span, after[step.dest_pos].span) for step in steps if step.tag == "replace"]


def passage_round(text: str, edit: Span) -> Span:
    if len(text) <= PASSAGE_CHARACTERS:
        return Span(edit.field, 0, len(text))
    first, last = max(edit.start - PASSAGE_CHARACTERS, 0), min(edit.end + PASSAGE_CHARACTERS, len(text))
    starts = [match.end() for match in _SENTENCE_END.finditer(text, first, edit.start)]
    end = _SENTENCE_END.search(text, edit.end, last)
    return Span(edit.field, starts[-1] if starts else first, end.end() if end else last)


def changed_passages(fields: Fields, draft: Draft) -> list[tuple[str, str]]:
    """Each edited passage, before and after. A model would overlook one word in a whole review, or never read it."""
    found: list[tuple[Span, list[Edit]]] = []
    for edit in sorted(draft):
        if found and found[-1][0].field == edit.field and edit.end <= found[-1][0].end:
            found[-1][1].append(edit)
        else:
            found.append((passage_round(fields[edit.field], edit.span), [edit]))
    passages = []
    for (field, start, end), edits in found:
        text = fields[field][start:end]
        (edited,) = apply((text,), [Edit(0, edit.start - start, edit.end - start, edit.text) for edit in edits])
        passages.append((text.strip(), edited.strip()))
    return passages
