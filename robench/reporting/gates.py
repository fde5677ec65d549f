"""Bounds on an evaluation's figures, for a user's CI."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from robench.errors import CheckFailed, InputError, unknown
from robench.registry import metrics
from robench.reporting.summary import Summary


class Gate(NamedTuple):
    test_set: str
    """Empty for every set that has the metric."""
    metric: str
    bound: float
    is_floor: bool

    @classmethod
    def parse(cls, name: str, value: object, is_floor: bool) -> Gate:
        test_set, _, metric = name.strip().rpartition(".")
        metric = metric.casefold().replace("_", "-")
        if metric not in metrics.all():
            raise unknown("metric", metric, metrics.all())
        try:
            bound = float(str(value))
        except ValueError:
            bound = math.nan
        is_rate = metrics[metric].traits.unit == "percent"
        if math.isnan(bound) or (is_rate and not 0 <= bound <= 1):
            raise InputError(f"The bound in {name}={value} must be a number. Rates run from 0 to 1, as in 0.9.")
        return cls(test_set, metric.replace("-", "_"), bound, is_floor)

    def failures(self, summary: Summary) -> list[str]:
        sets = summary["sets"]
        if self.test_set:
            names = [self.test_set]
        else:
            tests = [name for name in sets if name != "validation"] or list(sets)
            names = [name for name in tests if self.metric in sets[name]]
            is_of_sets = metrics[self.metric.replace("_", "-")].traits.on == "predictions"
            names += summary["missing"] if is_of_sets else []
        hint = " (only --attack standard gives it; other attacks give after-attack-accuracy)"
        hint = hint if self.metric == "robust_accuracy" else ""
        failures = (self._failure(name, sets.get(name, {})) for name in names)
        return list(filter(None, failures)) if names else [f"{self.metric} was not measured{hint}"]

    def _failure(self, name: str, figures: Summary) -> str | None:
        value, worst = figures.get(self.metric), figures.get("at_worst", {}).get(self.metric)
        unseen = f"{figures.get('not_attacked')} rows that were not really attacked"
        if value is None:
            return f"{self.metric} was not measured on {name}" + (f", because of {unseen}" if worst is not None else "")
        side = "under" if self.is_floor else "over"
        if self._is_past(value):
            return f"{self.metric} on {name} is {value:.4f}, {side} {self.bound}"
        if worst is not None and figures["not_attacked"] and self._is_past(worst):
            return f"{self.metric} on {name} may be {worst:.4f}, {side} {self.bound}, because of {unseen}"
        return None

    def _is_past(self, value: float) -> bool:
        return value < self.bound if self.is_floor else value > self.bound


def parse_gates(floors: Mapping[str, object], ceilings: Mapping[str, object], required: bool = False) -> list[Gate]:
    if required and not floors and not ceilings:
        raise InputError("Give a bound to require, as in under={'accuracy': 0.9}.")
    return [Gate.parse(*bound, True) for bound in floors.items()] + [
        Gate.parse(*bound, False) for bound in ceilings.items()
    ]


def enforce(gates: list[Gate], summary: Summary) -> None:
    if failures := [failure for gate in gates for failure in gate.failures(summary)]:
        raise CheckFailed(f"The gate failed: {'; '.join(failures)}.")
