"""The rows of a published table, by content, so that every copy of a dataset gives the same ones."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

from pydantic import BaseModel, JsonValue, TypeAdapter, ValidationError

from robench.config.base import shipped_folder
from robench.config.source import Source
from robench.errors import InputError
from robench.text.words import Fields

PIN_DIGITS = 12
_CHOOSES_ROWS = {"hub", "config", "split", "file", "text", "label", "label_map", "thresholds", "subset", "where"}
_CHOOSES_ROWS |= {"tidy", "share", "phrases", "stratify", "limit"}
# Copies that were once tokenised differ in these, as in their spacing.
_NO_QUOTES = str.maketrans("", "", "\"'`“”‘’")


def pin_of(fields: Fields, label: str) -> str:
    content = "\0".join(["".join(text.split()).translate(_NO_QUOTES) for text in fields] + [label])
    return hashlib.sha256(content.encode()).hexdigest()[:PIN_DIGITS]


def _choice_of_rows(source: Source) -> dict[str, JsonValue]:
    return source.model_dump(mode="json", include=_CHOOSES_ROWS, exclude_defaults=True)


class Pins(BaseModel):
    """Of one set."""

    source: dict[str, JsonValue]
    """The settings that chose the rows. A set with other settings is another set, and is not pinned."""
    rows: str

    @classmethod
    def of(cls, source: Source, rows: Iterable[tuple[Fields, str]]) -> Pins:
        return cls(source=_choice_of_rows(source), rows=" ".join(sorted(pin_of(*row) for row in rows)))

    @property
    def counts(self) -> Counter[str]:
        return Counter(self.rows.split())


PINS_FILE = TypeAdapter(dict[str, Pins])


def pins_path(name: str) -> Path:
    return Path(name) if name.endswith(".json") else shipped_folder("suites") / "pins" / f"{name}.json"


def read_pins(name: str | None, sources: dict[str, Source]) -> dict[str, Pins]:
    try:
        stored = PINS_FILE.validate_json(pins_path(name).read_bytes()) if name else {}
    except OSError, ValidationError:
        raise InputError(f"pins is {name!r}, which is neither a shipped suite's nor a file of pins.") from None
    return {
        part: pins for part, pins in stored.items() if part in sources and pins.source == _choice_of_rows(sources[part])
    }
