"""From what the user named to a list of complete methods, each with its control."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from robench import registry
from robench.config.base import Choice, flatten, merge, nest, portable, shipped
from robench.config.method import Method, read_baseline
from robench.config.suite import Suite
from robench.errors import InputError

MAX_RUNS = 10_000
UNTRAINED = Method(sampler=None, generator=None, trainer=Choice(name="none"))
_REGISTRIES = {"sampler": registry.samplers, "generator": registry.generators, "trainer": registry.trainers}


@dataclass(frozen=True)
class Entry:
    name: str
    method: Method
    """With every parameter filled in, and without the parts that its trainer does not use."""
    follows: "Entry | None" = None
    """For the control of a method with several rounds: later samples depend on that method's models."""

    @property
    def needs(self) -> Sequence[str]:
        return _needs(self.method.trainer)


def _needs(trainer: Choice) -> Sequence[str]:
    return registry.trainers[trainer.name].traits.get("needs", ["sample", "edits"])


def cross(settings: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    if math.prod(map(len, settings.values())) > MAX_RUNS:
        raise InputError(f"These lists cross to more than the limit of {MAX_RUNS:,} runs.")
    return [dict(zip(settings, values, strict=True)) for values in product(*settings.values())]


def is_method_key(key: str) -> bool:
    return key.split(".")[0] in Method.model_fields


def complete(suite: Suite, *changes: Mapping[str, Any]) -> Method:
    settings = suite.method.model_dump()
    for change in changes:
        settings = merge(settings, change)
    method = Method.parse(settings, "The method")
    needs = _needs(method.trainer)
    if not needs:
        return UNTRAINED
    if method.reviewed and method.rounds > 1:
        raise InputError("Reviewed pairs were made against one model, so they take one round.")
    parts: dict[str, Choice | None] = {"sampler": None, "generator": None}
    for axis in ["trainer"] if method.reviewed else ["sampler", "trainer", *["generator"] * ("edits" in needs)]:
        if not (choice := getattr(method, axis)):
            raise InputError(f"The trainer {method.trainer.name} needs a {axis}.")
        parts[axis] = choice.resolved(_REGISTRIES[axis])
    return method.model_copy(update=parts)


def _not_default(kind: registry.Registry, choice: Choice) -> dict[str, Any]:
    defaults = kind[choice.name].defaults
    return {key: value for key, value in choice.parameters.items() if value != defaults.get(key)}


def generator_title(choice: Choice) -> str:
    """Its name, with the parameters that are not at their default."""
    if choice.name == "recipe":
        return choice.title
    return Choice(name=choice.name, **_not_default(registry.generators, choice)).title


def _numbers(method: Method) -> dict[str, Any]:
    return flatten({**{k: v for k, v in method if k not in _REGISTRIES}, "training": dict(method.training)})


def _describe(suite: Suite, method: Method) -> str:
    for name in shipped("baselines"):
        if method == complete(suite, read_baseline(name, suite.baseline_settings)[1]):
            return name
    names: list[str] = []
    details: dict[str, Any] = {}
    for axis, kind in _REGISTRIES.items():
        if choice := getattr(method, axis):
            names.append(choice.title if choice.name == "recipe" else choice.name)
            if choice.name != "recipe":
                details |= {f"{axis}.{key}": value for key, value in _not_default(kind, choice).items()}
    usual = _numbers(suite.method)
    details |= {key: value for key, value in _numbers(method).items() if value != usual[key]}
    suffix = ", ".join(f"{key}={value}" for key, value in portable(details).items())
    return " + ".join(names) + (f" ({suffix})" if suffix else "")


def choose_methods(
    suite: Suite, baselines: Sequence[str], axes: Mapping[str, Sequence[Any]], settings: Mapping[str, Sequence[Any]]
) -> list[Entry]:
    """Baselines, and the crossing of the axes; each of them under every crossing of the settings."""
    if not baselines and not axes:
        baselines = suite.baselines
    starts: list[tuple[str | None, Mapping[str, Any]]] = [
        read_baseline(name, suite.baseline_settings) for name in baselines
    ]
    if axes or not baselines:
        starts += [(None, combination) for combination in cross(axes)]
    entries = []
    for (name, start), changes in product(starts, cross(settings)):
        method = complete(suite, start, nest(changes))
        entries.append(Entry(name if name and method == complete(suite, start) else _describe(suite, method), method))
    return entries


def control_of(suite: Suite, entry: Entry) -> Entry | None:
    """The same sampled rows without edits, for the same steps."""
    if entry.method.trainer.name in ("none", "clean"):
        return None
    method = entry.method.model_copy(update={"generator": None, "trainer": Choice(name="clean")})
    if method.rounds > 1:
        return Entry(f"control for {entry.name}", method, follows=entry)
    return Entry(_describe(suite, method), method)
