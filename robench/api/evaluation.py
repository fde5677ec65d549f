"""`robench evaluate`: one model's figures on a suite or on a user's data, without training."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

lazy import pandas as pd

from robench.api.commands import command_line
from robench.api.local import local_executor
from robench.api.running import DEFAULT_OUT, figures_frame
from robench.api.user_inputs import (
    as_names,
    is_live,
    listed,
    located_model,
    model_arguments,
    source_settings,
    user_model,
    user_suite,
    watching,
)
from robench.config.base import Tree, nest
from robench.config.suite import load_suite
from robench.data.failures import failure_columns
from robench.errors import InputError
from robench.files import check_writable
from robench.methods.choosing import with_controls
from robench.notes import note
from robench.records.record import Record
from robench.reporting.gates import enforce, parse_gates
from robench.reporting.summary import Summary, for_terminal, summarise
from robench.runs.execution import Execution
from robench.runs.planner import Planner, Request
from robench.runs.recorded import path_of, write_record
from robench.stages.inputs import Inputs, Job

_OPTIONS = {"file": "data", "hub": "data", "slices": "slice"}
"""For the keys of a set that the command line calls otherwise."""


@dataclass
class Evaluation:
    record: Record = field(repr=False)
    path: Path | None
    summary: Summary = field(repr=False)

    @property
    def sets(self) -> dict[str, Summary]:
        return self.summary["sets"]

    def to_frame(self) -> pd.DataFrame:
        """One row for each figure, with its 95% interval."""
        return figures_frame([self.record]).drop(columns=["suite", "method", "seed"])

    def require(self, under: Mapping[str, float] | None = None, over: Mapping[str, float] | None = None) -> None:
        """Raise `CheckFailed` if a metric is under or over its bound, or was not measured."""
        enforce(parse_gates(under or {}, over or {}, required=True), self.summary)

    def __str__(self) -> str:
        return for_terminal(self.record, self.summary)


def evaluate(
    model: object = None,
    data: object = None,
    *,
    text: object = None,
    label: object = None,
    label_map: object = None,
    suite: str | os.PathLike[str] | None = None,
    preset: str | None = None,
    only: str | Sequence[str] | None = None,
    limit: int | None = None,
    attack: object = None,
    slices: str | Sequence[str] | None = None,
    tokenizer: object = None,
    labels: Sequence[str] | None = None,
    model_labels: object = None,
    model_options: Mapping[str, object] | None = None,
    settings: Mapping[str, object] | None = None,
    out: str | os.PathLike[str] | None = DEFAULT_OUT,
    device: str = "auto",
    precision: str = "fp32",
    **source_options: object,
) -> Evaluation:
    """`source_options` are those of a suite's set, such as split, config, sheet or delimiter."""
    if (suite is None) == (data is None):
        raise InputError("Give either --suite, or --data with --text and --label.")
    if out is not None:
        check_writable(Path(out))
    changes: Tree = {"attacks": listed(attack)} if listed(attack) else {}
    changes |= {"test_rows": limit} if limit is not None else {}
    source, options = None, dict[str, object]()
    if suite is not None:
        if as_names(label_map) or any(map(listed, [text, label, slices, *source_options.values()])):
            raise InputError("A suite names its own columns and slices. Leave out the options that go with --data.")
        if model is not None:
            source, where = located_model(model, tokenizer, labels, model_options)
            changes |= where | ({} if source.has_gradients else {"agreement.rows": 0})
        elif tokenizer is not None:
            raise InputError("--tokenizer goes with --model.")
        else:
            changes |= {f"model_options.{key}": value for key, value in (model_options or {}).items()}
        changes |= ({"model_labels": as_names(model_labels)} if as_names(model_labels) else {}) | dict(settings or {})
        accuracy_alone = {"attacks": [], "agreement.rows": 0} if listed(only) else {}
        loaded, preset_name = load_suite(os.fspath(suite), preset, nest(accuracy_alone | changes))
        options = {"suite": os.fspath(suite), "preset": preset, "only": ",".join(listed(only))}
    else:
        if replayed := failure_columns(data):  # all were wrong, which is no sign of a wrong order of labels
            text, label, slices = text or replayed, label or "label", slices or "kind"
            source_options, changes = source_options | {"group": "row_id"}, changes | {"check_labels": False}
        if label is None:
            raise InputError("Name the column that holds the label with --label.")
        if preset or listed(only):
            raise InputError("--preset and --only go with --suite.")
        name, rows = source_settings(data, text, label, label_map, slices=listed(slices), **source_options)
        source, described = user_model(model, tokenizer, labels, model_labels, label_map, model_options)
        changes |= settings or {}
        loaded = user_suite(
            name, described, watching(rows, source, described), {"attacked_rows": limit} if limit else {}, changes
        )
        preset_name = "evaluation"
        options = {_OPTIONS.get(key, key.replace("_", "-")): value for key, value in rows.items()}
    if model is not None:
        options |= model_arguments(loaded, labels)
    options |= {"limit": limit, "precision": precision != "fp32" and precision}
    command = command_line(
        "evaluate", options, ({"attacks": listed(attack)} if listed(attack) else {}) | dict(settings or {})
    )

    (plan,), request = with_controls(loaded, []), Request(preset_name, changes, None if is_live(model) else command)
    planner = Planner(Job(loaded, listed(only), model=source), [plan], request, precision)
    _note_absent_classes(planner.inputs)
    run = planner.run(plan, None)
    record = Execution(run).execute(local_executor(device, precision, planner.inputs, run.stages))
    path = None if out is None else write_record(record, path_of(run, Path(out)))
    return Evaluation(record, path, summarise(record))


def _note_absent_classes(inputs: Inputs) -> None:
    if not (names := [name for name in inputs.job.measured if name in inputs.sets.whole]):
        raise InputError("None of these sets is here.")
    for name in names:
        present = {example.label for example in inputs.sets.whole[name].examples}
        if absent := [
            label for label in inputs.suite.sources[name].classes(inputs.suite.labels) if label not in present
        ]:
            note(f"{name} has no row labelled {' or '.join(absent)}, so that answer always counts as wrong.")
