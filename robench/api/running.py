"""`robench run`: methods crossed with seeds on one suite, to records and a leaderboard."""

import math
import os
import traceback
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robench.api.replanning import remember, with_controls
from robench.api.scaffolding import suite_settings
from robench.api.user_inputs import as_names, listed, model_settings, require_trainable
from robench.config.base import merge, nest
from robench.config.record import Record
from robench.config.suite import DEFAULT_PRESET, Suite, load_suite
from robench.errors import DiskFull, InputError, first_line, listing
from robench.files import check_writable
from robench.notes import note
from robench.pipeline.cluster import Cluster, Work, connect
from robench.pipeline.executor import Executor, stored_shards
from robench.pipeline.graph import in_order
from robench.pipeline.inputs import Inputs, Job
from robench.pipeline.methods import MAX_RUNS, choose_methods, cross, is_method_key
from robench.pipeline.plan import Planner, Run
from robench.pipeline.records import carry_out, check_labels
from robench.pipeline.store import Store
from robench.reporting import leaderboard
from robench.reporting.columns import metric_columns
from robench.reporting.records import read_records, record_path, write_record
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


class RunsFailed(InputError):
    """Some runs of a grid failed. `results` has those that did not."""

    def __init__(self, failures: dict[str, list[str]], results: Results) -> None:
        lines = [f"- {listing(names, 5)}: {message}" for message, names in failures.items()]
        failed = sum(map(len, failures.values()))
        kept = f" The others are in {results.leaderboard}." * bool(results.leaderboard)
        super().__init__(f"{failed} of {failed + len(results.paths)} runs failed.{kept}\n" + "\n".join(lines))
        self.results = results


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


def path_of(planner: Planner, run: Run, out: Path) -> Path:
    return record_path(out, planner.suite.name, planner.job.preset, run.entry.name, run.seed, run.run_id)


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
    workers: int | None = None,
    scheduler: str | None = None,
    **own_data: Any,
) -> Results:
    """Run every crossing of the lists given, in `settings` too. `own_data` takes the place of a suite, as in `init`."""
    require_trainable(model)
    out = Path(out)
    check_writable(out)
    leaderboard.page_in(out)
    lists = {key.removeprefix("method."): listed(value) or [value] for key, value in (settings or {}).items()}
    axes = {"sampler": sampler, "generator": generator, "trainer": trainer}
    axes = {axis: values for axis, given in axes.items() if (values := listed(given) + lists.pop(axis, []))}
    fixed: dict[str, Any] = {"model_labels": as_names(model_labels)} if as_names(model_labels) else {}
    own = None
    if own_data:
        if suite:
            raise InputError("Give a suite or your own data, not both.")
        own = suite_settings(model, tokenizer=tokenizer, model_labels=model_labels, **own_data)
    elif model is not None:
        fixed |= model_settings(model, tokenizer)
    elif tokenizer is not None:
        raise InputError("--tokenizer goes with --model.")

    jobs, runs = [], 0
    if math.prod(map(len, [*lists.values(), *axes.values(), listed(seeds)])) > MAX_RUNS:
        raise InputError(f"These lists cross to more than the limit of {MAX_RUNS:,} runs.")
    for crossing in cross({key: values for key, values in lists.items() if not is_method_key(key)}):
        changes = {**fixed, **crossing}
        if own:
            loaded, preset_name = Suite.parse(merge(own, nest(changes)), "The options"), DEFAULT_PRESET
        else:
            loaded, preset_name = load_suite(os.fspath(suite or "demo"), preset, nest(changes))
        method_lists = {key: values for key, values in lists.items() if is_method_key(key)}
        entries = choose_methods(loaded, list(map(os.fspath, listed(baseline))), axes, method_lists)
        if (runs := runs + len(entries) * len(listed(seeds))) > MAX_RUNS:
            raise InputError(f"That is more than the limit of {MAX_RUNS:,} runs.")
        job = Job(loaded, preset_name, changes, entries, validation_only=validation_only)
        jobs.append(replace(job, entries=with_controls(loaded, entries)) if controls else job)
    in_process = workers is None and not scheduler
    with nullcontext() if in_process else connect(workers, scheduler, device, precision, Store()) as cluster:
        planners = [Planner(Inputs(job, cluster.runtime if cluster else device, precision)) for job in jobs]
        return _execute(planners, listed(seeds), out, only_missing, dry_run, cluster)


def _in_process(executor: Executor, work: Work) -> Iterator[tuple[int, Record | BaseException]]:
    for planner in dict.fromkeys(planner for planner, _ in work):
        check_labels(executor, planner)
    for index, (planner, run) in enumerate(work):
        try:
            yield index, carry_out(executor, planner, run)
        except Exception as error:  # a plugin can raise anything
            yield index, error


def _described(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    note("".join(traceback.format_exception(error)))
    return f"{type(error).__name__}: {first_line(error)}"


def _execute(
    planners: list[Planner], seeds: list[int], out: Path, only_missing: bool, dry_run: bool, cluster: Cluster | None
) -> Results:
    store, results = Store(), Results()
    planned = {path_of(planner, run, out): (planner, run) for planner in planners for run in planner.runs(seeds)}
    results.paths = list(planned)
    due = [path for path in planned if not (only_missing and path.exists())]
    work = [planned[path] for path in due]
    probes = [probe[1] for planner in dict.fromkeys(planner for planner, _ in work) if (probe := planner.probe())]
    results.plan = [
        {
            "stage": stage.title,
            "kind": stage.kind,
            "key": stage.key,
            "shards": stage.shard_count,
            "stored": stored_shards(store, stage),
        }
        for stage in in_order([*probes, *(stage for _, run in work for stage in run.stages)])
    ]
    if dry_run:
        return results

    executor, failures = Executor(store, planners[0].inputs.runtime), defaultdict(list)
    for index, outcome in cluster.records(work) if cluster and work else _in_process(executor, work):
        planner, run = work[index]
        if isinstance(outcome, DiskFull):
            raise outcome
        if isinstance(outcome, BaseException):
            failures[_described(outcome)].append(run.entry.name + f", seed {run.seed}" * (run.seed is not None))
            results.paths.remove(due[index])
        else:
            write_record(outcome, due[index])
            remember(store, planner, run)
    results.computed = cluster.computed if cluster else executor.computed
    if not results.computed and not failures:
        note("Everything was stored already, and nothing was computed.")
    results.records = [Record.read(path) for path in results.paths]
    results.leaderboard = leaderboard.write(read_records(out), out) if results.paths else None
    if failures:
        raise RunsFailed(failures, results)
    return results
