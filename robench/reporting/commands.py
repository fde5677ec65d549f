"""The commands that make a table again, from its records."""

import json
import shlex
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from robench import registry
from robench.config.base import shipped
from robench.config.method import Method
from robench.config.record import Record
from robench.errors import map_text
from robench.reporting.formats import printable
from robench.reporting.standings import Contender, Standings

_AXES = {"sampler": registry.samplers, "generator": registry.generators, "trainer": registry.trainers}


def _set(settings: Mapping[str, Any]) -> list[str]:
    return [
        part
        for key, value in settings.items()
        for part in ("--set", f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ': '))}")
    ]


def _method_options(record: Record) -> list[str]:
    usual, own = (
        Method.parse(each, "The record's method").numbers for each in (record.settings["method"], record.method)
    )
    options, settings = [], {key: value for key, value in own.items() if value != usual[key]}
    for axis, kind in _AXES.items():
        parameters = dict(record.method.get(axis) or {})
        if (name := parameters.pop("name", None)) == "recipe":
            options += [f"--{axis}", f"{parameters['title']}.yaml"]
        elif name:
            built_in = name in kind.all() and not kind[name].is_plugin
            options += [f"--{axis}", name, *["--plugin", "PLUGIN.py"] * (not built_in and "--plugin" not in options)]
            defaults = kind[name].defaults if built_in else {}
            settings |= {
                f"{axis}.{key}": value
                for key, value in parameters.items()
                if key not in defaults or value != defaults[key]
            }
    return options + _set(settings)


def _shared_options(record: Record) -> list[str]:
    options = ["--model", record.changes["model"]] if "model" in record.changes else []
    options += _set(record.changes_besides_model) + ["--validation-only"] * record.validation_only
    return options + ["--precision", record.environment["precision"]] * (record.environment["precision"] != "fp32")


def _evaluation(record: Record) -> list[str]:
    (source,), settings = record.settings["tests"].values(), record.settings
    options = ["--model", settings["model"], "--data", source["hub"] or source["file"][0]]
    for key in ("config", "split", "text", "label", "group", "delimiter", "quoting", "encoding", "sheet", "slices"):
        values = source[key] if isinstance(source[key], list) else [source[key]] * bool(source[key])
        options += [part for value in values for part in ("--slice" if key == "slices" else f"--{key}", value)]
    for option, names in (("--label-map", source["label_map"]), ("--model-labels", settings["model_labels"])):
        options += [option, map_text({key: name or "" for key, name in names.items()})] * bool(names)
    set_by_limit = settings["attacks"] and "attacked_rows" not in record.changes
    return options + _set({"attacked_rows": settings["attacked_rows"]} if set_by_limit else {})


def _seeds(contender: Contender) -> list[str]:
    seeds = ",".join(str(run.seed) for run in contender.runs)
    return [] if contender.is_untrained or seeds == "0" else ["--seeds", seeds]


def commands(standings: Standings) -> list[str]:
    """Records hold no folders, so a file or a model of the user's own stands here by its last name."""
    record = standings.example
    if record.preset == "evaluation":
        return [printable(shlex.join(["robench", "evaluate", *_evaluation(record), *_shared_options(record)]))]
    suite = record.suite if record.suite in shipped("suites") else "SUITE.yaml"
    start = ["--suite", suite, *["--preset", record.preset] * (record.preset != "laptop"), *_shared_options(record)]
    measured = [name.removeprefix("set:") for name in record.outcomes if name.startswith("set:")]
    left_out = set(record.settings["tests"]) - {*measured, *record.missing}
    tests_alone = len(measured) == len(record.outcomes) and "validation" not in measured
    untrained_alone = all(each.is_untrained for each in standings.contenders)
    if not record.validation_only and (left_out or (tests_alone and untrained_alone)):
        return [printable(shlex.join(["robench", "evaluate", *start, "--only", ",".join(measured)]))]
    controls = {each.first.control_id for each in standings.contenders}
    asked = [each for each in standings.contenders if each.first.method_id not in controls and not each.is_untrained]
    lines, baselines = [], defaultdict(list)
    for each in sorted(asked, key=lambda each: each.name) or standings.contenders:
        alone = not standings.untrained or (each.first.control_id and not standings.control(each))
        ending = (*_seeds(each), *["--no-controls"] * bool(alone))
        if each.name in shipped("baselines"):
            baselines[ending].append(each.name)
        else:
            lines.append([*_method_options(each.first), *ending])
    lines = [["--baseline", ",".join(names), *ending] for ending, names in baselines.items()] + lines
    if standings.untrained and all("--no-controls" in line for line in lines):
        lines.append(["--baseline", "untrained"])
    return [printable(shlex.join(["robench", "run", *start, *line])) for line in lines]
