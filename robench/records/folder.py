"""Where records lie, and reading only those whose totals are their own."""

import re
from pathlib import Path

from robench.errors import CheckFailed, InputError
from robench.records.record import Record
from robench.registry import metrics


def _record_files(folder: Path) -> list[Path]:
    """Without hidden files, such as those that macOS leaves beside each file on another system's disk."""
    folder = folder / "records" if (folder / "records").is_dir() else folder
    return sorted(
        path for path in folder.rglob("*.json") if not re.search(r"(^|/)\.", path.relative_to(folder).as_posix())
    )


def usual_folders() -> list[Path]:
    """Of `results` and `leaderboard`, those that hold records, the one written last first."""
    written = {
        folder: max(path.stat().st_mtime for path in files)
        for folder in map(Path, ("results", "leaderboard"))
        if (files := _record_files(folder))
    }
    return sorted(written, key=written.__getitem__, reverse=True) or [Path("results")]


def slug(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-")[:60] or "x"


def record_path(folder: Path, suite: str, preset: str, name: str, seed: int | None, run_id: str) -> Path:
    stem = slug(name) if seed is None else f"{slug(name)}-seed{seed}"
    return folder / "records" / slug(suite) / slug(preset) / f"{stem}-{run_id[:8]}.json"


def under_any_name(path: Path) -> list[Path]:
    """The records of the same run, `path` first. A control is named after whichever method asked for it."""
    found = path.parent.glob(f"[!.]*-{path.name.rpartition('-')[2]}")
    return sorted(found, key=lambda one: (one != path, one))


def read_records(folder: Path) -> list[Record]:
    if not (paths := _record_files(folder)):
        raise InputError(f"There are no records in {folder}. Make some with `robench run --out {folder}`.")
    return [read_record(path) for path in paths]


def _can_be_checked(record: Record, name: str) -> bool:
    """A plugin's metric can, if the plugin is loaded and has not been edited since."""
    metric = metrics.all().get(name)
    return bool(metric and record.components.get(f"metric {name}") == metric.plugin_version)


def read_record(path: Path) -> Record:
    record = Record.read(path)
    if unmatched := set(record.totals) ^ set(record.outcomes):
        raise CheckFailed(f"{path} has totals or outcomes for {min(unmatched)}, but not both.")
    for name, outcomes in record.outcomes.items():
        values = {metric: statistic.value for metric, statistic in outcomes.statistics().items()}
        for metric, stated in record.totals[name].items():
            value = None if stated is None and metric in values and outcomes.is_withheld(metric) else values.get(metric)
            differs = (stated is None) != (value is None) or abs((stated or 0) - (value or 0)) > 2e-6
            if differs and _can_be_checked(record, metric):
                raise CheckFailed(f"{path} states {metric} = {stated} for {name}, but its outcomes give {value}.")
    return record
