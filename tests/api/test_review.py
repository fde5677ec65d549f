import json
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest
import tiny
from sklearn.metrics import cohen_kappa_score

import robench
from robench.errors import InputError

TRAIN, TEST = tiny.reviews(150, seed=2)[:12], tiny.reviews(150, seed=2)[100:102]


def sheet_of(rows, verdicts=("valid", "changed", "valid")):
    cases = [
        {"outcome": "flipped", "original": [text], "edited": [text + " Yes."], "label": label}
        | {"verdict": verdicts[number % len(verdicts)]}
        for number, (text, label) in enumerate(rows)
    ]
    cases.append({"outcome": "not-flipped", "original": ["x"], "edited": ["y"], "label": "positive"})
    Path("edits.jsonl").write_text("".join(json.dumps(case) + "\n" for case in cases))
    robench.review("edits.jsonl", out="review.xlsx")
    return pd.read_excel("review.xlsx", dtype=str, keep_default_na=False)


def test_text_stays_text_and_the_verdict_is_hidden():
    texts = [
        "=1+1",
        '=HYPERLINK("x")',
        "+1",
        "@a",
        "#N/A",
        "007",
        "1/2",
        "TRUE",
        "two\nlines",
        "bell\x07",
        "no\ufffe",
        "_x000D_",
    ]
    sheet_of([(text, "=label") for text in texts])
    assert b"<f>" not in zipfile.ZipFile("review.xlsx").read("xl/worksheets/sheet1.xml")
    sheet = openpyxl.load_workbook("review.xlsx").active
    assert {cell.data_type for row in sheet.iter_rows() for cell in row if cell.value is not None} == {"s"}
    assert sheet["J1"].value == "judge" and sheet.column_dimensions["J"].hidden
    pairs = robench.review("review.xlsx").pairs
    assert {pair.original[0] for pair in pairs} == set(texts) and all(pair.verdict for pair in pairs)


def test_generate_then_review_and_a_sheet_is_never_overwritten(generate, cli):
    flipped = generate("guided").summary["flipped"]
    assert f"Wrote {flipped} pairs" in cli("review", "edits.jsonl", "--out", "review.xlsx").stdout
    assert "someone's decisions" in cli("review", "edits.jsonl", "--out", "review.xlsx", status=2).stderr
    assert "review.xlsx" in cli("review", "edits.jsonl", "--out", "review.csv", status=2).stderr
    assert "give --out" in cli("review", "edits.jsonl", status=2).stderr
    assert f"0 of {flipped} pairs are reviewed" in cli("review", "review.xlsx").stdout
    assert "line 1 is not one" in cli("review", "reviews.csv", "--out", "other.xlsx", status=2).stderr


def test_agreement_equals_scikit_learns_in_any_format_and_order(cli):
    frame = sheet_of(TRAIN)
    frame["decision"] = ["keep", " Keep", "drop", "", "KEEP", "drop", "keep", "keep", "drop", "keep", "", "keep"]
    frame.loc[3, "new label"] = {"negative": "Positive", "positive": "Negative"}[frame.loc[3, "label"]]
    frame.loc[11, "edited"] += " Mended"  # the judge never saw this text
    counted = frame.iloc[:10]
    people, judge = counted["decision"].str.strip().str.lower() == "keep", counted["judge"] == "valid"
    frame.to_excel("done.xlsx", index=False)
    frame[::-1].to_csv("done.csv", sep=";", encoding="utf-8-sig", index=False)
    for name in ("done.xlsx", "done.csv"):
        found = json.loads(cli("review", name, "--json").stdout)
        assert found["decisions"] == {"keep": 7, "drop": 3, "relabel": 1} and found["judge"]["n"] == 10
        assert found["judge"]["agreement"]["value"] == (people == judge).mean()
        assert found["judge"]["kappa"]["value"] == pytest.approx(cohen_kappa_score(people, judge))
    assert "Cohen's kappa" in cli("review", "done.csv").stdout


@pytest.mark.parametrize(
    ("decision", "new_label", "message"),
    [("kepe", "", "has the decision 'kepe'"), ("relabel", "", "is empty"), ("keep", "other", "Clear one of them")],
)
def test_an_unclear_decision_names_its_pair(decision, new_label, message):
    frame = sheet_of(TRAIN)
    frame.loc[2, ["decision", "new label"]] = decision, new_label
    frame.to_csv("done.csv", index=False)
    with pytest.raises(InputError, match=f"pair {frame.loc[2, 'id']} .*{message}"):
        robench.review("done.csv")


@pytest.mark.parametrize("trainer", ["augment", "consistency"])
def test_training_follows_the_decisions_has_a_control_and_takes_no_test_row(suite, trainer):
    frame = sheet_of([*TRAIN, *TEST]).sort_values("original", key=lambda texts: texts.isin(dict(TEST)), kind="stable")
    frame["decision"] = [*["keep"] * 5, *["drop"] * 3, "relabel", *[""] * 3, "keep", "keep"]
    relabelled = frame.iloc[8]
    frame.loc[relabelled.name, "new label"] = other = next(iter(set(tiny.LABELS) - {relabelled["label"]}))
    frame.to_excel("done.xlsx", index=False)
    results = robench.run(suite, trainer=trainer, settings={"reviewed": "done.xlsx"})
    _, control, method = results.records
    assert method.control_id == control.method_id and "reviewed=done.xlsx" in method.name
    assert (len(control.rounds[0].sampled), control.rounds[0].edits_trained_on) == (9, 0)
    assert method.rounds[0].edits_trained_on == 6
    lines = (robench.export(results.paths[-1], "model") / "pairs.jsonl").read_text().splitlines()
    pairs = {each["original"][0]: each for each in map(json.loads, lines)}
    assert {text for text, each in pairs.items() if each["edited"]} == set(frame["original"][:5])
    assert pairs[relabelled["edited"]]["label"] == other and set(pairs).isdisjoint(dict(TEST))

    frame.loc[relabelled.name, "new label"] = "mixed"
    frame.to_excel("done.xlsx", index=False)
    with pytest.raises(InputError, match="has the label 'mixed'"):
        robench.run(suite, settings={"reviewed": "done.xlsx"})
