"""How many of the synonym family's substitutes people accept, on SWORDS (Lee et al. 2021).

Needs ROBENCH_DATA with files/swords, and NLTK_DATA.
"""

import gzip
import json
import os
from collections import defaultdict
from pathlib import Path

from scipy.stats import binomtest

from robench.perturbations.synonyms import synonyms_of
from robench.text import wordnet
from robench.text.words import Word


def main() -> None:
    path = Path(os.environ["ROBENCH_DATA"]) / "files/swords/swords-v1.1_dev.json.gz"
    swords = json.loads(gzip.decompress(path.read_bytes()))
    accepted: dict[str, dict[str, bool]] = defaultdict(dict)
    for key, substitute in swords["substitutes"].items():
        votes = swords["substitute_labels"][key]
        accepted[substitute["target_id"]][substitute["substitute"]] = 2 * votes.count("TRUE") > len(votes)
    ratings: dict[str, list[bool]] = defaultdict(list)
    for key, target in swords["targets"].items():
        word = Word(0, target["offset"], target["offset"] + len(target["target"]), target["target"])
        offered = {
            "The family": synonyms_of(word, swords["contexts"][target["context_id"]]["context"]),
            "WordNet alone": wordnet.synonyms(word.text, target["pos"]),
        }
        for name, words in offered.items():
            lemmas = {lemma for other in words for lemma in (other, other.removesuffix("s"))}
            ratings[name] += [accepted[key][lemma] for lemma in lemmas & accepted[key].keys()]
    for name, votes in ratings.items():
        low, high = binomtest(sum(votes), len(votes)).proportion_ci(method="wilson")
        print(f"{name}: {sum(votes)} of {len(votes)} accepted, {sum(votes) / len(votes):.0%} [{low:.0%}, {high:.0%}]")


if __name__ == "__main__":
    main()
