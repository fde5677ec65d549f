"""Ordinary input gives no traceback, and the mend that a message suggests works."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tiny
import transformers as hf

import robench
from robench.errors import InputError

COLUMNS = ("--text", "text", "--label", "label")
ROWS = tiny.reviews(40, seed=1)


def suggested(message, option):
    """The option as the message gives it, with the value that follows."""
    return [option, shlex.split(re.search(rf"{option} ('.*?'|\S+?)(?=\.? |\.?$)", message.strip())[1])[0]]


@pytest.fixture
def evaluate(cli, model):
    def call(data, *options, status=0, model=model, columns=COLUMNS):
        result = cli("evaluate", "--model", model, "--data", data, *columns, *options, "--json", status=status)
        if status:
            return result.stderr
        (figures,) = json.loads(result.stdout)["sets"].values()
        return figures["n"], figures["accuracy"]

    return call


@pytest.mark.parametrize(
    "names", [("0", "1"), ("-1", "1"), ("-", "+"), ("neg", "pos"), ("bad, awful", "good"), ("<=2 stars", ">2 stars")]
)
def test_the_label_map(evaluate, write_csv, names):
    data = write_csv("rows.csv", [(text, names[label == "positive"]) for text, label in ROWS])
    option, value = suggested(evaluate(data, status=2), "--label-map")
    for name, label in zip(names, tiny.LABELS, strict=True):
        value = re.sub(rf'((?:^|,|"){re.escape(name)}(?:=|": "))NAME', rf"\g<1>{label}", value)
    assert evaluate(data, option, value) == (40, 1)


def test_a_label_map_that_is_begun_is_completed(evaluate, write_csv):
    data = write_csv("rows.csv", [(text, "1" if label == "positive" else "-1") for text, label in ROWS])
    option, value = suggested(evaluate(data, "--label-map", "1=positive", status=2), "--label-map")
    assert evaluate(data, option, value.replace("NAME", "negative")) == (40, 1)


@pytest.mark.parametrize("names", [["positive", "negative"], ["LABEL_0", "LABEL_1"]])
def test_the_models_labels(evaluate, model, reviews, names):
    network = hf.AutoModelForSequenceClassification.from_pretrained(model, id2label=dict(enumerate(names)))
    folder = tiny.save("./m", network, hf.AutoTokenizer.from_pretrained(model))
    option, value = suggested(evaluate(reviews, model=folder, status=2), "--model-labels")
    value = value.replace("NAME", "negative", 1).replace("NAME", "positive")
    assert evaluate(reviews, option, value, model=folder) == (40, 1)


def test_the_tokenizer(evaluate, model, reviews):
    shutil.copytree(model, "m", ignore=shutil.ignore_patterns("tokenizer.json"))
    assert "--tokenizer" in evaluate(reviews, model="./m", status=2)
    assert evaluate(reviews, "--tokenizer", model, model="./m") == (40, 1)


def test_column_numbers(evaluate, write_csv):
    message = evaluate(data := write_csv("rows.csv", ROWS[1:], ROWS[0]), status=2)
    assert evaluate(data, columns=[*suggested(message, "--text"), *suggested(message, "--label")]) == (40, 1)


def test_the_encoding(evaluate):
    pd.DataFrame([*ROWS, ("good 良かった", "positive")], columns=["text", "label"]).to_csv(
        "a.csv", encoding="shift_jis"
    )
    assert "--encoding" in evaluate("a.csv", status=2) and evaluate("a.csv", "--encoding", "shift_jis")[0] == 41


def test_the_sheet(evaluate):
    with pd.ExcelWriter("a.xlsx") as book:
        for size in (10, 40):
            pd.DataFrame(ROWS[:size], columns=["text", "label"]).to_excel(book, sheet_name=f"of {size}")
    assert "'of 40'" in evaluate("a.xlsx", status=2) and evaluate("a.xlsx", "--sheet", "of 40") == (40, 1)


def test_the_language(cli, model, write_csv):
    data = write_csv("rows.csv", [(f"Der Film Nummer {number} war sehr gut.", "positive") for number in range(5)])
    command = ["generate", "--model", model, "--data", data, *COLUMNS, "--generator", "typos", "--out", "e.jsonl"]
    cli(*command, *[part.rstrip(",") for part in suggested(cli(*command, status=2).stderr, "--set")])


def test_a_smaller_sample(cli, suite):
    command = ["run", "--suite", suite, "--dry-run"]
    option, value = suggested(cli(*command, "--set", "sample=500", status=2).stderr, "--set")
    cli(*command, option, value.rstrip(",").replace("N", "80"))


def test_an_option_that_takes_one_file_refuses_two(evaluate, reviews):
    assert "--data is given twice" in evaluate(reviews, "--data", "other.csv", status=2)


def test_an_open_interval_is_null_in_json(cli, model, write_csv):
    rows = [ROWS[0], *((text, tiny.LABELS[label == "negative"]) for text, label in ROWS[1:4])]
    options = ["--attack", "deepwordbug", "--set", "judge=none", "--set", "lexicon=packaged", "--no-label-check"]
    output = cli(
        "evaluate", "--model", model, "--data", write_csv("rows.csv", rows), *COLUMNS, *options, "--json"
    ).stdout
    assert json.loads(output)["sets"]["rows"]["intervals"]["queries"] == [0, None]


def test_a_terminal_that_knows_few_characters(model, write_csv):
    path = robench.evaluate(model, write_csv("отзывы.csv", ROWS), text="text", label="label").path
    command = [sys.executable, "-m", "robench", "compare", path, path]
    assert b"B - A" in subprocess.check_output(command, env=os.environ | {"PYTHONIOENCODING": "cp1252"})


def test_hidden_files_among_the_records_are_passed_over(cli, suite):
    (path,) = robench.run(suite, baseline="untrained").paths
    path.with_name("._" + path.name).write_bytes(b"\0\5\x16\7")
    cli("leaderboard", "--check")


@pytest.mark.parametrize(
    "answer",
    [
        lambda label: label.upper(),
        lambda label: {"label": label, "score": 0.9},
        lambda label: [{"label": name, "score": 0.1 + 0.8 * (name == label)} for name in tiny.LABELS[::-1]],
        lambda label: {name: 0.1 + 0.8 * (name == label) for name in tiny.LABELS[::-1]},
    ],
)
def test_a_function_may_answer_with_names_or_dicts(reviews, answer):
    def predict(texts):
        return [answer(dict(ROWS)[text]) for text in texts]

    found = robench.evaluate(predict, reviews, text="text", label="label", labels=np.array(tiny.LABELS))
    assert found.sets["reviews"]["accuracy"] == 1


@pytest.mark.parametrize("answer", [[[1], [0.5, 0.5]] * 20, ["neutral"] * 40, [0.3] * 40, None, [{"x": "y"}] * 40])
def test_any_other_answer_of_a_function_is_named(reviews, answer):
    with pytest.raises(InputError, match="the model must return"):
        robench.evaluate(lambda _: answer, reviews, text="text", label="label", labels=tiny.LABELS)


def test_a_function_cannot_be_trained(reviews):
    with pytest.raises(InputError, match="cannot be trained"):
        robench.run(model=lambda _: [], labels=tiny.LABELS, data=reviews, text="text", label="label")


def test_any_sequence_stands_for_a_list(suite, model, reviews):
    plan = robench.run(
        suite, seeds=np.arange(2), sampler={"random": 0, "margin": 0}.keys(), controls=False, dry_run=True
    )
    assert len(plan.paths) == 4
    options = {"text": pd.Index(["text"]), "slices": np.array(["label"]), "model_labels": np.array(tiny.LABELS)}
    assert robench.evaluate(model, reviews, label="label", **options).sets["reviews"]["slices"]["label"]


def test_the_limit_of_runs_counts_crossed_settings_of_the_suite(suite):
    with pytest.raises(InputError, match="10,000 runs"):
        robench.run(suite, seeds=range(200), settings={"attacked_rows": range(1, 100)})


def test_the_names_that_compare_knows_are_given_whole(cli, suite):
    settings = {"agreement.rows": 0, "training.learning_rate": 2e-5, "training.warmup_steps": 1, "training.steps": 2}
    name = robench.run(suite, settings=settings, controls=False).records[0].name
    assert len(name) > 50 and name in cli("compare", "a", "b", status=2).stderr


def test_the_advice_on_nltk_names_its_switch_for_a_proxy(write_suite, monkeypatch):
    import nltk

    def refuse(*_, **__):
        raise PermissionError

    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr(nltk, "download", refuse)
    with pytest.raises(InputError, match="NLTK_ALLOW_PROXIED_URLOPEN=1"):
        robench.run(write_suite(lexicon="nltk"))
    assert not Path("results").exists()
