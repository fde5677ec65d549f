"""Bounds on an evaluation's figures, for a user's CI."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from robench.errors import CheckFailed, InputError, unknown
from robench.registry import metrics


class Gate(NamedTuple):
    test_set: str
    """Empty for every set that has the metric."""
    metric: str
    bound: float
    is_floor: bool

    @classmethod
    def parse(cls, name: str, value: object, is_floor: bool) -> "Gate":
        test_set, _, metric = name.strip().rpartition(".")
        metric = metric.casefold().replace("_", "-")
        if metric not in metrics.all():
            raise unknown("metric", metric, metrics.all())
        try:
            bound = float(str(value))
        except ValueError:
            bound = math.nan
        is_rate = metrics[metric].traits.get("unit", "percent") == "percent"
        if math.isnan(bound) or (is_rate and not 0 <= bound <= 1):
            raise InputError(f"The bound in {name}={value} must be a number. Rates run from 0 to 1, as in 0.9.")
        return cls(test_set, metric.replace("-", "_"), bound, is_floor)

    def failures(self, summary: Mapping[str, Any]) -> list[str]:
        sets = summary["sets"]
        if self.test_set:
            values = {self.test_set: sets.get(self.test_set, {}).get(self.metric)}
        else:
            tests = {name: each for name, each in sets.items() if name != "validation"} or sets
            values = {name: figures[self.metric] for name, figures in tests.items() if self.metric in figures}
        return [
            f"{self.metric} was not measured{f' on {name}' * bool(name)}"
            if value is None
            else f"{self.metric} on {name} is {value:.4f}, {'under' if self.is_floor else 'over'} {self.bound}"
            for name, value in (values or {"": None}).items()
            if value is None or (value < self.bound if self.is_floor else value > self.bound)
        ]


def parse_gates(floors: Mapping[str, object], ceilings: Mapping[str, object]) -> list[Gate]:
    return [Gate.parse(*each, True) for each in floors.items()] + [
        Gate.parse(*each, False) for each in ceilings.items()
    ]


def enforce(gates: list[Gate], summary: Mapping[str, Any]) -> None:
    if failures := [failure for gate in gates for failure in gate.failures(summary)]:
        raise CheckFailed(f"The gate failed: {'; '.join(failures)}.")
