import json
from pathlib import Path

import nltk
import pytest
import tiny

import robench

# Each hangs on one word, which a typo hides from the model.
ROWS = [row for row in tiny.reviews(1500, seed=4) if row[0].startswith(("We", "My"))][:260]
SIZES = {"training.steps": 6, "attack.rows": 60, "attack.family_rows": 5}
SIZES["attack.without"] = ["links", "phrases", "punctuation", "spacing", "contractions", "split-words"]


@pytest.fixture
def files(write_csv):
    return {"train": write_csv("train.csv", ROWS[:200]), "test": write_csv("test.csv", ROWS[200:])}


def test_it_hands_back_a_model_with_the_figures_that_it_printed(model, files, cli):
    options = [f"--set={key}={json.dumps(value)}" for key, value in SIZES.items()]
    columns = ["--train", files["train"], "--test", files["test"], "--text", "text", "--label", "label"]
    summary = json.loads(cli("harden", "--model", model, *columns, "--to", "hard", "--json", *options).stdout)
    assert summary["delivered"] == "after" and summary["gain"]["intervals"]["robust_accuracy"][0] > 0
    assert summary["after"]["robust_accuracy"] > summary["after_in_transformers"]["robust_accuracy"]
    again = robench.evaluate(
        "hard",
        files["test"],
        text="text",
        label="label",
        attack="standard",
        settings={key: SIZES[key] for key in SIZES if "attack" in key},
    )
    assert again.sets["test"]["robust_accuracy"] == summary["after"]["robust_accuracy"]
    assert robench.load("hard")("a wondreful film").argmax() == 1
    assert "The model is better" in Path("hard/README.md").read_text()
    assert "exists" in cli("harden", "--model", model, *columns, "--to", "hard", status=2).stderr


def test_what_the_test_lacks_is_named_before_training_and_each_note_once(model, write_csv, monkeypatch, capsys):
    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr(nltk, "download", lambda *_, **__: False)
    train, test = write_csv("train.csv", ROWS[:205]), write_csv("test.csv", ROWS[200:])
    with pytest.raises(robench.InputError, match="NLTK data is missing"):
        robench.harden(model, train, test=test, text="text", label="label", to="hard")
    notes = capsys.readouterr().err
    assert "Training" not in notes and notes.count("left out 5 row(s)") == 1


def test_it_writes_nothing_where_nothing_helped(model, files):
    settings = SIZES | {"defences": [], "training.learning_rate": 1e-9}
    result = robench.harden(model, **files, text="text", label="label", to="hard", settings=settings)
    assert result.path is None and "Nothing helped" in str(result) and not Path("hard").exists()


def test_it_gives_the_defences_alone_where_training_ruins_the_model(model, files, write_csv):
    lies = write_csv("lies.csv", [(text, tiny.LABELS[label == "negative"]) for text, label in ROWS[:150]])
    sets = {"train": lies, "validation": write_csv("validation.csv", ROWS[150:200]), "test": files["test"]}
    settings = SIZES | {"training.steps": 40, "training.learning_rate": 0.03}
    result = robench.harden(model, **sets, text="text", label="label", to="hard", settings=settings)
    assert result.summary["delivered"] == "defences_alone" and result.summary["after"]["accuracy"] < 0.9
    assert robench.evaluate("hard", files["test"], text="text", label="label").sets["test"]["accuracy"] > 0.95


def test_it_says_where_plain_fine_tuning_is_what_helped(folders, files):
    settings = {**SIZES, "defences": [], "trainer.weight": 0, "check_labels": False}
    settings |= {"training.steps": 80, "training.learning_rate": 0.005}
    result = robench.harden(folders["bert"], **files, text="text", label="label", to="hard", settings=settings)
    assert "fine-tuning is what helped" in result.summary["verdict"]
