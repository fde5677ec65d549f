import json
import math
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

import robench
from robench import registry
from robench.config.suite import load_suite
from robench.errors import InputError
from robench.evaluation.outcomes import Column
from robench.judges import Judge, Pair
from robench.judges.inference import MODELS, entailment, nli
from robench.models.backends import open_classifier
from robench.models.checkpoints import find_checkpoint
from robench.models.runtime import Runtime
from robench.registry import generators
from robench.reporting.tables import MethodResults
from robench.stages.judge import prepare_judge
from robench.text.edits import Edit, apply, changed_passages, difference
from robench.text.words import tokens

ENTAILMENT = 1


@pytest.fixture
def judge_model(inference_models):
    return open_classifier(find_checkpoint(inference_models[0]), Runtime.choose("cpu"))


def swap(fields, field, old, new):
    start = fields[field].index(old)
    return (Edit(field, start, start + len(old), new),)


def test_flips_alone_are_judged_and_as_plain_transformers_would(generate, inference_models, language_model):
    network, tokenizer = (each.from_pretrained(language_model) for each in (hf.AutoModelForCausalLM, hf.AutoTokenizer))

    def loss(text):
        ids = torch.tensor([[tokenizer.bos_token_id, *tokenizer(text)["input_ids"]]])
        return network(ids, labels=ids).loss.item()

    found = generate("deepwordbug")
    flips = [case for case in found.cases if case["outcome"] == "flipped"]
    assert all((case["verdict"] is None) == (case not in flips) for case in found.cases) and 5 < len(flips) < 40
    pairs = [(*case["original"], *case["edited"])[::way] for case in flips for way in (1, -1)]
    answers = tiny.plain_logits(inference_models[0], pairs).argmax(1).reshape(-1, 2)
    valid = (answers == ENTAILMENT).all(1)
    first_others = [next((answer for answer in both if answer != ENTAILMENT), ENTAILMENT) for both in answers]
    assert [case["verdict"] for case in flips] == [["changed", "valid", "undecided"][one] for one in first_others]
    rises = [loss(*case["edited"]) - loss(*case["original"]) for case in flips]
    assert [case["perplexity_ratio"] for case in flips] == pytest.approx(np.exp(rises), rel=1e-3)
    assert found.summary["perplexity_ratio"] == pytest.approx(math.exp(np.mean(rises)), rel=1e-3)
    assert (found.summary["valid_share"], found.summary["valid_flip_rate"]) == (valid.mean(), valid.sum() / 40)


def test_entailment_accepts_a_synonym_and_rejects_an_antonym_however_deep_in_a_text(judge_model):
    for filler in ("", "We found the meal fine, and the tale didn't change that. " * 200):
        fields = (filler + "My friend saw this good film yesterday in a small town. " + filler,)
        pairs = [Pair(fields, swap(fields, 0, "good", word), "") for word in ("great", "awful")]
        assert entailment().decide(judge_model, pairs) == [True, False]


def test_nli_must_be_right_on_the_original_and_must_see_the_edit(judge_model):
    review = "My friend saw this good film yesterday in a small town."
    fields, long = (review, review), (review, review + " Yes." * 40 + " last")
    pairs = [
        Pair(fields, swap(fields, 1, "good", "great"), "entailment"),
        Pair(fields, swap(fields, 1, "good", "awful"), "entailment"),
        Pair(fields, swap(fields, 1, "good", "awful"), "contradiction"),
        Pair(fields, swap(fields, 1, "good", "awful"), ""),
        Pair(long, swap(long, 1, "last", "awful"), ""),
    ]
    assert nli().decide(judge_model, pairs) == [True, False, None, False, None]


def test_the_judge_is_neither_the_victim_nor_a_consulted_model(generate, inference_models, write_csv, model):
    judge, checker = inference_models
    shutil.copytree(judge, "copy")
    rows = [(text, text, "entailment") for text, _ in tiny.reviews(6)]
    options = {"data": write_csv("nli.csv", rows, ("a", "b", "label")), "text": ["a", "b"]}
    with pytest.raises(InputError, match="is the victim, or one that a generator consults"):
        generate("guided", victim="copy", **options)
    assert generate("guided", victim=checker, **options).summary["judge"]["name"] == "nli"
    checked = {"name": "recipe", "title": "r", "search": "guided", "proposers": "masked-lm", "constraints": "checker"}
    with pytest.raises(InputError, match="is the victim, or one that a generator consults"):
        generate(checked, checker=judge)
    with pytest.raises(InputError, match=r"checker .* is the victim"):
        generate(checked, victim=checker, **options)
    with pytest.raises(InputError, match="needs the classes 'entailment'"):
        generate("guided", victim=checker, **options, **{"judge.model": model})
    with pytest.raises(InputError, match="needs pairs labelled"):
        generate("guided", **{"judge.name": "nli"})


def test_without_a_judge_validity_is_absent_and_not_zero(model, reviews, helpers, cli):
    settings = {"lexicon": "packaged", "judge": "none"}
    found = robench.generate(model, reviews, text="text", generator="deepwordbug", settings=settings).summary
    assert found["flipped"] and found["valid_share"] is found["valid"] is found["judge"] is None
    evaluation = robench.evaluate(model, reviews, text="text", label="label", attack="typos", settings=settings)
    assert "Flips are not judged" in str(evaluation) and "valid_share" not in evaluation.sets["reviews"]


def test_a_plugin_judge_gives_every_flip_rate_its_validity(write_suite):
    @registry.judges.register("one-edit")
    def one_edit():
        return Judge(lambda _, pairs: [len(pair.edits) == 1 or None for pair in pairs])

    results = robench.run(write_suite(judge="one-edit", attacks=["guided", "deepwordbug"], attacked_rows=30))
    record = results.records[0]
    valid = {}
    for name in ("attack:guided", "attack:deepwordbug"):
        outcomes, totals = record.outcomes[name], record.totals[name]
        flipped = outcomes["outcome"] == 0
        valid[name] = flipped & (outcomes["edits"] == 1)
        assert totals["valid-share"] == pytest.approx(valid[name].sum() / flipped.sum(), abs=1e-6)
        assert totals["valid-flip-rate"] == pytest.approx(valid[name].mean(), abs=1e-6)
    assert 0 < record.totals["attack:guided"]["valid-share"] < 1
    assert record.totals["worst-case"]["valid-flip-rate"] == pytest.approx(
        np.any([*valid.values()], 0).mean(), abs=1e-6
    )
    assert record.totals["transfer"]["transfer-valid-share"] == record.totals["attack:guided"]["valid-share"]
    headers = [line for line in results.leaderboard.read_text().splitlines() if line.startswith("| Method")]
    with_flips = [line for line in headers if "lip rate" in line]
    assert len(with_flips) == 5 and all("Judged valid" in line and "Valid " in line for line in with_flips)
    assert "model-judged by one-edit" in results.leaderboard.read_text()


def test_a_judge_that_answers_with_scores_is_refused(write_suite):
    registry.judges.register("scores")(lambda: Judge(lambda _, pairs: [0.2] * len(pairs)))
    with pytest.raises(InputError, match="True, False or None"):
        robench.evaluate(suite=write_suite(judge="scores"))


def test_verdicts_of_two_judges_are_never_subtracted(suite):
    record = robench.evaluate(suite=suite).record
    other = type(record).model_validate(json.loads(record.model_dump_json()))
    other.outcomes["attack:guided"].judge.digest = "other"
    first, second = MethodResults("a", [record]), MethodResults("b", [other])
    assert first.minus(second, Column("", "flip-rate", ("attack:guided",))).value == 0
    assert first.minus(second, Column("", "valid-flip-rate", ("attack:guided",))) is None
    assert not any(word in Path(next(Path("results").rglob("*.json"))).read_text() for word in ("film", "movie"))


TEXTS = st.lists(st.sampled_from(["a", "good", "film", " ", "  ", ",", ".", "\n", "it's ", "😀"]), max_size=12).map(
    "".join
)


@given(TEXTS, TEXTS)
def test_a_difference_gives_the_new_text_up_to_spacing(before, after):
    draft = difference((before,), (after,))
    assert not any(first.collides(second) for first in draft for second in draft if first != second)
    assert "".join(apply((before,), draft)[0].split()) == "".join(after.split())
    assert bool(draft) == (tokens(before) != tokens(after))


def test_a_difference_is_word_for_word_and_passages_are_sentences():
    assert difference(("A good  film.",), ("A great film.",)) == (Edit(0, 2, 6, "great"),)
    text = "Start. " + "x " * 200 + "end. One good film! Then a bad play. The rest"
    draft = (*swap((text,), 0, "good", "fine"), *swap((text,), 0, "film", "tale"), *swap((text,), 0, "rest", "end"))
    assert changed_passages((text,), draft) == [("One good film!", "One fine tale!"), ("The rest", "The end")]


@pytest.mark.parametrize(
    ("attack", "victim", "chosen"), [("bae", None, 0), ("deepwordbug", None, 1), ("typos", None, 1), ("typos", 1, 0)]
)
def test_misspellings_are_judged_by_the_model_that_reads_them(suite, inference_models, attack, victim, chosen):
    checkpoints = [find_checkpoint(folder) for folder in inference_models]
    loaded, _ = load_suite(suite, None, {"judge": "auto", "fluency_lm": None})
    involved = [] if victim is None else [checkpoints[victim]]
    find = dict(zip(MODELS, checkpoints, strict=True)).get
    assert prepare_judge(loaded, [generators[attack].bind({})()], find, involved).model is checkpoints[chosen]
