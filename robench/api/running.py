"""`robench run`: methods crossed with seeds on one suite, to records and a leaderboard."""

import math
import os
import traceback
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from textwrap import shorten
from typing import Any

lazy import pandas as pd

from robench.api.commands import Crossed, command_line
from robench.api.local import local_executor, local_pool
from robench.api.replanning import remember
from robench.api.scaffolding import suite_settings
from robench.api.user_inputs import as_names, listed, model_settings, require_trainable
from robench.config.base import Tree, merge, nest, portable
from robench.config.suite import DEFAULT_PRESET, Suite, load_suite
from robench.engine.cluster import Cluster, connect
from robench.engine.executor import Executor
from robench.engine.pool import Pool
from robench.engine.stage import Stage, in_order
from robench.engine.store import Store
from robench.engine.worker import Task
from robench.errors import DiskFull, InputError, first_line, listing
from robench.files import check_writable
from robench.methods.choosing import choose_methods, cross, is_method_key, with_controls
from robench.notes import note
from robench.records.folder import read_records
from robench.records.record import Record
from robench.reporting import leaderboard
from robench.reporting.formats import printable
from robench.reporting.tables import MethodResults, tables
from robench.runs.estimate import estimate_seconds
from robench.runs.execution import Execution, LabelCheck
from robench.runs.planner import Planner, Request, Run
from robench.runs.recorded import BaseTraining, path_of, recorded, write_record
from robench.stages.generate import Generate
from robench.stages.inputs import Job
from robench.text.edits import apply

DEFAULT_OUT = "results"
MAX_RUNS = 10_000


@dataclass
class Results:
    paths: list[Path] = field(default_factory=list)
    records: list[Record] = field(default_factory=list, repr=False)
    leaderboard: Path | None = None
    plan: list[dict[str, int | str]] = field(default_factory=list, repr=False)
    """Each stage, with how many of its shards were stored beforehand."""
    computed: int = 0
    """Shards that were not in the store."""
    seconds: float | None = None
    """For a dry run: about how long those would take."""
    failure: str = ""
    """One of the untrained model's under the standard test. Records hold no text."""

    def to_frame(self) -> pd.DataFrame:
        """One row for each figure of each run, with its 95% interval."""
        return figures_frame(self.records)

    def __str__(self) -> str:
        return "\n\n".join(filter(None, [self.failure, *map(leaderboard.for_terminal, tables(self.records))]))


class RunsFailed(InputError):
    """Some runs of a grid failed. `results` has those that did not."""

    def __init__(self, failures: dict[str, list[str]], results: Results) -> None:
        lines = [f"- {listing(names, 5)}: {message}" for message, names in failures.items()]
        failed = sum(map(len, failures.values()))
        kept = f" The others are in {results.leaderboard}." if results.leaderboard else ""
        super().__init__(f"{failed} of {failed + len(results.paths)} runs failed.{kept}\n" + "\n".join(lines))
        self.results = results


def figures_frame(records: Sequence[Record]) -> pd.DataFrame:
    rows = [
        (record.suite, record.name, record.seed, outcomes.name if key in record.sets else key, column.metric, *estimate)
        for record in records
        for key, outcomes in record.outcomes.items()
        for column in outcomes.metric_columns(key)
        if (estimate := MethodResults(record.name, [record]).estimate(column))
    ]
    return pd.DataFrame(rows, columns=["suite", "method", "seed", "on", "metric", "value", "low", "high"])


def run(
    suite: str | os.PathLike[str] | None = None,
    *,
    preset: str | None = None,
    model: object = None,
    tokenizer: object = None,
    model_labels: object = None,
    baseline: object = None,
    sampler: object = None,
    generator: object = None,
    trainer: object = None,
    seeds: int | Sequence[int] = 0,
    settings: Mapping[str, object] | None = None,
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
    given_axes = {"sampler": sampler, "generator": generator, "trainer": trainer}
    axes = {axis: values for axis, given in given_axes.items() if (values := listed(given) + lists.pop(axis, []))}
    fixed: Tree = {"model_labels": as_names(model_labels)} if as_names(model_labels) else {}
    described = None
    if own_data:
        if suite:
            raise InputError("Give a suite or your own data, not both.")
        described = suite_settings(model, tokenizer=tokenizer, model_labels=model_labels, **own_data)
    elif model is not None:
        fixed |= model_settings(model, tokenizer)
    elif tokenizer is not None:
        raise InputError("--tokenizer goes with --model.")
    baselines, seeds = [*map(os.fspath, listed(baseline))], listed(seeds)
    if math.prod(map(len, [*lists.values(), *axes.values(), seeds, baselines or [None]])) > MAX_RUNS:
        raise InputError(f"These lists cross to more than the limit of {MAX_RUNS:,} runs.")

    options: dict[str, object] = {
        "suite": os.fspath(suite or "demo"),
        "preset": preset,
        "baseline": ",".join(portable(baselines)),
    }
    options |= {key.replace("_", "-"): value for key, value in fixed.items()}
    options |= {"seeds": seeds != [0] and ",".join(map(str, seeds)), "no-controls": not controls}
    options |= {"validation-only": validation_only, "precision": precision != "fp32" and precision}
    names = {axis: ",".join(portable(values)) for axis, values in axes.items() if {*map(type, values)} == {str}}
    crossed = {key: Crossed(values) for key, values in (axes | lists).items() if key not in names}
    command = None if described else command_line("run", options | names, crossed)

    planners = []
    for crossing in cross({key: values for key, values in lists.items() if not is_method_key(key)}):
        changes = {**fixed, **crossing}
        if described:
            loaded, preset_name = Suite.parse(merge(described, nest(changes)), "The options"), DEFAULT_PRESET
        else:
            loaded, preset_name = load_suite(os.fspath(suite or "demo"), preset, nest(changes))
        plans = choose_methods(
            loaded, baselines, axes, {key: values for key, values in lists.items() if is_method_key(key)}
        )
        job, request = Job(loaded, validation_only=validation_only), Request(preset_name, changes, command)
        planners.append(Planner(job, with_controls(loaded, plans) if controls else plans, request, precision))
    planned = {path_of(run, out): run for planner in planners for run in planner.runs(seeds)}
    with ExitStack() as stack:
        cluster: Cluster | Pool | None = None
        if workers is not None or scheduler:
            cluster = stack.enter_context(connect(workers, scheduler, device, precision, Store()))
        executor = (
            Executor(Store(), cluster.runtime) if isinstance(cluster, Cluster) else local_executor(device, precision)
        )
        found = recorded(planned, executor) if only_missing else {}
        due = [run for path, run in planned.items() if path not in found]
        unfinished = list(dict.fromkeys(run.planner for run in due))
        checks = [LabelCheck(planner.inputs) for planner in unfinished]
        tasks: list[LabelCheck | Run] = [*checks, *due]
        stages = in_order(stage for task in tasks for stage in task.stages)
        paths = [found.get(path, path) for path in planned]
        results = Results(paths, plan=[_progress(stage, executor) for stage in stages])
        missing = [stage for stage, row in zip(stages, results.plan, strict=True) if row["stored"] != row["shards"]]
        if dry_run:
            results.seconds = estimate_seconds(missing, planners[0].inputs, executor)
            return results
        cluster = cluster or stack.enter_context(local_pool(executor, missing, len(due)))
        _require(checks, executor, cluster if isinstance(cluster, Cluster) else None)
        if only_missing and (bases := [base for base in map(BaseTraining, unfinished) if not base.digest(executor)]):
            _require(bases, executor, cluster)  # only their weights show which records new runs stand beside
            found = recorded(planned, executor)
        return _execute(planned, found, results, out, executor, cluster)


def _progress(stage: Stage, executor: Executor) -> dict[str, int | str]:
    stored = executor.stored_shards(stage)
    return {"stage": stage.title, "kind": stage.kind, "key": stage.key, "shards": stage.shard_count, "stored": stored}


def outcomes_of[Result](
    tasks: Sequence[Task[Result]], executor: Executor, cluster: Cluster | Pool | None
) -> Iterator[tuple[int, Result | BaseException]]:
    if cluster and tasks:
        yield from cluster.execute(tasks)
        return
    for index, task in enumerate(tasks):
        try:
            yield index, task.execute(executor)
        except Exception as error:  # a plugin can raise anything
            yield index, error


def _require(tasks: Sequence[Task[None]], executor: Executor, cluster: Cluster | Pool | None) -> None:
    for _, error in outcomes_of(tasks, executor, cluster):
        if error:
            raise error


def _described(error: BaseException) -> str:
    if isinstance(error, InputError):
        return str(error)
    note("".join(traceback.format_exception(error)))
    return f"{type(error).__name__}: {first_line(error)}"


def _failure(run: Run, executor: Executor) -> str:
    """The flip with the fewest edits, in plain letters if one is, in the shortest text."""
    attacks = [
        stage for stage in in_order(run.stages) if isinstance(stage, Generate) and stage.generator.recipe.keeps_label
    ]
    flips = [
        pair
        for stage in attacks[:1]
        for pair in zip(stage.rows.examples, executor[stage], strict=True)
        if pair[1].flipped
    ]
    if not flips or run.planner.inputs.main_source.watch:  # whose texts may be offensive
        return ""
    row, case = min(flips, key=lambda pair: (len(pair[1].edits), not pair[1].edits[0].text.isascii(), pair[1].words))
    sides = ((row.fields, case.prediction), (apply(row.fields, case.edits), case.edited_prediction))
    lines = [f"  {printable(shorten(' / '.join(fields), 300))}  ->  {printable(answer)}" for fields, answer in sides]
    return "\n".join(["A failure of the untrained model:", *lines])


def _execute(
    planned: dict[Path, Run],
    found: dict[Path, Path],
    results: Results,
    out: Path,
    executor: Executor,
    cluster: Cluster | Pool | None,
) -> Results:
    """The runs whose record is not `found`."""
    due = {path: run for path, run in planned.items() if path not in found}
    paths, written, failures = list(due), dict(found), defaultdict(list)
    for index, outcome in outcomes_of([Execution(run) for run in due.values()], executor, cluster):
        run = due[paths[index]]
        if isinstance(outcome, DiskFull):
            raise outcome
        if isinstance(outcome, BaseException):
            failures[_described(outcome)].append(
                run.plan.name if run.seed is None else f"{run.plan.name}, seed {run.seed}"
            )
        else:
            written[paths[index]] = write_record(outcome, paths[index])
            remember(executor.store, run)
    results.paths = [written[path] for path in planned if path in written]
    results.computed = executor.computed + (cluster.computed if cluster else 0)
    if not results.computed and not failures:
        note("Everything was stored already, and nothing was computed.")
    results.failure = next(
        (_failure(run, executor) for path, run in due.items() if not run.making and path in written), ""
    )
    results.records = [Record.read(path) for path in results.paths]
    results.leaderboard = leaderboard.write(read_records(out), out) if results.paths else None
    if failures:
        raise RunsFailed(failures, results)
    return results
