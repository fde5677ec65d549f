from pathlib import Path

import pytest

from robench.config.base import shipped
from robench.config.suite import load_suite
from robench.errors import InputError
from robench.methods.choosing import choose_methods, control_of


@pytest.mark.parametrize("name", shipped("suites"))
def test_every_preset_of_a_shipped_suite_is_valid(name):
    for preset in ["smoke", "laptop", *["paper"] * (name not in ("demo", "moderation"))]:
        suite, _ = load_suite(name, preset, {})
        assert [entry.name for entry in choose_methods(suite, [], {}, {})] == suite.baselines


def test_the_paper_preset_has_luus_sizes():
    suite, _ = load_suite("nli-ood", "paper", {})
    assert (suite.model, suite.method.sample) == ("FacebookAI/roberta-large-mnli", 1200)
    assert list(suite.tests) == [
        "mnli-matched",
        "anli",
        "diagnostics",
        "hans",
        "advglue",
        "advglue-originals",
        "fever-nli",
    ]
    assert not any(test.limit for test in suite.tests.values())


def test_a_suite_extends_another_and_its_own_settings_hold_in_every_preset(tmp_path):
    (tmp_path / "sub/mine").mkdir(parents=True)
    Path("sub/a.yaml").write_text("extends: sentiment-ood\nmodel: mine\ntests:\n  imdb: null\n")
    Path("b.yaml").write_text("extends: sub/a.yaml\nmethod: {training: {steps: 7}}\n")
    for preset in ("smoke", "paper"):
        suite, _ = load_suite("b.yaml", preset, {})
        assert (suite.name, suite.model, suite.model_labels) == ("b", str(tmp_path / "sub/mine"), {})
        assert "imdb" not in suite.tests and suite.method.training.steps == 7
    assert suite.method.sample == 1200


def test_yes_and_no_are_labels_not_booleans():
    Path("a.yaml").write_text("model: m\nlabels: [No, yes]\nlanguage: no\ntests: {t: {file: a.csv, text: 0, label: 1}}")
    suite, _ = load_suite("a.yaml", None, {})
    assert (suite.labels, suite.language, suite.attacks[0].name) == (["no", "yes"], "no", "standard")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("extends: demo\natacks: [bae]", "Did you mean 'attacks'"),
        ("extends: demo\nmethod: {training: {step: 3}}", "method.training: Unknown key 'step'. Did you mean 'steps'"),
        ("extends: dmeo", "Did you mean 'demo'"),
        ("extends: a.yaml", "extends itself"),
        ("extends: demo\nmodel: a\nmodel: b", "stands twice"),
        ("extends: demo\nattacked_rows: 0", "greater than 0"),
        ("labels: [a", "not valid YAML"),
        ("", "key: value"),
    ],
)
def test_faults_in_a_suite_file_are_named(content, message):
    Path("a.yaml").write_text(content)
    with pytest.raises(InputError, match=message):
        load_suite("a.yaml", None, {})


def test_lists_are_crossed_and_methods_on_one_sample_share_a_control():
    suite, _ = load_suite("demo", None, {})
    axes = {"sampler": ["random", "entropy"], "generator": ["bae-r", "random-swap"]}
    entries = choose_methods(suite, [], axes, {"sample": [suite.method.sample, "10"]})
    assert len(entries) == 8 and {"luu-2023 (edit_labels=judged)", "random + random-swap + augment (sample=10)"} < {
        each.name for each in entries
    }
    assert {control_of(suite, each).name for each in entries} == {
        "clean-control",
        "clean-control (sample=10)",
        "random + clean",
        "random + clean (sample=10)",
    }


def test_a_misspelt_component_or_parameter_suggests_the_near_one():
    suite, _ = load_suite("demo", None, {})
    with pytest.raises(InputError, match="Did you mean 'entropy'"):
        choose_methods(suite, [], {"sampler": ["entorpy"]}, {})
    with pytest.raises(InputError, match="Did you mean 'candidates'"):
        choose_methods(suite, ["luu-2023"], {}, {"generator.candidate": [3]})


def test_a_control_is_named_by_the_changes_that_reach_it():
    suite, _ = load_suite("sentiment-ood", None, {})
    plans = choose_methods(suite, ["online"], {}, {"sampler.name": ["random", "margin"], "average": [0.5, 0.2]})
    assert {control_of(suite, plan).name for plan in plans} == {
        "control for online",
        "control for online (average=0.2)",
    }
