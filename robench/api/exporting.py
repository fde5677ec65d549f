"""`robench export`: a run's trained model with its pairs and a card."""

import json
import os
import shutil
from pathlib import Path

from robench.api.generation import json_lines
from robench.api.running import with_controls
from robench.config.method import Method
from robench.config.record import Record
from robench.config.suite import Suite
from robench.errors import InputError
from robench.files import atomically, write_text
from robench.notes import note
from robench.pipeline.executor import Executor, WeightsChanged
from robench.pipeline.inputs import Inputs, Job
from robench.pipeline.methods import Entry
from robench.pipeline.plan import Planner
from robench.pipeline.records import carry_out
from robench.pipeline.store import Store
from robench.pipeline.training import sampled_rows
from robench.reporting import model_card
from robench.reporting.standings import Standings


def _job_of(record: Record, store: Store) -> tuple[Job, Entry]:
    """The store knows the full paths. Without it, a record of Hub models and data is enough."""
    path = store.path("runs", f"{record.run_id}.json")
    if path.exists():
        saved = json.loads(path.read_bytes())
    else:
        saved = {"suite": record.settings, "entries": [[record.name, record.method]]}
    suite, entry = Suite.parse(saved["suite"], "The record's suite"), None
    for name, method in saved["entries"]:
        entry = Entry(name, Method.parse(method, "The record's method"), follows=entry)
    assert entry
    entries = [*with_controls(suite, [entry]), *filter(None, [entry.follows])]
    return Job(suite, record.preset, record.changes, entries, validation_only=record.validation_only), entry


def export(record: str | os.PathLike[str], to: str | os.PathLike[str], *, device: str = "auto") -> Path:
    """A checkpoint that the store has let go is trained again. The card's figures are those of the weights given."""
    asked, to, store = Record.read(Path(record)), Path(to), Store()
    if not asked.rounds:
        raise InputError(f"{record} is the record of an untrained model. Give that of a method that trains.")
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise InputError(f"{to} exists and is not an empty folder. Give a new one with --to.")
    job, entry = _job_of(asked, store)
    planner = Planner(Inputs(job, device, asked.environment["precision"]))
    run = planner.run(entry, asked.seed)
    if run.run_id != asked.run_id:
        raise InputError("The model, data or plugins have changed since this record was made. Run the suite again.")

    executor = Executor(store, planner.inputs.runtime)
    while True:
        try:
            checkpoint = executor.checkpoint(run.trainings[-1])
            break
        except WeightsChanged:
            continue
    with atomically(to.resolve()) as folder:
        shutil.copytree(checkpoint.folder, folder)
        own = carry_out(executor, planner, run)
        if own.rounds[-1].weights_digest != asked.rounds[-1].weights_digest:
            note("Training again gave other weights than the record's. The card has the figures of the new ones.")
        others = [each for each in with_controls(job.suite, [entry]) if each is not entry]
        standings = Standings([own, *(carry_out(executor, planner, planner.run(each, asked.seed)) for each in others)])
        pairs = [
            {"round": number, "id": row_id, "label": row.label, "original": row.original, "edited": row.edited}
            for number, training in enumerate(run.trainings, 1)
            for row_id, row in sampled_rows(executor, training)
        ]
        write_text(folder / "pairs.jsonl", json_lines(pairs))
        write_text(folder / "README.md", model_card.render(own, standings))
        own.write(folder / "record.json")
    note(model_card.verdict(standings, own))
    return to
