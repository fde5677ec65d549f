"""An accelerator must agree with the CPU, and every precision must train."""

import numpy as np
import pytest
import tiny
import torch

import robench
from robench.explainers import Question
from robench.explainers.attention import attention
from robench.explainers.integrated_gradients import integrated_gradients
from robench.models.checkpoints import find_checkpoint
from robench.models.masked_lm import MaskedLM
from robench.models.runtime import Runtime
from robench.text.edits import Gap
from robench.text.words import words

TEXTS = [(text,) for text, _ in tiny.reviews(8)] + [("good",)]
QUESTIONS = [Question(text, 1, [word.span for word in words(text)]) for text in TEXTS]


def on(device, *values):
    absent = not getattr(torch, device).is_available()
    return pytest.param(device, *values, marks=pytest.mark.skipif(absent, reason=f"needs a {device} device"))


ACCELERATORS = [on("cuda"), on("mps")]
RUNTIMES = [on("cpu", "bf16"), on("cuda", "fp32"), on("cuda", "bf16"), on("cuda", "fp16"), on("mps", "fp32")]


def answers(classifier):
    slopes = classifier.gradients(TEXTS, [0] * len(TEXTS))
    return [
        classifier.logits(TEXTS),
        *(each.scores for each in integrated_gradients(classifier, QUESTIONS, steps=4)),
        *(np.array([slope.norm(span) for span in each.spans]) for slope, each in zip(slopes, QUESTIONS, strict=True)),
    ]


def assert_agree(found, expected):
    for own, wanted in zip(found, expected, strict=True):
        np.testing.assert_allclose(own, wanted, atol=1e-3 * np.abs(wanted).max())


@pytest.mark.parametrize("device", ACCELERATORS)
@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_logits_and_gradients_equal_the_cpus(folders, name, device, load):
    assert_agree(answers(load(folders[name], Runtime.choose(device))), answers(load(folders[name])))


@pytest.mark.parametrize("device", ACCELERATORS)
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("start", "kind"), tiny.NETWORKS[:4])
def test_our_own_networks_answer_as_on_the_cpu(folders, start, kind, masked, device, tmp_path, load, new_classifier):
    classifier = new_classifier(folders[start], kind, masked)
    classifier.save(tmp_path / "saved")
    there = load(tmp_path / "saved", Runtime.choose(device))
    there.save(tmp_path / "again")
    assert (tmp_path / "again/model.safetensors").read_bytes() == (tmp_path / "saved/model.safetensors").read_bytes()
    assert_agree(answers(there), answers(classifier))


@pytest.mark.parametrize("device", ACCELERATORS)
def test_attention_attribution_lengths_and_fillers_equal_the_cpus(model, masked_lm, device, load):
    def measure(runtime):
        classifier = load(model, runtime)
        (filled,) = MaskedLM(find_checkpoint(masked_lm), runtime).fill([Gap("The film was ", ".", 1000)])
        return [
            *(each.scores for each in attention(classifier, QUESTIONS)),
            *(text.vectors for text in classifier.integrated_gradients(TEXTS, [0] * len(TEXTS), 4, "zero")),
            np.array([probability for _, probability in sorted(filled)]),
        ]

    assert_agree(measure(Runtime.choose(device)), measure(Runtime.choose("cpu")))


@pytest.mark.parametrize(("device", "precision"), RUNTIMES)
@pytest.mark.parametrize(
    ("network", "trainer"),
    [
        ("transformer", "consistency"),
        ("transformer", "flat"),
        ("bilstm-head", "ltgr"),
        ("lstm", "flat"),
        ("cnn", "augment"),
    ],
)
def test_a_whole_run_learns_the_task(write_suite, masked_lm, network, trainer, device, precision):
    training = {"steps": 300, "learning_rate": 0.003, "batch_size": 16}
    suite = write_suite(
        model=None,
        base={"start": masked_lm, "network": network, "rows": "pool", "training": training},
        degree_steps=2,
        method={"generator": "guided", "sample": 10, "training": {"steps": 4, "learning_rate": 1e-4}},
    )
    results = robench.run(suite, trainer=trainer, controls=False, device=device, precision=precision)
    (record,) = (each for each in results.records if each.rounds)
    columns = record.outcomes["set:near"].columns
    assert np.mean(np.array(columns["gold"]) == np.array(columns["predicted"])) >= 0.8
    assert record.environment.precision == precision
    assert (record.environment.device == "cpu") == (device == "cpu")


@pytest.mark.parametrize("device", [on("cuda")])
def test_workers_share_a_gpu(suite, device):
    pytest.importorskip("distributed")
    untrained, *trained = robench.run(suite, seeds=[0, 1], device=device, workers=2).records
    (expected,) = robench.run(suite, baseline="untrained", device="cpu", out="on-cpu").records
    assert untrained.outcomes["set:near"].columns["predicted"] == expected.outcomes["set:near"].columns["predicted"]
    assert [each.environment.device for each in trained] == [torch.cuda.get_device_name()] * 4


@pytest.mark.parametrize("device", [on("cuda")])
def test_batches_shrink_when_the_gpu_really_runs_out_of_memory(model, device, load):
    classifier, texts = load(model, Runtime.choose(device)), [("a long story " * 20,)] * 20_000
    expected, classifier.runtime.batch_tokens = classifier.logits(texts[:1]), 2**21
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties().total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**27) / total)
    try:
        np.testing.assert_allclose(classifier.logits(texts), expected.repeat(len(texts), 0), atol=1e-4)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert classifier.runtime.batch_tokens < 2**20
