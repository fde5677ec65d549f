"""How often each judge is wrong, by people's labels and by the size of the edit.

Needs ROBENCH_DATA with counterfactual_snli, imdb_contrast, glue_mrpc_tsv and adv_glue_annotated under files/.
"""

import argparse
import csv
import json
import os
import random
from collections import defaultdict
from pathlib import Path

from tabulate import tabulate

from robench.judges import Pair
from robench.judges.inference import CLASSES, MODELS, entailment, nli
from robench.models.backends import open_classifier
from robench.models.checkpoints import find_checkpoint
from robench.models.runtime import Runtime
from robench.text.edits import Edit, difference, words_changed
from robench.text.words import words

SIZES = {"1-2 words": range(3), "3-5": range(3, 6), "6 or more": range(6, 10**6)}


def rows(name: str, quoting: int = csv.QUOTE_MINIMAL) -> list[list[str]]:
    with (Path(os.environ["ROBENCH_DATA"]) / "files" / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter="\t", quoting=quoting))[1:]


def revised(original: list[str], edited: list[str], label: str) -> Pair:
    return Pair(tuple(original), difference(tuple(original), tuple(edited)), label)


def harmless(like: Pair, kind: str, rng: random.Random) -> Pair:
    """Change the case of as many words as `like` changes, or double an inner letter in each."""
    long = [word for word in words(like.original) if len(word.text) > 3 and word.text.isalpha()]
    edits = []
    for word in rng.sample(long, min(len(long), words_changed(like.original, like.edited))):
        text, place = word.text, rng.randrange(2, len(word.text))
        changed = text[0].swapcase() + text[1:] if kind == "case" else text[:place] + text[place - 1 :]
        edits.append(Edit(*word.span, changed))
    return like._replace(edits=tuple(sorted(edits)))


def adv_glue(task: str, columns: list[str], labels: list[str]) -> list[Pair]:
    path = Path(os.environ["ROBENCH_DATA"]) / "files/adv_glue_annotated/dev_ann.json"
    return [
        revised(
            [row.get(f"original_{name}", row[name]) for name in columns],
            [row[name] for name in columns],
            labels[row["label"]],
        )
        for row in json.loads(path.read_bytes())[task]
    ]


def calibration_sets(size: int) -> dict[tuple[str, bool], list[Pair]]:
    """By name, and by whether the edits keep the label."""
    rng = random.Random(0)
    originals = rows("counterfactual_snli/original/test.tsv")
    revisions = [rows(f"counterfactual_snli/revised_{field}/test.tsv") for field in ("premise", "hypothesis")]
    snli = [
        revised(originals[row][:2], revision[2 * row + rng.randrange(2)][:2], originals[row][2])
        for row in rng.sample(range(len(originals)), size)
        for revision in revisions
    ]
    reviews = list(zip(rows("imdb_contrast/test_original.tsv"), rows("imdb_contrast/test_contrast.tsv"), strict=True))
    imdb = [revised(before[1:], after[1:], "") for before, after in rng.sample(reviews, size // 3)]
    paraphrases = [row for row in rows("glue_mrpc_tsv/dev.tsv", csv.QUOTE_NONE) if row[0] == "1"]
    return {
        ("Counterfactual SNLI", False): snli,
        ("SNLI, case", True): [harmless(pair, "case", rng) for pair in snli[::2]],
        ("SNLI, spelling", True): [harmless(pair, "spelling", rng) for pair in snli[1::2]],
        ("IMDB contrast set", False): imdb,
        ("IMDB, case or spelling", True): [harmless(pair, rng.choice(["case", "spelling"]), rng) for pair in imdb],
        ("AdvGLUE, SST-2", True): adv_glue("sst2", ["sentence"], ["", ""]),
        ("AdvGLUE, MNLI", True): adv_glue("mnli", ["premise", "hypothesis"], list(CLASSES)),
        ("MRPC paraphrases", True): [revised(row[3:4], row[4:5], "") for row in rng.sample(paraphrases, size)],
    }


def errors(pairs: list[Pair], verdicts: list[bool | None], keeps_label: bool) -> list[str]:
    wrong = defaultdict(list)
    for pair, verdict in zip(pairs, verdicts, strict=True):
        size = words_changed(pair.original, pair.edited)
        for name in [name for name, sizes in SIZES.items() if size in sizes] * (verdict is not None):
            wrong[name].append(verdict != keeps_label)
    every = [each for own in wrong.values() for each in own]
    cells = [f"{sum(wrong[name])} of {len(wrong[name])}" if wrong[name] else "" for name in SIZES]
    return [f"{sum(every) / len(verdicts):.0%}", *cells, f"{verdicts.count(None)} of {len(verdicts)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=MODELS[:1])
    parser.add_argument("--rows", type=int, default=120, help="Originals from SNLI and MRPC; a third as many reviews.")
    options = parser.parse_args()
    sets = calibration_sets(options.rows)
    for model in options.models:
        classifier, table = open_classifier(find_checkpoint(model), Runtime.choose()), []
        for name, judge in (("nli", nli()), ("entailment", entailment())):
            for (title, keeps_label), pairs in sets.items():
                if (name == "nli") == (len(pairs[0].original) == 2) or title == "Counterfactual SNLI":
                    pairs = [pair for pair in pairs if pair.edits]
                    found = errors(pairs, list(judge.decide(classifier, pairs)), keeps_label)
                    table.append([name, title, "rejects" if keeps_label else "accepts", *found])
        header = ["Judge", "Edits", "Wrongly", "All", *SIZES, "Undecided"]
        print(f"\n{model}\n\n{tabulate(table, header, 'github')}", flush=True)


if __name__ == "__main__":
    main()
