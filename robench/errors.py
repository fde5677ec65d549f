"""Errors that reach the user as one message."""

import json
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(Exception):
    """Something the user gave is wrong or missing. The message has the cause and the mend."""


class DiskFull(InputError):
    """Nothing more can be written, so a grid stops instead of going on to its next run."""


class CheckFailed(Exception):
    """A gate or a consistency check did not hold."""


def listing(items: Iterable[object], most: int = 20, width: int = 50) -> str:
    shown = [repr(item if len(item) <= width else item[: width - 3] + "...") for item in map(str, items)]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most} more" if len(shown) > most else "")


def map_text(mapping: Mapping[str, str]) -> str:
    """As the command line takes a mapping: `a=b,c=d`, or JSON where that would be ambiguous."""
    if any("=" in key or key[:1] == "{" or "=" in name or "," in name for key, name in mapping.items()):
        return json.dumps(mapping, ensure_ascii=False)
    return ",".join(f"{key}={name}" for key, name in mapping.items())


def map_option(option: str, mapping: Mapping[str, str]) -> str:
    return f"{option} {shlex.quote(map_text(mapping))}"


def unknown(kind: str, name: str, known: Iterable[str]) -> InputError:
    names = list(known)
    near = get_close_matches(name, names, n=1)
    hint = f" Did you mean {near[0]!r}?" if near else ""
    return InputError(f"Unknown {kind} {name!r}.{hint} Known: {listing(names, 100, 200) or 'none'}.")


class Problems:
    """Gathers the errors of independent checks, so that one message names them all."""

    def __init__(self) -> None:
        self.messages: list[str] = []

    @contextmanager
    def noting(self, subject: str = "") -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.messages.append(f"{subject}: {error}" if subject else str(error))

    def raise_any(self) -> None:
        messages = list(dict.fromkeys(self.messages))
        if len(messages) > 1:
            raise InputError(f"{len(messages)} things to mend first:\n- " + "\n- ".join(messages))
        if messages:
            raise InputError(messages[0])


def first_line(error: BaseException) -> str:
    return next(iter(str(error).strip().splitlines()), type(error).__name__)[:300]
