"""`robench evaluate`: one model's figures on a suite or on a user's data, without training."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robench.api.running import DEFAULT_OUT, figures_frame, path_of
from robench.api.user_inputs import as_names, is_function, listed, model_settings, own_model, own_suite, source_settings
from robench.config.base import nest
from robench.config.record import Record
from robench.config.suite import load_suite
from robench.errors import InputError
from robench.files import check_writable
from robench.notes import note
from robench.pipeline.executor import Executor
from robench.pipeline.inputs import Inputs, Job
from robench.pipeline.methods import UNTRAINED, Entry
from robench.pipeline.plan import Planner
from robench.pipeline.records import carry_out, check_labels
from robench.pipeline.store import Store
from robench.reporting import summary
from robench.reporting.gates import enforce, parse_gates
from robench.reporting.records import write_record

if TYPE_CHECKING:
    import pandas as pd


@dataclass
class Evaluation:
    record: Record = field(repr=False)
    path: Path | None
    summary: dict[str, Any] = field(repr=False)

    @property
    def sets(self) -> dict[str, dict[str, Any]]:
        return self.summary["sets"]

    def to_frame(self) -> "pd.DataFrame":
        """One row for each figure, with its 95% interval."""
        return figures_frame([self.record]).drop(columns=["suite", "method", "seed"])

    def require(self, under: Mapping[str, float] | None = None, over: Mapping[str, float] | None = None) -> None:
        """Raise `CheckFailed` if a metric is under or over its bound, or was not measured."""
        if not under and not over:
            raise InputError("Give a bound to require, as in under={'accuracy': 0.9}.")
        enforce(parse_gates(under or {}, over or {}), self.summary)

    def __str__(self) -> str:
        return summary.for_terminal(self.record)


def evaluate(
    model: Any = None,
    data: Any = None,
    *,
    text: Any = None,
    label: Any = None,
    label_map: Any = None,
    suite: str | os.PathLike[str] | None = None,
    preset: str | None = None,
    only: str | Sequence[str] | None = None,
    limit: int | None = None,
    attack: Any = None,
    slices: str | Sequence[str] | None = None,
    tokenizer: Any = None,
    labels: Sequence[str] | None = None,
    model_labels: Any = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = DEFAULT_OUT,
    device: str = "auto",
    precision: str = "fp32",
    **source_options: Any,
) -> Evaluation:
    """`source_options` are those of a suite's set, such as split, config, sheet or delimiter."""
    if (suite is None) == (data is None):
        raise InputError("Give either --suite, or --data with --text and --label.")
    if out is not None:
        check_writable(Path(out))
    changes: dict[str, Any] = {"attacks": listed(attack)} if listed(attack) else {}
    changes |= {"test_rows": limit} if limit is not None else {}
    found = None
    if suite is not None:
        if as_names(label_map) or any(map(listed, [text, label, slices, *source_options.values()])):
            raise InputError("A suite names its own columns and slices. Leave out the options that go with --data.")
        if is_function(model):
            found, own = own_model(model, None, labels, model_labels, None)
            changes |= {"model": own["model"], "agreement.rows": 0}
        elif model is not None:
            changes |= model_settings(model, tokenizer)
        elif tokenizer is not None:
            raise InputError("--tokenizer goes with --model.")
        changes |= {"model_labels": as_names(model_labels)} if as_names(model_labels) else {}
        changes |= settings or {}
        accuracy_alone = {"attacks": [], "agreement.rows": 0} if listed(only) else {}
        loaded, preset = load_suite(os.fspath(suite), preset, nest(accuracy_alone | changes))
    else:
        if label is None:
            raise InputError("Name the column that holds the label with --label.")
        if preset or listed(only):
            raise InputError("--preset and --only go with --suite.")
        name, source = source_settings(data, text, label, label_map, slices=listed(slices), **source_options)
        found, own = own_model(model, tokenizer, labels, model_labels, label_map)
        changes |= settings or {}
        loaded, preset = own_suite(name, own, source, {"attacked_rows": limit} if limit else {}, changes), "evaluation"

    entry = Entry("untrained", UNTRAINED)
    planner = Planner(Inputs(Job(loaded, preset, changes, [entry], listed(only), model=found), device, precision))
    if not planner.measured:
        raise InputError("None of these sets is here.")
    _note_absent_classes(planner)
    executor, run = Executor(Store(), planner.inputs.runtime), planner.run(entry, None)
    check_labels(executor, planner)
    record = carry_out(executor, planner, run)
    path = None if out is None else path_of(planner, run, Path(out))
    if path:
        write_record(record, path)
    return Evaluation(record, path, summary.summarise(record))


def _note_absent_classes(planner: Planner) -> None:
    for name in planner.measured:
        present = {example.label for example in planner.inputs.sets.whole[name].examples}
        if absent := [
            each for each in planner.suite.sources[name].classes(planner.suite.labels) if each not in present
        ]:
            note(f"{name} has no row labelled {' or '.join(absent)}, so that answer always counts as wrong.")
