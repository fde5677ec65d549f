import json
import os
import subprocess
import sys
from pathlib import Path

import datasets
import pandas as pd
import pytest
import tiny
import transformers as hf
from sklearn.metrics import precision_recall_fscore_support

import robench
from robench.engine.store import Store
from robench.records.record import Record

COLUMNS = ("--text", "text", "--label", "label")


def setting_options(settings):
    return [part for key, value in settings.items() for part in ("--set", f"{key}={value}")]


def relabelled(model, folder, labels):
    network = hf.AutoModelForSequenceClassification.from_pretrained(model, id2label=dict(enumerate(labels)))
    return tiny.save(folder, network, hf.AutoTokenizer.from_pretrained(model))


def test_evaluate_gives_per_class_figures_slices_and_counts(cli, model, write_csv):
    rows = [
        (text, "positive" if number < 6 else label, "ab"[number < 10])
        for number, (text, label) in enumerate(tiny.reviews(30))
    ]
    rows += [("a good film " * 50, "positive", "a")]
    data = write_csv("mine.csv", [*rows, ("no label", "", "a")], ("text", "label", "shop"))
    found = json.loads(cli("evaluate", "--model", model, "--data", data, *COLUMNS, "--slice", "shop", "--json").stdout)
    figures = found["sets"]["mine"]
    predicted = [tiny.LABELS[index] for index in tiny.plain_logits(model, [row[:1] for row in rows]).argmax(1)]
    expected = precision_recall_fscore_support([row[1] for row in rows], predicted, average=None)
    assert (figures["n"], figures["dropped"], figures["truncated"]) == (31, 1, 1) and Path(found["record"]).exists()
    for key, values in zip(("precision", "recall", "f1", "n"), expected, strict=True):
        assert [figures["per_class"][label][key] for label in tiny.LABELS] == pytest.approx(values)
    assert figures["slices"]["shop"]["b"]["accuracy"] == 0.7


@pytest.mark.parametrize(
    ("gate", "status", "message"),
    [
        (["--fail-under", "accuracy=0.9"], 0, ""),
        (["--fail-over", "reviews.macro_f1=0.5"], 1, "macro_f1 on reviews is 1.0000, over 0.5"),
        (["--fail-under", "robust-accuracy=0"], 1, "robust_accuracy was not measured"),
        (["--fail-under", "other.accuracy=0"], 1, "not measured on other"),
        (["--attack", "standard", "--fail-under", "robust_accuracy=0.9"], 1, "robust_accuracy on reviews is 0."),
        (["--attack", "typos", "--fail-over", "flip-rate=0.9"], 0, ""),
        (["--fail-under", "accuracy=90"], 2, "Rates run from 0 to 1"),
        (["--fail-under", "accuracy=nan"], 2, "must be a number"),
        (["--fail-under", "acuracy=0.9"], 2, "Did you mean 'accuracy'"),
    ],
)
def test_gates(cli, model, reviews, helpers, gate, status, message):
    result = cli(
        "evaluate", "--model", model, "--data", reviews, *COLUMNS, *setting_options(helpers), *gate, status=status
    )
    assert message in result.stderr


def test_a_swapped_label_order_stops_with_the_map_that_mends_it(cli, model, reviews, tmp_path):
    command = [
        "evaluate",
        "--model",
        relabelled(model, tmp_path / "m", ["POSITIVE", "NEGATIVE"]),
        "--data",
        reviews,
        *COLUMNS,
        "--json",
    ]
    assert "--model-labels 0=negative,1=positive" in cli(*command, status=2).stderr
    assert (
        json.loads(cli(*command, "--model-labels", "0=negative,1=positive").stdout)["sets"]["reviews"]["accuracy"] == 1
    )
    assert json.loads(cli(*command, "--no-label-check").stdout)["sets"]["reviews"]["accuracy"] == 0


def test_unnamed_classes_need_a_map(cli, model, write_csv, tmp_path):
    data = write_csv("numbers.csv", [(text, tiny.LABELS.index(label)) for text, label in tiny.reviews(20)])
    command = [
        "evaluate",
        "--model",
        relabelled(model, tmp_path / "m", ["LABEL_0", "LABEL_1"]),
        "--data",
        data,
        *COLUMNS,
        "--json",
    ]
    assert "--model-labels" in cli(*command, status=2).stderr
    for label_map in ("0=negative,1=positive", "0=LABEL_0,1=LABEL_1"):
        assert json.loads(cli(*command, "--label-map", label_map).stdout)["sets"]["numbers"]["accuracy"] == 1


def test_objects_in_memory_give_what_files_do_and_are_left_alone(model, reviews):
    network, tokenizer = (
        hf.AutoModelForSequenceClassification.from_pretrained(model).train(),
        hf.AutoTokenizer.from_pretrained(model),
    )
    frame = pd.read_csv(reviews)
    dataset = datasets.Dataset.from_pandas(frame).class_encode_column("label").shuffle(seed=0)
    expected = robench.evaluate(model, reviews, text="text", label="label", limit=10).record.outcomes["set:reviews"]
    for data in (frame, dataset):
        found = robench.evaluate(network, data, text="text", label="label", tokenizer=tokenizer, limit=10)
        assert (found.record.outcomes["set:data"].ids, found.record.outcomes["set:data"].columns) == (
            expected.ids,
            expected.columns,
        )
    assert list(found.to_frame()["metric"]) == ["accuracy", "macro-f1"]
    assert network.training and all(each.requires_grad for each in network.parameters())


def test_run_from_python_on_a_frame(model, helpers):
    frame = pd.DataFrame(tiny.reviews(60), columns=["text", "label"])
    settings = helpers | {"training.steps": 2, "agreement.rows": 0, "attacks": "typos"}
    results = robench.run(model=model, data=frame, text="text", label="label", generator="typos", settings=settings)
    assert len(results.records) == 3 and "make no test set" in str(results)


def test_generate_writes_a_line_for_each_row_and_never_over_its_input(cli, model, reviews, helpers):
    command = ["generate", "--model", model, *COLUMNS, *setting_options(helpers), "--limit", 8, "--json"]
    summary = json.loads(cli(*command, "--data", reviews, "--out", "edits.jsonl").stdout)
    lines = [json.loads(line) for line in Path("edits.jsonl").read_text().splitlines()]
    assert (
        summary["n"] == len(lines) == 8
        and summary["flipped"] == sum(each["outcome"] == "flipped" for each in lines) > 0
    )
    assert set(lines[0]) >= {
        "id",
        "outcome",
        "original",
        "edited",
        "label",
        "prediction",
        "edited_prediction",
        "queries",
    }
    assert "would be overwritten" in cli(*command, "--data", "edits.jsonl", "--out", "edits.jsonl", status=2).stderr


def test_init_then_run_then_export(cli, model, write_csv, helpers, tmp_path):
    own = relabelled(model, tmp_path / "own", ["Bad", "Good"])
    data = write_csv(
        "all.csv", [(text, {"negative": "bad", "positive": "good"}[label]) for text, label in tiny.reviews(80)]
    )
    assert "make no test set" in cli("init", "--model", own, "--data", data, *COLUMNS).stderr
    assert str(tmp_path) not in Path("suite.yaml").read_text()
    assert "exists" in cli("init", "--model", own, "--data", data, *COLUMNS, status=2).stderr
    small = setting_options(helpers | {"training.steps": 3, "agreement.rows": 0})
    untrained, _, record = json.loads(
        cli("run", "--suite", "suite.yaml", "--generator", "guided", *small, "--json").stdout
    )["records"]

    assert json.loads(cli("cache", "prune", "--json").stdout)["freed_bytes"] > 0 and not Store().entries("checkpoints")
    cli("export", record, "--to", "hardened")
    assert hf.AutoModelForSequenceClassification.from_pretrained("hardened").config.id2label == {0: "Bad", 1: "Good"}
    assert "did not beat its control" in Path("hardened/README.md").read_text()
    recorded = json.loads(Path(record).read_text())["rounds"]
    assert json.loads(Path("hardened/record.json").read_text())["rounds"] == recorded
    pairs = [json.loads(line) for line in Path("hardened/pairs.jsonl").read_text().splitlines()]
    assert [pair["id"][:7] for pair in pairs] == Record.read(Path(record)).rounds[0].sampled
    assert (
        sum(bool(each["edited"]) for each in pairs)
        == recorded[0]["outcomes"]["flipped"] - recorded[0]["edits_rejected"]
    )
    assert "whose label was in doubt" in Path("hardened/README.md").read_text()
    assert "not an empty folder" in cli("export", record, "--to", "hardened", status=2).stderr
    assert "untrained model" in cli("export", untrained, "--to", "other", status=2).stderr
    write_csv("all.csv", [(text, "good") for text, _ in tiny.reviews(80)])
    assert "have changed" in cli("export", record, "--to", "other", status=2).stderr


def test_retraining_to_other_weights_drops_what_was_measured_on_the_old_ones(suite, monkeypatch):
    from robench.training import loop

    path = robench.run(suite).paths[-1]
    before = json.loads(path.read_text())
    Store().prune("checkpoints")
    monkeypatch.setattr(loop, "_schedule", lambda step, training: 30)  # as other hardware would, only more so
    after = json.loads((robench.export(path, "out") / "record.json").read_text())
    assert after["rounds"][0]["weights_digest"] != before["rounds"][0]["weights_digest"]
    assert after["outcomes"]["agreement"]["columns"] != before["outcomes"]["agreement"]["columns"]


def test_pruning_removes_only_what_robench_wrote(cli, suite):
    robench.run(suite, baseline="untrained")
    (theirs := Store().root / "models" / "my-model").mkdir(parents=True)
    cli("cache", "prune", "--all", "--older-than", 1)
    assert Store().entries("stages")
    cli("cache", "prune", "--all")
    assert theirs.exists() and not Store().entries("stages")


def test_a_fetched_folder_is_enough_without_the_hub(shared_data, nltk_data, tmp_path):
    variables = robench.fetch("sst2-ood", "bundle", preset="smoke")
    command = [
        sys.executable,
        "-m",
        "robench",
        "run",
        "--suite",
        "sst2-ood",
        "--preset",
        "smoke",
        "--dry-run",
        "--json",
    ]
    offline = subprocess.check_output(command, env=os.environ | variables | {"HF_HOME": str(tmp_path / "empty")})
    here = robench.run("sst2-ood", preset="smoke", dry_run=True)
    assert [each["key"] for each in json.loads(offline)["plan"]] == [each["key"] for each in here.plan]


@pytest.mark.parametrize(
    "kind", ["samplers", "generators", "perturbations", "trainers", "explainers", "metrics", "suites", "baselines"]
)
def test_list(cli, kind):
    entries = json.loads(cli("list", kind, "--json").stdout)
    assert entries and all(each["name"] and each["summary"] for each in entries)


def test_reading_commands_load_no_torch_and_open_no_socket(suite):
    robench.run(suite, baseline="untrained")
    script = (
        "import sys; sys.addaudithook(lambda event, _: event == 'socket.connect' and sys.exit(3))\n"
        "from robench.cli import main\n"
        "for words in (['--help'], ['list'], ['leaderboard'], ['leaderboard', '--check'], ['cache']):\n"
        "    assert not main(words, standalone_mode=False)\n"
        "assert not {'torch', 'transformers', 'datasets'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True, capture_output=True)


def test_the_laptop_model_gives_the_reference_figure(shared_data):
    figures = robench.evaluate(suite="nli-ood", only="diagnostics").sets["diagnostics"]
    assert figures["accuracy"] * 1104 == pytest.approx(664, abs=2) and figures["r3"] == pytest.approx(0.3868, abs=0.003)
