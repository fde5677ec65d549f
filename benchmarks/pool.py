"""Time and peak memory of a whole `robench run` whose pool has 40,000 rows, and then 400,000."""

import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from transformers import AutoModelForSequenceClassification, AutoTokenizer

ENCODER = "sentence-transformers/all-MiniLM-L6-v2"
LABELS = ["negative", "positive"]


def write_rows(path: Path, size: int, vocabulary: list[str]) -> None:
    rng = random.Random(path.name)
    rows = (f"{' '.join(rng.choices(vocabulary, k=rng.randint(5, 35)))},{rng.choice(LABELS)}\n" for _ in range(size))
    path.write_text("text,label\n" + "".join(rows))


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        # One layer keeps the benchmark short, and gives robench's own work a larger share. Only cost is measured.
        model = AutoModelForSequenceClassification.from_pretrained(
            ENCODER, num_hidden_layers=1, id2label=dict(enumerate(LABELS))
        )
        tokenizer = AutoTokenizer.from_pretrained(ENCODER)
        model.save_pretrained(folder / "model")
        tokenizer.save_pretrained(folder / "model")
        vocabulary = sorted(word for word in tokenizer.get_vocab() if word.isascii() and word.isalpha())
        write_rows(folder / "test.csv", 100, vocabulary)
        for size in (40_000, 400_000):
            write_rows(folder / f"{size}.csv", size, vocabulary)
            columns = {"text": "text", "label": "label"}
            suite = {
                "labels": LABELS,
                "model": "./model",
                "train": {"file": f"{size}.csv", **columns},
                "tests": {"test": {"file": "test.csv", **columns}},
                "attacks": [],
                "agreement": {"rows": 0},
                "method": {"trainer": "clean", "training": {"steps": 1}},
            }
            (folder / "pool.yaml").write_text(json.dumps(suite))
            started = time.perf_counter()
            command = [sys.executable, "-m", "robench", "run", "--suite", "pool.yaml", "--no-controls", "--json"]
            environment = {**os.environ, "ROBENCH_CACHE": str(folder / "store")}
            process = subprocess.Popen(
                command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            )
            _, status, usage = os.wait4(process.pid, 0)
            assert status == 0 and process.stdout
            record = json.loads((folder / json.load(process.stdout)["records"][0]).read_text())
            print(
                f"{size:,} rows: {time.perf_counter() - started:.0f} s in all, {record['timings']['predict']:.0f} s "
                f"scoring, peak memory {usage.ru_maxrss / 1e6:.2f} GB"
            )


if __name__ == "__main__":
    main()
