"""From a record back to the plan of its run, for what needs its model or its texts."""

import json
from collections.abc import Sequence
from typing import Any

from robench.config.method import Method
from robench.config.record import Record
from robench.config.suite import Suite
from robench.errors import InputError
from robench.files import write_text
from robench.pipeline.inputs import Inputs, Job
from robench.pipeline.methods import UNTRAINED, Entry, control_of
from robench.pipeline.plan import Planner, Run
from robench.pipeline.store import Store
from robench.registry import generators


def with_controls(suite: Suite, entries: Sequence[Entry]) -> list[Entry]:
    controlled = [each for entry in entries for each in (control_of(suite, entry), entry) if each]
    return [Entry("untrained", UNTRAINED), *controlled]


def remember(store: Store, planner: Planner, run: Run) -> None:
    """Keep the run's settings with their full paths, which its record leaves out."""
    entries = [
        [each.name, each.method.model_dump(mode="json")] for each in filter(None, (run.entry.follows, run.entry))
    ]
    content = {"suite": planner.suite.model_dump(mode="json"), "entries": entries}
    path, text = store.path("runs", f"{run.run_id}.json"), json.dumps(content, default=str)
    if not path.exists() or path.read_text(errors="replace") != text:  # a read-only store may hold the whole run
        write_text(path, text)


def remembered(record: Record, store: Store) -> dict[str, Any] | None:
    """None for a run that was made elsewhere."""
    try:
        return json.loads(store.path("runs", f"{record.run_id}.json").read_bytes())
    except (OSError, ValueError):
        return None


def replan(record: Record, store: Store, device: str) -> tuple[Planner, Run]:
    """Without the store, a record of Hub models and data is enough."""
    own = remembered(record, store)
    saved = own or {"suite": record.settings, "entries": [[record.name, record.method]]}
    suite, entry = Suite.parse(saved["suite"], "The record's suite"), None
    for name, method in saved["entries"]:
        entry = Entry(name, Method.parse(method, "The record's method"), follows=entry)
    assert entry
    entries = [*with_controls(suite, [entry]), *filter(None, [entry.follows])]
    choices = filter(
        None, [*suite.attacks, suite.agreement.substitutions, *(each.method.generator for each in entries)]
    )
    if not own and any(writer.url for each in choices if (writer := each.call(generators).search.writer)):
        # Someone else's record must not decide where your texts and your key are sent.
        raise InputError("This record used a model at a URL. Make the run yourself first, with a URL that you trust.")
    job = Job(suite, record.preset, record.changes, entries, validation_only=record.validation_only)
    planner = Planner(Inputs(job, device, record.environment["precision"]))
    run = planner.run(entry, record.seed)
    if run.run_id != record.run_id:
        raise InputError("The model, data or plugins have changed since this record was made. Run the suite again.")
    return planner, run
