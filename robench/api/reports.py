"""`robench report`: one HTML file from records, with case studies from the store."""

import os
from collections.abc import Sequence
from pathlib import Path

from robench.api.local import local_executor
from robench.api.replanning import remembered, replan
from robench.api.user_inputs import listed
from robench.engine.store import Store
from robench.errors import DiskFull, InputError, unknown
from robench.evaluation.studies import CaseStudies, case_studies
from robench.evaluation.transfer import Transfer, transfer_stage
from robench.files import write_output
from robench.notes import note
from robench.records.folder import read_records, usual_folders
from robench.records.record import Record
from robench.reporting import page
from robench.reporting.frame import Frame
from robench.reporting.tables import ResultTable, tables


def _studied(table: ResultTable, names: Sequence[str]) -> list[Record]:
    trained = [method for method in table.methods if not method.is_untrained and method.first.of_type(Transfer)]
    if names:
        return [method.first for method in trained if method.name in names]
    return [method.first for method in sorted(trained, key=lambda method: not method.first.control_id)[:1]]


def _study(record: Record, cases: int, device: str) -> CaseStudies:
    absent = "the store lacks this run. Make it with the command under its table."
    try:
        if not remembered(record, Store()):
            raise InputError(absent)
        run, executor = replan(record, Store()), local_executor(device, record.environment.precision)
        transfer = transfer_stage(run.planner.inputs, run.model, record.name)
        if not transfer or not executor.stored_shards(transfer):
            raise InputError(absent)
        return executor.retry_on_new_weights(
            lambda: case_studies(executor, run.planner.inputs, transfer, record.name, record.seed, cases)
        )
    except DiskFull:
        raise
    except InputError as error:
        note(f"No case studies for {record.name} on {record.suite}, {record.preset}: {error}")
        return CaseStudies(record.name)


def report(
    results: str | os.PathLike[str] | None = None,
    *,
    suite: str | None = None,
    preset: str | None = None,
    method: str | Sequence[str] | None = None,
    cases: int = 30,
    out: str | os.PathLike[str] = "report.html",
    device: str = "auto",
) -> Path:
    """Case studies need the run's data, and its results in the store. A pruned checkpoint is trained again."""
    out = Path(out)
    page.check_name(out)
    for folder in [Path(results)] if results else usual_folders():
        records = read_records(folder)
        if chosen := tables(
            record for record in records if suite in (None, record.suite) and preset in (None, record.preset)
        ):
            break
    else:
        known = sorted({f"{record.suite}, {record.preset}" for record in records})
        raise unknown("suite and preset", f"{suite or 'any'}, {preset or 'any'}", known)
    note(f"Reading the records in {folder}.")
    known = [results.name for table in chosen for results in table.methods]
    for name in set(listed(method)) - set(known):
        raise unknown("method", name, known)
    studies = [
        [_study(record, cases, device) for record in _studied(table, listed(method)) if cases] for table in chosen
    ]
    write_output(out, page.render([Frame(table) for table in chosen], studies), page.is_report)
    return out
