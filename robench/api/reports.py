"""`robench report`: one HTML file from records, with case studies from the store."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from robench.api.own import listed
from robench.api.replanning import remembered, replan
from robench.api.running import check_writable
from robench.config.record import Record
from robench.errors import DiskFull, InputError, unknown
from robench.files import write_text
from robench.notes import note
from robench.pipeline.executor import Executor, stored_shards
from robench.pipeline.store import Store
from robench.pipeline.studies import case_studies
from robench.reporting import page
from robench.reporting.records import default_results, read_records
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
    folder, out = Path(results) if results else default_results(), Path(out)
    if out.suffix.lower() not in (".html", ".htm") or out.is_dir():
        raise InputError("Give --out a file name such as report.html.")
    if out.exists() and page.MARK.encode() not in out.read_bytes():
        raise InputError(f"{out} is not a robench report, and would be overwritten. Give another --out.")
    check_writable(out.parent)
    records = read_records(folder)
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
    write_text(out, page.render(chosen, studies))
    return out
