"""Word vectors from a text file with one word and its numbers on each line."""

import io
from functools import lru_cache
from pathlib import Path

import numpy as np

from robench.errors import InputError
from robench.files import read_text

MAX_BYTES = 2_000_000_000


def _numbers(cells: list[str]) -> np.ndarray:
    try:
        return np.array(cells, dtype=np.float32)
    except ValueError:
        return np.array([np.nan])


def read_vectors(path: Path) -> dict[str, np.ndarray]:
    if path.suffix.lower() in (".bin", ".gz", ".zip"):
        raise InputError(f"{path.name} is binary or packed. Give word vectors as text, with one word on each line.")
    found: dict[str, np.ndarray] = {}
    size = 0
    for number, line in enumerate(io.StringIO(read_text(path), newline=None), 1):
        cells = [cell for cell in line.rstrip().replace("\t", " ").split(" ") if cell]
        if not cells or (not found and len(cells) == 2 and all(map(str.isdigit, cells))):  # word2vec's sizes
            continue
        size = size or len(cells) - 1
        # A few of GloVe's words hold spaces, but none ends in a number.
        word, vector = cells[:-size], _numbers(cells[-size:])
        if not word or not np.isfinite(vector).all() or (len(word) > 1 and np.isfinite(_numbers(word[-1:])[0])):
            raise InputError(f"{path.name}: line {number} is not a word and as many numbers as the lines before.")
        found.setdefault(" ".join(word), vector)
    if not found:
        raise InputError(f"{path.name} holds no word vectors.")
    return found


class WordVectors:
    def __init__(self, path: Path) -> None:
        found = read_vectors(path)
        self._words = list(found)
        self._index = {word: index for index, word in enumerate(found)}
        matrix = np.array(list(found.values()))
        self._matrix = matrix / np.linalg.norm(matrix, axis=1, keepdims=True).clip(min=1e-12)

    def neighbours(self, word: str, count: int, min_cosine: float) -> list[str]:
        index = self._index.get(word, self._index.get(word.casefold()))
        if index is None:
            return []
        cosines = self._matrix @ self._matrix[index]
        near = np.flatnonzero(cosines >= min_cosine)
        ranked = near[np.argsort(-cosines[near], kind="stable")]
        return [self._words[other] for other in ranked[: count + 1] if other != index][:count]


def check_vectors(path: Path) -> Path:
    if not path.is_file():
        raise InputError(f"There is no file of word vectors {path}.")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path.name} is over the limit of 2 GB. Keep its commonest words.")
    return path


def word_vectors(path: Path) -> WordVectors:
    status = path.stat()
    return _load(path.resolve(), status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)
def _load(path: Path, *version: int) -> WordVectors:
    return WordVectors(path)
