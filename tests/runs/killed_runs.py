"""Run a suite once unbroken, and once with SIGKILL just before each kind of write. Forking saves the imports."""

import inspect
import os
import pathlib
import signal
import sys

import sklearn.feature_extraction.text  # noqa: F401
import textblob.en  # noqa: F401
import torch
from transformers import AutoModelForMaskedLM, AutoTokenizer, BertForSequenceClassification  # noqa: F401

import robench.training.loop  # noqa: F401
from robench.api.running import run
from robench.evaluation.agreement import Explain
from robench.stages.generate import Generate
from robench.stages.predict import Predict

Predict.shard_rows, Generate.shard_rows, Explain.shard_rows = 16, 4, 2
torch.set_num_threads(1)


def writing(target):
    if "checkpoints" in target.parts or "records" in target.parts:
        return "checkpoint" if "checkpoints" in target.parts else "record"
    stage = next((each.frame.f_locals["stage"] for each in inspect.stack(0) if each.function == "_compute"), None)
    # In a stage of several shards, die with the first one stored.
    return stage and target.name == f"{min(1, stage.shard_count - 1)}.json" and stage.kind


def start(name, die_in=None):
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    replace = pathlib.Path.replace
    pathlib.Path.replace = lambda self, target: (
        os.kill(os.getpid(), signal.SIGKILL) if die_in and writing(target) == die_in else replace(self, target)
    )
    os.environ["ROBENCH_CACHE"] = f"{name}-store"
    run(sys.argv[1], out=name, controls=False, device="cpu", settings={"attacked_rows": 4})
    os._exit(0)


assert start("unbroken") == 0
for kind in ("predict", "sample", "generate", "checkpoint", "train", "transfer", "explain", "record"):
    if start("killed", kind) == -signal.SIGKILL:
        print("killed in", kind, flush=True)
assert start("killed") == 0
