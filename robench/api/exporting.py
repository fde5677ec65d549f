"""`robench export`: a run's trained model with its pairs and a card."""

import os
import shutil
from pathlib import Path

from robench.api.generation import json_lines
from robench.api.replanning import replan, with_controls
from robench.config.record import Record
from robench.errors import InputError
from robench.files import STORE_MARK, atomically, write_text
from robench.notes import note
from robench.pipeline.executor import Executor
from robench.pipeline.records import carry_out
from robench.pipeline.store import Store
from robench.pipeline.training import sampled_rows
from robench.reporting import model_card
from robench.reporting.standings import Standings


def export(record: str | os.PathLike[str], to: str | os.PathLike[str], *, device: str = "auto") -> Path:
    """A checkpoint that the store has let go is trained again. The card's figures are those of the weights given."""
    asked, to, store = Record.read(Path(record)), Path(to), Store()
    if not asked.rounds:
        raise InputError(f"{record} is the record of an untrained model. Give that of a method that trains.")
    if to.exists() and (not to.is_dir() or any(to.iterdir())):
        raise InputError(f"{to} exists and is not an empty folder. Give a new one with --to.")
    planner, run = replan(asked, store, device)
    executor = Executor(store, planner.inputs.runtime)
    checkpoint = executor.settled(lambda: executor.checkpoint(run.trainings[-1]))
    with atomically(to.resolve()) as folder:
        shutil.copytree(checkpoint.folder, folder, ignore=shutil.ignore_patterns(STORE_MARK))
        own = carry_out(executor, planner, run)
        if own.rounds[-1].weights_digest != asked.rounds[-1].weights_digest:
            note("Training again gave other weights than the record's. The card has the figures of the new ones.")
        others = [each for each in with_controls(planner.suite, [run.entry]) if each is not run.entry]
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
