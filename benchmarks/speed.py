"""Every feature, small and ten times as large, beside its peers, in one table. Run it with `make bench`.

Each command runs in a process of its own, on an empty store. Results are kept in benchmarks/out/, so an interrupted
benchmark goes on. Delete a file to measure again.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

import attacks
import workloads
from tabulate import tabulate
from tasks import OUT

HERE = Path(__file__).resolve().parent


class Work(NamedTuple):
    name: str
    texts: str
    small: int
    command: Callable[[str, int], str]
    stage: str = ""
    """The kinds of stage in its record that are the work itself."""
    peer: str = ""
    status: int | None = None


def on_rows(command: str) -> Callable[[str, int], str]:
    return lambda texts, size: f"{command} {workloads.options(texts, size)}"


def on_records(command: str) -> Callable[[str, int], str]:
    return lambda _, size: f"{command} --results {workloads.records(size)}"


def training(options: str) -> Callable[[str, int], str]:
    return lambda texts, size: f"run --suite {workloads.training_suite(texts, size)} --no-controls {options}"


STANDARD = on_rows("evaluate --attack standard --set attack.family_rows=0")
GUIDED, BAE_R = (
    on_rows(f"generate --generator {name} --set judge=none --out edits.jsonl --json") for name in ("guided", "bae-r")
)
JUDGED = on_rows("evaluate --attack guided")
EXPLAINED = on_rows("evaluate --set agreement.rows=1000")
WORK = [
    Work("evaluate", "short", 200, on_rows("evaluate"), "predict", "onnx"),
    Work("evaluate", "pairs", 50, on_rows("evaluate"), "predict"),
    Work("evaluate", "reviews", 10, on_rows("evaluate"), "predict", "onnx"),
    Work("evaluate", "1,000 classes", 2000, on_rows("evaluate")),
    Work("train", "tweets", 160, training(""), "train", "train"),
    Work("train, bf16", "tweets", 160, training("--precision bf16"), "train", "train"),
    Work("standard", "short", 5, STANDARD, "generate"),
    Work("standard", "pairs", 3, STANDARD, "generate"),
    Work("standard", "reviews", 1, STANDARD, "generate"),
    Work("guided", "reviews", 1, GUIDED, "generate"),
    Work("bae-r", "reviews", 1, BAE_R, "generate"),
    Work("judge and fluency", "short", 10, JUDGED, "judge"),
    Work("agreement", "short", 2, EXPLAINED),
    Work(
        "scan",
        "short",
        87,
        lambda texts, size: f"scan {workloads.scanned(texts, size)} --attacked-rows {size * 250 // 870}",
    ),
    # Ranking so many words uses up the queries, which ends in a message.
    Work(
        "deepwordbug, a function",
        "characters",
        90_000,
        lambda _, size: f"generate {workloads.long_text(size)}",
        status=2,
    ),
    Work(
        "shortcuts",
        "short",
        80,
        lambda texts, size: f"shortcuts {workloads.options(texts, size)} --explain {size // 40}",
    ),
    Work("leaderboard", "records", 20, on_records("leaderboard --out page")),
    Work("leaderboard --export", "records", 20, on_records("leaderboard --export figures.csv")),
    Work("report", "records", 20, on_records("report --cases 0")),
]


@cache
def matrix_rate(dtype: str) -> float:
    """Operations a second in a large product, with the kernels that robench picks."""
    import torch

    from robench.models.kernels import Product, onednn_is_faster

    kind = getattr(torch, dtype.removeprefix("torch."))
    product = Product([torch.nn.Linear(768, 3072).requires_grad_(False)], kind, onednn_is_faster())
    inputs, seconds = torch.randn(1024, 768).to(kind), []
    for _ in range(20):
        started = time.perf_counter()
        product(inputs)
        seconds.append(time.perf_counter() - started)
    return 2 * 1024 * 768 * 3072 / min(seconds)


def kept(name: str, measure: Callable[[], dict]) -> dict:
    path = OUT / ("".join(letter if letter.isalnum() else "-" for letter in name) + ".json")
    if not path.exists():
        print(f"Running {name}", file=sys.stderr)
        path.write_text(json.dumps(measure()))
    return json.loads(path.read_text())


def run(work: Work, size: int, source: str) -> dict:
    arguments = shlex.split(work.command(work.texts, size))
    with tempfile.TemporaryDirectory() as scratch, Path(scratch, "printed").open("w+") as printed:
        environment = {**os.environ, "ROBENCH_CACHE": f"{scratch}/store", "PYTHONPATH": source}
        command, started = [sys.executable, HERE / "counted.py", "counts", *arguments], time.perf_counter()
        subprocess.run(command, cwd=scratch, env=environment, stdout=printed, stderr=subprocess.DEVNULL, check=True)
        figures = json.loads(Path(scratch, "counts").read_text()) | {"seconds": time.perf_counter() - started}
        assert figures["status"] == work.status, f"robench {shlex.join(arguments)} failed"
        if work.stage:
            record = next(Path(scratch).glob("results/records/*/*/*.json"), Path(printed.name))
            timed = json.loads(record.read_text())
            figures["stage"] = timed["timings"][work.stage] if "timings" in timed else timed["seconds"]
    return figures


def peer(work: Work, size: int) -> dict:
    command = [attacks.TEXTATTACK[0], HERE / "plain_side.py", work.peer, workloads.model_for(work.texts)]
    printed = subprocess.run([*command, workloads.table(work.texts, size)], capture_output=True, check=True).stdout
    return {"seconds": float(printed.split()[-1])}


def describe(work: Work, size: int, source: str, is_large: bool) -> list[str]:
    name = f"{work.texts} {size}"
    figures = kept(f"{work.name} {name} {Path(source).name}".strip(), lambda: run(work, size, source))
    ideal = sum(count / matrix_rate(dtype) for dtype, count in figures.items() if dtype.startswith("torch."))
    cells = [work.name, work.texts, f"{size:,}", *(f"{figures[key]:.1f}" for key in ("seconds", "call"))]
    cells += [f"{figures['stage']:.1f}" if work.stage else "", f"{figures['peak'] / 2**20:.1f}"]
    cells += [f"{ideal / figures['call']:.0%}" if ideal else ""]
    if work.peer and is_large:
        seconds = kept(f"peer {work.peer} {name}", lambda: peer(work, size))["seconds"]
        title = {"onnx": "ONNX Runtime", "train": "Plain loop"}[work.peer]
        cells += [f"{title}: {seconds:.1f} s, {seconds / figures['stage']:.1f} times"]
    return cells


def against_textattack(side: str, task: str, size: int) -> list[str]:
    ours, theirs = (attacks.measure(name, task, size) for name in (side, attacks.SIDES[side][3]))
    flips = " against ".join(str(sum(row["flipped"] for row in result["rows"])) for result in (ours, theirs))
    times = f"TextAttack: {theirs['seconds']:.0f} s, {theirs['seconds'] / ours['seconds']:.0f} times; flips {flips}"
    return [side, {"sst2": "short", "mnli": "pairs"}[task], str(size), "", "", f"{ours['seconds']:.1f}", "", "", times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="of the work to time; all by default")
    parser.add_argument("--source", default="", help="a checkout of another version to time")
    parser.add_argument("--large", action="store_true", help="leave out the small sizes")
    options = parser.parse_args()
    OUT.mkdir(exist_ok=True)
    rows = [
        describe(work, work.small * times, options.source, times > 1)
        for work in WORK
        for times in (1, 10)[options.large :]
        if work.name in options.names or not options.names
    ]
    if not options.names:
        sizes = {"guided": 20, "standard": 12}
        rows += [against_textattack(side, task, size) for side, size in sizes.items() for task in attacks.TASKS]
    header = ["Work", "Texts", "Rows", "Command, s", "Call, s", "Stage, s", "Peak GB", "Matrix rate", "Peer"]
    print(tabulate([row + [""] * (len(header) - len(row)) for row in rows], header, "github", disable_numparse=True))


if __name__ == "__main__":
    main()
