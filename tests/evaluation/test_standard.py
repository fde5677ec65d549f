"""The standard test, against brute force with plain transformers."""

import json
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import tiny

import robench
from robench.errors import CheckFailed, InputError
from robench.models import Gradient
from robench.models.gradients import DifferentiableClassifier
from robench.perturbations.neighbourhood import families_for, neighbourhood
from robench.text.edits import apply

FAMILIES = families_for(["synonyms"], english=True)
ROWS = tiny.reviews(40, seed=1)


@pytest.fixture
def evaluate(model, reviews):
    def call(victim=model, **settings):
        options = {"text": "text", "label": "label", "labels": tiny.LABELS, "attack": "standard"}
        return robench.evaluate(victim, reviews, **options, settings={"lexicon": "packaged"} | settings)

    return call


@pytest.fixture(scope="module")
def right_by_family(model):
    """For each family and row: whether each single edit leaves the answer right."""
    candidates = [(row, one) for row in ROWS for one in neighbourhood(row[:1], FAMILIES)]
    winners = tiny.plain_logits(model, [apply(row[:1], one.edits) for row, one in candidates]).argmax(1)
    right = defaultdict(lambda: defaultdict(list))
    for (row, one), winner in zip(candidates, winners, strict=True):
        right[one.family][row].append(tiny.LABELS[winner] == row[1])
    return right


def test_everyday_accuracy_is_the_mean_over_single_edits(evaluate, right_by_family):
    families = evaluate().sets["reviews"]["families"]
    for name, rows in right_by_family.items():
        assert families[name]["everyday_accuracy"] == pytest.approx(np.mean([np.mean(row) for row in rows.values()]))
    assert families["typos"]["everyday_accuracy"] < 1


def test_with_one_edit_robust_accuracy_is_that_of_brute_force(evaluate, right_by_family):
    expected = np.mean([all(all(rows.get(row, [])) for rows in right_by_family.values()) for row in ROWS])
    figures = evaluate(**{"edit.max_share": 0.01, "attack.exhaustive": True, "attack.family_rows": 0}).sets["reviews"]
    assert figures["robust_accuracy"] == expected < 1


def test_the_default_search_ends_where_the_exhaustive_one_does_with_fewer_queries(evaluate):
    default, full = (
        evaluate(**{"attack.exhaustive": on, "attack.family_rows": 0}).sets["reviews"] for on in (False, True)
    )
    assert default["robust_accuracy"] <= full["robust_accuracy"] + 0.025 and default["queries"] < full["queries"]


def test_no_family_is_worse_than_all_together(evaluate):
    figures = evaluate().sets["reviews"]
    assert all(
        one["worst_case_accuracy"] >= figures["robust_accuracy"]
        for one in figures["families"].values()
        if one["n"] == 40
    )


@pytest.mark.parametrize(
    "answer", [lambda rows: rows, lambda rows: np.eye(2)[rows.argmax(1)]], ids=["scores", "labels"]
)
def test_a_function_is_attacked_as_hard(evaluate, model, answer):
    scores = robench.load(model)
    ours, theirs = (
        evaluate(victim, **{"attack.family_rows": 0}).sets["reviews"]
        for victim in (model, lambda texts: answer(scores(texts)))
    )
    assert theirs["robust_accuracy"] <= ours["robust_accuracy"] + 0.05


@pytest.mark.parametrize("lie", [np.zeros_like, lambda rows: 1e-9 / (np.abs(rows) + 1e-6)], ids=["zero", "misleading"])
def test_hiding_the_gradient_gains_nothing(evaluate, monkeypatch, lie):
    honest, real = evaluate().sets["reviews"]["robust_accuracy"], DifferentiableClassifier.gradients

    def gradients(*arguments):
        return [Gradient(one.tokens, lie(one.gradients), one.vectors, one.vectors_of) for one in real(*arguments)]

    monkeypatch.setattr(DifferentiableClassifier, "gradients", gradients)
    monkeypatch.setenv("ROBENCH_CACHE", "another-store")
    assert evaluate().sets["reviews"]["robust_accuracy"] <= honest + 0.025


def test_where_the_search_is_misled_the_exhaustive_one_decides_on_all_rows(evaluate, monkeypatch):
    expected = evaluate(**{"attack.exhaustive": True}).sets["reviews"]["robust_accuracy"]
    monkeypatch.setattr("robench.generators.searches.standard.FIRST_TRIES", 0)
    monkeypatch.setattr("robench.generators.searches.standard.LATER_TRIES", 0)
    found = evaluate(**{"attack.family_rows": 15})
    assert found.sets["reviews"]["robust_accuracy"] <= expected and "the exhaustive one decided" in str(found)


def test_a_model_that_answers_at_random_is_refused(evaluate):
    rng = np.random.default_rng(0)
    with pytest.raises(InputError, match="answers one text in two ways"):
        evaluate(lambda texts: rng.dirichlet([1, 1], len(texts)), check_labels=False)


def test_a_family_that_is_switched_off_is_not_used(generate):
    cases = generate("standard", **{"attack.without": [name for name in FAMILIES if name != "digits"]}).cases
    assert {sum(map(str.isdigit, edit["text"])) for case in cases for edit in case["edits"]} == {1}


def test_generate_needs_no_other_model_and_aims_at_the_label(cli, model, reviews):
    unusable = ["--set", "masked_lm=./none", "--set", "judge.model=./none", "--set", "lexicon=packaged"]
    command = [
        "generate",
        "--model",
        model,
        "--data",
        reviews,
        "--text",
        "text",
        *unusable,
        "--out",
        "e.jsonl",
        "--json",
    ]
    summary = json.loads(cli(*command, "--label", "label").stdout)
    assert (summary["generator"], summary["goal"], summary["judge"]) == ("standard", "miss", None)


def test_without_labels_the_families_have_flip_rates(model, reviews, right_by_family):
    typos = robench.generate(model, reviews, text="text", settings={"lexicon": "packaged"}).summary["families"]["typos"]
    expected = 1 - np.mean([np.mean(row) for row in right_by_family["typos"].values()])
    assert typos["everyday_flip_rate"] == pytest.approx(expected) and "everyday_accuracy" not in typos


def test_an_attack_that_can_change_the_label_gives_no_robust_accuracy(write_suite):
    found = robench.evaluate(suite=write_suite(attacks=["guided"]))
    assert "after_attack_accuracy" in found.sets["near"] and "robust_accuracy" not in found.sets["near"]
    with pytest.raises(CheckFailed, match="--attack standard"):
        found.require(under={"robust-accuracy": 0})


def test_the_standard_test_is_the_headline_beside_another_attack(write_suite):
    results = robench.run(write_suite(attacks=["guided", "standard"]), baseline="untrained")
    (record,) = results.records
    assert f"{100 * record.totals['attack:standard']['robust-accuracy']:.1f} [" in str(results).splitlines()[-1]
    assert "worst-case" not in record.outcomes and record.outcomes["transfer"].judge


def test_a_trainer_gets_none_of_the_tests_edits(write_suite):
    results = robench.run(
        write_suite(attacks=["standard"]), generator="standard", trainer="consistency", controls=False
    )
    pairs = map(json.loads, (robench.export(results.paths[0], "out") / "pairs.jsonl").read_text().splitlines())
    pairs = [pair for pair in pairs if pair["edited"]]
    for pair in pairs:
        words = {
            one.edits[0].text for one in neighbourhood(tuple(pair["original"]), ["typos", "digits", "look-alikes"])
        }
        assert words.isdisjoint(pair["edited"][0].split())
    assert pairs


def test_each_seed_draws_its_own_pool(write_suite, write_csv):
    settings = {"train.limit": 30, "attacks": [[]], "agreement.rows": 0}
    records = robench.run(write_suite(), trainer="clean", seeds=[0, 1], controls=False, settings=settings).records
    assert records[0].pool.digest != records[1].pool.digest and records[0].method_id == records[1].method_id


def test_a_set_of_edits_has_its_originals_beside_it(write_suite, write_csv):
    rows = [
        ("A bad film.", "A good film.", "positive"),
        ("A poor film.", "A good film.", "positive"),
        ("Mine.", "", "negative"),
    ]
    edits = {
        "file": write_csv("e.csv", rows, ("text", "was", "label")),
        "text": "text",
        "label": "label",
        "originals": "was",
    }
    tests = {"edits": edits | {"group": "_original"}, "before": {"of": "edits", "unedited": True}}
    record = robench.evaluate(suite=write_suite(tests=tests), only=["edits", "before"]).record
    assert [record.totals[f"set:{name}"]["accuracy"] for name in tests] == [0, 1]
    assert record.outcomes["set:edits"].groups == [0, 0]


def test_models_on_the_same_rows_are_ranked_by_robust_accuracy(evaluate, folders, model, cli):
    results = [evaluate(victim, check_labels=False, **{"attack.family_rows": 0}) for victim in (folders["bert"], model)]
    cli("leaderboard")
    table = Path("results/README.md").read_text().split("## Models without training")[1].split("\n\n")[1].splitlines()
    expected = sorted((one.sets["reviews"]["robust_accuracy"] for one in results), reverse=True)
    assert [row.split(" | ")[2].split()[0] for row in table[2:]] == [f"{100 * value:.1f}" for value in expected]
