import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import tiny
import transformers as hf

import robench
from robench import registry
from robench.engine.store import KEPT_CHECKPOINTS, Store
from robench.errors import InputError
from robench.records.folder import read_records
from robench.records.record import Record
from robench.reporting.tables import tables


def test_a_run_has_its_controls_and_figures_that_plain_transformers_confirms(suite, model):
    untrained, control, method = robench.run(suite).records
    assert (untrained.name, control.name, method.control_id) == ("untrained", "clean-control", control.method_id)
    assert method.rounds[0].sampled == control.rounds[0].sampled and sum(method.rounds[0].class_mix.values()) == 10
    assert (
        method.rounds[0].edits_trained_on
        == method.rounds[0].outcomes["flipped"]
        > 0
        == control.rounds[0].edits_trained_on
    )
    assert method.rounds[0].steps == control.rounds[0].steps
    assert untrained.totals["transfer"]["transfer-flip-rate"] == 1
    assert untrained.outcomes["agreement"].rows_digest == method.outcomes["agreement"].rows_digest
    rows = tiny.reviews(150, seed=2)[130:]
    winners = tiny.plain_logits(model, [(text,) for text, _ in rows]).argmax(1)
    right = sum(tiny.LABELS[index] == label for index, (_, label) in zip(winners, rows, strict=True))
    assert untrained.totals["set:far"]["accuracy"] == right / len(rows)


def test_a_record_holds_no_text_and_no_path(suite, tmp_path):
    text = "".join(path.read_text() for path in robench.run(suite).paths)
    assert str(tmp_path.parent) not in text
    assert not any(f'"{word}"' in text or f" {word} " in text for word in tiny.NOUNS)


def test_a_grid_shares_its_stages_keeps_few_checkpoints_and_computes_nothing_again(suite):
    grid = {"sampler": ["random", "margin"], "generator": ["guided", "random-swap"], "seeds": [0, 1]}
    first = robench.run(suite, **grid)
    kinds = Counter(stage["kind"] for stage in first.plan)
    assert (len(first.records), kinds["train"], kinds["sample"]) == (13, 12, 3)
    assert sum(stage["stage"].startswith("Scoring the pool") for stage in first.plan) == 1
    assert first.computed == sum(stage["shards"] for stage in first.plan)
    assert len(Store().entries("checkpoints")) == KEPT_CHECKPOINTS
    again = robench.run(suite, **grid)
    assert again.computed == 0 and again.records == first.records
    assert set(again.to_frame()["metric"]) > {"accuracy", "after-attack-accuracy", "kendall-tau"}


def test_a_dry_run_computes_nothing_and_says_what_is_stored(suite):
    assert not any(stage["stored"] for stage in robench.run(suite, dry_run=True).plan)
    assert not Path("results").exists() and not Store().entries("stages")
    robench.run(suite)
    assert all(stage["stored"] == stage["shards"] for stage in robench.run(suite, dry_run=True).plan)


def test_the_estimate_of_time_counts_the_judge_and_the_masked_lm(suite, monkeypatch):
    monkeypatch.setattr("robench.runs.estimate.seconds_a_character", lambda *_: 0)
    monkeypatch.setattr("robench.runs.estimate._operations_a_second", lambda _: 1)
    judged, unjudged = (robench.run(suite, dry_run=True, settings=one).seconds for one in ({}, {"judge": "none"}))
    assert judged > unjudged > 0


def test_only_missing_knows_a_run_by_another_name(suite):
    paths = {}
    for name in ("mine", "yours"):
        Path(f"{name}.yaml").write_text("trainer: plain")
        paths[name] = robench.run(suite, baseline=f"{name}.yaml", only_missing=True).paths
    assert paths["mine"] == paths["yours"] and len(list(Path("results/records").rglob("*.json"))) == len(paths["mine"])


def test_only_missing_needs_no_store(suite):
    robench.run(suite)
    shutil.rmtree(Store().root)
    assert robench.run(suite, only_missing=True).computed == 0


def test_a_run_killed_again_and_again_ends_with_the_records_of_an_unbroken_one(suite, results_in):
    script = Path(__file__).with_name("killed_runs.py")
    output = subprocess.check_output([sys.executable, script, suite], stderr=subprocess.DEVNULL, text=True)
    killed_in = {line.removeprefix("killed in ") for line in output.splitlines() if line.startswith("killed in ")}
    assert killed_in >= {"predict", "sample", "generate", "train", "transfer", "explain", "checkpoint", "record"}
    unbroken, resumed = (results_in(sorted(Path(name).rglob("*.json"))) for name in ("unbroken", "killed"))
    assert resumed == unbroken and len(resumed) == 1


def test_other_weights_or_rows_in_the_same_place_miss_the_store(model, reviews, write_csv, tmp_path):
    def accuracy():
        settings = {"check_labels": False}
        return robench.evaluate(tmp_path / "m", reviews, text="text", label="label", settings=settings).sets["reviews"][
            "accuracy"
        ]

    shutil.copytree(model, tmp_path / "m")
    assert accuracy() == 1
    network = hf.AutoModelForSequenceClassification.from_pretrained(model)
    network.classifier.weight.data *= -1
    network.save_pretrained(tmp_path / "m")
    assert accuracy() == 0
    write_csv("reviews.csv", [(text, "positive") for text, _ in tiny.reviews(40, seed=1)])
    assert accuracy() == 0.5


def test_a_damaged_result_is_computed_again(suite):
    first = robench.run(suite, baseline="untrained")
    for number, path in enumerate(Store().root.glob("stages/*/0.json")):
        path.write_bytes(path.read_bytes().replace(b"1", b"2") if number % 2 else b"\xff")
    again = robench.run(suite, baseline="untrained")
    assert again.computed == first.computed and again.records[0].outcomes == first.records[0].outcomes


def test_each_round_attacks_the_last_model_and_the_control_follows_its_samples(suite):
    results = robench.run(suite, settings={"rounds": 2})
    _, control, method = results.records
    assert [each.sampled for each in control.rounds] == [each.sampled for each in method.rounds]
    assert set(method.rounds[0].sampled).isdisjoint(method.rounds[1].sampled)
    assert sum(stage["stage"].startswith("Scoring the pool") for stage in results.plan) == 2


def test_validation_only_touches_no_test_row(suite):
    record = robench.run(suite, validation_only=True).records[-1]
    assert [name for name in record.outcomes if name.startswith("set:")] == ["set:validation"]
    assert set(record.outcomes["attack:guided"].ids) < set(record.outcomes["set:validation"].ids)


def test_train_rows_that_stand_in_a_test_set_are_left_out_and_counted(suite, write_csv):
    rows = tiny.reviews(150, seed=2)
    write_csv("train.csv", rows[:80] + [(text.upper(), label) for text, label in rows[125:135]])
    pool = robench.run(suite).records[-1].pool
    assert (pool.rows, pool.counts["also_held_out"]) == (80, 10)


def test_several_attacks_give_a_worst_case_for_each_row(write_suite):
    record = robench.evaluate(suite=write_suite(attacks=["typos", "deepwordbug", "guided"], attacked_rows=30)).record
    flipped = [record.outcomes[name]["outcome"] == 0 for name in record.outcomes if name.startswith("attack:")]
    right = record.outcomes["worst-case"]["gold"] == record.outcomes["worst-case"]["predicted"]
    expected = (right & ~(flipped[0] | flipped[1] | flipped[2])).mean()
    assert record.totals["worst-case"]["after-attack-accuracy"] == pytest.approx(expected, abs=1e-6)


def test_all_that_is_missing_is_named_at_once_before_any_compute(write_suite):
    suite = write_suite(masked_lm="./no-such-model")
    Path("far.csv").unlink()
    with pytest.raises(InputError, match=r"(?s)3 things.*far\.csv.*no-such-model.*--set sample=N"):
        robench.run(suite, settings={"sample": 500})
    assert not Store().entries("stages")


def test_missing_nltk_data_names_the_command(write_suite, monkeypatch):
    import nltk

    monkeypatch.setattr(nltk.data, "path", [])
    monkeypatch.setattr(nltk, "download", lambda *_, **__: False)
    with pytest.raises(InputError, match=r"python -m nltk\.downloader stopwords averaged_perceptron_tagger_eng"):
        robench.run(write_suite(lexicon="nltk"))


def test_a_set_to_download_by_hand_is_shown_as_missing(suite):
    absent = {"file": "x.csv", "published": {"folder": "x", "manual": "its makers"}, "text": "text", "label": "label"}
    Path("more.yaml").write_text(json.dumps({"extends": suite, "tests": {"by-hand": absent}}))
    results = robench.run("more.yaml", baseline="untrained")
    assert "Missing: by-hand. Get it from its makers" in results.leaderboard.read_text()


def test_a_base_model_is_trained_once_from_a_recipe(write_suite, masked_lm):
    recipe = {"start": masked_lm, "training": {"steps": 150, "learning_rate": 0.003}}
    suite = write_suite(model=None, base=recipe)
    assert robench.run(suite, baseline="untrained").records[0].totals["set:near"]["accuracy"] > 0.8
    assert [each["stored"] for each in robench.run(suite, dry_run=True).plan if each["kind"] == "train_base"] == [1]


PLUGIN = '''
from robench.registry import samplers

@samplers.register("length", needs=[])
def length(pool):
    """Prefer long texts."""
    return [SIGN * len(text) for (text,) in pool.texts]

SIGN = {}
'''


def test_editing_a_plugin_misses_the_store(cli, suite):
    def sampled(sign):
        Path("plugin.py").write_text(PLUGIN.format(sign))
        options = ["--plugin", "plugin.py", "--sampler", "length", "--trainer", "clean", "--no-controls", "--json"]
        output = cli("run", "--suite", suite, *options).stdout
        registry.load_plugin.cache_clear()  # as in a new process
        del registry.samplers.all()["length"]
        return Record.read(Path(json.loads(output)["records"][0])).rounds[0].sampled

    assert set(sampled(1)).isdisjoint(sampled(-1))


def test_a_name_cannot_be_registered_twice():
    with pytest.raises(InputError, match="already a sampler called 'margin'"):
        registry.samplers.register("margin")(lambda pool: 0)


@pytest.fixture
def elsewhere(write_suite, model, monkeypatch):
    """Records of a suite with a recipe, and then a machine on which the recipe gives other weights."""
    suite = write_suite(model=None, base={"start": model, "training": {"steps": 30}})
    published = {path: path.read_bytes() for path in robench.run(suite).paths}
    shutil.rmtree(Store().root)
    monkeypatch.setattr("robench.training.loop.MAX_GRADIENT_NORM", 1e-4)
    Path("mine.yaml").write_text("sampler: entropy\ngenerator: random-swap\ntrainer: augment")
    yield suite
    assert {path: path.read_bytes() for path in published} == published


@pytest.mark.parametrize("only_missing", [False, True])
def test_a_method_on_other_base_weights_gets_its_own_control_and_replaces_no_record(elsewhere, only_missing):
    paths = robench.run(elsewhere, baseline="mine.yaml", only_missing=only_missing).paths
    assert robench.run(elsewhere, baseline="mine.yaml", only_missing=only_missing).paths == paths
    found = tables(read_records(Path("results")))
    assert sorted(sorted(method.name for method in table.methods) for table in found) == [
        ["clean-control", "entropy + guided + augment", "untrained"],
        ["clean-control", "mine", "untrained"],
    ]
    page = Path("results/README.md").read_text()
    assert all(f"with weights {table.example.base_model.digest[:8]}" in page for table in found)
    assert not robench.compare("clean-control", "mine").summary["remarks"][1:]
    assert "different base models" in str(robench.compare("entropy + guided + augment", "mine"))


def test_runs_that_one_table_has_are_not_missing_on_another_machine(elsewhere):
    assert robench.run(elsewhere, only_missing=True).computed == 0
    assert robench.evaluate(suite=elsewhere).path.exists()
    assert robench.run(elsewhere, only_missing=True).computed == 0
    assert len(robench.run(elsewhere, seeds=[0, 1], only_missing=True).records) == 5
    assert sorted(len(table.runs) for table in tables(read_records(Path("results")))) == [3, 5]
