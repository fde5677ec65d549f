"""From what the user named to a list of plans, each with a name and a control."""

from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from itertools import product

from robench import registry
from robench.config.base import Tree, assignments, merge, nest, portable, shipped
from robench.config.method import UNTRAINED, Method, read_baseline
from robench.config.suite import Suite
from robench.errors import InputError
from robench.methods.plan import Plan, plan_of, without_sampler
from robench.notes import note
from robench.samplers import same_samplers

_REGISTRIES: dict[str, registry.Registry] = {
    "sampler": registry.samplers,
    "generator": registry.generators,
    "trainer": registry.trainers,
}
Lists = Mapping[str, Sequence[object]]
"""Settings by dotted path, each with the values that are crossed."""


def cross(settings: Lists) -> list[Tree]:
    return [dict(zip(settings, values, strict=True)) for values in product(*settings.values())]


def is_method_key(key: str) -> bool:
    return key.split(".")[0] in Method.model_fields


def complete(suite: Suite, *changes: Tree) -> Method:
    settings = suite.method.model_dump()
    for change in changes:
        settings = merge(settings, change)
    method = Method.parse(settings, "The method")
    if not (needs := registry.trainers[method.trainer.name].traits.needs):
        return UNTRAINED.model_copy(update={"defences": method.defences})
    if method.reviewed and method.rounds > 1:
        raise InputError("Reviewed pairs were made against one model, so they take one round.")
    samples = not method.reviewed and ("pool" not in needs or "sample" in needs or "edits" in needs)
    edits = samples and "edits" in needs
    samples &= bool(method.sampler) or "pool" not in needs  # without a sampler, every row of the pool is edited
    parts = {"generator": None, **({} if samples else without_sampler(suite))}
    parts |= {} if edits else {"edit_labels": suite.method.edit_labels}
    for axis, is_taken in {"trainer": True, "sampler": samples, "generator": edits}.items():
        if is_taken:
            if axis not in method.choices:
                raise InputError(f"The trainer {method.trainer.name} needs a {axis}.")
            parts[axis] = method.choices[axis].resolved(_REGISTRIES[axis])
    return method.model_copy(update=parts)


def _with_changes(name: str, changes: Mapping[str, object]) -> str:
    return f"{name} ({', '.join(assignments(portable(changes)))})" if changes else name


def _renamed(name: str, named: Method, method: Method) -> str:
    """A named method keeps its name when a setting changes."""
    before = named.flat
    return _with_changes(name, {key: value for key, value in method.flat.items() if value != before.get(key)})


def _parts(method: Method) -> tuple[object, ...]:
    return {axis: choice.name for axis, choice in method.choices.items()}, method.defences, method.extra


def _baseline(suite: Suite, name: str) -> Method:
    return complete(suite, read_baseline(name, suite.baseline_settings)[1])


def _describe(suite: Suite, method: Method) -> str:
    baselines = {name: _baseline(suite, name) for name in shipped("baselines")}
    alike = [
        _renamed(name, baseline, method) for name, baseline in baselines.items() if _parts(method) == _parts(baseline)
    ]
    if alike:
        return min(alike, key=lambda name: name.count("="))
    names, details, usual = [], dict[str, object](), suite.method.numbers
    for axis, choice in method.choices.items():
        names.append(choice.title if choice.name == "recipe" else choice.name)
        if choice.name != "recipe":
            details |= {f"{axis}.{key}": value for key, value in choice.brief(_REGISTRIES[axis]).parameters.items()}
    return _with_changes(
        " + ".join(names), details | {key: value for key, value in method.numbers.items() if value != usual[key]}
    )


def _name(suite: Suite, given: str | None, start: Tree, method: Method) -> str:
    with suppress(InputError):  # without the settings, a component may lack a parameter that it needs
        unchanged = complete(suite, start)
        if (name := given or _describe(suite, unchanged)) in (given, *shipped("baselines")):
            return _renamed(name, unchanged, method)
    return _describe(suite, method)


def choose_methods(suite: Suite, baselines: Sequence[str], axes: Lists, settings: Lists) -> list[Plan]:
    """Baselines, and the crossing of the axes; each of them under every crossing of the settings."""
    if not baselines and not axes:
        baselines = suite.baselines
    starts: list[tuple[str | None, Tree]] = [read_baseline(name, suite.baseline_settings) for name in baselines]
    if axes or not baselines:
        starts += [(None, combination) for combination in cross(axes)]
    plans = []
    for (name, start), changes in product(starts, cross(settings)):
        method = complete(suite, start, nest(changes))
        plans.append(plan_of(_name(suite, name, start, method), method))
    for name, method in {plan.trainer.name: plan.method for plan in plans if plan.needs}.items():
        if unused := [axis for axis in axes if axis not in method.choices]:
            note(f"The trainer {name} takes no {' or '.join(unused)} here, so it is not crossed with those.")
    if remark := same_samplers([plan.sampler.name for plan in plans if plan.sampler], suite.labels):
        note(remark)
    skipped = {plan.name: reason for plan in plans if (reason := plan.misfit(suite))}
    if not (kept := [plan for plan in plans if plan.name not in skipped]):
        raise InputError(" ".join(f"{name} cannot run: {reason}." for name, reason in skipped.items()))
    for name, reason in skipped.items():
        note(f"Skipping {name}: {reason}.")
    return kept


def control_of(suite: Suite, plan: Plan) -> Plan | None:
    if not (control := plan.control(suite)):
        return None
    if control.sampler and control.rounds > 1:
        return plan_of(f"control for {plan.name}", control, follows=plan)
    name = _describe(suite, control)
    baseline = plan.name if control.sampler else plan.name.partition(" (")[0]
    if baseline in shipped("baselines") and "(" in name:
        # Its variants may share the control, whose name then has only the changes that reach it.
        usual = plan_of(baseline, _baseline(suite, baseline)).control(suite)
        name = _renamed(f"control for {baseline}", usual, control) if usual else f"control for {plan.name}"
    return plan_of(name, control)


def with_controls(suite: Suite, plans: Iterable[Plan]) -> list[Plan]:
    controlled = [member for plan in plans for member in (control_of(suite, plan), plan) if member]
    return [plan_of("untrained", UNTRAINED), *controlled]
