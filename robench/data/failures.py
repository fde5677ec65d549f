"""The file of a scan's failures, which `evaluate` replays."""

import json
import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from robench.text.words import Fields

MARK = "robench_failure"
_TEXTS = ("text", "text2")


class Failure(NamedTuple):
    fields: Fields
    label: str
    """The gold one or, for rows without any, the model's own answer to the original."""
    kind: str
    row_id: str

    @property
    def line(self) -> Mapping[str, object]:
        texts = dict(zip(_TEXTS, self.fields, strict=False))
        return {MARK: 1, **texts, "label": self.label, "kind": self.kind, "row_id": self.row_id}


def failure_columns(data: object) -> list[str]:
    """Those of its texts, if it is such a file."""
    if isinstance(data, str | os.PathLike) and str(data).endswith(".jsonl"):
        with suppress(OSError, ValueError, TypeError), Path(data).expanduser().open("rb") as file:
            first = json.loads(file.readline())
            return [name for name in _TEXTS if name in first and MARK in first]
    return []
