import json
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest
import tiny
import torch
import transformers as hf

import robench
from robench import registry
from robench.errors import InputError
from robench.records.record import Record
from robench.trainers import Sampled

GUIDE = (Path(__file__).parents[1] / "docs/plugins.md").read_text()
EXAMPLES = dict(re.findall(r"```(?:python|toml)\n# (\S+)\n(.*?)```", GUIDE, re.S))
USES = {
    "sampler": ("longest", ["--sampler", "longest"]),
    "generator": ("shouting", ["--generator", "shouting"]),
    "trainer": ("focal", ["--trainer", "focal"]),
    "explainer": ("leave-one-out", ["--set", "agreement.explainer=leave-one-out"]),
    "metric": ("worst-class-recall", []),
    "judge": ("one-word", ["--set", "judge=one-word"]),
}


def forget(kind, name):
    """As in a new process."""
    registry.load_plugin.cache_clear()
    del getattr(registry, kind + "s").all()[name]


@pytest.mark.parametrize("kind", USES)
def test_each_example_is_short_is_listed_reaches_the_leaderboard_and_misses_the_store_when_edited(kind, cli, suite):
    (name, options), source = USES[kind], EXAMPLES[f"{kind}.py"]
    assert len([line for line in source.splitlines() if line]) <= 16
    Path("plugin.py").write_text(source)
    assert name in [
        each["name"] for each in json.loads(cli("list", kind + "s", "--plugin", "plugin.py", "--json").stdout)
    ]

    def run():
        forget(kind, name)
        return json.loads(
            cli("run", "--suite", suite, "--plugin", "plugin.py", *options, "--no-controls", "--json").stdout
        )

    first = run()
    assert name.replace("-", " ") in Path(first["leaderboard"]).read_text().lower().replace("-", " ")
    assert run()["computed"] == 0
    if kind != "metric":
        Path("plugin.py").write_text(source + "# edited\n")
        assert run()["computed"] > 0
        return
    # A metric is never stored. Older records keep their totals, and no longer fail the check.
    before = Record.read(Path(first["records"][0])).totals["set:near"][name]
    Path(first["records"][0]).rename("results/records/older.json")
    Path("plugin.py").write_text(source.replace("return ", "return mean(outcomes['gold'] == 7) or "))
    assert Record.read(Path(run()["records"][0])).totals["set:near"][name] == 0 != before


def test_the_example_package_is_found_once_installed(suite, tmp_path):
    (package := tmp_path / "package").mkdir()
    (package / "pyproject.toml").write_text(EXAMPLES["pyproject.toml"])
    (package / "robench_longest.py").write_text(EXAMPLES["sampler.py"])
    pip = ["pip", "install", "--quiet", "--no-deps", "--no-index", "--no-build-isolation", "--target", "site", package]
    subprocess.run([sys.executable, "-m", *pip], check=True)
    command = [sys.executable, "-m", "robench", "run", "--suite", suite, "--sampler", "longest", "--trainer", "clean"]
    output = subprocess.check_output([*command, "--no-controls"], env=os.environ | {"PYTHONPATH": "site"}, text=True)
    assert "longest + clean" in output


def test_a_part_of_a_recipe(cli, suite):
    Path("plugin.py").write_text(EXAMPLES["constraint.py"])
    Path("short.yaml").write_text("search: guided\nproposers: masked-lm\nconstraints: {name: short-words, letters: 4}")
    cli("run", "--suite", suite, "--plugin", "plugin.py", "--generator", "short.yaml", "--no-controls")
    assert "entropy + short + augment" in Path("results/README.md").read_text()


@pytest.fixture
def example():
    def load(name):
        Path(name).write_text(EXAMPLES[name])
        registry.load_plugin(Path(name).absolute())

    return load


def test_freelb_is_short_and_has_the_gradient_of_its_formula(example, folders, load, gradient):
    example("embedding_trainer.py")
    classifier, rows = load(folders["bert"], trainable=True), tiny.reviews(4)
    classifier.network.eval()
    plain = hf.AutoModelForSequenceClassification.from_pretrained(folders["bert"])
    for text, label in rows:
        ids, shift = classifier.tokenizer(text, return_tensors="pt")["input_ids"], 0
        for _ in range(3):
            (vectors := plain.get_input_embeddings()(ids) + shift).retain_grad()
            (plain(inputs_embeds=vectors, labels=torch.tensor([tiny.LABELS.index(label)])).loss / 12).backward()
            shift = shift + 0.1 * vectors.grad / vectors.grad.norm()
    course = registry.trainers["my-freelb"].function([Sampled((text,), None, label) for text, label in rows])
    expected = torch.cat([weights.grad.flatten() for weights in plain.parameters()])
    torch.testing.assert_close(gradient(classifier, course), expected, atol=1e-4, rtol=1e-3)
    assert len(EXAMPLES["embedding_trainer.py"].splitlines()) <= 30


def test_freelb_runs_against_its_control(example, suite):
    example("embedding_trainer.py")
    _, control, method = robench.run(suite, trainer="my-freelb").records
    assert control.name == "plain" and control.rounds[0].weights_digest != method.rounds[0].weights_digest


def test_a_perturbation(example, generate):
    example("perturbation.py")
    proposer = {"name": "perturbation", "family": "stretched"}
    cases = generate({"name": "recipe", "title": "r", "search": "ranked-greedy", "proposers": proposer}).cases
    assert {len(set(edit["text"][-4:])) for case in cases for edit in case["edits"]} == {1}


def test_a_back_end(example, cli, reviews):
    example("backend.py")
    for lists, accuracy in ((tiny.ADJECTIVES, 1), ({"negative": [], "positive": ["e"]}, 0.5)):
        Path("words.json").write_text(json.dumps(lists))
        options = ["--model", "wordlist:words.json", "--data", reviews, "--text", "text", "--label", "label", "--json"]
        assert json.loads(cli("evaluate", *options).stdout)["sets"]["reviews"]["accuracy"] == accuracy


def test_a_measurement(example, suite, model):
    example("measurement.py")
    results = robench.run(suite, baseline="untrained")
    logits = tiny.plain_logits(model, [row[:1] for row in tiny.reviews(150, seed=2)[100:130]])
    expected = torch.tensor(logits).softmax(1).amax(1).mean().item()
    assert results.records[0].totals["confidence"]["mean-confidence"] == pytest.approx(expected, abs=1e-5)
    assert "| Mean confidence |" in results.leaderboard.read_text()


def test_a_test_set_made_from_another(example, suite, model):
    example("derivation.py")
    record = robench.evaluate(suite=suite, settings={"tests.openings": {"of": "far", "derive": "first-words"}}).record
    rows = tiny.reviews(150, seed=2)[130:]
    winners = tiny.plain_logits(model, [(" ".join(text.split()[:3]),) for text, _ in rows]).argmax(1)
    right = [tiny.LABELS[index] == label for index, (_, label) in zip(winners, rows, strict=True)]
    assert record.totals["set:openings"]["accuracy"] == sum(right) / 20 < 1


@pytest.mark.parametrize(
    ("kind", "traits", "message"),
    [
        ("trainers", {"attempt": True}, "Did you mean 'attempts'"),
        ("trainers", {"needs": ["edit"]}, "Did you mean 'edits'"),
        ("trainers", {"goal": "mis"}, "'flip' or 'miss'"),
        ("metrics", {"on": "prediction"}, "Did you mean 'predictions'"),
    ],
)
def test_a_misspelt_trait_is_an_error(kind, traits, message):
    with pytest.raises(InputError, match=message):
        getattr(registry, kind).register("mine", **traits)(lambda rows: None)


@pytest.mark.parametrize("first_line", ["", "from __future__ import annotations"])
def test_a_plugin_may_name_types_that_it_does_not_import(first_line):
    source = f"{first_line}\ndef sampler(pool: NotImported, *, count: int = 1): pass"
    Path("plugin.py").write_text(source)
    component = registry.Component("sampler", "mine", runpy.run_path("plugin.py")["sampler"], None, None)
    assert component.bind({"count": "3"}).parameters == {"count": 3}
