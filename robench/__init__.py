"""A benchmark suite for the robustness of text classifiers."""

from robench.errors import CheckFailed, InputError
lazy from robench.api.comparing import compare
lazy from robench.api.diagnosis import shortcuts
lazy from robench.api.evaluation import evaluate
lazy from robench.api.exporting import export
lazy from robench.api.fetching import fetch
lazy from robench.api.generation import generate
lazy from robench.api.hardening import harden
lazy from robench.api.loading import load
lazy from robench.api.reports import report
lazy from robench.api.reviewing import review
lazy from robench.api.running import run
lazy from robench.api.scaffolding import init
lazy from robench.api.scanning import scan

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
