"""The record of one run: what ran, and per-example outcomes by id. It holds no dataset text."""

import json
from pathlib import Path
from typing import Any, Literal, Self

import numpy as np
from pydantic import BaseModel, Field, ValidationError, model_validator

from robench.errors import InputError, first_line
from robench.files import write_text

FORMAT = 1


class Outcomes(BaseModel):
    """One measurement, a column at a time. Rows that share a number in `groups` are related."""

    kind: Literal["predictions", "attack", "transfer", "agreement"]
    rows_digest: str
    about: dict[str, Any] = Field(default_factory=dict)
    levels: dict[str, list[str]] = Field(default_factory=dict)
    """The names behind the numbers of each categorical column."""
    ids: list[str]
    groups: list[int]
    columns: dict[str, list[int | float | None]]

    @model_validator(mode="after")
    def _aligned(self) -> Self:
        if {len(self.groups), *map(len, self.columns.values())} != {len(self.ids)}:
            raise ValueError("its columns differ in length")
        if (
            not self.ids
            or len(set(self.ids)) < len(self.ids)
            or not 0 <= min(self.groups) <= max(self.groups) < len(self.ids)
        ):
            raise ValueError("its ids repeat, or its groups are not numbered from 0")
        for name, levels in self.levels.items():
            if not set(self.columns.get(name, ())) <= set(range(len(levels))):
                raise ValueError(f"its column {name} does not fit its levels")
        return self

    def __getitem__(self, column: str) -> np.ndarray:
        return np.array(self.columns[column], dtype=float)


class Round(BaseModel):
    sampled: list[str]
    class_mix: dict[str, int]
    outcomes: dict[str, int]
    edits_trained_on: int
    steps: int
    weights_digest: str


class Record(BaseModel):
    format: int = FORMAT
    run_id: str
    """Equal for runs of the same method and seed on the same model, rows and settings."""
    table_id: str
    """Equal for runs that may be compared."""
    suite: str
    preset: str
    changes: dict[str, Any]
    name: str
    method_id: str
    method: dict[str, Any]
    seed: int | None
    control_id: str | None
    validation_only: bool
    base_model: dict[str, str]
    settings: dict[str, Any]
    components: dict[str, str]
    substitutes: dict[str, list[str]]
    inputs: dict[str, Any]
    environment: dict[str, Any]
    missing: dict[str, str]
    rounds: list[Round]
    timings: dict[str, float]
    totals: dict[str, dict[str, float | None]]
    outcomes: dict[str, Outcomes]

    @property
    def changes_besides_model(self) -> dict[str, Any]:
        return {key: value for key, value in self.changes.items() if key != "model"}

    def write(self, path: Path) -> None:
        write_text(path, _one_key_a_line(self.model_dump(mode="json")) + "\n")

    @classmethod
    def read(cls, path: Path) -> "Record":
        try:
            content = json.loads(path.read_bytes())
            if isinstance(content, dict) and content.get("format", FORMAT) != FORMAT:
                raise InputError(f"{path} has record format {content['format']}. Upgrade robench to read it.")
            return cls.model_validate(content)
        except ValidationError as error:
            fault = error.errors()[0]
            place = ".".join(map(str, fault["loc"]))
            raise InputError(f"{path} is not a robench record ({place}: {fault['msg']}).") from None
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read the record {path}: {first_line(error)}") from None


def _one_key_a_line(value: Any, indent: str = "") -> str:
    """JSON that is readable in a diff without giving each example a line."""
    if not isinstance(value, dict) or not value:
        return json.dumps(value, separators=(",", ":"), allow_nan=False)
    lines = [f"{indent} {json.dumps(key)}: {_one_key_a_line(item, indent + ' ')}" for key, item in value.items()]
    return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
