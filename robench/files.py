"""Where robench keeps things, text from users' files, and writes that lose nothing."""

import codecs
import errno
import os
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import platformdirs

from robench.errors import DiskFull, InputError
from robench.notes import note

PARTIAL_PREFIX = ".robench-partial-"
STORE_MARK = ".robench"
"""In each folder that the store wrote."""
# Bytes that Western text does not have: a character in UTF-8, a run of another script, a capital inside a word.
_NOT_WINDOWS_1252 = re.compile(
    rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xf4][\x80-\xbf]{2}|[\x80-\xff]{5}|[a-z][\x8a\x8c\x8e\x9f\xc0-\xd6\xd8-\xde]"
)


def cache_root() -> Path:
    return Path(os.environ.get("ROBENCH_CACHE") or platformdirs.user_cache_dir("robench")).expanduser().absolute()


def _beside(target: Path) -> Path:
    return target.with_name(PARTIAL_PREFIX + uuid.uuid4().hex)


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """Yield a path at which to write a file or a folder, and rename it to `target` once it is whole."""
    destination = target.resolve()  # a link stays a link
    partial = _beside(destination)
    try:
        destination.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with suppress(FileNotFoundError):
            shutil.copymode(destination, partial)
        partial.replace(destination)
    except Exception as error:
        in_store = destination.is_relative_to(cache_root().resolve())
        if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EROFS):
            mend = "Set ROBENCH_CACHE to a folder that you can write to." if in_store else "Give another place."
            raise InputError(f"Cannot write {target}: {error.strerror}. {mend}") from None
        # safetensors and tokenizers raise types of their own, with the system's words in the message.
        if not any(os.strerror(code) in str(error) for code in (errno.ENOSPC, errno.EDQUOT)):
            raise
        mend = "Free some space (`robench cache prune`) or move ROBENCH_CACHE" if in_store else "Free some space"
        raise DiskFull(
            f"The disk is full, so {target} was not written. What was finished is kept. {mend}, and run the command "
            "again."
        ) from None
    finally:
        remove(partial)


def remove(path: Path) -> None:
    if path.is_dir():
        with suppress(OSError):  # out of sight first, so that no other process reads half a folder
            path = path.rename(_beside(path))
        shutil.rmtree(path, ignore_errors=True)
    else:
        with suppress(OSError):
            path.unlink()


def write_text(target: Path, text: str) -> None:
    with atomically(target) as partial:
        partial.write_text(text, encoding="utf-8", newline="\n")


def check_writable(folder: Path) -> None:
    nearest = next(parent for parent in (folder.absolute(), *folder.absolute().parents) if parent.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write in {nearest}. Give another --out.")


def check_output(target: Path, is_ours: Callable[[bytes], object]) -> None:
    """The rule for every output: a file is replaced only if its content shows that robench wrote it."""
    if target.is_dir():
        raise InputError(f"{target} is a folder. Give the name of a file.")
    check_writable(target.parent)
    if target.exists():
        with suppress(ValueError, LookupError, TypeError):  # not even in the format
            if target.is_file() and (not target.stat().st_size or is_ours(target.read_bytes())):
                return
        raise InputError(
            f"{target} is not as robench wrote it, and would be overwritten. Move it, or give another name."
        )


def write_output(target: Path, text: str, is_ours: Callable[[bytes], object]) -> None:
    check_output(target, is_ours)
    write_text(target, text)


def decode(content: bytes, name: str, encoding: str | None = None) -> str:
    """UTF-8, UTF-16 with its mark, or Windows-1252. No other encoding is guessed."""
    marked = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    chosen = encoding or ("utf-16" if marked else "utf-8")
    advice = "Mend that line or, if the file has another encoding, save it as UTF-8 or give --encoding."
    try:
        text = content.decode(chosen)
    except LookupError:
        raise InputError(f"there is no encoding {encoding!r}. Check --encoding.") from None
    except UnicodeDecodeError as error:
        text = content.decode("windows-1252", "replace")
        if encoding or marked or "\ufffd" in text or _NOT_WINDOWS_1252.search(content):
            line = content.count(b"\n", 0, error.start) + 1
            raise InputError(f"line {line} is not {chosen.upper()}. {advice}") from None
        note(f"{name} is not UTF-8, and was read as Windows-1252. If that is wrong, give --encoding.")
    if text.count("\0") > len(text) / 10:
        raise InputError("it is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8, or give --encoding.")
    return text.removeprefix("\ufeff")


def read_text(path: Path, encoding: str | None = None) -> str:
    try:
        return decode(path.read_bytes(), path.name, encoding)
    except InputError as error:
        raise InputError(f"{path.name}: {error}") from None
