"""Where robench keeps things, and writes that a kill cannot leave half done."""

import errno
import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs
from bs4.dammit import UnicodeDammit

from robench.errors import DiskFull, InputError

PARTIAL_PREFIX = ".robench-partial-"


def cache_root() -> Path:
    return Path(os.environ.get("ROBENCH_CACHE") or platformdirs.user_cache_dir("robench")).expanduser().absolute()


def _beside(target: Path) -> Path:
    return target.with_name(PARTIAL_PREFIX + uuid.uuid4().hex)


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a folder, and rename it to `target` once it is whole."""
    partial = _beside(target)
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        partial.replace(target)
    except Exception as error:
        # safetensors and tokenizers raise types of their own, with the system's words in the message.
        if not any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
            raise
        raise DiskFull(
            f"The disk is full, so {target} was not written. What was finished is kept. Free some space "
            "(`robench cache prune`) or move ROBENCH_CACHE, and run the command again."
        ) from None
    finally:
        remove(partial)


def remove(path: Path) -> None:
    if path.is_dir():
        with suppress(OSError):  # out of sight first, so that no other process reads half a folder
            path = path.rename(_beside(path))
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()


def write_text(target: Path, text: str) -> None:
    with atomically(target) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def decode(content: bytes, encoding: str | None = None) -> tuple[str, str]:
    """The text, and the encoding that it was read in."""
    if not content:
        return "", "utf-8"
    decoded = UnicodeDammit(content, [encoding] if encoding else [], user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    if text is None or decoded.contains_replacement_characters or text.count("\0") > len(text) / 10:
        raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or give --encoding.")
    return text, str(decoded.original_encoding)
