"""The files and models that `speed.py` times. No setting was chosen on these rows."""

import json
import random
from pathlib import Path

import pandas as pd
from tasks import OUT, TASKS, load

MINILM = "sentence-transformers/all-MiniLM-L6-v2"
MANY = [f"class {number}" for number in range(1000)]
SOURCES = {
    "short": ("stanfordnlp/sst2", None, "validation"),
    "pairs": ("nyu-mll/glue", "mnli", "validation_matched"),
    "reviews": ("stanfordnlp/imdb", "plain_text", "test"),
    "tweets": ("cardiffnlp/tweet_eval", "sentiment", "train"),
}
COLUMNS = {"short": ["sentence"], "pairs": ["premise", "hypothesis"]}


def table(texts: str, size: int) -> Path:
    if not (path := OUT / f"{texts}-{size}.csv").exists():
        data = load(*SOURCES.get(texts, SOURCES["tweets"]))
        frame = data.to_pandas()[[*COLUMNS.get(texts, ["text"]), "label"]]
        names = [{"neg": "negative", "pos": "positive"}.get(name, name) for name in data.features["label"].names]
        frame["label"] = (
            random.Random(0).choices(MANY, k=len(frame))
            if "classes" in texts
            else frame["label"].map(names.__getitem__)
        )
        if texts == "reviews":
            frame = frame[frame["text"].str.split().str.len().between(180, 220)]
        rows: pd.DataFrame = frame.sample(size, replace=size > len(frame), random_state=0)
        rows.to_csv(path, index=False)
    return path


def model_for(texts: str) -> str:
    if texts in ("short", "reviews", "pairs"):
        return TASKS["mnli" if texts == "pairs" else "sst2"]["model"]
    if not (folder := OUT / f"model for {texts}").exists():
        from transformers import AutoModelForSequenceClassification, AutoTokenizer

        # Only cost is measured, so the head is untrained. With one layer, robench's own work has a large share.
        labels, layers = (["negative", "neutral", "positive"], 6) if texts == "tweets" else (MANY, 1)
        names = {"id2label": dict(enumerate(labels)), "label2id": {name: index for index, name in enumerate(labels)}}
        model = AutoModelForSequenceClassification.from_pretrained(MINILM, num_hidden_layers=layers, **names)
        model.save_pretrained(folder)
        AutoTokenizer.from_pretrained(MINILM).save_pretrained(folder)
    return str(folder)


def options(texts: str, size: int) -> str:
    columns = " ".join(f"--text {column}" for column in COLUMNS.get(texts, ["text"]))
    return f"--model '{model_for(texts)}' --no-label-check --data '{table(texts, size)}' {columns} --label label"


def scanned(texts: str, size: int) -> str:
    return options(texts, size).replace("--data ", "")


def long_text(characters: int) -> str:
    text = " ".join(pd.read_csv(table("reviews", 1000))["text"])[:characters]
    pd.DataFrame({"text": [text]}).to_csv(path := OUT / f"characters-{characters}.csv", index=False)
    (code := OUT / "by_length.py").write_text(
        "call = lambda texts: [[1 - len(text) / 1e7, len(text) / 1e7] for text in texts]"
    )
    model = f"--model '{code}:call' --labels short,long --generator deepwordbug --set judge=none"
    return f"{model} --data '{path}' --text text --out edits.jsonl"


def _suite(name: str, model: str, train: Path, test: Path, **settings: object) -> Path:
    columns = {"text": "text", "label": "label"}
    suite = {"labels": ["negative", "neutral", "positive"], "model": model, "check_labels": False}
    suite |= {"train": {"file": str(train), **columns}, "tests": {"test": {"file": str(test), **columns}}}
    (path := OUT / f"{name}.yaml").write_text(json.dumps(suite | {"attacks": [], "agreement": {"rows": 0}} | settings))
    return path


def training_suite(texts: str, size: int) -> Path:
    method = {"trainer": "plain", "training": {"steps": size // 32, "batch_size": 32}}
    return _suite(f"train-{size}", model_for(texts), table(texts, size), table(texts, 8), method=method)


def records(size: int) -> Path:
    """One table of so many records: copies of published ones under other methods' names, three seeds each."""
    from robench.records.record import Record

    if not (folder := OUT / f"records-{size}").exists():
        paths = sorted((Path(__file__).parents[1] / "leaderboard/records/sentiment-ood/laptop").glob("*.json"))
        method = next(record for record in map(Record.read, paths) if record.control_id)
        published = [record for record in map(Record.read, paths) if record.table_id == method.table_id]
        controls = [record for record in published if record.method_id == method.control_id]
        seeds = [record for record in published if record.method_id == method.method_id]
        for number in range(size):
            name = f"method {number // len(seeds)}"
            copy = seeds[number % len(seeds)].model_copy(update={"name": name, "method_id": name})
            (controls[number] if number < len(controls) else copy).write(folder / f"{number}.json")
    return folder
