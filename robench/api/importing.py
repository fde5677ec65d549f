"""A model given as `module:name`. Only a command or a call can do that: no file makes robench run code."""

import importlib
import re
import runpy
import sys
from operator import attrgetter
from pathlib import Path

from robench.errors import InputError, first_line
from robench.registry import backends


def names_code(given: object) -> bool:
    module, _, name = given.rpartition(":") if isinstance(given, str) else ("", "", "")
    is_backend = str(given).partition(":")[0] in (*backends.all(), "http", "https")
    is_module = module.endswith(".py") or re.fullmatch(r"\w+(\.\w+)*", module)
    return bool(is_module and re.fullmatch(r"[^\W\d][\w.]*", name)) and not is_backend and not Path(str(given)).exists()


def imported(given: str) -> object:
    module, _, name = given.rpartition(":")
    folder = str(Path(module).parent.absolute() if module.endswith(".py") else Path.cwd())
    sys.path.append(folder)  # last, so that a user's file hides no library
    try:
        if module.endswith(".py"):
            first, _, rest = name.partition(".")
            found = runpy.run_path(module)[first]
            return attrgetter(rest)(found) if rest else found
        return attrgetter(name)(importlib.import_module(module))
    except (ImportError, OSError, SyntaxError, AttributeError, KeyError) as error:
        raise InputError(f"Cannot load {given}: {type(error).__name__}, {first_line(error)}") from None
