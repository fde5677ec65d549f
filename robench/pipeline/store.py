"""Stage results and checkpoints on disk, by key. Every write is an atomic rename, so no lock is needed."""

import json
import os
import re
import time
from pathlib import Path
from typing import Any, NamedTuple

from robench.files import PARTIAL_PREFIX, cache_root, remove, write_text
from robench.hashing import KEY_LENGTH, digest
from robench.notes import note

SECTIONS = {
    "stages": "results of stages",
    "checkpoints": "trained models",
    "bases": "base models trained from a recipe",
    "models": "copies of in-memory models",
    "frames": "copies of in-memory data",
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

    def read(self, key: str, shard: int) -> Shard | None:
        path = self._shard_path(key, shard)
        try:
            checksum, _, body = path.read_text(encoding="ascii").partition("\n")
            if checksum == digest(key, shard, body):
                os.utime(path.parent)
                return Shard(*json.loads(body))
        except FileNotFoundError:
            return None
        except ValueError:
            pass
        note(f"The stored result {path} is damaged, and is computed again.")
        return None

    def write(self, key: str, shard: int, result: Shard) -> None:
        body = json.dumps(result)
        write_text(self._shard_path(key, shard), f"{digest(key, shard, body)}\n{body}")

    def entries(self, section: str) -> list[Path]:
        """Most recently used first. Only names that robench gives count, since ROBENCH_CACHE may hold other things."""
        found = (path for path in (self.root / section).glob("*") if _ENTRY.fullmatch(path.name))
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
