"""Score or train as a user without robench would. Runs in the peers' environment; `speed.py` calls it."""

import csv
import sys
import tempfile
import time

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer

BATCH = 32


def batches(rows, tokenizer):
    for start in range(0, len(rows), BATCH):
        part = rows[start : start + BATCH]
        yield tokenizer([text for text, _ in part], padding=True, truncation=True, return_tensors="pt"), part


def train(model, tokenizer, rows) -> float:
    optimiser, started = torch.optim.AdamW(model.train().parameters(), lr=1e-5), time.perf_counter()
    for inputs, part in batches(rows, tokenizer):
        model(**inputs, labels=torch.tensor([model.config.label2id[label] for _, label in part])).loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        optimiser.step()
        optimiser.zero_grad()
    return time.perf_counter() - started


def onnx(model, tokenizer, rows) -> float:
    import onnxruntime

    names, rows = ["input_ids", "attention_mask"], sorted(rows, key=lambda row: len(row[0]))
    example = next(batches(rows[:2] + rows[-2:], tokenizer))[0]
    with tempfile.NamedTemporaryFile(suffix=".onnx") as file:
        axes = {name: {0: "texts", 1: "tokens"} for name in names}
        inputs = tuple(example[name] for name in names)
        torch.onnx.export(model.eval(), inputs, file.name, input_names=names, dynamic_axes=axes, dynamo=False)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        session = onnxruntime.InferenceSession(file.name, options)
    started = time.perf_counter()
    for inputs, _ in batches(rows, tokenizer):
        session.run(None, {name: inputs[name].numpy() for name in names})
    return time.perf_counter() - started


if __name__ == "__main__":
    work, name, path = sys.argv[1:]
    with open(path, newline="", encoding="utf-8") as table:  # noqa: PTH123
        rows = list(csv.reader(table))[1:]
    loaded = AutoModelForSequenceClassification.from_pretrained(name), AutoTokenizer.from_pretrained(name)
    print({"train": train, "onnx": onnx}[work](*loaded, rows))
