"""Digests of content and of code, and random streams derived from them."""

import ast
import hashlib
import json
from collections.abc import Iterable
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

KEY_LENGTH = 24
PACKAGE = Path(__file__).parent


def _plain(value: object) -> object:
    if isinstance(value, BaseModel):
        return value.model_dump(mode="json")
    return value.key if hasattr(value, "key") else to_jsonable_python(value)


def digest(*values: object) -> str:
    """Hash JSON-like values. An object with a `key` stands for that."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=_plain).encode()).hexdigest()[:KEY_LENGTH]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_digest(paths: Iterable[Path]) -> str:
    return digest(sorted((path.name, file_digest(path)) for path in paths))


@cache
def code_digest(path: Path) -> str:
    """Of what a Python file does: its comments, docstrings and layout do not count."""
    tree = ast.parse(path.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef):
            node.body = [
                line
                for line in node.body
                if not isinstance(getattr(line, "value", None), ast.Constant) or not isinstance(line, ast.Expr)
            ]
    return digest(ast.dump(tree))


@cache
def code_version(*patterns: str) -> str:
    """Of the files of robench that match."""
    return digest(
        [code_digest(path) for path in sorted({path for pattern in patterns for path in PACKAGE.glob(pattern)})]
    )


@cache
def source_version() -> str:
    """Of all of robench, to the byte."""
    return files_digest(PACKAGE.rglob("*.py"))


def random_stream(*values: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*values), 16))
