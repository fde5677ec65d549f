"""Labelled rows with ids that come from their content, so nothing depends on the order in a file."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

from robench.config.source import ORIGINAL, PART, ROW, Source, Subset
from robench.data.labels import align_rows, from_one_hot, label_key
from robench.data.pins import Pins, pin_of
from robench.data.preparation import planted, tidy_fever
from robench.data.sources import MissingSet, at_hand, read_parts
from robench.data.table import MAX_TEXT_CHARACTERS, Table, folded
from robench.errors import InputError
from robench.hashing import KEY_LENGTH, digest
from robench.text.words import Fields, normalised

ID_LENGTH = 10
READ_CHARACTERS = 2000
"""About what 512 tokens hold."""


class Example(NamedTuple):
    id: str
    fields: Fields
    label: str
    """Empty only where the source has no label column."""
    row: int = 0
    tags: Mapping[str, str] = {}


@dataclass(frozen=True)
class Rows:
    examples: Sequence[Example]
    """In order of id."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """How many rows were read, and how many were left out for each reason."""
    is_pinned: bool = False

    def __len__(self) -> int:
        return len(self.examples)

    @cached_property
    def key(self) -> str:
        hasher = hashlib.sha256()
        for example in self.examples:
            hasher.update(_content(example.fields, example.label))
        return hasher.hexdigest()[:KEY_LENGTH]

    @cached_property
    def identity(self) -> str:
        """Equal where figures may be compared. Stored results go by `key`, since a model can see the spacing."""
        if not self.is_pinned:
            return self.key
        return digest([pin_of(example.fields, example.label) for example in self.examples])

    @cached_property
    def usual_length(self) -> float:
        """The characters of a row that a model reads."""
        lengths = [min(sum(map(len, example.fields)), READ_CHARACTERS) for example in self.examples[:500]]
        return sum(lengths) / len(lengths)

    def keeping(self, examples: Iterable[Example], **counts: int) -> Rows:
        return replace(self, examples=sorted(examples, key=lambda each: each.id), counts={**self.counts, **counts})


def _content(fields: Fields, label: str) -> bytes:
    return "".join(f"{len(text)}:{text}" for text in (*fields, label)).encode()


def row_id(fields: Fields, label: str) -> str:
    return hashlib.sha256(_content(fields, label)).hexdigest()[:ID_LENGTH]


_Found = tuple[Fields, str, int, dict[str, str]]


def load_rows(source: Source, labels: list[str], pins: Pins | None = None) -> Rows:
    source = at_hand(source.model_copy(update={"subset": None}) if pins else source)
    tag_names, wanted = source.tag_columns, source.columns
    chosen = _chosen_keys(source.subset) if source.subset else set()
    found: list[_Found] = []
    read = left_out = 0
    for part, table in read_parts(source, wanted).items():
        size = len(table.columns[wanted[0]])
        table.columns |= {PART: [part] * size, ROW: [str(row) for row in range(size)] if ROW in tag_names else []}
        for name in source.text:
            table.columns[name] = list(map(tidy_fever, table.columns[name])) if source.tidy else table.columns[name]
            if size and not any(map(str.strip, table.columns[name])):
                raise InputError(f"{part}: the column {name!r} holds no text in any row.")
        is_kept = _take_originals(table, source) if source.originals or source.original_by else [True] * size
        for name, values in source.where.items():
            allowed = set(map(label_key, values))
            is_kept = [
                kept and label_key(cell) in allowed for kept, cell in zip(is_kept, table.columns[name], strict=True)
            ]
        tags = {name: _tag_column(table, name) for name in tag_names}
        texts = zip(*(table.columns[name] for name in source.text), strict=True)
        for row, (fields, label) in enumerate(zip(texts, _labels(table, source, labels, size, part), strict=True)):
            if max(map(len, fields)) > MAX_TEXT_CHARACTERS:
                raise InputError(f"{part}: row {row + 1} is over the limit of {MAX_TEXT_CHARACTERS:,} characters.")
            if label is None:
                continue
            lacks_evidence = source.tidy and not all(fields)  # which would give its label away
            if (
                lacks_evidence
                or not is_kept[row]
                or (source.subset and label_key(table.columns[source.subset.key][row]) not in chosen)
            ):
                left_out += 1
                continue
            found.append((fields, label, read + row + 1, {name: each[row] for name, each in tags.items()} or _NO_TAGS))
        read += size
    if not found:
        raise InputError(
            f"none of its {read} rows has a label. Choose a labelled split." if read else "it has no rows."
        )

    counts = {"read": read, "unlabelled": read - left_out - len(found)}
    found = _pinned(found, pins) if pins else found
    if source.plant:
        rows = [row[:2] for row in found]
        marked = planted(rows, source.plant, [pin_of(*row) for row in rows] if pins else rows)
        found = [(fields, *each[1:]) for fields, each in zip(marked, found, strict=True)]
    seen: Counter[str] = Counter()
    examples = []
    for fields, label, row, row_tags in sorted(found, key=_by_content):
        short = pin_of(fields, label)[:ID_LENGTH] if pins else row_id(fields, label)
        examples.append(Example(f"{short}.{seen[short]}" if seen[short] else short, fields, label, row, row_tags))
        seen[short] += 1
    return Rows([], is_pinned=bool(pins)).keeping(examples, **counts, **({"left_out": left_out} if left_out else {}))


def _by_content(row: _Found) -> tuple[Fields, str, tuple[str, ...]]:
    return row[0], row[1], tuple(row[3].values())


def _pinned(found: list[_Found], pins: Pins) -> list[_Found]:
    """With single spaces between their words, and none around them."""
    wanted, kept = pins.counts, []
    matching = (row for row in found if pin_of(*row[:2]) in wanted)
    spaced = [(tuple(" ".join(text.split()) for text in row[0]), *row[1:]) for row in matching]
    for row in sorted(spaced, key=_by_content):
        if wanted[pin := pin_of(*row[:2])]:
            wanted[pin] -= 1
            kept.append(row)
    if missing := wanted.total():
        raise MissingSet(
            f"This copy lacks {missing:,} of the {missing + len(kept):,} rows that the suite pins. Get the whole "
            "dataset, or give --set pins=null to use the copy as it is, in a table of its own."
        )
    return kept


def _take_originals(table: Table, source: Source) -> list[bool]:
    """Which rows have one."""
    given = [table.columns[name] for name in source.originals]
    if source.original_by:
        references, keys = (list(map(label_key, table.columns[name])) for name in source.original_by)
        row_of = {key: row for row, key in enumerate(keys) if key}
        given = [
            [table.columns[name][row_of[key]] if key in row_of else "" for key in references] for name in source.text
        ]
    originals = [
        [original or text for original, text in zip(column, table.columns[name], strict=True)]
        for column, name in zip(given, source.text, strict=True)
    ]
    table.columns[ORIGINAL] = [normalised(" ".join(fields)) for fields in zip(*originals, strict=True)]
    table.columns |= dict(zip(source.text, originals, strict=True)) if source.unedited else {}
    return [any(fields) for fields in zip(*given, strict=True)]


def _chosen_keys(subset: Subset) -> set[str]:
    (table,) = read_parts(subset.source, [subset.key, subset.column]).values()
    marks = zip(table.columns[subset.key], table.columns[subset.column], strict=True)
    if chosen := {label_key(key) for key, mark in marks if label_key(mark) in ("1", "true")}:
        return chosen
    raise InputError(f"no row of {subset.file} has a 1 under {subset.column!r}.")


_NO_TAGS: dict[str, str] = {}


def _labels(table: Table, source: Source, labels: list[str], size: int, part: str) -> Sequence[str | None]:
    if not source.label:
        return [""] * size
    try:
        first, *others = source.label_columns
        if others:
            values = from_one_hot({name: table.columns[name] for name in source.label_columns})
            return align_rows(values, [], source, source.classes(labels))
        return align_rows(table.columns[first], table.class_names.get(first, []), source, source.classes(labels))
    except InputError as error:
        raise InputError(f"{part}: {error}") from None


def _tag_column(table: Table, name: str) -> list[str]:
    names = {str(index): each for index, each in enumerate(table.class_names.get(name, []))}
    return [folded(names.get(value, value)) for value in table.columns[name]]
