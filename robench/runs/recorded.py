"""Where a run's record goes, and which runs have one.

A `base` recipe can give other weights on another machine. The same run then stands in another table, so a record
counts only for the base model that it was made from.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from robench.engine.executor import Executor
from robench.engine.stage import Stage, Training
from robench.errors import InputError
from robench.records.folder import record_path, under_any_name
from robench.records.record import Record
from robench.runs.planner import Planner, Run


def path_of(run: Run, out: Path) -> Path:
    suite, preset = run.planner.inputs.suite.name, run.planner.request.preset
    return record_path(out, suite, preset, run.plan.name, run.seed, run.run_id)


def _base_of(path: Path) -> str | None:
    try:
        return Record.read(path).base_model.digest
    except InputError:
        return None


def write_record(record: Record, path: Path) -> Path:
    """At `path`, or beside it if a record of another base model lies there."""
    base, (name, _, run) = record.base_model.digest, path.name.rpartition("-")
    beside = path.with_name(f"{name}-{base[:8]}-{run}")
    path = beside if beside.exists() or _base_of(path) not in (None, base) else path
    record.write(path)
    return path


@dataclass(frozen=True)
class BaseTraining:
    """A task that trains a suite's base model, if it has a recipe."""

    planner: Planner

    @property
    def stages(self) -> list[Stage]:
        weights = self.planner.inputs.base.weights
        return [weights] if isinstance(weights, Training) else []

    def execute(self, executor: Executor) -> None:
        for stage in self.stages:
            executor[stage]

    def digest(self, executor: Executor) -> str | None:
        """None until it is trained."""
        weights = self.planner.inputs.base.weights
        if not isinstance(weights, Training):
            return weights.digest
        return executor[weights][0].weights_digest if executor.stored_shards(weights) else None


def _in_one_table(paths: Sequence[Path], base_here: str | None) -> dict[Path, Path]:
    by_base: dict[str | None, dict[Path, Path]] = defaultdict(dict)
    for path in paths:
        for found in under_any_name(path):
            by_base[Record.read(found).base_model.digest].setdefault(path, found)
    here = by_base[base_here]
    return next((table for table in (here, *by_base.values()) if len(table) == len(paths)), here)


def recorded(planned: dict[Path, Run], executor: Executor) -> dict[Path, Path]:
    """Where the records of these runs lie: in a table that has them all, or else in the one that new runs join."""
    by_planner = defaultdict(list)
    for path, run in planned.items():
        by_planner[run.planner].append(path)
    return {
        path: found
        for planner, paths in by_planner.items()
        for path, found in _in_one_table(paths, BaseTraining(planner).digest(executor)).items()
    }
