"""`robench compare`: find the records that two names mean."""

import os
from collections.abc import Sequence
from itertools import product
from pathlib import Path

from robench.config.suite import DEFAULT_PRESET
from robench.errors import InputError, listing, unknown
from robench.models.checkpoints import find_checkpoint
from robench.records.folder import read_record, read_records, usual_folders
from robench.records.record import Record
from robench.reporting.comparison import Comparison, Side, compare_sides, have_rows_in_common
from robench.reporting.tables import MethodResults, tables


def _is_called(name: str, given: str) -> bool:
    """By the whole of it, by what --model was given, or by the version of a model on a server."""
    return given in (name, name.partition(" (")[0]) or name.endswith(f" (version {given})")


def _sides(given: str, records: Sequence[Record], folder: Path) -> list[Side]:
    """What a record's path, a method's name, a model's folder or an evaluated model's name can mean."""
    path = Path(given).expanduser()
    if path.suffix == ".json":
        record = read_record(path)
        return [
            Side(record.base_model.name if record.seed is None else record.name, MethodResults(record.name, [record]))
        ]
    known = [method for table in tables(records) for method in table.methods]
    methods = [method for method in known if method.name == given] or [
        method for method in known if method.name.startswith(f"{given} (")
    ]
    if methods:
        return [
            Side(given if method.is_untrained else method.name, method, not method.is_untrained) for method in methods
        ]
    models = [model for model in known if model.is_untrained]
    if path.is_dir():
        checkpoint = find_checkpoint(given)
        if not (models := [model for model in models if model.first.base_model.digest == checkpoint.digest]):
            raise InputError(
                f"{folder} has no record of the weights that are in {given} now. Run `robench evaluate` on it."
            )
        models = [model for model in models if model.first.base_model.name == checkpoint.name] or models
        return [Side(given, model) for model in models]
    if named := [Side(given, model) for model in models if _is_called(model.first.base_model.name, given)]:
        return named
    names = [*(method.name for method in known), *(model.first.base_model.name for model in models)]
    raise unknown(f"method or model in {folder}:", given, dict.fromkeys(names))


def _find(
    names: Sequence[str], folders: Sequence[Path], suite: str | None, preset: str | None
) -> tuple[Path, list[list[Side]]]:
    """In the first folder that has both."""
    failures = []
    for folder in folders:
        try:
            records = [] if all(name.endswith(".json") for name in names) else read_records(folder)
            chosen = [record for record in records if suite in (None, record.suite) and preset in (None, record.preset)]
            return folder, [_sides(name, chosen, folder) for name in names]
        except InputError as error:
            failures.append(error)
    raise failures[0]


def _choose(firsts: list[Side], seconds: list[Side]) -> tuple[Side, Side]:
    pairs = [(a, b) for a, b in product(firsts, seconds) if have_rows_in_common(a.results.first, b.results.first)]
    if not pairs:
        raise InputError("A and B were not measured on the same rows of any set. Give both the same data and --limit.")
    pairs = [(a, b) for a, b in pairs if a.results.first.table == b.results.first.table] or pairs
    if len({a.results.first.suite for a, _ in pairs}) == 1:
        pairs = [pair for pair in pairs if all(side.results.first.preset == DEFAULT_PRESET for side in pair)] or pairs
    if len(pairs) > 1:
        places = (f"{a.title} and {b.title} in {a.results.first.suite}, {a.results.first.preset}" for a, b in pairs)
        raise InputError(
            f"These names fit {len(pairs)} pairs of results: {listing(dict.fromkeys(places), width=200)}. Give whole "
            "names, choose with --suite and --preset, or give the paths of two records."
        )
    return pairs[0]


def compare(
    a: str | os.PathLike[str],
    b: str | os.PathLike[str],
    *,
    results: str | os.PathLike[str] | None = None,
    suite: str | None = None,
    preset: str | None = None,
) -> Comparison:
    """Whether B is better than A. Each is a method's name, an evaluated model's folder or name, or a record's path."""
    names = [os.fspath(a), os.fspath(b)]
    folder, sides = _find(names, [Path(results)] if results else usual_folders(), suite, preset)
    comparison = compare_sides(*_choose(*sides))
    comparison.summary["results"] = None if all(name.endswith(".json") for name in names) else str(folder)
    return comparison
