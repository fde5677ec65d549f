"""What each axis of a grid does with the others held equal, and the gain along a swept setting."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from robench.config.base import assignments
from robench.config.method import AXES
from robench.evaluation.outcomes import Column
from robench.reporting.frame import Frame
from robench.reporting.tables import HEADLINE, MethodResults, ResultTable
from robench.stats.intervals import Estimate, difference, pooled


class Effect(NamedTuple):
    axis: str
    choice: str
    against: str
    pairs: int
    seeds: int
    difference: Estimate


class Sweep(NamedTuple):
    title: str
    setting: str
    gain: str
    points: list[tuple[object, Estimate]]


def _text(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _choice(method: MethodResults, axis: str) -> str:
    choice = method.first.method.choices.get(axis)
    return "" if not choice else choice.title if choice.name == "recipe" else choice.name


def _told_apart(first: MethodResults, second: MethodResults, axis: str) -> tuple[str, str]:
    """Their choices on the axis. Where that is one component, with the parameters that differ."""
    names = _choice(first, axis), _choice(second, axis)
    if names[0] != names[1] or not names[0]:
        return names
    ours, theirs = (method.first.method.choices[axis].parameters for method in (first, second))
    keys = [key for key in ours | theirs if ours.get(key) != theirs.get(key)]
    one, other = (", ".join(assignments({key: own.get(key) for key in keys})) for own in (ours, theirs))
    return f"{names[0]} ({one})", f"{names[0]} ({other})"


def effects(table: ResultTable, column: Column, comparisons: int = 1) -> list[Effect]:
    """Each pair differs in one axis alone. Controls count only where nothing else was trained."""
    trained = [method for method in table.methods if not method.is_untrained and not method.collapsed]
    methods = [method for method in trained if method.first.control_id] or trained
    listed = []
    for axis in AXES:
        alike, pairs = defaultdict(list), defaultdict(list)
        # The control among the samplers comes last, so that the others are measured against it.
        for method in sorted(methods, key=lambda one: (_choice(one, axis) == "random", _choice(one, axis), one.name)):
            if method.measured(column):
                alike[method.first.method.model_dump_json(exclude={axis})].append(method)
        for first, second in (pair for group in alike.values() for pair in combinations(group, 2)):
            if len(set(names := _told_apart(first, second, axis))) == 2:
                pairs[names].append((first.measured(column), second.measured(column)))
        for names, matched in sorted(pairs.items(), key=lambda item: item[0]):
            # For each seed that all have, the mean of each side over the pairs.
            if seeds := sorted(set.intersection(*(set(by_seed) for pair in matched for by_seed in pair)), key=str):
                ours, theirs = (
                    [pooled([by_seed[seed] for by_seed in side]) for seed in seeds]
                    for side in zip(*matched, strict=True)
                )
                listed.append(Effect(axis, *names, len(matched), len(seeds), difference(ours, theirs, comparisons)))
    return listed


def _sort_key(value: object) -> tuple[int, float, str]:
    try:
        return 0, float(str(value)), ""
    except ValueError:
        return 1, 0, str(value)


def sweeps(frames: Sequence[Frame]) -> list[Sweep]:
    """One for each setting, of a method or of the suite, that varies while all others stay."""
    points = []
    for frame in frames:
        table, title = frame.table, frame.table.headline[0].title
        for method in (method for method in table.methods if method.first.control_id):
            record, control = method.first, table.control(method)
            if (other := control or table.untrained) and (
                gain := frame.estimate(HEADLINE, title, method.name, other.name)
            ):
                choices = " + ".join(filter(None, (_choice(method, axis) for axis in AXES)))
                label = f"{title} against {'the control' if control else 'the untrained model'}"
                place = (
                    f"{record.suite}, {record.preset}: {choices}",
                    label,
                    record.validation_only,
                    record.environment.precision,
                )
                points.append((place, record.method.flat | record.changes, gain))
    swept = []
    for key in sorted({key for _, settings, _ in points for key in settings if not key.endswith(".name")}):
        lines = defaultdict(list)
        for place, settings, gain in points:
            lines[place, _text({**settings, key: None})].append((settings.get(key, "default"), gain))
        for ((title, label, *_), _), line in lines.items():
            if len({_text(value) for value, _ in line}) == len(line) > 1:
                swept.append(Sweep(title, key, label, sorted(line, key=lambda point: _sort_key(point[0]))))
    return swept
