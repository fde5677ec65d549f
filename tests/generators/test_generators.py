import json
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers as hf

import robench
from robench import registry
from robench.config.base import Choice
from robench.errors import InputError
from robench.generators.driver import OUTCOMES
from robench.models import Gradient, TokenSpans
from robench.text.lexicons import lexicon
from robench.text.words import is_negation, words

SMALL = {
    "faithful": {"min_cosine": -1, "min_word_cosine": -1, "min_probability": None},
    "genetic": {"size": 6, "generations": 3},
    "iga": {"size": 6, "generations": 3},
    "pso": {"size": 6, "iterations": 3},
}
CHOICES = [{"name": name, **SMALL.get(name, {})} for name in registry.generators.all() if name not in ("recipe", "llm")]
CHOICES += [{"name": "bae", "form": form} for form in ("I", "R/I", "R+I")]
AWKWARD = [
    "good",
    "",
    "the of and",
    "A [MASK] film  <mask>\tis GOOD [SEP] 😀 好 très.",
    "A good  film, it's fine. " * 30,
]
PAIRS = [(f"Frozen {number}: a fine tale.", text, label) for number, (text, label) in enumerate(tiny.reviews(8))]
PAIRS += [("Frozen.", text, "positive") for text in AWKWARD]


def needs(choice):
    return Choice(**choice).bind(registry.generators)().needs


def spliced(case):
    """An independent reading of the edit list."""
    fields = []
    for field, text in enumerate(case["original"]):
        pieces, position = [], 0
        for edit in (each for each in case["edits"] if each["field"] == field):
            assert edit["start"] >= position
            pieces += [text[position : edit["start"]], edit["text"]]
            position = edit["end"]
        fields.append("".join(pieces) + text[position:])
    return fields


@pytest.mark.parametrize("queries", [400, 25])
@pytest.mark.parametrize("choice", CHOICES, ids=lambda choice: Choice(**choice).title)
def test_the_contract(choice, queries, model, helpers, write_csv, request):
    if "synonyms" in needs(choice):
        request.getfixturevalue("nltk_data")
    data = write_csv("pairs.csv", PAIRS, ("first", "second", "label"))
    settings = {**helpers, "fields": "second", "max_share": 0.25, "max_queries": queries, "check_labels": False}
    settings |= {"steps": 4} if choice["name"] == "bae-r" else {}
    cases = robench.generate(
        model, data, text=["first", "second"], label="label", generator=choice, goal="flip", settings=settings
    ).cases

    assert [case["original"] for case in cases] == [list(row[:2]) for row in PAIRS]
    assert queries < 400 or sum(bool(case["edits"]) for case in cases) >= 3
    for case in cases:
        assert case["outcome"] in OUTCOMES and case["outcome"] != "unconfirmed"
        assert case["edited"] == spliced(case) and case["edited"][0] == case["original"][0]
        assert case["queries"] <= queries
        assert case["words_changed"] <= math.ceil(0.25 * len(words(tuple(case["original"]))))
        assert (case["outcome"] == "flipped") == (case["prediction"] != case["edited_prediction"])
    plain = [case for case in cases[:8] if case["edits"]]
    if plain:
        winners = tiny.plain_logits(model, [case["edited"] for case in plain]).argmax(1)
        assert [tiny.LABELS[index] for index in winners] == [case["edited_prediction"] for case in plain]
    _, empty, _, marked, long = cases[8:]
    assert empty["outcome"] == "no-candidates"
    assert all(mark in marked["edited"][1] for mark in ("[MASK]", "<mask>", "[SEP]", "😀", "\t"))
    assert long["truncated"] and all(edit["end"] < 200 for edit in long["edits"])


def test_every_generator_gives_the_same_under_two_hash_seeds(model, helpers, write_csv, tmp_path):
    from robench.text.lexicons import find_nltk_package

    usable = [each for each in CHOICES if "synonyms" not in needs(each) or find_nltk_package("corpora/wordnet")]
    script = (
        "import json, sys, robench; model, data, settings, choices = json.loads(sys.argv[1]); print(json.dumps("
        "[robench.generate(model, data, text='text', generator=each, settings=settings).cases for each in choices]))"
    )
    job = json.dumps([model, write_csv("few.csv", tiny.reviews(4)), helpers | {"max_queries": 300}, usable])
    runs = [
        subprocess.Popen(
            [sys.executable, "-c", script, job],
            env=os.environ | {"PYTHONHASHSEED": seed, "ROBENCH_CACHE": str(tmp_path / seed), "OMP_NUM_THREADS": "1"},
            stdout=subprocess.PIPE,
        )
        for seed in "12"
    ]
    first, second = (json.loads(run.communicate()[0]) for run in runs)
    assert first == second and len(first) == len(usable)


def test_no_single_edit_of_guided_can_be_taken_back(generate, model):
    flips = [case for case in generate("guided", max_share=1).cases if case["outcome"] == "flipped"]
    assert len(flips) > 30 and any(len(case["edits"]) > 1 for case in flips)
    for case in flips:
        shorter = [spliced(case | {"edits": [e for e in case["edits"] if e != gone]}) for gone in case["edits"]]
        assert {tiny.LABELS[index] for index in tiny.plain_logits(model, shorter).argmax(1)} == {case["prediction"]}


@pytest.mark.parametrize("name", ["packaged", "nltk"])
def test_bae_r_keeps_polarity_and_negations(generate, name, request):
    if name == "nltk":
        request.getfixturevalue("nltk_data")
    cases = generate("bae-r", lexicon=name, steps=4, max_share=1).cases
    swaps = [(case["original"][0][e["start"] : e["end"]], e["text"]) for case in cases for e in case["edits"]]
    assert not any(is_negation(word) for swap in swaps for word in swap)
    polar = [(old, new) for old, new in swaps if old in ("good", "great", "bad", "awful", "terrible")]
    assert polar and all(lexicon(name).polarity(old, "ADJ") == lexicon(name).polarity(new, "ADJ") for old, new in polar)


def test_the_guard_keeps_antonyms_and_negations_out(generate, write_csv, nltk_data):
    data = write_csv("good.csv", [(f"My friend saw this good {noun} yesterday.", "positive") for noun in tiny.NOUNS])
    Path("opposites.txt").write_text("good 1 0\nbad 1 0\nnever 1 0\nsuperb 1 0.1\n")
    recipe = {"name": "recipe", "title": "r", "search": "ranked-greedy"}
    recipe["proposers"] = {"name": "vectors", "file": "opposites.txt"}
    assert {case["edits"][0]["text"] for case in generate(recipe, data).cases} == {"bad"}
    tally = generate(recipe | {"constraints": ["negations", "antonyms"]}, data).summary["tally"]
    assert tally == {"antonyms": 10, "negations": 10, "candidates": 10}
    assert generate("bae", data, guard=True).summary["tally"]["antonyms"] > 0


def test_random_swap_only_moves_words_and_follows_its_seed(generate):
    first, again, other = (generate("random-swap", seed=seed).cases for seed in (0, 0, 1))
    assert first == again != other
    for case in first:
        before, after = ([word.text for word in words(tuple(case[key]))] for key in ("original", "edited"))
        assert before != after and sorted(before) == sorted(after) and case["queries"] == 1


def test_the_goal_miss_skips_rows_that_are_wrong_already(generate, write_csv):
    rows = tiny.reviews(10)
    data = write_csv("one-wrong.csv", [(rows[0][0], "positive"), *rows[1:]])
    missed, flipped = generate("guided", data, goal="miss"), generate("guided", data)
    assert missed.cases[0]["outcome"] == "already-wrong" and not missed.cases[0]["edits"]
    assert (missed.summary["attempted"], flipped.summary["attempted"]) == (9, 10)


def test_running_out_is_an_outcome_of_its_own(generate):
    assert "out-of-queries" in generate("deepwordbug", max_queries=12).summary["outcomes"]
    assert "out-of-edits" in generate("deepwordbug", max_share=0.01).summary["outcomes"]


def test_no_candidate_in_a_whole_set_is_an_error(generate, write_csv):
    with pytest.raises(InputError, match=r"no candidate edit in any of 2 rows.*stopwords"):
        generate("guided", write_csv("stop.csv", [("the of", "positive"), ("and", "negative")]))


@pytest.mark.parametrize("name", ["guided", "bae", "deepwordbug"])
def test_an_over_confident_model_is_no_harder_to_flip(generate, model, tmp_path, name):
    network = hf.AutoModelForSequenceClassification.from_pretrained(model)
    with torch.no_grad():
        for weights in network.classifier.parameters():
            weights *= 1024
    sharp = tiny.save(tmp_path / "sharp", network, hf.AutoTokenizer.from_pretrained(model))
    assert [case["edited"] for case in generate(name, victim=sharp).cases] == [
        case["edited"] for case in generate(name).cases
    ]


def test_a_black_box_function(generate):
    asked = []

    def keyword_model(texts):
        asked.extend(texts)
        happy = np.array([any(word in text for word in tiny.ADJECTIVES["positive"]) for text in texts])
        return np.stack([0.9 - 0.8 * happy, 0.1 + 0.8 * happy], axis=1)

    found = generate("deepwordbug", victim=keyword_model, labels=tiny.LABELS)
    assert found.summary["flipped"] >= 8 and all(isinstance(text, str) for text in asked)
    with pytest.raises(InputError, match="needs gradients"):
        generate("guided", victim=keyword_model, labels=tiny.LABELS)
    with pytest.raises(InputError, match="probabilities that sum to 1"):
        generate("deepwordbug", victim=lambda texts: [[2, -1]] * len(texts), labels=tiny.LABELS)


def test_english_components_refuse_another_language(generate):
    with pytest.raises(InputError, match=r"knows only English.*guided-multilingual"):
        generate("guided", language="de")
    assert generate(None, language="de").summary["flipped"]


def test_a_recipe_in_yaml_equals_the_built_in_one(generate):
    Path("mine.yaml").write_text(
        "search: {name: ranked-greedy, ranking: deletion}\n"
        "proposers: [{name: masked-lm, candidates: 5}]\n"
        "constraints: [stopwords, {name: part-of-speech, noun_verb: true}]\n"
    )
    mine = generate("mine.yaml")
    assert mine.summary["generator"] == "mine" and mine.cases == generate("bae", candidates=5, min_cosine=None).cases
    Path("mine.yaml").write_text("search: guided\nproposers: masked-lm\nconstraints: [stopword]\n")
    with pytest.raises(InputError, match="Did you mean 'stopwords'"):
        generate("mine.yaml")


def test_a_file_of_vectors_takes_the_place_of_the_substitute(generate):
    Path("vectors.txt").write_text("good 1 0.1\nbad 1 0\nfilm 0 1\n")
    found = generate("textfooler", vectors="vectors.txt")
    assert {edit["text"] for case in found.cases for edit in case["edits"]} == {"good", "bad"}
    assert not any("WordNet" in each for each in found.summary["substitutes"])
    Path("vectors.txt").write_text("good 1 0.1\nawful 1 0\n")
    assert {e["text"] for case in generate("textfooler", vectors="vectors.txt").cases for e in case["edits"]} == {
        "good",
        "awful",
    }


def test_the_similarity_constraint_rejects_and_is_counted(generate, write_csv):
    data = write_csv("long.csv", [(f"{text} {text}", label) for text, label in tiny.reviews(4)])
    loose, strict = (generate("bae", data, min_cosine=bound).summary["tally"] for bound in (-1, 0.995))
    assert "similarity" not in loose and strict["similarity"] > 0


def test_a_function_gets_a_long_text_in_few_copies_at_a_time(generate, write_csv):
    sizes = []

    def constant(texts):
        sizes.append(len(texts))
        return [[0.1, 0.9]] * len(texts)

    data = write_csv("long.csv", [(("film" * 2200 + " ") * 100, "positive")])
    generate("deepwordbug", data, victim=constant, labels=tiny.LABELS, check_language=False)
    assert sum(sizes) > 50 and max(sizes) < 6


def test_guided_takes_several_edits_a_step_on_a_long_text_and_keeps_none_that_is_needless(generate, write_csv):
    rows = [(" ".join(["good film", *[f"plain {noun}" for noun in tiny.NOUNS * 3], "lovely"]), "positive")]

    class Counting:
        labels = tiny.LABELS

        def logits(self, texts):
            return np.array([[0, text.count("plain") - 24.5] for (text,) in texts])

        def gradients(self, texts, targets):
            asked.extend(texts)
            spans = [np.array([word.span for word in words(text)]).T for text in texts]
            slopes = [np.array([[float(word.text == "plain")] for word in words(text)]) for text in texts]
            return [
                Gradient(TokenSpans(*span), slope, slope, lambda new: np.zeros((len(new), 1)))
                for span, slope in zip(spans, slopes, strict=True)
            ]

        def integrated_gradients(self):
            raise NotImplementedError

    asked = []
    (case,) = generate("guided-multilingual", write_csv("long.csv", rows), victim=Counting(), judge=None).cases
    assert (case["outcome"], len(case["edits"]), len(asked)) == ("flipped", 6, 2)
