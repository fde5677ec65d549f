"""Word vectors from a text file with one word and its numbers on each line."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from robench.errors import InputError
from robench.files import decode

MAX_BYTES = 2_000_000_000


class WordVectors:
    def __init__(self, path: Path) -> None:
        found: dict[str, np.ndarray] = {}
        for number, line in enumerate(decode(path.read_bytes())[0].split("\n"), 1):
            cells = line.replace("\t", " ").strip().split(" ")
            if not cells[0] or (number == 1 and len(cells) == 2 and all(map(str.isdigit, cells))):  # word2vec's sizes
                continue
            try:
                vector = np.array(list(filter(None, cells[1:])), dtype=np.float32)
            except ValueError:
                vector = np.empty(0, dtype=np.float32)
            if not len(vector) or len(vector) != len(next(iter(found.values()), vector)):
                raise InputError(f"{path.name}: line {number} is not a word and as many numbers as the lines before.")
            found.setdefault(cells[0], vector)
        if not found:
            raise InputError(f"{path.name} holds no word vectors.")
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
