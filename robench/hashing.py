"""Digests of content, and random streams derived from them."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

KEY_LENGTH = 24


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    return value.key


def digest(*values: Any) -> str:
    """Hash JSON-like values. Any other object stands for its `key` attribute."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=_plain).encode()).hexdigest()[:KEY_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    return digest(sorted((path.name, file_digest(path)) for path in paths))


def random_stream(*values: Any) -> np.random.Generator:
    return np.random.default_rng(int(digest(*values), 16))
