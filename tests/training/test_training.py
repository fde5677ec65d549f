import numpy as np
import pytest
import tiny
import torch
import transformers as hf

import robench
from robench.config.method import Training
from robench.methods.luu import augment, clean, consistency
from robench.trainers import Course, Lesson, Sampled
from robench.training.loop import Replay, fit

ROWS = [Sampled((text,), (text.replace("the", "a", 1) + " Yes.",), label) for text, label in tiny.reviews(6)]


def test_the_gradient_equals_that_of_plain_transformers_however_the_batch_is_split(folders, load, gradient):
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


def test_edits_change_the_gradient_and_vanish_at_weight_zero(folders, load, gradient):
    classifier = load(folders["bert"], trainable=True)
    classifier.network.eval()
    control = gradient(classifier, clean(ROWS))
    assert not torch.allclose(gradient(classifier, augment(ROWS)), control, atol=1e-3)
    assert not torch.allclose(gradient(classifier, augment(ROWS)), gradient(classifier, augment(ROWS, edit_weight=0.5)))
    assert torch.equal(gradient(classifier, augment(ROWS, edit_weight=0)), control)


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_each_architecture_learns_and_opens_with_transformers(folders, name, tmp_path, load):
    classifier = load(folders[name], trainable=True)
    assert fit(classifier, augment(ROWS), Training(steps=60, learning_rate=5e-3, dropout=False), 0) == len(ROWS)
    classifier.save(tmp_path / "trained")
    winners = tiny.plain_logits(tmp_path / "trained", [row.original for row in ROWS]).argmax(1)
    assert [tiny.LABELS[index] for index in winners] == [row.label for row in ROWS]


def test_the_seed_alone_decides_the_result_and_only_edits_that_were_reached_count(folders, load):
    def trained(seed):
        classifier = load(folders["bert"], trainable=True)
        torch.rand(seed + np.random.default_rng().integers(1, 9))
        assert fit(classifier, augment(ROWS), Training(steps=1, batch_size=4), seed) <= 4
        return torch.cat([each.flatten() for each in classifier.network.parameters()])

    assert torch.equal(trained(0), trained(0)) and not torch.equal(trained(0), trained(1))


@pytest.mark.parametrize("can_pad", [True, False])
@pytest.mark.parametrize("divergence", ["symmetric", "to-original"])
def test_consistency_has_the_gradient_of_its_formula(folders, divergence, can_pad, load, gradient):
    classifier = load(folders["bert"], trainable=True)
    classifier.network.eval()
    classifier.can_pad, classifier.runtime.batch_tokens = can_pad, 60
    rows = [*ROWS[:-1], ROWS[-1]._replace(edited=None)]
    plain = hf.AutoModelForSequenceClassification.from_pretrained(folders["bert"])
    for row in rows:
        before, after = (
            torch.distributions.Categorical(logits=plain(**classifier.tokenizer(*text, return_tensors="pt")).logits[0])
            for text in (row.original, row.edited or row.original)
        )
        kl, label = torch.distributions.kl_divergence, torch.tensor(tiny.LABELS.index(row.label))
        fixed = torch.distributions.Categorical(logits=before.logits.detach())
        apart = kl(fixed, after) if divergence == "to-original" else (kl(before, after) + kl(after, before)) / 2
        loss = -before.log_prob(label) + bool(row.edited) * (3 * apart - 0.5 * after.log_prob(label))
        (loss / len(rows)).backward()
    expected = torch.cat([each.grad.flatten() for each in plain.parameters()])
    course = consistency(rows, weight=3, divergence=divergence, edit_weight=0.5)
    torch.testing.assert_close(gradient(classifier, course), expected, atol=1e-4, rtol=1e-3)
    control = gradient(classifier, clean(rows))
    assert not torch.allclose(gradient(classifier, consistency(rows, divergence=divergence)), control, atol=1e-3)
    assert torch.equal(gradient(classifier, consistency(rows, weight=0)), control)


def test_averaging_goes_that_share_of_the_way_back_from_one_training(write_suite, model):
    def weights(folder):
        return torch.cat([each.flatten() for each in hf.AutoModel.from_pretrained(folder).parameters()])

    suite = write_suite(attacks=[], agreement={"rows": 0})
    results = robench.run(suite, trainer="clean", controls=False, settings={"average": [0, 0.25]})
    assert [stage["kind"] for stage in results.plan if "training for" in stage["stage"]] == ["train"]
    tuned, averaged = (weights(robench.export(path, path.stem)) for path in results.paths)
    torch.testing.assert_close(averaged, 0.75 * tuned + 0.25 * weights(model))
    assert not torch.allclose(tuned, weights(model))


def test_replay_takes_its_share_of_the_lessons(folders, load):
    seen = []

    def loss(logits, labels):
        seen.extend(labels.tolist())
        return logits.sum(1)

    own, ordinary = ([Lesson(("a film",), label)] for label in tiny.LABELS)
    training = Training(steps=10, batch_size=2)
    fit(load(folders["bert"], trainable=True), Course(own, loss), training, 0, replay=Replay(ordinary, 0.25))
    assert (seen.count(0), seen.count(1)) == (15, 5)


def test_without_dropout_the_seed_changes_the_order_alone(folders, load):
    def weights(seed, dropout):
        classifier = load(folders["bert"], trainable=True)
        fit(classifier, clean(ROWS[:1]), Training(steps=2, dropout=dropout), seed)
        return classifier.network.classifier.weight

    assert torch.equal(weights(0, False), weights(1, False)) and not torch.equal(weights(0, True), weights(1, True))


def test_the_control_has_the_methods_options_and_consistency_takes_attempts_that_failed(suite):
    options = {"balanced": True, "replay": 0.5, "average": 0.5, "training.dropout": False}
    _, control, method = robench.run(suite, trainer="consistency", generator="deepwordbug", settings=options).records
    assert control.method.model_dump() == method.method.model_dump() | {"generator": None, "trainer": {"name": "clean"}}
    assert control.rounds[0].class_mix == {"negative": 5, "positive": 5} and "replay=0.5" in control.name
    assert method.rounds[0].edits_trained_on > method.rounds[0].outcomes.get("flipped", 0)
    for key, neutral in {"replay": 0, "average": 0}.items():
        (other,) = robench.run(suite, trainer="clean", controls=False, settings=options | {key: neutral}).records
        assert other.rounds[0].weights_digest != control.rounds[0].weights_digest
