"""From what the user named to a list of complete methods, each with its control."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Any

from robench import registry
from robench.config.base import Choice, assignments, flatten, merge, nest, portable, shipped
from robench.config.method import Method, read_baseline
from robench.config.suite import Suite
from robench.errors import InputError
from robench.notes import note
from robench.samplers import same_samplers

MAX_RUNS = 10_000
GUIDANCE = ("teacher", "degrees", "bias")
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

    @property
    def all_needs(self) -> set[str]:
        """Those of its trainer and of its sampler."""
        sampler = self.method.sampler
        return {*self.needs, *(registry.samplers[sampler.name].traits.get("needs", []) if sampler else ())}


def _needs(trainer: Choice) -> Sequence[str]:
    return registry.trainers[trainer.name].traits.get("needs", ["sample", "edits"])


def cross(settings: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(settings, values, strict=True)) for values in product(*settings.values())]


def is_method_key(key: str) -> bool:
    return key.split(".")[0] in Method.model_fields


def _without_sampler(suite: Suite) -> dict[str, Any]:
    return {"sampler": None, "sample": suite.method.sample, "balanced": suite.method.balanced}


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
    samples = not method.reviewed and ("pool" not in needs or "sample" in needs or "edits" in needs)
    parts: dict[str, Any] = {"generator": None, **({} if samples else _without_sampler(suite))}
    for axis in ["trainer", *["sampler"] * samples, *["generator"] * (samples and "edits" in needs)]:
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


def _renamed(name: str, named: Method, method: Method) -> str:
    """A named method keeps its name when a setting changes."""

    def settings(own: Method) -> dict[str, Any]:
        choices = {axis: choice.model_dump() for axis in _REGISTRIES if (choice := getattr(own, axis))}
        return flatten(choices) | own.numbers

    before = settings(named)
    changes = {key: value for key, value in settings(method).items() if value != before.get(key)}
    return f"{name} ({', '.join(assignments(portable(changes)))})" if changes else name


def _describe(suite: Suite, method: Method) -> str:
    for name in shipped("baselines"):
        baseline = complete(suite, read_baseline(name, suite.baseline_settings)[1])
        is_same_control = not method.generator and (method.sampler, method.trainer) == (
            baseline.sampler,
            baseline.trainer,
        )
        if method == baseline or is_same_control:
            return _renamed(name, baseline, method)
    names: list[str] = []
    details: dict[str, Any] = {}
    for axis, kind in _REGISTRIES.items():
        if choice := getattr(method, axis):
            names.append(choice.title if choice.name == "recipe" else choice.name)
            if choice.name != "recipe":
                details |= {f"{axis}.{key}": value for key, value in _not_default(kind, choice).items()}
    usual = suite.method.numbers
    details |= {key: value for key, value in method.numbers.items() if value != usual[key]}
    suffix = ", ".join(assignments(portable(details)))
    return " + ".join(names) + (f" ({suffix})" if suffix else "")


def _name(suite: Suite, given: str | None, start: Mapping[str, Any], method: Method) -> str:
    with suppress(InputError):  # without the settings, a component may lack a parameter that it needs
        unchanged = complete(suite, start)
        if (name := given or _describe(suite, unchanged)) in (given, *shipped("baselines")):
            return _renamed(name, unchanged, method)
    return _describe(suite, method)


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
        entries.append(Entry(_name(suite, name, start, method), method))
    _note_unused(entries, axes)
    _note_twins(suite, entries)
    return _sensible(suite, entries)


def _note_unused(entries: list[Entry], axes: Mapping[str, Sequence[Any]]) -> None:
    for name, method in {entry.method.trainer.name: entry.method for entry in entries}.items():
        unused = [axis for axis in ("sampler", "generator") if axis in axes and not getattr(method, axis)]
        if unused and name != "none":
            note(f"The trainer {name} takes no {' or '.join(unused)} here, so it is not crossed with those.")


def _note_twins(suite: Suite, entries: list[Entry]) -> None:
    if remark := same_samplers([entry.method.sampler.name for entry in entries if entry.method.sampler], suite.labels):
        note(remark)


def _misfit(suite: Suite, entry: Entry) -> str | None:
    method, needs = entry.method, entry.all_needs
    if suite.model and ("degrees" in needs or method.fresh):
        return "it needs the model's own start or first epoch, which only a suite with a `base` recipe has"
    if "bias" in needs and len(suite.fields) == 1:
        return "its bias model reads one field of a pair, and this suite has single texts"
    if (method.replay or method.reviewed) and not {"pool", *GUIDANCE}.isdisjoint(entry.needs):
        return f"`replay` and `reviewed` do not go with {method.trainer.name}, which works on the pool itself"
    return None


def _sensible(suite: Suite, entries: list[Entry]) -> list[Entry]:
    skipped = {entry.name: reason for entry in entries if (reason := _misfit(suite, entry))}
    kept = [entry for entry in entries if entry.name not in skipped]
    if not kept:
        raise InputError(" ".join(f"{name} cannot run: {reason}." for name, reason in skipped.items()))
    for name, reason in skipped.items():
        note(f"Skipping {name}: {reason}.")
    return kept


def masks_alone(trainer: Choice) -> Choice:
    parameters = {key: value for key, value in trainer.parameters.items() if key == "beta"}
    return Choice(name="word-masks", **parameters).resolved(registry.trainers)


def control_of(suite: Suite, entry: Entry) -> Entry | None:
    """From the same start, on the same rows without edits or a loss of its own, for the same steps."""
    trainer = entry.method.trainer
    if trainer.name in ("none", "clean", "plain", "word-masks"):
        return None
    if "pool" in entry.needs:
        has_masks = registry.trainers[trainer.name].traits.get("word_masks")
        changes = {
            **_without_sampler(suite),
            "generator": None,
            "trainer": masks_alone(trainer) if has_masks else Choice(name="plain"),
        }
        return Entry(_describe(suite, plain := entry.method.model_copy(update=changes)), plain)
    method = entry.method.model_copy(update={"generator": None, "trainer": Choice(name="clean")})
    if method.rounds > 1:
        return Entry(f"control for {entry.name}", method, follows=entry)
    described = _describe(suite, method)
    is_baseline = entry.name in shipped("baselines")
    return Entry(f"control for {entry.name}" if is_baseline and "(" in described else described, method)
