"""Attack a file of rows with robench, through `robench.generate` and an empty store. `attacks.py` calls it."""

import argparse
import json
import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
import torch

import robench
from robench.models import masked_lm, network_classifier

# TextAttack's recipes have no limit on edits or queries, and its side runs without a sentence encoder.
SETTINGS = {"max_share": 1, "max_queries": 10**6, "check_labels": False, "judge": None}
RECIPE_SETTINGS = {"bae": {"min_cosine": None}, "standard": {"max_share": 0.2}}
model_seconds = 0.0


def timed(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(*arguments: Any, **options: Any) -> Any:
        global model_seconds
        started = time.perf_counter()
        try:
            return function(*arguments, **options)
        finally:
            model_seconds += time.perf_counter() - started

    return call


def time_the_networks() -> None:
    """Count the networks' forward and backward passes, and nothing round them."""
    place = network_classifier.place

    def place_and_time(network: Any, *arguments: Any) -> Any:
        network.forward = timed(network.forward)
        return place(network, *arguments)

    network_classifier.place = masked_lm.place = place_and_time
    torch.autograd.grad = timed(torch.autograd.grad)


def attack(task: dict[str, Any], recipe: str, settings: dict[str, Any]) -> dict[str, Any]:
    torch.set_num_threads(task["threads"])
    frame = pd.DataFrame([[*row["fields"], row["label"]] for row in task["rows"]])
    before = model_seconds
    with tempfile.TemporaryDirectory() as store:
        os.environ["ROBENCH_CACHE"] = store
        found = robench.generate(
            task["model"],
            frame,
            text=list(frame.columns[:-1]),
            label=frame.columns[-1],
            generator=recipe,
            goal="miss",
            device="cpu",
            settings={**SETTINGS, **RECIPE_SETTINGS.get(recipe, {}), "masked_lm": task["masked_lm"], **settings},
        )
    rows = [
        {
            "attempted": case["outcome"] != "already-wrong",
            "flipped": case["outcome"] == "flipped",
            "edits": len(case["edits"]),
            "queries": case["queries"],
        }
        for case in found.cases
    ]
    return {"seconds": found.summary["seconds"], "model_seconds": model_seconds - before, "rows": rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--recipe", required=True)
    options = parser.parse_args()
    time_the_networks()
    options.out.write_text(json.dumps(attack(json.loads(options.task.read_text()), options.recipe, {})))


if __name__ == "__main__":
    main()
