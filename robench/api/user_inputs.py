"""A user's own model and data, from paths, Hub ids or objects in memory, as the settings of a suite."""

import copy
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeGuard

import numpy as np
lazy import pyarrow as pa
lazy import pyarrow.parquet as pq

from robench.api.importing import imported, names_code
from robench.config.base import Choice, Tree, assignments, merge, nest
from robench.config.source import Source
from robench.config.suite import Suite
from robench.data.labels import is_unnamed, label_key, name_model_labels
from robench.data.readers import TABLE_SUFFIXES
from robench.data.sources import dataset_columns
from robench.data.table import Table, as_text, check_row_count, find_column
from robench.engine.store import KEPT_CHECKPOINTS, Store
from robench.errors import InputError
from robench.models import Classifier
from robench.models.backends import ModelSource, find_model, takes_labels
from robench.models.function import Function
from robench.notes import note
lazy from robench.models.loading import quietly


def listed(value: object) -> list[Any]:
    """One value, or any sequence of them."""
    if value is None:
        return []
    is_table = hasattr(value, "num_rows") or (hasattr(value, "iloc") and hasattr(value, "columns"))
    if is_table or isinstance(value, str | Mapping | Choice) or not isinstance(value, Iterable):
        value = [value]
    return [item.item() if isinstance(item, np.generic) else item for item in value]


def as_names(mapping: object) -> dict[str, str]:
    pairs = mapping.items() if hasattr(mapping, "items") else enumerate(listed(mapping))
    return {as_text(key): as_text(value) for key, value in pairs}


def is_live(model: object) -> bool:
    """Whether it exists in memory alone, and cannot be saved."""
    return not isinstance(model, str | os.PathLike | None) and not hasattr(model, "save_pretrained")


def is_function(model: object) -> TypeGuard[Callable[..., object]]:
    return is_live(model) and callable(model) and not isinstance(model, Classifier)


def require_trainable(model: object) -> None:
    if is_live(model) or names_code(model):
        raise InputError("A function cannot be trained. Give a transformers model, or use `evaluate` or `generate`.")


def _location(given: str | os.PathLike[str]) -> str:
    path = Path(given).expanduser()
    return str(path.resolve()) if path.exists() else str(given)


def _stored(name: str, *parts: Any) -> str:
    """Save objects in memory to the store, and leave them as they are."""

    def save(folder: Path) -> None:
        with quietly():
            for part in parts:
                part.save_pretrained(folder / name)

    store = Store()
    store.prune("models", keep=KEPT_CHECKPOINTS - 1)
    return str(store.add("models", save) / name)


def model_settings(model: Any, tokenizer: Any = None) -> dict[str, str]:
    """A suite's `model` and `tokenizer`: each a Hub id or an absolute path."""
    if hasattr(model, "tokenizer") and hasattr(model, "model"):  # a pipeline
        model, tokenizer = model.model, model.tokenizer if tokenizer is None else tokenizer
    is_named = isinstance(tokenizer, str | os.PathLike)
    named = {"tokenizer": _location(tokenizer)} if is_named else {}
    in_memory = [] if is_named or tokenizer is None else [tokenizer]
    if isinstance(model, str | os.PathLike):
        return {"model": _location(model), **({"tokenizer": _stored("tokenizer", tokenizer)} if in_memory else named)}
    if tokenizer is None:
        raise InputError("A model in memory needs its tokenizer: pass tokenizer=...")
    if hasattr(model, "peft_config") and not hasattr(model, "prompt_encoder") and hasattr(model, "merge_and_unload"):
        model = copy.deepcopy(model).merge_and_unload()
    name = f"{Path(model.config.name_or_path).name or 'model'}-in-memory"
    return {"model": _stored(name, model, model.config, *in_memory), **named}


def data_origin(data: object, columns: Sequence[str]) -> tuple[str, dict[str, str]]:
    """A name for the set, and the settings that say where it is."""
    if not isinstance(data, str | os.PathLike):
        return "data", {"file": str(_frame_file(data, columns))}
    path = Path(data).expanduser()
    if path.is_file() or (not path.is_dir() and path.suffix.lower() in (*TABLE_SUFFIXES, ".txt")):
        return Path(re.sub(r"\.(gz|bz2|xz|zip)$", "", path.name)).stem, {"file": str(path.absolute())}
    if not path.is_dir() and not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", str(data)):
        raise InputError(f"There is no file or folder {data}.")
    return path.resolve().name, {"hub": str(path.resolve()) if path.is_dir() else str(data)}


def _frame_file(data: Any, columns: Sequence[str]) -> Path:
    """A copy of the named columns alone."""
    if hasattr(data, "features") and hasattr(data, "with_format") and isinstance(getattr(data, "num_rows", None), int):
        table = dataset_columns(data, columns)
    elif hasattr(data, "iloc") and hasattr(data, "columns"):
        check_row_count(len(data))
        header = [str(name) for name in data.columns]
        chosen = {name: data.iloc[:, find_column(name, header)].astype(object) for name in columns}
        table = Table({name: [*map(as_text, cells.where(cells.notna(), None))] for name, cells in chosen.items()})
    else:
        raise InputError(
            f"The data is a {type(data).__name__}. Give a path, a Hub id, a DataFrame or one Dataset split."
        )
    features = {name: {"names": names} for name, names in table.class_names.items()}
    copied = pa.table(table.columns, metadata={"huggingface": json.dumps({"info": {"features": features}})})

    def save(folder: Path) -> None:
        pq.write_table(copied, folder / "data.parquet")
        (folder / "data.parquet").chmod(0o600)

    return Store().add("frames", save) / "data.parquet"


def set_name(stem: str) -> str:
    """`train` and `validation` name a suite's own parts."""
    return f"{stem} rows" if stem in ("train", "validation") else stem


def source_settings(
    data: object, text: object, label: object, label_map: object, **options: object
) -> tuple[str, Tree]:
    """The data's name, and its settings as a set of a suite."""
    if not (texts := [*map(str, listed(text))]):
        raise InputError("Name the column that holds the text with --text (twice for a pair).")
    labels, names = [*map(str, listed(label))], as_names(label_map)
    given: Tree = {"text": texts, "label": labels if labels[1:] else next(iter(labels), None)}
    given |= {"label_map": names} if names else {}
    given |= {key: value for key, value in options.items() if listed(value)}
    name, origin = data_origin(data, Source.parse({"file": "data", **given}, "The options").columns)
    if "file" in origin and ("split" in given or "config" in given):
        raise InputError("--split and --config are for Hub datasets. A file is read whole.")
    return name, {**origin, **given}


def located_model(
    model: object, tokenizer: object, labels: Iterable[str] | None, model_options: Mapping[str, object] | None
) -> tuple[ModelSource, Tree]:
    """The model, and the settings of a suite that say where it is."""
    if model is None:
        raise InputError("Name the model with --model.")
    names, options = [*map(as_text, listed(labels))], dict(model_options or {})
    code = str(model) if names_code(model) else None
    model = imported(code) if code else model
    if is_function(model):
        if not names:
            raise InputError("A function needs its classes, in the order of its output: --labels A,B or labels=[...].")
        model = Function(model, names)
    where: Tree = {} if is_live(model) else model_settings(model, tokenizer)
    if type(model).__name__ == "ZeroShotClassificationPipeline":
        where["model"] = f"zero-shot:{where['model']}"
    if names and takes_labels(where.get("model")):
        options["labels"] = names
    source = find_model(where.get("model", model), where.get("tokenizer"), options)
    source.name = Path(code).name if code else source.name
    return source, {"model": source.name, **where, **({"model_options": options} if options else {})}


def model_arguments(suite: Suite, labels: Iterable[str] | None) -> dict[str, object]:
    """The options of a command that name the suite's model."""
    given = {key: ",".join(value) if isinstance(value, list) else value for key, value in suite.model_options.items()}
    options = {
        "model-option": assignments(given),
        "labels": "labels" not in given and ",".join(map(as_text, listed(labels))),
    }
    return {"model": suite.model, "tokenizer": suite.tokenizer, "model-labels": suite.model_labels, **options}


def user_model(
    model: object,
    tokenizer: object,
    labels: Iterable[str] | None,
    model_labels: object,
    label_map: object,
    model_options: Mapping[str, object] | None = None,
) -> tuple[ModelSource, Tree]:
    """The model, and a suite's settings for it and its classes."""
    source, where = located_model(model, tokenizer, labels, model_options)
    classes = source.class_names()
    renames = as_names(model_labels) or _renames_in(as_names(label_map), classes)
    settings = {**where, "labels": list(dict.fromkeys(name_model_labels(classes, renames)))}
    return source, settings | ({"model_labels": renames} if renames else {})


def _renames_in(label_map: dict[str, str], classes: list[str]) -> dict[str, str]:
    """What --label-map says about a model whose classes have no names."""
    keys = [label_key(name) for name in classes]
    if not all(map(is_unnamed, keys)):
        return {}
    if by_name := {key: name for key, name in label_map.items() if label_key(key) in keys}:
        return by_name
    if set(keys).intersection(map(label_key, label_map.values())):
        return dict(zip(keys, keys, strict=True))
    if sorted(map(label_key, label_map)) == sorted(map(str, range(len(classes)))):
        note("The model's classes have no names, so --label-map names them too. --model-labels overrides that.")
        return label_map
    return {}


def watching(rows: Tree, source: ModelSource, model: Tree) -> Tree:
    """A set's settings, with the class that the model is there to catch."""
    return rows if source.watched is None else {"watch": model["labels"][source.watched]} | rows


def user_suite(name: str, model: Tree, source: Tree, *changes: Tree) -> Suite:
    """A suite of one model and one set, in which nothing is measured but what `changes` ask for."""
    settings = {
        "name": name,
        **model,
        "tests": {set_name(name): {**source, "domain": "in"}},
        "attacks": [],
        "agreement": {"rows": 0},
    }
    for change in changes:
        settings = merge(settings, nest(change))
    return Suite.parse(settings, "The options")
