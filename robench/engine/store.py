"""Stage results and checkpoints on disk, by key. Every write is an atomic rename, so no lock is needed."""

import json
import os
import re
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from robench.errors import InputError
from robench.files import PARTIAL_PREFIX, STORE_MARK, atomically, cache_root, remove, write_text
from robench.hashing import KEY_LENGTH, digest, files_digest
from robench.notes import note

SECTIONS = {
    "stages": "results of stages",
    "checkpoints": "trained models",
    "bases": "base models trained from a recipe",
    "models": "copies of in-memory models",
    "frames": "copies of in-memory data",
    "answers": "answers of models on servers",
    "downloads": "downloaded files",
    "runs": "settings of runs, for export",
}
KEPT_CHECKPOINTS = 3
_ABANDONED_AFTER_SECONDS = 3600
_ENTRY = re.compile(rf"[0-9a-f]{{{KEY_LENGTH}}}(\.json)?")


class Shard(NamedTuple):
    items: list[Any]
    seconds: float


class Store:
    def __init__(self, root: Path | None = None) -> None:
        self.root = root or cache_root()

    def path(self, section: str, key: str) -> Path:
        return self.root / section / key

    def _shard_path(self, key: str, shard: int) -> Path:
        return self.path("stages", key) / f"{shard}.json"

    def has(self, key: str, shard: int) -> bool:
        return self._shard_path(key, shard).exists()

    def read(self, key: str, shard: int, ids: Sequence[str]) -> Shard | None:
        path = self._shard_path(key, shard)
        try:
            checksum, _, body = path.read_text(encoding="ascii").partition("\n")
            if checksum == digest(key, shard, ids, body):
                touch(path.parent)
                return Shard(*json.loads(body))
        except FileNotFoundError:
            return None
        except ValueError:
            pass
        note(f"The stored result {path} is damaged, and is computed again.")
        return None

    def write(self, key: str, shard: int, ids: Sequence[str], result: Shard) -> None:
        body = json.dumps(result)
        write_text(self.path("stages", key) / STORE_MARK, "")
        write_text(self._shard_path(key, shard), f"{digest(key, shard, ids, body)}\n{body}")

    def add(self, section: str, save: Callable[[Path], object]) -> Path:
        """Keep the files that `save` writes, for the owner alone, in a folder that is named by their digest."""
        with atomically(unnamed := self.path(section, PARTIAL_PREFIX + uuid.uuid4().hex)) as partial:
            partial.mkdir(0o700 if section in ("frames", "models") else 0o777)
            (partial / STORE_MARK).touch()
            save(partial)
        folder = self.path(section, content_digest(unnamed))
        if not is_whole(folder):
            remove(folder)
            with suppress(OSError):  # another process stored the same files first
                unnamed.replace(folder)
        remove(unnamed)
        if not folder.exists():
            raise InputError(f"Cannot write {folder}. Set ROBENCH_CACHE to a folder that you can write to.")
        touch(folder)
        return folder

    def entries(self, section: str) -> list[Path]:
        """Most recently used first. Only what the store wrote counts, since ROBENCH_CACHE may hold other things."""
        found = (path for path in (self.root / section).glob("*") if _ENTRY.fullmatch(path.name) and _is_ours(path))
        return sorted(found, key=_last_used, reverse=True)

    def prune(self, section: str, keep: int = 0, unused_for_seconds: float = 0) -> int:
        """Returns the bytes freed."""
        now = time.time()
        doomed = [path for path in self.entries(section)[keep:] if now - _last_used(path) >= unused_for_seconds]
        partials = (self.root / section).glob(PARTIAL_PREFIX + "*")
        doomed += [path for path in partials if now - _last_used(path) > _ABANDONED_AFTER_SECONDS]
        freed = sum(map(size_of, doomed))
        for path in doomed:
            remove(path)
        return freed


def content_digest(folder: Path) -> str:
    return files_digest(file for file in folder.rglob("*") if file.is_file() and file.name != STORE_MARK)


def is_whole(folder: Path) -> bool:
    with suppress(FileNotFoundError):  # another process may prune it at any time
        return content_digest(folder) == folder.name
    return False


def touch(path: Path) -> None:
    with suppress(OSError):  # a store that is read-only, or just pruned
        os.utime(path)


def _is_ours(path: Path) -> bool:
    with suppress(OSError):
        return (path / STORE_MARK).is_file() if path.is_dir() else path.read_bytes().startswith(b'{"suite": {"name": ')
    return False


def _last_used(path: Path) -> float:
    try:
        return path.stat().st_mtime
    except FileNotFoundError:  # another process pruned it
        return 0


def size_of(path: Path) -> int:
    try:
        return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())
    except FileNotFoundError:
        return 0
