import csv
import json
import os
import shutil
from pathlib import Path

import pytest
import tiny
import torch
import transformers as hf
from click.testing import CliRunner
from hypothesis import settings

import robench
from robench import registry
from robench.cli import main
from robench.config.base import nest
from robench.methods.word_masks import MaskedNetwork
from robench.models.backends import saved_model
from robench.models.checkpoints import class_names, find_checkpoint
from robench.models.gradients import classifier_of
from robench.models.loading import load_tokenizer
from robench.models.runtime import Runtime
from robench.models.starts import new_network, seeded
from robench.text.lexicons import NLTK_PACKAGES, find_nltk_package, nltk_packages
from robench.training.loop import accumulate_gradient
from robench.training.trainee import Trainee

settings.register_profile("quick", max_examples=100, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def own_store_and_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("ROBENCH_CACHE", str(tmp_path / "store"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "loaded_plugins", [])
    for kind in vars(registry).values():
        if isinstance(kind, registry.Registry):
            monkeypatch.setattr(kind, "_components", dict(kind.all()))


@pytest.fixture(scope="session")
def shared_data():
    if not os.environ.get("ROBENCH_DATA"):
        pytest.skip("needs the real datasets: set ROBENCH_DATA")
    return Path(os.environ["ROBENCH_DATA"])


@pytest.fixture(scope="session")
def nltk_data():
    if not all(map(find_nltk_package, nltk_packages(NLTK_PACKAGES))):
        pytest.skip("needs NLTK data: set NLTK_DATA")


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("sentiment"), *tiny.sentiment_model())


@pytest.fixture(scope="session")
def masked_lm(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("masked-lm"), *tiny.masked_lm())


@pytest.fixture(scope="session")
def inference_models(tmp_path_factory):
    """A judge, and a checker with other weights."""
    network, tokenizer = tiny.inference_model()
    judge = tiny.save(tmp_path_factory.mktemp("judge"), network, tokenizer)
    network.classifier.weight.data *= 2
    return judge, tiny.save(tmp_path_factory.mktemp("checker"), network, tokenizer)


@pytest.fixture(scope="session")
def language_model(tmp_path_factory):
    return tiny.save(tmp_path_factory.mktemp("language"), *tiny.build("gpt2", hf.AutoModelForCausalLM))


@pytest.fixture(scope="session")
def folders(tmp_path_factory):
    return {name: tiny.save(tmp_path_factory.mktemp(name), *tiny.build(name)) for name in tiny.ARCHITECTURES}


@pytest.fixture
def helpers(masked_lm, inference_models, language_model):
    """Settings that make every generator and judge use tiny models, and need no NLTK data."""
    judge, checker = inference_models
    models = {"masked_lm": masked_lm, "encoder": masked_lm, "checker": checker, "fluency_lm": language_model}
    return {**models, "judge.model": judge, "lexicon": "packaged"}


@pytest.fixture
def generate(model, reviews, helpers):
    def call(generator, data=reviews, victim=model, text="text", goal="flip", seed=0, labels=None, **settings):
        options = {"generator": generator, "goal": goal, "seed": seed, "labels": labels, "out": "edits.jsonl"}
        return robench.generate(victim, data, text=text, label="label", settings=helpers | settings, **options)

    return call


@pytest.fixture
def write_csv(tmp_path):
    def write(name, rows, header=("text", "label")):
        with (tmp_path / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([header, *rows])
        return str(tmp_path / name)

    return write


@pytest.fixture
def reviews(write_csv):
    return write_csv("reviews.csv", tiny.reviews(40, seed=1))


@pytest.fixture
def write_suite(tmp_path, model, helpers, write_csv):
    def write(**changes):
        rows, columns = tiny.reviews(150, seed=2), {"text": "text", "label": "label"}
        suite = {
            "labels": tiny.LABELS,
            "model": model,
            **nest(helpers),
            "train": {"file": write_csv("train.csv", rows[:80]), **columns},
            "validation": {"file": write_csv("validation.csv", rows[80:100]), **columns},
            "tests": {
                "near": {"file": write_csv("near.csv", rows[100:130]), "domain": "in", **columns},
                "far": {"file": write_csv("far.csv", rows[130:]), **columns},
            },
            "attacks": ["guided"],
            "attacked_rows": 10,
            "agreement": {"rows": 4, "explainer": {"name": "integrated-gradients", "steps": 4}},
            "method": {"generator": "guided", "sample": 10, "training": {"steps": 4, "learning_rate": 0.001}},
        }
        suite["method"]["edit_labels"] = "inherited"  # the tiny judge would reject every flip
        (tmp_path / "tiny.yaml").write_text(json.dumps(suite | changes))
        return str(tmp_path / "tiny.yaml")

    return write


@pytest.fixture
def suite(write_suite):
    return write_suite()


@pytest.fixture
def cli():
    def invoke(*arguments, status=0):
        result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result

    return invoke


@pytest.fixture
def load():
    def call(folder, runtime=None, **options):
        checkpoint = find_checkpoint(str(folder))
        parts = saved_model(checkpoint).network(), load_tokenizer(checkpoint), class_names(checkpoint)
        return classifier_of(*parts, runtime or Runtime.choose("cpu"), **options)

    return call


@pytest.fixture
def new_classifier():
    def call(start, kind, masked=False, trainable=False):
        with seeded(0):
            network, tokenizer = new_network(find_checkpoint(start), kind, None, tiny.LABELS, [])
            network = MaskedNetwork(network) if masked else network
        return classifier_of(network, tokenizer, tiny.LABELS, Runtime.choose("cpu"), trainable=trainable)

    return call


@pytest.fixture
def steady(folders, new_classifier):
    """A classifier to train, without dropout."""

    def call(kind, masked=True):
        classifier = new_classifier(folders["bert"], kind, masked, trainable=True)
        classifier.network.eval()
        return classifier

    return call


@pytest.fixture
def gradient():
    """Of one step over all of a course's lessons."""

    def call(classifier, course, module=None):
        with seeded(0):
            accumulate_gradient(Trainee(classifier), course, course.lessons)
        return torch.cat([weights.grad.flatten() for weights in (module or classifier.network).parameters()])

    return call


@pytest.fixture
def results_in():
    """Records without what differs from one run to the next."""
    return lambda paths: [json.loads(Path(path).read_text()) | {"timings": None, "command": None} for path in paths]


@pytest.fixture
def browser_page():
    from playwright.sync_api import sync_playwright

    found = os.environ.get("CHROMIUM") or next(
        filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None
    )
    if not found:
        pytest.skip("needs Chromium on PATH, or its path in CHROMIUM")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found).new_page()
