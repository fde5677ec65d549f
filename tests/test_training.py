import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from test_models import load

from robench.config.method import Training
from robench.trainers import Sampled
from robench.trainers.loop import accumulate_gradient, fit
from robench.trainers.recipes import augment, clean

ROWS = [Sampled((text,), (text.replace("the", "a", 1) + " Yes.",), label) for text, label in tiny.reviews(6)]


def gradient(classifier, course):
    accumulate_gradient(classifier, course, course.lessons)
    return torch.cat([each.grad.flatten() for each in classifier.network.parameters()])


def test_the_gradient_equals_that_of_plain_transformers_however_the_batch_is_split(folders):
    classifier, plain = (
        load(folders["bert"], trainable=True),
        hf.AutoModelForSequenceClassification.from_pretrained(folders["bert"]),
    )
    classifier.network.eval()
    classifier.runtime.batch_tokens = 40
    inputs = classifier.tokenizer([row.original[0] for row in ROWS], padding=True, return_tensors="pt")
    plain(**inputs, labels=torch.tensor([tiny.LABELS.index(row.label) for row in ROWS])).loss.backward()
    expected = torch.cat([each.grad.flatten() for each in plain.parameters()])
    torch.testing.assert_close(gradient(classifier, clean(ROWS)), expected, atol=1e-4, rtol=1e-3)


def test_edits_change_the_gradient_and_vanish_at_weight_zero(folders):
    classifier = load(folders["bert"], trainable=True)
    classifier.network.eval()
    control = gradient(classifier, clean(ROWS))
    assert not torch.allclose(gradient(classifier, augment(ROWS)), control, atol=1e-3)
    assert not torch.allclose(gradient(classifier, augment(ROWS)), gradient(classifier, augment(ROWS, edit_weight=0.5)))
    assert torch.equal(gradient(classifier, augment(ROWS, edit_weight=0)), control)


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_each_architecture_learns_and_opens_with_transformers(folders, name, tmp_path):
    classifier = load(folders[name], trainable=True)
    assert fit(classifier, augment(ROWS), Training(steps=60, learning_rate=5e-3), 0, "") == len(ROWS)
    classifier.save(tmp_path / "trained")
    winners = tiny.plain_logits(tmp_path / "trained", [row.original for row in ROWS]).argmax(1)
    assert [tiny.LABELS[index] for index in winners] == [row.label for row in ROWS]


def test_the_seed_alone_decides_the_result_and_only_edits_that_were_reached_count(folders):
    def trained(seed):
        classifier = load(folders["bert"], trainable=True)
        torch.rand(seed + np.random.default_rng().integers(1, 9))
        assert fit(classifier, augment(ROWS), Training(steps=1, batch_size=4), seed, "") <= 4
        return torch.cat([each.flatten() for each in classifier.network.parameters()])

    assert torch.equal(trained(0), trained(0)) and not torch.equal(trained(0), trained(1))
