"""The command line that does what a call does, for its records."""

import json
import os
import shlex
from collections.abc import Mapping

from robench import registry
from robench.api.user_inputs import listed
from robench.config.base import portable
from robench.errors import map_text


def command_line(name: str, options: Mapping[str, object], settings: Mapping[str, object]) -> str:
    """The command for a call, with files by their last name. A list is an option given once for each item."""

    def spelt(value: object) -> str:
        value = portable(os.fspath(value) if isinstance(value, os.PathLike) else value)
        return value if isinstance(value, str) else json.dumps(value, separators=(",", ": "))

    words = ["robench", name, *(part for path in registry.loaded_plugins for part in ("--plugin", path.name))]
    for option, given in options.items():
        for value in [map_text(given)] if isinstance(given, Mapping) and given else listed(given or None):
            words += [f"--{option}"] if value is True else [f"--{option}", spelt(value)]
    for key, value in settings.items():
        words += ["--set", f"{key}={','.join(map(spelt, value)) if isinstance(value, Crossed) else spelt(value)}"]
    return shlex.join(words)


class Crossed(tuple[object, ...]):
    """The values of a setting in a grid, as against one value that is a list."""
