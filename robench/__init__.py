"""A benchmark suite for the robustness of text classifiers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from robench.errors import CheckFailed, InputError

if TYPE_CHECKING:
    from robench.api.comparing import compare
    from robench.api.diagnosis import shortcuts
    from robench.api.evaluation import evaluate
    from robench.api.exporting import export
    from robench.api.fetching import fetch
    from robench.api.generation import generate
    from robench.api.hardening import harden
    from robench.api.loading import load
    from robench.api.reports import report
    from robench.api.reviewing import review
    from robench.api.running import run
    from robench.api.scaffolding import init
    from robench.api.scanning import scan

__all__ = [
    "CheckFailed",
    "InputError",
    "compare",
    "evaluate",
    "export",
    "fetch",
    "generate",
    "harden",
    "init",
    "load",
    "report",
    "review",
    "run",
    "scan",
    "shortcuts",
]

_HOMES = {
    "compare": "api.comparing",
    "evaluate": "api.evaluation",
    "export": "api.exporting",
    "fetch": "api.fetching",
    "generate": "api.generation",
    "harden": "api.hardening",
    "init": "api.scaffolding",
    "load": "api.loading",
    "report": "api.reports",
    "review": "api.reviewing",
    "run": "api.running",
    "scan": "api.scanning",
    "shortcuts": "api.diagnosis",
}


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `import robench` does not wait for torch.
    if name not in _HOMES:
        raise AttributeError(f"module 'robench' has no attribute {name!r}")
    return getattr(import_module(f"robench.{_HOMES[name]}"), name)
