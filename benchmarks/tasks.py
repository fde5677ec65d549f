"""The rows and models that both tools attack."""

import json
import math
import os
import random
from pathlib import Path

import datasets

from robench.generators.recipes import standard_recipe
from robench.perturbations.neighbourhood import neighbourhood
from robench.text.words import words

OUT = Path(__file__).resolve().parent / "out"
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


def load(hub_id: str, config: str | None, split: str) -> datasets.Dataset:
    path = f"{os.environ['ROBENCH_DATA']}/hub/{hub_id}" if "ROBENCH_DATA" in os.environ else hub_id
    return datasets.load_dataset(path, config, split=split)


def make_task(name: str, purpose: str, size: int) -> dict:
    """Settings are chosen on the rows for `tune`, and figures come from those for `report`."""
    task = TASKS[name]
    data = load(*task["data"], task["splits"][purpose])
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
    task, families = make_task(name, "report", size), standard_recipe().search.families
    for row in task["rows"]:  # what the standard test would try, for TextAttack to search
        row["candidates"] = [candidate.edits for candidate in neighbourhood(tuple(row["fields"]), families)]
        row["most"] = min(3, math.ceil(len(words(tuple(row["fields"]))) / 5))
    (file := OUT / f"{name}.json").write_text(json.dumps(task))
    return file
