"""Attack a file of rows with TextAttack. Runs in TextAttack's own environment; `attacks.py` calls it."""

import argparse
import json
import time
from collections import OrderedDict
from pathlib import Path

import torch
from textattack import Attack
from textattack.attack_recipes import PWWSRen2019
from textattack.attack_results import SkippedAttackResult, SuccessfulAttackResult
from textattack.constraints.grammaticality import PartOfSpeech
from textattack.constraints.pre_transformation import RepeatModification, StopwordModification
from textattack.goal_functions import UntargetedClassification
from textattack.models.wrappers import HuggingFaceModelWrapper
from textattack.search_methods import GreedySearch, GreedyWordSwapWIR
from textattack.shared import AttackedText
from textattack.transformations import Transformation, WordSwapMaskedLM
from transformers import AutoModelForSequenceClassification, AutoTokenizer


class PadToBatch(HuggingFaceModelWrapper):
    """As shipped, TextAttack pads every text to the model's full length."""

    def __call__(self, texts):
        with torch.no_grad():
            return self.model(**self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt")).logits


def bae(victim: HuggingFaceModelWrapper, masked_lm: str) -> Attack:
    """TextAttack's BAE recipe without the Universal Sentence Encoder, which neither side uses."""
    return Attack(
        UntargetedClassification(victim),
        [RepeatModification(), StopwordModification(), PartOfSpeech(allow_verb_noun_swap=True)],
        WordSwapMaskedLM(method="bae", masked_language_model=masked_lm, max_candidates=50, min_confidence=0.0),
        GreedyWordSwapWIR(wir_method="delete"),
    )


class GivenEdits(Transformation):
    """The standard test's candidates for `row`, each added to the edits that a text has."""

    row = {"fields": [], "candidates": [], "most": 0}  # noqa: RUF012

    def _get_transformations(self, text, indices_to_modify):
        chosen, edited = text.attack_attrs.get("chosen", []), []
        for candidate in self.row["candidates"] if len(chosen) < self.row["most"] else []:
            earlier = [edit for edits in chosen for edit in edits]
            if not any(
                a[0] == b[0] and (a[:3] == b[:3] or (a[1] < b[2] and b[1] < a[2])) for a in candidate for b in earlier
            ):
                fields = list(self.row["fields"])
                for field, start, end, new in sorted([*earlier, *candidate], reverse=True):
                    fields[field] = fields[field][:start] + new + fields[field][end:]
                attributes = {"chosen": [*chosen, candidate], "modified_indices": set(range(len(chosen) + 1))}
                edited.append(AttackedText(named(fields), attributes))
        return edited


def named(fields: list[str]) -> OrderedDict:
    return OrderedDict((f"field{number}", text) for number, text in enumerate(fields))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path, help="JSON: model, masked_lm, threads, rows")
    parser.add_argument("out", type=Path)
    parser.add_argument("--recipe", choices=["bae", "pwws", "greedy"], required=True)
    parser.add_argument("--as-shipped", action="store_true")
    parser.add_argument("--limit", type=int)
    options = parser.parse_args()

    task = json.loads(options.task.read_text())
    torch.set_num_threads(task["threads"])
    model = AutoModelForSequenceClassification.from_pretrained(task["model"]).eval()
    wrapper = HuggingFaceModelWrapper if options.as_shipped else PadToBatch
    victim = wrapper(model, AutoTokenizer.from_pretrained(task["model"]))
    attack = {
        "bae": lambda: bae(victim, task["masked_lm"]),
        "pwws": lambda: PWWSRen2019.build(victim),
        "greedy": lambda: Attack(UntargetedClassification(victim), [], GivenEdits(), GreedySearch()),
    }[options.recipe]()
    index_of = {name.casefold(): index for index, name in model.config.id2label.items()}

    attack.attack("A good first sentence loads the tagger.", 1)
    outcomes = []
    started = time.perf_counter()
    for row in task["rows"][: options.limit]:
        GivenEdits.row = row
        result = attack.attack(named(row["fields"]), index_of[row["label"]])
        original, edited = result.original_result.attacked_text, result.perturbed_result.attacked_text
        outcomes.append(
            {
                "attempted": not isinstance(result, SkippedAttackResult),
                "flipped": isinstance(result, SuccessfulAttackResult),
                "edits": len(edited.attack_attrs["modified_indices"]) if edited is not original else 0,
                "queries": result.num_queries,
            }
        )
    options.out.write_text(json.dumps({"seconds": time.perf_counter() - started, "rows": outcomes}))


if __name__ == "__main__":
    main()
