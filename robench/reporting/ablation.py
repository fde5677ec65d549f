"""What each axis of a grid does with the others held equal, and the gain along a swept setting."""

import json
from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

from robench.config.base import flatten
from robench.metrics.intervals import Estimate, difference, pooled
from robench.reporting.columns import Column
from robench.reporting.standings import Contender, Standings
from robench.samplers import same_samplers

AXES = ("sampler", "generator", "trainer")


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
    points: list[tuple[Any, Estimate]]


def _text(value: Any) -> str:
    return json.dumps(value, sort_keys=True)


def _choice(contender: Contender, axis: str) -> str:
    choice = contender.first.method.get(axis) or {}
    return choice.get("title") or choice.get("name", "")


def _effect(column: Column, pairs: list[tuple[Contender, Contender]], comparisons: int) -> tuple[int, Estimate] | None:
    """For each seed that all have, the mean of each side over the pairs."""
    seeds = sorted(set.intersection(*({run.seed or 0 for run in each.runs} for pair in pairs for each in pair)))
    sides = []
    for side in zip(*pairs, strict=True):
        by_seed = [[column.read(run) for each in side for run in each.runs if run.seed == seed] for seed in seeds]
        sides.append([pooled([each for each in runs if each]) for runs in by_seed])
    return (len(seeds), difference(sides[0], sides[1], comparisons)) if seeds else None


def effects(standings: Standings, column: Column, comparisons: int = 1) -> list[Effect]:
    """Each pair differs in one axis alone. Controls count only where nothing else was trained."""
    found = []
    trained = [each for each in standings.contenders if not each.is_untrained and not each.collapsed]
    methods = [each for each in trained if each.first.control_id] or trained
    for axis in AXES:
        pairs = defaultdict(list)
        for pair in combinations(methods, 2):
            # The control among the samplers comes last, so that the others are measured against it.
            first, second = sorted(pair, key=lambda each: (_choice(each, axis) == "random", _choice(each, axis)))
            rests = {_text({**each.first.method, axis: None}) for each in pair}
            if len(rests) == 1 and _choice(first, axis) != _choice(second, axis):
                pairs[_choice(first, axis), _choice(second, axis)].append((first, second))
        for names, matched in sorted(pairs.items(), key=lambda item: item[0]):
            if effect := _effect(column, matched, comparisons):
                found.append(Effect(axis, *names, len(matched), *effect))
    return found


def twins(standings: Standings) -> list[str]:
    """Remarks on choices that are the same thing."""
    names = [_choice(each, "sampler") for each in standings.contenders]
    by_weights = defaultdict(list)
    for each in standings.contenders:
        if not each.is_untrained:
            by_weights[tuple(run.rounds[-1].weights_digest for run in each.runs)].append(each.name)
    return [
        *filter(None, [same_samplers(names, standings.example.settings["labels"])]),
        *(
            f"These came to the same weights, so they are one method here: {'; '.join(same)}."
            for same in by_weights.values()
            if same[1:]
        ),
    ]


def _sort_key(value: Any) -> tuple[int, float, str]:
    try:
        return 0, float(value), ""
    except (TypeError, ValueError):
        return 1, 0, str(value)


def sweeps(tables: Sequence[Standings]) -> list[Sweep]:
    """One for each setting, of a method or of the suite, that varies while all others stay."""
    points = []
    for standings in tables:
        for each in (each for each in standings.contenders if each.first.control_id):
            record, control = each.first, standings.control(each)
            if (other := control or standings.untrained) and (gain := each.minus(other, standings.headline[0])):
                choices = " + ".join(filter(None, (_choice(each, axis) for axis in AXES)))
                title = f"{record.suite}, {record.preset}: {choices}"
                label = f"{standings.headline[0].title} against {'the control' if control else 'the untrained model'}"
                settings = flatten(record.method) | record.changes
                points.append(((title, label, record.validation_only, record.environment["precision"]), settings, gain))
    found = []
    for key in sorted({key for _, settings, _ in points for key in settings if not key.endswith(".name")}):
        lines = defaultdict(list)
        for place, settings, gain in points:
            lines[place, _text({**settings, key: None})].append((settings.get(key, "default"), gain))
        for ((title, label, *_), _), line in lines.items():
            if len({_text(value) for value, _ in line}) == len(line) > 1:
                found.append(Sweep(title, key, label, sorted(line, key=lambda point: _sort_key(point[0]))))
    return found
