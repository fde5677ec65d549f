"""A user's own model and data, from paths, Hub ids or objects in memory, as the settings of a suite."""

import copy
import os
import re
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from robench.config.base import merge, nest
from robench.config.suite import Suite
from robench.data.labels import is_unnamed, label_key, name_model_labels
from robench.data.readers import SUFFIXES
from robench.data.table import as_text, check_row_count, find_column
from robench.errors import InputError
from robench.files import atomically
from robench.hashing import digest, file_digest, files_digest
from robench.models.checkpoints import BlackBox, Checkpoint, class_names, find_checkpoint, model_files
from robench.notes import note
from robench.pipeline.store import KEPT_CHECKPOINTS, Store


def listed(value: Any) -> list[Any]:
    if value is None:
        return []
    return list(value) if isinstance(value, list | tuple | range) else [value]


def as_names(mapping: Mapping[Any, Any] | Sequence[str] | None) -> dict[str, str]:
    pairs = mapping.items() if isinstance(mapping, Mapping) else enumerate(mapping or ())
    return {as_text(key): as_text(value) for key, value in pairs}


def is_function(model: Any) -> bool:
    return callable(model) and not hasattr(model, "save_pretrained")


def model_location(model: Any, tokenizer: Any = None) -> str:
    """A Hub id or an absolute path. A model in memory is saved to the store, and left as it is."""
    if isinstance(model, str | os.PathLike):
        path = Path(model).expanduser()
        return str(path.resolve()) if path.exists() else str(model)
    if hasattr(model, "tokenizer") and hasattr(model, "model"):  # a pipeline
        model, tokenizer = model.model, tokenizer or model.tokenizer
    if not hasattr(model, "save_pretrained"):
        raise InputError(f"The model is a {type(model).__name__}. Give a name, a folder or a transformers model.")
    if tokenizer is None:
        raise InputError("A model in memory needs its tokenizer: pass tokenizer=...")
    from robench.models.loading import quietly

    if hasattr(model, "merge_and_unload"):
        model = copy.deepcopy(model).merge_and_unload()
    store = Store()
    store.prune("models", keep=KEPT_CHECKPOINTS - 1)
    store.root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store.root) as scratch, quietly():
        model.save_pretrained(scratch)
        tokenizer.save_pretrained(scratch)
        name = f"{Path(model.config.name_or_path).name or 'model'}-in-memory"
        return str(_adopt(Path(scratch), store.path("models", files_digest(model_files(Path(scratch)))) / name))


def _adopt(scratch: Path, target: Path) -> Path:
    if not target.exists():
        with atomically(target) as partial:
            partial.mkdir()
            for file in scratch.iterdir():
                file.rename(partial / file.name)
    os.utime(target.parent)
    return target


def data_origin(data: Any, columns: Sequence[str]) -> tuple[str, dict[str, Any]]:
    """A name for the set, and the settings that say where it is."""
    if not isinstance(data, str | os.PathLike):
        return "data", {"file": str(_frame_file(data, columns))}
    path = Path(data).expanduser()
    if path.is_file() or path.suffix.lower() in SUFFIXES:
        stem = Path(path.name.removesuffix(".gz")).stem
        return stem, {"file": str(path.absolute())}
    if not path.is_dir() and not re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", str(data)):
        raise InputError(f"There is no file or folder {data}.")
    return path.resolve().name, {"hub": str(path.resolve()) if path.is_dir() else str(data)}


def _frame_file(data: Any, columns: Sequence[str]) -> Path:
    import pyarrow as pa
    import pyarrow.parquet as pq

    if hasattr(data, "features") and hasattr(data, "with_format") and hasattr(data, "num_rows"):
        check_row_count(data.num_rows)
        table = data.with_format("arrow")[:].replace_schema_metadata(data.features.arrow_schema.metadata)
    elif hasattr(data, "iloc") and hasattr(data, "columns"):
        check_row_count(len(data))
        header = [str(name) for name in data.columns]
        chosen = {name: data.iloc[:, find_column(name, header)] for name in columns}
        cells = {name: column.astype(object).where(column.notna(), None) for name, column in chosen.items()}
        table = pa.table({name: pa.array(map(as_text, column), pa.string()) for name, column in cells.items()})
    else:
        raise InputError(
            f"The data is a {type(data).__name__}. Give a path, a Hub id, a DataFrame or one Dataset split."
        )
    store = Store()
    store.root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=store.root) as scratch:
        pq.write_table(table, file := Path(scratch) / "data.parquet")
        return _adopt(Path(scratch), store.path("frames", digest(file_digest(file))) / "frame") / file.name


def source_settings(data: Any, text: Any, label: Any, label_map: Any, **options: Any) -> tuple[str, dict[str, Any]]:
    if not listed(text):
        raise InputError("Name the column that holds the text with --text (twice for a pair).")
    options = {key: value for key, value in options.items() if value not in (None, (), [])}
    columns = [
        str(name)
        for name in (*listed(text), *listed(label), *listed(options.get("slices")), *listed(options.get("group")))
    ]
    name, origin = data_origin(data, columns)
    if "file" in origin and (options.get("split") or options.get("config")):
        raise InputError("--split and --config are for Hub datasets. A file is read whole.")
    given = {"text": list(map(str, listed(text))), "label": None if label is None else str(label)}
    name = f"{name} rows" if name in ("train", "validation") else name
    return name, {**origin, **given, **({"label_map": as_names(label_map)} if label_map else {}), **options}


def own_model(
    model: Any, tokenizer: Any, labels: Sequence[str] | None, model_labels: Any, label_map: Any
) -> tuple[Checkpoint | BlackBox, dict[str, Any]]:
    """The model, and a suite's settings for it."""
    if model is None:
        raise InputError("Name the model with --model.")
    found: Checkpoint | BlackBox
    if is_function(model):
        if not labels:
            raise InputError("A function needs labels=[...]: the names of its classes, in the order of its output.")
        location = getattr(model, "__name__", "function")
        found = BlackBox(location, model, list(labels), digest(uuid.uuid4().hex))
        own = list(labels)
    else:
        location = model_location(model, tokenizer)
        found = find_checkpoint(location)
        own = class_names(found)
    renames = as_names(model_labels) or _renames_in(as_names(label_map), own)
    settings = {"model": location, "labels": name_model_labels(own, renames)}
    return found, settings | ({"model_labels": renames} if renames else {})


def _renames_in(label_map: dict[str, str], own: list[str]) -> dict[str, str]:
    """What --label-map says about a model whose classes have no names."""
    keys = [label_key(name) for name in own]
    if not all(map(is_unnamed, keys)):
        return {}
    if by_name := {key: name for key, name in label_map.items() if label_key(key) in keys}:
        return by_name
    if set(keys).intersection(map(label_key, label_map.values())):
        return dict(zip(keys, keys, strict=True))
    if sorted(map(label_key, label_map)) == sorted(map(str, range(len(own)))):
        note("The model's classes have no names, so --label-map names them too. --model-labels overrides that.")
        return label_map
    return {}


def own_suite(name: str, model: Mapping[str, Any], source: Mapping[str, Any], *changes: Mapping[str, Any]) -> Suite:
    """A suite of one model and one set, in which nothing is measured but what `changes` ask for."""
    settings = {
        "name": name,
        **model,
        "tests": {name: {**source, "domain": "in"}},
        "attacks": [],
        "agreement": {"rows": 0},
    }
    for change in changes:
        settings = merge(settings, nest(change))
    return Suite.parse(settings, "The options")
