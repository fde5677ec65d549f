"""`robench run`: methods crossed with seeds on one suite, to records and a leaderboard."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robench.api.own import as_names, listed, model_location
from robench.api.scaffolding import suite_settings
from robench.config.base import merge, nest
from robench.config.record import Record
from robench.config.suite import DEFAULT_PRESET, Suite, load_suite
from robench.errors import InputError
from robench.files import write_text
from robench.notes import note
from robench.pipeline.executor import Executor
from robench.pipeline.graph import in_order
from robench.pipeline.inputs import Inputs, Job
from robench.pipeline.methods import MAX_RUNS, UNTRAINED, Entry, choose_methods, control_of, cross, is_method_key
from robench.pipeline.plan import Planner, Run
from robench.pipeline.records import carry_out, check_labels
from robench.pipeline.store import Store
from robench.reporting import leaderboard
from robench.reporting.columns import metric_columns
from robench.reporting.standings import Contender, tables

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_OUT = "results"


@dataclass
class Results:
    paths: list[Path] = field(default_factory=list)
    records: list[Record] = field(default_factory=list, repr=False)
    leaderboard: Path | None = None
    plan: list[dict[str, Any]] = field(default_factory=list, repr=False)
    """Each stage, with how many of its shards were stored beforehand."""
    computed: int = 0
    """Shards that were not in the store."""

    def to_frame(self) -> "pd.DataFrame":
        """One row for each figure of each run, with its 95% interval."""
        return figures_frame(self.records)

    def __str__(self) -> str:
        return "\n\n".join(map(leaderboard.for_terminal, tables(self.records)))


def figures_frame(records: Sequence[Record]) -> "pd.DataFrame":
    import pandas as pd

    rows = [
        (record.suite, record.name, record.seed, name.removeprefix("set:"), column.metric, *found)
        for record in records
        for name in record.outcomes
        for column in metric_columns(record, name)
        if (found := Contender(record.name, [record]).estimate(column))
    ]
    return pd.DataFrame(rows, columns=["suite", "method", "seed", "on", "metric", "value", "low", "high"])


def with_controls(suite: Suite, entries: Sequence[Entry]) -> list[Entry]:
    controlled = [each for entry in entries for each in (control_of(suite, entry), entry) if each]
    return [Entry("untrained", UNTRAINED), *controlled]


def path_of(planner: Planner, run: Run, out: Path) -> Path:
    return leaderboard.record_path(out, planner.suite.name, planner.job.preset, run.entry.name, run.seed, run.run_id)


def check_writable(out: Path) -> None:
    nearest = next(folder for folder in (out.absolute(), *out.absolute().parents) if folder.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write in {nearest}. Give another --out.")


def run(
    suite: str | os.PathLike[str] | None = None,
    *,
    preset: str | None = None,
    model: Any = None,
    tokenizer: Any = None,
    model_labels: Any = None,
    baseline: Any = None,
    sampler: Any = None,
    generator: Any = None,
    trainer: Any = None,
    seeds: int | Sequence[int] = 0,
    settings: Mapping[str, Any] | None = None,
    controls: bool = True,
    validation_only: bool = False,
    only_missing: bool = False,
    out: str | os.PathLike[str] = DEFAULT_OUT,
    dry_run: bool = False,
    device: str = "auto",
    precision: str = "fp32",
    **own_data: Any,
) -> Results:
    """Run every crossing of the lists given, in `settings` too. `own_data` takes the place of a suite, as in `init`."""
    out = Path(out)
    check_writable(out)
    leaderboard.page_in(out)
    lists = {key.removeprefix("method."): listed(value) or [value] for key, value in (settings or {}).items()}
    axes = {"sampler": sampler, "generator": generator, "trainer": trainer}
    axes = {axis: values for axis, given in axes.items() if (values := listed(given) + lists.pop(axis, []))}
    fixed: dict[str, Any] = {"model_labels": as_names(model_labels)} if model_labels else {}
    own = None
    if own_data:
        if suite:
            raise InputError("Give a suite or your own data, not both.")
        own = suite_settings(model, tokenizer=tokenizer, model_labels=model_labels, **own_data)
    elif model is not None:
        fixed["model"] = model_location(model, tokenizer)

    planners = []
    for crossing in cross({key: values for key, values in lists.items() if not is_method_key(key)}):
        changes = {**fixed, **crossing}
        if own:
            loaded, preset_name = Suite.parse(merge(own, nest(changes)), "The options"), DEFAULT_PRESET
        else:
            loaded, preset_name = load_suite(os.fspath(suite or "demo"), preset, nest(changes))
        method_lists = {key: values for key, values in lists.items() if is_method_key(key)}
        entries = choose_methods(loaded, list(map(os.fspath, listed(baseline))), axes, method_lists)
        if len(entries) * len(listed(seeds)) > MAX_RUNS:
            raise InputError(f"That is more than the limit of {MAX_RUNS:,} runs.")
        job = Job(loaded, preset_name, changes, entries, validation_only=validation_only)
        job = replace(job, entries=with_controls(loaded, entries)) if controls else job
        planners.append(Planner(Inputs(job, device, precision)))
    return _execute(planners, listed(seeds), out, only_missing, dry_run)


def _execute(planners: list[Planner], seeds: list[int], out: Path, only_missing: bool, dry_run: bool) -> Results:
    store, results = Store(), Results()
    work = [(planner, planner.runs(seeds)) for planner in planners]
    results.paths = [path_of(planner, run, out) for planner, runs in work for run in runs]
    due = [
        (planner, [run for run in runs if not (only_missing and path_of(planner, run, out).exists())])
        for planner, runs in work
    ]
    probes = [probe[1] for planner, runs in due if runs and (probe := planner.probe())]
    results.plan = [
        {
            "stage": stage.title,
            "kind": stage.kind,
            "key": stage.key,
            "shards": len(stage.shards),
            "stored": sum(store.has(stage.key, number) for number in range(len(stage.shards))),
        }
        for stage in in_order([*probes, *(stage for _, runs in due for run in runs for stage in run.stages)])
    ]
    if dry_run:
        return results

    executor = Executor(store, planners[0].inputs.runtime)
    for planner, runs in due:
        if runs:
            check_labels(executor, planner)
        for run in runs:
            carry_out(executor, planner, run).write(path_of(planner, run, out))
            remember(store, planner, run)
    if not executor.computed:
        note("Everything was stored already, and nothing was computed.")
    results.computed = executor.computed
    results.records = [Record.read(path) for path in results.paths]
    results.leaderboard = leaderboard.write(leaderboard.read_records(out), out)
    return results


def remember(store: Store, planner: Planner, run: Run) -> None:
    """Keep the run's settings with their full paths, which its record leaves out, for `export`."""
    job, follows = planner.job, run.entry.follows
    content = {
        "suite": job.suite.model_dump(mode="json"),
        "preset": job.preset,
        "changes": job.changes,
        "validation_only": job.validation_only,
        "entries": [[each.name, each.method.model_dump(mode="json")] for each in filter(None, (follows, run.entry))],
    }
    write_text(store.path("runs", f"{run.run_id}.json"), json.dumps(content, default=str))
