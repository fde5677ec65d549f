"""`robench export`: a run's trained model with its pairs and a card."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from robench.api.generation import json_lines
from robench.api.local import local_executor
from robench.api.replanning import replan
from robench.engine.executor import Executor
from robench.engine.store import Store
from robench.errors import InputError
from robench.files import STORE_MARK, atomically, write_text
from robench.methods.choosing import with_controls
from robench.models.checkpoints import OWN_TYPE, find_checkpoint
from robench.notes import note
from robench.records.record import Record
from robench.reporting import model_card
from robench.reporting.tables import ResultTable
from robench.runs.execution import Execution
from robench.runs.planner import Run


def require_new_folder(to: Path) -> None:
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise InputError(f"{to} exists and is not an empty folder. Give a new one with --to.")


@contextmanager
def delivering(run: Run, executor: Executor, to: Path) -> Iterator[Path]:
    """A folder with the run's model, which becomes `to` once all is in it."""
    checkpoint = executor.retry_on_new_weights(lambda: executor.checkpoint(run.making[-1]))
    with atomically(to) as folder:
        shutil.copytree(checkpoint.folder, folder, ignore=shutil.ignore_patterns(STORE_MARK))
        yield folder


def describe(folder: Path, record: Record, table: ResultTable, verdict: str) -> None:
    is_own_network = find_checkpoint(str(folder)).config().get("model_type") == OWN_TYPE
    card = model_card.render(record, table, verdict, is_own_network, has_pairs=(folder / "pairs.jsonl").exists())
    write_text(folder / "README.md", card)
    record.write(folder / "record.json")


def export(record: str | os.PathLike[str], to: str | os.PathLike[str], *, device: str = "auto") -> Path:
    """A checkpoint that the store has let go is trained again. The card's figures are those of the weights given."""
    asked, to, store = Record.read(Path(record)), Path(to), Store()
    if not asked.rounds:
        raise InputError(f"{record} is the record of an untrained model. Give that of a method that trains.")
    require_new_folder(to)
    run, executor = replan(asked, store), local_executor(device, asked.environment.precision)
    with delivering(run, executor, to) as folder:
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
        if pairs:
            write_text(folder / "pairs.jsonl", json_lines(pairs))
        verdict = model_card.verdict(table, made)
        describe(folder, made, table, verdict)
    note(verdict)
    return to
