"""Folders of data on this machine: a folder for each class, or what `datasets` saves or would load."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path

lazy import datasets

from robench.config.source import Source
from robench.data.readers import TABLE_SUFFIXES, read_file
from robench.data.table import Table, check_row_count, check_size, find_column
from robench.errors import InputError, first_line, listing, unknown
from robench.files import read_text

SPLIT_NAMES = {"train", "training", "validation", "valid", "val", "dev", "test", "testing", "eval", "data"}


def _visible(paths: Iterable[Path]) -> list[Path]:
    return sorted(path for path in paths if not path.name.startswith((".", "__MACOSX", "Thumbs.db", "desktop.ini")))


def _chosen(splits: Iterable[str], source: Source) -> list[str]:
    known = list(splits)
    for split in source.split:
        if split not in known:
            raise unknown("split", split, known)
    if not source.split and len(known) > 1:
        raise InputError(f"{source.hub} has the splits {listing(known)}. Choose one with --split.")
    return source.split or known


def _class_files(folder: Path) -> dict[str, list[Path]]:
    """The files of each class, if the folder has a folder for each."""
    classes = {
        child.name: _visible(file for file in child.rglob("*") if file.is_file())
        for child in _visible(folder.iterdir())
        if child.is_dir()
    }
    has_tables = any(file.suffix.lower() in TABLE_SUFFIXES for files in classes.values() for file in files)
    return {} if has_tables or SPLIT_NAMES.intersection(classes) or not any(classes.values()) else classes


def _read_classes(classes: dict[str, list[Path]], wanted: Sequence[str], source: Source) -> Table:
    files = [(file, name) for name, members in classes.items() for file in members]
    check_row_count(len(files))
    check_size(sum(file.stat().st_size for file, _ in files))
    columns = [[read_text(file, source.encoding) for file, _ in files], [name for _, name in files]]
    return Table({name: columns[find_column(name, ["text", "label"])] for name in wanted}, header=["text", "label"])


def _joined(files: Iterable[Path], wanted: Sequence[str], source: Source) -> Table:
    tables = [read_file(file, wanted, source) for file in files]
    check_row_count(sum(len(table.columns[wanted[0]]) for table in tables))
    columns = {name: [cell for table in tables for cell in table.columns[name]] for name in wanted}
    return Table(columns, tables[0].class_names, tables[0].header)


def _read_split(folder: Path, wanted: Sequence[str], source: Source) -> Table | None:
    if (folder / "state.json").is_file():  # from `save_to_disk`
        files = json.loads((folder / "state.json").read_bytes())["_data_files"]
        return _joined((folder / file["filename"] for file in files), wanted, source)
    classes = _class_files(folder)
    return _read_classes(classes, wanted, source) if classes else None


def read_folder(folder: Path, wanted: Sequence[str], source: Source) -> dict[str, Table] | None:
    """None where only `datasets` can read it. That would copy every column, and take the text `null` for no text."""
    if table := _read_split(folder, wanted, source):
        _chosen([folder.name], source)
        return {folder.name: table}
    children = [child for child in _visible(folder.iterdir()) if child.is_dir()]
    if splits := [child.name for child in children if (child / "state.json").is_file() or _class_files(child)]:
        tables = {split: _read_split(folder / split, wanted, source) for split in _chosen(splits, source)}
        return {split: table for split, table in tables.items() if table}
    try:
        builder = datasets.load_dataset_builder(str(folder), source.config)
    except Exception as error:  # `datasets` raises many unrelated types
        raise InputError(f"Cannot read the folder {folder.name}: {first_line(error)}") from None
    if builder.name not in ("csv", "json", "parquet", "arrow"):
        return None
    features, parts = builder.info.features or {}, {}
    for split in _chosen(map(str, builder.config.data_files), source):
        parts[split] = _joined(map(Path, builder.config.data_files[split]), wanted, source)
        parts[split].class_names |= {name: kind.names for name, kind in features.items() if hasattr(kind, "names")}
    return parts
