"""How many of a generator's flips keep the label, under the default judge and under one that nothing was tuned on."""

import argparse

import numpy as np
import pandas as pd
from tabulate import tabulate
from tasks import OUT, TASKS, make_task

import robench
from robench.judges.inference import MODELS
from robench.metrics import mean
from robench.reporting.formats import cell
from robench.stats.intervals import difference, estimate, measure


def compare(name: str, generators: list[str], purpose: str, size: int) -> list[list[object]]:
    """The first generator is the one that the others are compared with."""
    task = make_task(name, purpose, size)
    frame = pd.DataFrame([[*row["fields"], row["label"]] for row in task["rows"]])
    columns, table, rates = {"text": list(frame.columns[:-1]), "label": frame.columns[-1]}, [], {}
    for generator in generators:
        for model in MODELS:  # the second call finds the edits in the store
            out, settings = OUT / f"{name}-{generator}-{MODELS.index(model)}.jsonl", {"judge.model": model}
            found = robench.generate(
                task["model"], frame, **columns, generator=generator, goal="miss", settings=settings, out=out
            )
            valid, flipped = (
                np.array([case[key] == value for case in found.cases])
                for key, value in (("verdict", "valid"), ("outcome", "flipped"))
            )
            rates[generator, model] = rate = measure(mean(valid), range(size))
            share, summary = measure(mean(valid, flipped), range(size)), found.summary
            table.append(
                [
                    *(name, generator, model.split("/")[1], summary["flipped"], summary["undecided"]),
                    *(cell(share and estimate([share])), f"{100 * rate.value:.1f}"),
                    cell(difference([rate], [rates[generators[0], model]]), signed=True) * (generator != generators[0]),
                    *(summary["mean_edits"], summary["perplexity_ratio"], summary["seconds"] / size),
                ]
            )
    return table


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("generators", nargs="*", default=["bae-r", "faithful"])
    parser.add_argument("--rows", type=int, default=200)
    parser.add_argument("--purpose", choices=["tune", "report"], default="report")
    options = parser.parse_args()
    header = ["Set", "Generator", "Judge", "Flips", "Undecided", "Judged valid, %", "Valid flips in 100 rows"]
    header += [f"Against {options.generators[0]}", "Words changed", "Perplexity ratio", "Seconds a row"]
    table = [row for name in TASKS for row in compare(name, options.generators, options.purpose, options.rows)]
    print(tabulate(table, header, "github", floatfmt=".2f", disable_numparse=[5, 6, 7]))


if __name__ == "__main__":
    main()
