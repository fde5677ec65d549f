"""Notes and progress, on standard error."""

import sys

from tqdm import tqdm


def note(message: str) -> None:
    tqdm.write(message, file=sys.stderr)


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
