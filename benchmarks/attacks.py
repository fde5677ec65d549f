"""robench against TextAttack on the same rows, models, constraints and threads.

Each side's result is kept in benchmarks/out/, so an interrupted benchmark goes on. Delete a file to measure again.
"""

import argparse
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
from scipy import stats
from tabulate import tabulate
from tasks import OUT, TASKS, write_task

HERE = Path(__file__).resolve().parent
TEXTATTACK = [HERE.parent / ".venv-textattack/bin/python", HERE / "textattack_side.py"]
ROBENCH = [sys.executable, HERE / "robench_side.py"]
# name: (command, its options, environment, the side that it is compared with)
SIDES = {
    "textattack-bae": (TEXTATTACK, "--recipe bae", {}, None),
    "textattack-bae-as-shipped": (TEXTATTACK, "--recipe bae --as-shipped --limit 5", {}, None),
    "guided": (ROBENCH, "--recipe guided", {}, "textattack-bae"),
    "guided-without-onednn": (ROBENCH, "--recipe guided", {"ROBENCH_ONEDNN": "0"}, "textattack-bae"),
    "bae": (ROBENCH, "--recipe bae", {}, "textattack-bae"),
    "textattack-greedy": (TEXTATTACK, "--recipe greedy", {}, None),
    "standard": (ROBENCH, "--recipe standard", {}, "textattack-greedy"),
    "textattack-pwws": (TEXTATTACK, "--recipe pwws", {}, None),
    "pwws": (ROBENCH, "--recipe pwws", {}, "textattack-pwws"),
}


def measure(side: str, task: str, size: int) -> dict:
    result = OUT / f"{task}-{size}-{side}.json"
    if not result.exists():
        command, options, environment, _ = SIDES[side]
        cache = OUT / "textattack"
        cache.mkdir(parents=True, exist_ok=True)
        (cache / "post_install_check_3").touch()  # or it downloads NLTK data at import
        print(f"Running {side} on {task}", file=sys.stderr)
        environment = {**os.environ, **environment, "TA_CACHE_DIR": str(cache)}
        subprocess.run([*command, write_task(task, size), result, *options.split()], env=environment, check=True)
    return json.loads(result.read_text())


def paired(differences: list[float], scale: float = 1) -> str:
    mean, margin = np.mean(differences), stats.sem(differences) * stats.t.ppf(0.975, len(differences) - 1)
    return f"{mean * scale:+.2f} [{(mean - margin) * scale:+.2f}, {(mean + margin) * scale:+.2f}]"


def describe(side: str, tasks: list[str], size: int) -> list[str]:
    def pooled(name: str, key: str) -> list:
        return [measure(name, task, size).get(key) for task in tasks]

    rows, seconds = [row for part in pooled(side, "rows") for row in part], sum(pooled(side, "seconds"))
    attempted, flipped = [row for row in rows if row["attempted"]], [row for row in rows if row["flipped"]]
    cells = [side, " + ".join(tasks), f"{seconds / len(rows):.3f}", f"{len(flipped)} of {len(attempted)}"]
    cells += [
        f"{np.mean([row['edits'] for row in flipped]):.2f}",
        f"{np.mean([row['queries'] for row in attempted]):.1f}",
    ]
    if peer := SIDES[side][3]:
        pairs = list(zip(rows, [row for part in pooled(peer, "rows") for row in part], strict=True))
        cells += [
            f"{sum(pooled(peer, 'seconds')) / seconds:.1f}",
            paired([ours["flipped"] - theirs["flipped"] for ours, theirs in pairs if ours["attempted"]], 100),
            paired(
                [ours["edits"] - theirs["edits"] for ours, theirs in pairs if ours["flipped"] and theirs["flipped"]]
            ),
            f"{sum(pooled(side, 'model_seconds')) / seconds:.0%}",
        ]
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sides", nargs="*", help=f"any of {', '.join(SIDES)}; all by default")
    parser.add_argument("--rows", type=int, default=200, help="of each dataset")
    options = parser.parse_args()
    parts = [*([task] for task in TASKS), list(TASKS)]
    table = [describe(side, tasks, options.rows) for side in options.sides or SIDES for tasks in parts]
    header = ["Attack", "Rows", "s a row", "Flipped", "Edits", "Queries", "Times faster"]
    print(tabulate(table, [*header, "Success, points", "Edits, paired", "In models"], "github", disable_numparse=True))


if __name__ == "__main__":
    main()
