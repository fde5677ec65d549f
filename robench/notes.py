"""Notes and progress, on standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

_said: ContextVar[set[str]] = ContextVar("said")


def note(message: str) -> None:
    if message not in (said := _said.get(set())):
        said.add(message)
        tqdm.write(message, file=sys.stderr)


@contextmanager
def each_note_once() -> Iterator[None]:
    """For a command that reads the same rows several times."""
    token = _said.set(set())
    try:
        yield
    finally:
        _said.reset(token)


def progress(title: str, total: int, done: int = 0, unit: str = "row") -> tqdm:
    """A bar with the time left. Short stages show none, and a log file gets one update in 20 seconds."""
    interval = 0.2 if sys.stderr.isatty() else 20
    return tqdm(
        desc=title,
        total=total,
        disable=not total,
        initial=done,
        unit=unit,
        delay=2,
        mininterval=interval,
        smoothing=0,
        file=sys.stderr,
    )
