import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
import tiny

import robench

MENDED = """
import json
from test_scan import brittle

saved = {row["text"]: row["label"] for row in map(json.loads, open("failures.jsonl"))}
call = lambda texts: [{saved[text]: 1} if text in saved else brittle([text])[0] for text in texts]
"""
QUICK = ["--attacked-rows", "10"]


@pytest.fixture
def frame():
    """The shop in the north has its labels the wrong way round on half of its rows."""
    rows = [
        (
            text,
            tiny.LABELS[label == "negative"] if row < 24 else label,
            "North" if row < 48 else "South",
            f"c{row}@example.org",
        )
        for row, (text, label) in enumerate(tiny.reviews(200, seed=6))
    ]
    return pd.DataFrame(rows, columns=["text", "Label", "shop", "email"])


def brittle(texts):
    """Right on whole words, and negative without one."""
    return [[0.2, 0.8] if any(word in text for word in tiny.ADJECTIVES["positive"]) else [0.99, 0.01] for text in texts]


@pytest.mark.parametrize("name", ["rows.csv", "rows.jsonl", "rows.parquet", "rows.xlsx", None])
def test_it_shows_the_errors_and_the_weak_slice_that_nobody_named(frame, name):
    writers = {"rows.csv": frame.to_csv, "rows.parquet": frame.to_parquet, "rows.xlsx": frame.to_excel}
    writers["rows.jsonl"] = lambda path: frame.to_json(path, orient="records", lines=True)
    if name:
        writers[name](name, **({} if name == "rows.jsonl" else {"index": False}))
    result = robench.scan(brittle, name or frame, labels=tiny.LABELS, attacked_rows=10)
    found = {finding["kind"]: finding for finding in result.summary["findings"]}
    assert (found["slice"]["title"], found["slice"]["rate"]) == ("It is weak on rows where shop is “north”", 0.5)
    assert found["confident-errors"]["rate"] == 12 / 200 and found["confusion"]["rate"] == 12 / 100
    assert found["attack"]["about"] == "A determined user" and found["typos"]["about"] == "Everyday text"
    page = result.path.read_text()
    assert "<mark>" in page and "example.org" not in page and "untrained" not in page + str(result)
    assert "88.0%" in result.summary["conclusion"][0]


def test_failures_are_replayed_and_stay_in_their_file_once_mended(cli, frame):
    frame.iloc[48:].to_csv("rows.csv", index=False)
    Path("old.py").write_text("from test_scan import brittle as call")
    Path("new.py").write_text(MENDED)
    old, new = (["--model", f"{name}.py:call", "--labels", "negative,positive"] for name in ("old", "new"))
    scanned = cli(
        "scan",
        *old,
        "rows.csv",
        *QUICK,
        "--save-failures",
        "failures.jsonl",
        "--fail-under",
        "robust-accuracy=0.9",
        status=1,
    )
    assert "The gate failed" in scanned.stderr and Path("scan.html").exists()
    before = Path("failures.jsonl").read_text().splitlines()
    replayed = json.loads(cli("evaluate", *old, "--data", "failures.jsonl", "--json").stdout)["sets"]["failures"]
    assert (replayed["n"], replayed["accuracy"]) == (len(before), 0) and "attack" in replayed["slices"]["kind"]
    cli("evaluate", *new, "--data", "failures.jsonl", "--fail-under", "accuracy=1")
    cli("scan", *new, "rows.csv", *QUICK, "--save-failures", "failures.jsonl")
    assert set(before) < set(Path("failures.jsonl").read_text().splitlines())


def test_without_labels_it_gives_flip_rates_and_rows_to_label(frame):
    result = robench.scan(brittle, frame[["text"]], labels=tiny.LABELS, attacked_rows=10)
    figures = result.summary["sets"]["data"]
    assert figures["flip_rate"] > 0 and not any("accuracy" in key for key in figures)
    assert (
        all(brittle([frame.text[row - 1]])[0][1] == 0.8 for row in result.summary["to_label"])
        and result.summary["to_label"]
    )
    with pytest.raises(robench.CheckFailed, match="flip_rate"):
        result.require(over={"flip-rate": 0})


def test_the_next_step_is_a_command_that_runs(cli, model, frame):
    frame.iloc[140:].to_csv("rows.csv", index=False)
    frame.iloc[48:140].to_csv("train.csv", index=False)
    command = json.loads(cli("scan", "--model", model, "rows.csv", *QUICK, "--json").stdout)["next"]
    assert str(Path(model).parent) not in Path("scan.html").read_text()
    sizes = ["--set=training.steps=2", "--set=attack.rows=4", "--set=attack.family_rows=2"]
    assert "Robust accuracy" in cli(*shlex.split(command)[1:], *sizes, status=1).stdout


def test_texts_stay_text_and_those_of_a_watched_class_are_folded_away(frame, browser_page):
    frame["text"] = '<img src=x onerror="document.title=1"> ' + frame["text"]
    for watch, is_shown in ((None, True), ("negative", False)):
        path = robench.scan(brittle, frame, labels=tiny.LABELS, attacked_rows=10, watch=watch).path
        browser_page.set_viewport_size({"width": 360, "height": 700})
        browser_page.goto(path.absolute().as_uri())
        assert not browser_page.locator("img").count() and ("onerror" in browser_page.inner_text("body")) == is_shown
        assert browser_page.evaluate("document.documentElement.scrollWidth") <= 360
    assert (
        "onerror" not in robench.scan(brittle, frame, labels=tiny.LABELS, attacked_rows=10, examples=0).path.read_text()
    )


def test_a_text_of_two_lines_with_a_comma_is_one_row_beside_other_columns():
    Path("rows.csv").write_text('shop,text,label,city\nA,"good, really\nfine",positive,X\nB,bad film,negative,Y\n')
    figures = robench.scan(brittle, "rows.csv", labels=tiny.LABELS).summary["sets"]["rows"]
    assert (figures["n"], figures["accuracy"]) == (2, 1)
