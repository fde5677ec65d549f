"""Labels are names. Data and model are aligned by case-folded name, never by index."""

import math
import re
import shlex
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from robench.config.source import Source, Thresholds
from robench.data.table import folded
from robench.errors import InputError, listing

UNLABELLED = ("", "-1", "-")


def label_key(value: str) -> str:
    """One spelling for a label: `Positive ` is `positive`, and `1.0` is `1`."""
    return re.sub(r"^([+-]?\d+)[.,]0+$", r"\1", folded(value).replace("−", "-")).removeprefix("+")


def is_unnamed(label: str) -> bool:
    return bool(re.fullmatch(r"(label_)?\d+", label))


def align_rows(values: list[str], class_names: list[str], source: Source, classes: list[str]) -> list[str | None]:
    """The class of each row, or None where it has no label."""
    mapping = {label_key(key): label_key(name or "") for key, name in source.label_map.items()}
    names = {str(index): label_key(name) for index, name in enumerate(class_names)}

    def align(value: str) -> str:
        key = label_key(value)
        if key in mapping:
            return mapping[key]
        if source.thresholds and key:
            return _cut(key, source.thresholds)
        key = names.get(key, key)
        return mapping.get(key, "" if key in UNLABELLED and key not in classes else key)

    counts = Counter(values)
    aligned = {value: align(value) for value in counts}
    strays = sorted({name for name in aligned.values() if name and name not in classes})
    if strays:
        raise InputError(_stray_message(strays, classes, values, aligned))
    for value in counts:
        key = label_key(value)
        # A dataset that names its own classes knows better than a map typed from memory.
        if key in mapping and names.get(key) in classes and names[key] != mapping[key]:
            raise InputError(f"the label map says {key} is {mapping[key]!r}, but the dataset calls it {names[key]!r}.")
    return [aligned[value] or None for value in values]


def _stray_message(strays: list[str], classes: list[str], values: list[str], aligned: Mapping[str, str]) -> str:
    row = next(number for number, value in enumerate(values, 1) if aligned[value] in strays)
    found = f"the labels {listing(strays, 8)} (first in row {row}) are not among {listing(classes)}."
    if len(strays) > 20:
        return f"{found} Is that the label column?"
    pairs = ",".join(
        f"{stray}={next((name for name in classes if name.startswith(stray)), 'NAME')}" for stray in strays
    )
    return (
        f"{found} Say what each means with --label-map {shlex.quote(pairs)} (label_map in a suite file); "
        "an empty name drops those rows."
    )


def _cut(value: str, thresholds: Thresholds) -> str:
    try:
        score = float(value)
    except ValueError:
        score = math.nan
    if math.isnan(score):
        raise InputError(f"the score {value!r} is not a number.")
    return label_key(thresholds.labels[sum(score > cut or score == cut < 0 for cut in thresholds.cuts)])


def name_model_labels(own: Sequence[str], mapping: Mapping[str, str]) -> list[str]:
    """The names of a model's classes in its own order. `mapping` renames them, by name or by index."""
    renames = {label_key(key): label_key(name) for key, name in mapping.items()}
    keys = [label_key(name) for name in own]
    for key in renames:
        if key not in keys and key not in map(str, range(len(own))):
            raise InputError(f"--model-labels names {key!r}, but the model's classes are {listing(own)}.")
    names = [renames.get(key, renames.get(str(index), key)) for index, key in enumerate(keys)]
    if not renames and all(map(is_unnamed, names)):
        example = ",".join(f"{index}=NAME" for index in range(len(own)))
        raise InputError(
            f"The model calls its classes {listing(own)}, which says nothing about their meaning. "
            f"Name them with --model-labels {example} (model_labels in a suite file)."
        )
    if len(set(names)) < len(names):
        raise InputError(f"Two of the model's classes have the same name: {listing(names)}.")
    return names


def decide(logits: np.ndarray, model_labels: Sequence[str], source: Source) -> list[str]:
    """The prediction for each row, under the set's label rule. Classes are folded after the choice."""
    allowed = np.array([not source.among or label in source.among for label in model_labels])
    winners = np.where(allowed, logits, -np.inf).argmax(axis=1)
    return [source.fold.get(model_labels[index], model_labels[index]) for index in winners]
