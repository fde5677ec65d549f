"""Labels are names. Data and model are aligned by case-folded name, never by index."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence

from robench.config.source import Source, Thresholds
from robench.data.table import folded
from robench.errors import InputError, listing, map_option

PLACEHOLDERS = ("-1", "-")
"""What datasets put for no label. They can also be the name of a class."""


def label_key(value: str) -> str:
    """One spelling for a label: `Positive ` is `positive`, and `1.0` is `1`."""
    return re.sub(r"^(?:\+|(-))?(\d+)(?:[.,]0+)?$", r"\1\2", folded(value).replace("−", "-"))


def is_unnamed(label: str) -> bool:
    return bool(re.fullmatch(r"(label_)?\d+", label))


def from_one_hot(columns: Mapping[str, Sequence[str]]) -> list[str]:
    """For each row, the name of the column that has its 1, or nothing."""
    labels = []
    for row, cells in enumerate(zip(*columns.values(), strict=True), 1):
        marks = [label_key(cell) for cell in cells]
        chosen = [name for name, mark in zip(columns, marks, strict=True) if mark not in ("0", "false", "")]
        if len(chosen) > 1 or not set(marks) <= {"0", "1", "false", "true", ""}:
            raise InputError(f"row {row} has {listing(cells)} under its label columns, which must hold one 1 a row.")
        labels.append(chosen[0] if chosen else "")
    return labels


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
        return mapping.get(key, key)

    counts = Counter(values)
    aligned = {value: align(value) for value in counts}
    strays = sorted({name for name in aligned.values() if name and name not in classes})
    # A placeholder could stand for a class that no other row has, unless the dataset names its classes itself.
    found = set(aligned.values()) - {"", *strays}
    if set(strays) <= set(PLACEHOLDERS) and (names or not found or found == set(classes)):
        aligned = {value: "" if name in strays else name for value, name in aligned.items()}
    elif strays:
        raise InputError(_stray_message(strays, classes, values, aligned, source.label_map))
    for value in counts:
        key = label_key(value)
        # A dataset that names its own classes knows better than a map typed from memory.
        if key in mapping and names.get(key) in classes and names[key] != mapping[key]:
            raise InputError(f"the label map says {key} is {mapping[key]!r}, but the dataset calls it {names[key]!r}.")
    return [aligned[value] or None for value in values]


def _stray_message(
    strays: list[str],
    classes: list[str],
    values: list[str],
    aligned: Mapping[str, str],
    given: Mapping[str, str | None],
) -> str:
    row = next(number for number, value in enumerate(values, 1) if aligned[value] in strays)
    found = f"the labels {listing(strays, 8)} (first in row {row}) are not among {listing(classes)}."
    if len(strays) > max(20, len(classes)):
        return f"{found} Is that the label column?"
    suggested = {label_key(key): name or "" for key, name in given.items() if label_key(name or "") not in strays}
    for value, stray in sorted(aligned.items(), key=lambda pair: pair[::-1]):
        if stray in strays:
            guesses = [name for name in classes if name.startswith(stray)]
            suggested[label_key(value)] = guesses[0] if len(guesses) == 1 else "NAME"
    return (
        f"{found} Say what each means with {map_option('--label-map', suggested)} (label_map in a suite file); "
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
    """The class of each of a model's outputs. `mapping` renames them, by name or by index. Several can share one."""
    renames = {label_key(key): label_key(name) for key, name in mapping.items()}
    keys = [label_key(name) for name in own]
    for key in renames:
        if key not in keys and key not in map(str, range(len(own))):
            raise InputError(f"--model-labels names {key!r}, but the model's classes are {listing(own)}.")
    # Where classes are called 1 to 5, a key can be a name or an index. All keys are read in the same way.
    by_index = not renames.keys() <= set(keys) and all(key.isdecimal() and int(key) < len(own) for key in renames)
    by_name = {} if by_index else renames
    indexed = {key: name for key, name in renames.items() if by_index or key not in keys}
    if by_name and indexed and any(key.isdecimal() and key in keys for key in renames):
        raise InputError(f"--model-labels mixes indices and names. Give the model's own names: {listing(own)}.")
    names = [by_name.get(key, indexed.get(str(index), key)) for index, key in enumerate(keys)]
    if not renames and all(map(is_unnamed, names)):
        example = ",".join(f"{index}=NAME" for index in range(len(own)))
        raise InputError(
            f"The model calls its classes {listing(own)}, which says nothing about their meaning. "
            f"Name them with --model-labels {example} (model_labels in a suite file)."
        )
    if len(set(names)) < 2:
        raise InputError(f"All of the model's classes have one name: {listing(names)}.")
    return names


def columns_by_class(outputs: Sequence[str]) -> list[list[int]]:
    """The outputs of each class. A class of several has the largest of their logits, so the model's choice stands."""
    columns: dict[str, list[int]] = {}
    for index, name in enumerate(outputs):
        columns.setdefault(name, []).append(index)
    return list(columns.values())
