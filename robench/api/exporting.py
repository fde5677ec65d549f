"""`robench export`: a run's trained model with its pairs and a card."""

import os
import shutil
from pathlib import Path

from robench.api.generation import json_lines
from robench.api.local import local_executor
from robench.api.replanning import replan
from robench.engine.store import Store
from robench.errors import InputError
from robench.files import STORE_MARK, atomically, write_text
from robench.methods.choosing import with_controls
from robench.models.checkpoints import OWN_TYPE
from robench.notes import note
from robench.records.record import Record
from robench.reporting import model_card
from robench.reporting.tables import ResultTable
from robench.runs.execution import Execution


def export(record: str | os.PathLike[str], to: str | os.PathLike[str], *, device: str = "auto") -> Path:
    """A checkpoint that the store has let go is trained again. The card's figures are those of the weights given."""
    asked, to, store = Record.read(Path(record)), Path(to), Store()
    if not asked.rounds:
        raise InputError(f"{record} is the record of an untrained model. Give that of a method that trains.")
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise InputError(f"{to} exists and is not an empty folder. Give a new one with --to.")
    run, executor = replan(asked, store), local_executor(device, asked.environment.precision)
    checkpoint = executor.retry_on_new_weights(lambda: executor.checkpoint(run.trainings[-1]))
    is_own_network = checkpoint.config().get("model_type") == OWN_TYPE
    with atomically(to) as folder:
        shutil.copytree(checkpoint.folder, folder, ignore=shutil.ignore_patterns(STORE_MARK))
        made = Execution(run).execute(executor)
        if made.rounds[-1].weights_digest != asked.rounds[-1].weights_digest:
            note("Training again gave other weights than the record's. The card has the figures of the new ones.")
        others = [plan for plan in with_controls(run.planner.inputs.suite, [run.plan]) if plan is not run.plan]
        table = ResultTable(
            [made, *(Execution(run.planner.run(plan, asked.seed)).execute(executor) for plan in others)]
        )
        pairs = [
            {"round": number, "id": row_id, "label": row.label, "original": row.original, "edited": row.edited}
            for number, training in enumerate(run.trainings, 1)
            for row_id, row in training.sampled(executor)
        ]
        write_text(folder / "pairs.jsonl", json_lines(pairs))
        write_text(folder / "README.md", model_card.render(made, table, is_own_network))
        made.write(folder / "record.json")
    note(model_card.verdict(table, made))
    return to
