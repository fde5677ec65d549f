"""A gate compares the weights that were named, and passes only on evidence."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import tiny
import transformers as hf

import robench
from robench.errors import CheckFailed, InputError

COLUMNS = {"text": "text", "label": "label"}


@pytest.fixture
def save_broken(model):
    def save(folder):
        network = hf.AutoModelForSequenceClassification.from_pretrained(model)
        network.classifier.bias.data[1] += 50
        return tiny.save(folder, network, hf.AutoTokenizer.from_pretrained(model))

    return save


def by_keyword(texts):
    return [tiny.LABELS[any(word in text for word in tiny.ADJECTIVES["positive"])] for text in texts]


def test_a_folder_of_the_same_name_is_not_the_model(cli, model, reviews, save_broken):
    shutil.copytree(model, "v1/checkpoint")
    save_broken("v2/checkpoint")
    gate = ["compare", "v1/checkpoint", "v2/checkpoint", "--fail-if-worse"]
    robench.evaluate("v1/checkpoint", reviews, **COLUMNS)
    assert "no record of the weights that are in v2/checkpoint" in cli(*gate, status=2).stderr
    robench.evaluate("v2/checkpoint", reviews, **COLUMNS)
    assert "v2/checkpoint is worse" in cli(*gate, status=1).stderr


def test_the_weights_that_are_in_a_folder_now_are_compared(cli, model, reviews, save_broken):
    for name in ("old", "new"):
        robench.evaluate(shutil.copytree(model, name), reviews, **COLUMNS)
    cli("compare", "old", "new", "--fail-if-worse")
    save_broken("new")
    cli("compare", "old", "new", "--fail-if-worse", status=2)
    robench.evaluate("new", reviews, **COLUMNS)
    cli("compare", "old", "new", "--fail-if-worse", status=1)


def test_what_was_just_written_is_read_beside_a_leaderboard(cli, model, reviews, save_broken):
    for name in ("old", "new"):
        robench.evaluate(shutil.copytree(model, name), reviews, **COLUMNS, out="leaderboard")
    for folder in ("old", save_broken("new")):
        robench.evaluate(folder, reviews, **COLUMNS)
    assert "From the records in results" in cli("compare", "old", "new", "--fail-if-worse", status=1).stdout


def gate_on(data, old, new, **options):
    paths = [robench.evaluate(each, data, **COLUMNS, labels=tiny.LABELS, **options).path for each in (old, new)]
    robench.compare(*paths).require_no_worse()


@pytest.mark.parametrize(("found", "message"), [(0, "collapsed"), (3, "macro-F1")])
def test_losing_a_rare_class_fails_though_accuracy_stays(write_csv, found, message):
    data = write_csv("skewed.csv", [(str(number), tiny.LABELS[number >= 20]) for number in range(1000)])

    def old(texts):
        return [tiny.LABELS[not 0 <= int(text) < 35] for text in texts]

    with pytest.raises(CheckFailed, match=message):
        gate_on(data, old, lambda texts: [tiny.LABELS[int(text) >= found] for text in texts])
    gate_on(data, old, old)


@pytest.mark.parametrize("shops", [1, 2, 3])
def test_a_gate_without_power_fails_and_says_why(write_csv, shops):
    rows = [(text, label, number % shops) for number, (text, label) in enumerate(tiny.reviews(1000))]
    data = write_csv("shops.csv", rows, ("text", "label", "shop"))

    def guessing(texts):
        return [tiny.LABELS[len(text) % 2] for text in texts]

    with pytest.raises(CheckFailed, match=f"1,000 rows in {shops} independent group"):
        gate_on(data, by_keyword, guessing, group="shop")


def test_a_method_with_one_seed_has_no_verdict_and_passes_no_gate(cli, suite):
    robench.run(suite, generator="bae-r", settings={"agreement.rows": 0, "training.steps": 2, "generator.steps": 2})
    result = cli("compare", "clean-control", "luu-2023", "--fail-if-worse", "--json", status=1)
    assert "has one seed" in result.stderr
    assert {line["verdict"] for line in json.loads(result.stdout)["comparisons"]} == {"cannot tell"}


@pytest.fixture
def attacked(write_csv):
    """A model that nothing flips, on 40 rows of which some are only stopwords."""

    def evaluate(stopped, **settings):
        rows = [("the " * (number + 1) + ("of" if number < stopped else "film"), "positive") for number in range(40)]
        settings |= {"lexicon": "packaged", "judge": "none"}
        options = {"labels": tiny.LABELS, "attack": "deepwordbug", "settings": settings, **COLUMNS}
        return robench.evaluate(lambda texts: [[0.1, 0.9]] * len(texts), write_csv("rows.csv", rows), **options)

    return evaluate


@pytest.mark.parametrize("cause", [{"stopped": 39}, {"stopped": 5}, {"stopped": 0, "edit.max_queries": 3}])
def test_many_rows_that_were_not_attacked_leave_no_figure(attacked, cause):
    found = attacked(**cause)
    assert found.sets["rows"]["after_attack_accuracy"] is found.sets["rows"]["flip_rate"] is None
    assert "too many for a figure" in str(found)
    with pytest.raises(CheckFailed, match="rows that were not really attacked"):
        found.require(under={"after-attack-accuracy": 0.01})


def test_a_few_rows_that_were_not_attacked_are_named_and_count_against_a_gate(attacked):
    found = attacked(4)
    assert "did not really attack 4 of 40 rows" in str(found)
    found.require(under={"after-attack-accuracy": 0.9}, over={"flip-rate": 0.1})
    for bounds in ({"under": {"after-attack-accuracy": 0.91}}, {"over": {"flip-rate": 0.09}}):
        with pytest.raises(CheckFailed, match="because of 4 rows"):
            found.require(**bounds)


def test_a_set_that_is_missing_fails_a_gate_on_all_sets(suite):
    absent = {"file": "x.csv", "published": {"folder": "x", "manual": "its makers"}, **COLUMNS}
    Path("more.yaml").write_text(json.dumps({"extends": suite, "tests": {"by-hand": absent}}))
    with pytest.raises(CheckFailed, match="accuracy was not measured on by-hand"):
        robench.evaluate(suite="more.yaml").require(under={"accuracy": 0})


def test_an_empty_bound_is_no_gate(cli, model, reviews):
    assert "takes" in cli("evaluate", "--model", model, "--data", reviews, "--fail-under", "", status=2).stderr


@pytest.mark.parametrize("generator", ["deepwordbug", "pwws"])
def test_a_function_that_gives_labels_only_is_attacked_as_hard(generate, model, nltk_data, generator):
    scores = robench.load(model)
    with_scores = generate(generator, victim=lambda texts: scores(texts), labels=tiny.LABELS).summary
    one_hot = generate(generator, victim=lambda texts: np.eye(2)[scores(texts).argmax(1)], labels=tiny.LABELS).summary
    assert one_hot["flipped"] >= 0.9 * with_scores["flipped"] > 0
    assert one_hot["label_only"] and not with_scores["label_only"]


def test_scores_that_stand_still_on_a_few_rows_are_not_called_labels_only(cli, write_csv):
    Path("lexicon.py").write_text(
        f"GOOD, BAD = {tiny.ADJECTIVES['positive']}, {tiny.ADJECTIVES['negative']}\n"
        "def scores(texts):\n"
        "    odds = [1.5 * 2 ** (sum(map(text.count, GOOD)) - sum(map(text.count, BAD))) for text in texts]\n"
        "    return [[1 / (1 + each), each / (1 + each)] for each in odds]\n"
        "def labels(texts):\n"
        "    return ['positive' if row[1] > 0.5 else 'negative' for row in scores(texts)]\n"
    )
    rows = [row for row in tiny.reviews(60) if "seemed" in row[0]] + [("We went there on a whim.", "positive")]
    options = "--data", write_csv("rows.csv", rows), "--text", "text", "--label", "label", "--attack", "standard"
    for function in ("scores", "labels"):
        command = "evaluate", "--model", f"lexicon.py:{function}", "--labels", "negative,positive", *options
        assert ("gives labels only" in cli(*command).output) == (function == "labels")
        assert ('"label_only": true' in cli(*command, "--json").stdout) == (function == "labels")


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt, 130), (ZeroDivisionError, 3)])
def test_a_crash_is_no_failed_gate(cli, monkeypatch, error, status):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr("robench.api.comparing._find", fail)
    cli("compare", "a", "b", status=status)


@pytest.mark.parametrize(
    ("text", "language"),
    [("Отличный фильм номер {}, и хороший DVD player.", "ru"), ("Der Film Nummer {} war wirklich sehr gut.", "de")],
)
def test_english_lexicons_refuse_rows_in_another_language(generate, write_csv, text, language):
    data = write_csv("abroad.csv", [(text.format(number), "positive") for number in range(10)])
    with pytest.raises(InputError, match=f"do not look English.*--set language={language}"):
        generate("guided", data)
    assert generate(None, data, language=language).summary["generator"] == "standard"


def test_a_script_without_spaces_is_refused(generate, write_csv):
    with pytest.raises(InputError, match="without spaces"):
        generate(None, write_csv("thai.csv", [("อาหารอร่อยมากและพนักงานบริการดี", "positive")]), language="th")
