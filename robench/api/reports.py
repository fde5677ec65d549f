"""`robench report`: one HTML file from records, with case studies from the store."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robench.api.replanning import remembered, replan
from robench.api.user_inputs import listed
from robench.config.record import Record
from robench.errors import DiskFull, InputError, unknown
from robench.files import check_output, write_output
from robench.notes import note
from robench.pipeline.executor import Executor, stored_shards
from robench.pipeline.store import Store
from robench.pipeline.studies import case_studies
from robench.reporting import page
from robench.reporting.records import read_records, usual_folders
from robench.reporting.standings import Standings, tables


def _studied(standings: Standings, names: Sequence[str]) -> list[Record]:
    trained = [each for each in standings.contenders if not each.is_untrained and "transfer" in each.first.outcomes]
    if names:
        return [each.first for each in trained if each.name in names]
    return [each.first for each in sorted(trained, key=lambda each: not each.first.control_id)[:1]]


def _study(record: Record, cases: int, device: str) -> dict[str, Any]:
    store, absent = Store(), "the store lacks this run. Make it with the command under its table."
    try:
        if not remembered(record, store):
            raise InputError(absent)
        planner, run = replan(record, store, device)
        if not run.transfer or not stored_shards(store, run.transfer):
            raise InputError(absent)
        executor = Executor(store, planner.inputs.runtime)
        return executor.settled(lambda: case_studies(executor, planner, run, cases))
    except DiskFull:
        raise
    except InputError as error:
        note(f"No case studies for {record.name}: {error}")
        return {"method": record.name, "cases": []}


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
    if out.suffix.lower() not in (".html", ".htm"):
        raise InputError("Give --out a file name such as report.html.")
    check_output(out, page.is_report)
    for folder in [Path(results)] if results else usual_folders():
        records = read_records(folder)
        if any(suite in (None, each.suite) and preset in (None, each.preset) for each in records):
            break
    note(f"Reading the records in {folder}.")
    chosen = tables(each for each in records if suite in (None, each.suite) and preset in (None, each.preset))
    if not chosen:
        raise unknown(
            "suite and preset",
            f"{suite or 'any'}, {preset or 'any'}",
            sorted({f"{e.suite}, {e.preset}" for e in records}),
        )
    known = [each.name for standings in chosen for each in standings.contenders]
    for name in set(listed(method)) - set(known):
        raise unknown("method", name, known)
    studies = [
        [_study(record, cases, device) for record in _studied(each, listed(method)) * bool(cases)] for each in chosen
    ]
    write_output(out, page.render(chosen, studies), page.is_report)
    return out
