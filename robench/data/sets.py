"""A suite's rows: loaded, kept apart from one another, and drawn down to size."""

from collections.abc import Collection
from dataclasses import dataclass, field

from robench.config.base import Choice
from robench.config.source import Source
from robench.config.suite import Suite
from robench.data.draws import check_pairs, draw, fingerprints, take_share, without
from robench.data.pins import Pins, read_pins
from robench.data.rows import Rows, load_rows
from robench.data.sources import MissingSet
from robench.errors import InputError, Problems, listing
from robench.notes import note
from robench.registry import derivations

MAX_SLICE_VALUES = 100
PINNED_POOLS = 2
"""So many times a pool's rows are pinned, for each seed to draw its own."""


@dataclass
class Sets:
    whole: dict[str, Rows] = field(default_factory=dict)
    """Before any limit, unless it is pinned."""
    drawn: dict[str, Rows] = field(default_factory=dict)
    missing: dict[str, str] = field(default_factory=dict)
    """Sets that are left out, with how to get them."""
    pins: dict[str, Pins] = field(default_factory=dict)


def load_sets(suite: Suite, names: Collection[str], problems: Problems, main: str | None = None) -> Sets:
    """A run can do without any set but the train set and the `main` one."""
    sets = Sets(pins=read_pins(suite.pins, suite.sources))
    for name, source in suite.sources.items():
        if name in names:
            with problems.noting(name if len(suite.sources) > 1 else ""):
                try:
                    sets.whole[name] = _load(source, suite.labels, sets.pins.get(name))
                except MissingSet as error:
                    if name in ("train", main or suite.main_set):
                        raise
                    sets.missing[name] = str(error)
                    note(f"{name} is missing, and is left out. {error}")

    if "train" in sets.whole or "validation" in sets.whole:
        held_out = fingerprints(rows for name, rows in sets.whole.items() if name in suite.tests)
        for name in ("validation", "train"):
            if name in sets.whole:
                with problems.noting(name):
                    sets.whole[name] = without(sets.whole[name], held_out)
                held_out |= fingerprints([sets.whole[name]] * (name == "validation"))

    for name, rows in sets.whole.items():
        source = suite.sources[name]
        limits = [source.limit, None if name == "train" else suite.test_rows]
        with problems.noting(name):
            sets.drawn[name] = drawn(rows, min(filter(None, limits), default=None), source, suite)
        _report(name, rows)
    return sets


def load_extra(suite: Suite, name: str, sets: Sets) -> Rows:
    """Further training rows, without any that stand in a held-out set."""
    source, held_out = suite.extra[name], fingerprints(rows for part, rows in sets.whole.items() if part != "train")
    try:
        rows = without(_load(source, suite.labels), held_out)
    except InputError as error:
        raise InputError(f"extra.{name}: {error}") from None
    _report(name, rows)
    return drawn(rows, source.limit, source, suite)


def drawn(rows: Rows, size: int | None, source: Source, suite: Suite, purpose: str = "limit") -> Rows:
    rows = draw(rows, size, source, purpose)
    return _derived(rows, source.derive, source.classes(suite.labels)) if source.derive else rows


def choose_pins(suite: Suite) -> dict[str, Pins]:
    """For each set that no checksum pins already."""
    as_read = {
        name: source.model_copy(update={"plant": None, "derive": None}) for name, source in suite.sources.items()
    }
    tests = {name: as_read[name] for name in suite.tests}
    plain = suite.model_copy(
        update={"train": as_read.get("train"), "validation": as_read.get("validation"), "tests": tests}
    )
    sets = load_sets(plain, as_read, problems := Problems())
    problems.raise_any()
    chosen = dict(sets.drawn)
    if plain.train and plain.train.limit and (suite.model or not suite.base or suite.base.rows != "pool"):
        size = PINNED_POOLS * plain.train.limit if suite.model else None  # a base recipe reads them all
        chosen["train"] = draw(sets.whole["train"], size, plain.train)
    return {
        name: Pins.of(as_read[name], [(example.fields, example.label) for example in rows.examples])
        for name, rows in chosen.items()
        if not ((published := as_read[name].published) and published.sha256)
    }


def _load(source: Source, labels: list[str], pins: Pins | None = None) -> Rows:
    rows = load_rows(source, labels, pins)
    if source.paired:
        check_pairs(rows, source)
    for column in filter(None, (*source.slices, source.cells)):
        values = sorted({example.tags[column] for example in rows.examples})
        if len(values) > MAX_SLICE_VALUES:
            raise InputError(
                f"the column {column!r} has {len(values):,} values ({listing(values, 3)}). "
                f"A slice can have at most {MAX_SLICE_VALUES}."
            )
    return take_share(rows, source) if source.share and not pins else rows


def _derived(rows: Rows, choice: Choice, classes: list[str]) -> Rows:
    """Rows keep their ids, so that each can be set beside its original."""
    derive, examples = choice.bind(derivations), []
    for example in rows.examples:
        if derived := derive(example.fields, example.label):
            fields, label = derived
            if isinstance(fields, str) or len(fields) != len(example.fields) or label not in classes:
                raise InputError(f"{choice.name} must return as many fields as it gets and one of {listing(classes)}.")
            examples.append(example._replace(fields=tuple(fields), label=label))
    if not examples:
        raise InputError(f"{choice.name} kept no row.")
    return rows.keeping(examples)


def _report(name: str, rows: Rows) -> None:
    if count := rows.counts.get("unlabelled"):
        note(f"{name}: dropped {count:,} of {rows.counts['read']:,} rows that have no label.")
    if count := rows.counts.get("left_out"):
        note(
            f"{name}: left out {count:,} row(s) that are outside its subset, or lack their evidence or their original."
        )
    if count := rows.counts.get("also_held_out"):
        note(f"{name}: left out {count:,} row(s) that also stand in a held-out set.")
    if count := sum(not all(map(str.strip, example.fields)) for example in rows.examples):
        note(f"{name}: {count:,} row(s) have an empty text. They are kept.")
