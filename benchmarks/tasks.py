"""The rows and models that both tools attack."""

import json
import os
import random
from pathlib import Path

import datasets

OUT = Path(__file__).parent / "out"
TASKS = {
    "sst2": {
        "model": "distilbert/distilbert-base-uncased-finetuned-sst-2-english",
        "data": ("stanfordnlp/sst2", None),
        "splits": {"report": "validation", "tune": "train"},
        "columns": ["sentence"],
    },
    "mnli": {
        "model": "cross-encoder/nli-MiniLM2-L6-H768",
        "data": ("nyu-mll/glue", "mnli"),
        "splits": {"report": "validation_matched", "tune": "validation_mismatched"},
        "columns": ["premise", "hypothesis"],
    },
}


def make_task(name: str, purpose: str, size: int) -> dict:
    """Settings are chosen on the rows for `tune`, and figures come from those for `report`."""
    task = TASKS[name]
    hub_id, config = task["data"]
    path = f"{os.environ['ROBENCH_DATA']}/hub/{hub_id}" if "ROBENCH_DATA" in os.environ else hub_id
    data = datasets.load_dataset(path, config, split=task["splits"][purpose])
    if purpose == "tune" and name == "sst2":  # most of SST-2's train rows are phrases, and its test rows sentences
        data = data.filter(lambda row: row["sentence"].endswith(" . ") and len(row["sentence"].split()) > 8)
    names = data.features["label"].names
    rows = [
        {"fields": [row[column] for column in task["columns"]], "label": names[row["label"]]}
        for row in data.select(random.Random(0).sample(range(len(data)), size))
    ]
    return {"model": task["model"], "masked_lm": "distilbert/distilroberta-base", "threads": 2, "rows": rows}


def write_task(name: str, size: int) -> Path:
    OUT.mkdir(exist_ok=True)
    (file := OUT / f"{name}.json").write_text(json.dumps(make_task(name, "report", size)))
    return file
