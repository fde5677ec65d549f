import json

import numpy as np
import pytest
import tiny
import torch
import transformers as hf

import robench
from robench import registry
from robench.generators.recipes import standard_recipe
from robench.judges import Judge
from robench.methods import online as module
from robench.methods.luu import clean
from robench.methods.smoothing import freelb, r_drop
from robench.perturbations.neighbourhood import Candidate, is_for_training, neighbourhood
from robench.text.edits import Edit, apply
from robench.trainers import Sampled

ROWS = [Sampled((text,), None, label) for text, label in tiny.reviews(6)]
STANDARD = {"attacks": ["standard"], "agreement": {"rows": 0}, "attack": {"rows": 10, "family_rows": 4}}


@pytest.fixture
def pair(folders, load):
    classifier = load(folders["bert"], trainable=True)
    classifier.network.eval()
    return classifier, hf.AutoModelForSequenceClassification.from_pretrained(folders["bert"])


def gradient_of(network):
    return torch.cat([weights.grad.flatten() for weights in network.parameters()])


def test_online_has_the_gradient_of_its_formula_through_both_predictions(pair, gradient):
    (classifier, plain), edit = pair, Edit(0, 0, 1, "xq")
    for row in ROWS:
        before, after = (
            torch.distributions.Categorical(logits=plain(**classifier.tokenizer(*text, return_tensors="pt")).logits[0])
            for text in (row.original, row.original if row is ROWS[0] else apply(row.original, [edit]))
        )
        loss = -before.log_prob(torch.tensor(tiny.LABELS.index(row.label)))
        ((loss + 2 * torch.distributions.kl_divergence(before, after)) / len(ROWS)).backward()
    course = module.online(ROWS, lambda text, _: [Candidate("", (edit,))] * (text != ROWS[0].original), weight=2)
    torch.testing.assert_close(gradient(classifier, course), gradient_of(plain), atol=1e-4, rtol=1e-3)


def test_guided_edits_hurt_more_than_random_ones(model, load):
    classifier, families = load(model), standard_recipe(training=True).search.families
    rows = [((text,), tiny.LABELS.index(label)) for text, label in tiny.reviews(40, seed=3)]
    gradients, rng = classifier.gradients(*zip(*rows, strict=True)), np.random.default_rng(0)

    def accuracy(*counts):
        edited = [
            apply(text, module.chosen_edits(gradient, neighbourhood(text, families, True), rng, *counts))
            for (text, _), gradient in zip(rows, gradients, strict=True)
        ]
        return np.mean(
            [row[label] - row[1 - label] for row, (_, label) in zip(classifier.logits(edited), rows, strict=True)]
        )

    assert accuracy(3, 0) < accuracy(0, 3) - 0.5


@pytest.mark.parametrize("generator", ["standard", "deepwordbug"])
def test_online_edits_the_sample_alone_and_never_as_the_test_does(write_suite, monkeypatch, generator):
    offered, choose = [], module.chosen_edits
    monkeypatch.setattr(module, "chosen_edits", lambda *given: offered.append(given[1]) or choose(*given))
    settings = {"training.steps": 10, "edit_labels": "inherited"}
    suite = write_suite(attacks=[], agreement={"rows": 0})
    _, control, method = robench.run(suite, trainer="online", generator=generator, settings=settings).records
    assert control.method.trainer.name == "plain" and method.rounds[0].edits_trained_on == len(offered)
    assert len(offered) == 10 if generator == "standard" else 0 < len(offered) <= 10  # of the 80 rows in one epoch
    options = [option for own in offered for option in own]
    assert {option.family for option in options}.isdisjoint({"look-alikes", "split-words"})
    split = [option for option in options if option.family in ("typos", "digits", "invisible")]
    assert all(is_for_training(option.edits[0]) for option in split) and (split or generator != "standard")


def test_a_held_out_family_is_refused(suite):
    proposer = {"name": "perturbation", "family": "look-alikes"}
    recipe = {"name": "recipe", "title": "r", "search": "ranked-greedy", "proposers": proposer}
    with pytest.raises(robench.InputError, match="held out"):
        robench.run(suite, trainer="online", generator=recipe)


def test_freelb_has_the_gradient_of_plain_transformers(pair, gradient):
    classifier, plain = pair
    for row in ROWS:
        ids, shift = classifier.tokenizer(*row.original, return_tensors="pt").input_ids, 0
        for _ in range(3):
            (vectors := plain.get_input_embeddings()(ids) + shift).retain_grad()
            loss = plain(inputs_embeds=vectors, labels=torch.tensor([tiny.LABELS.index(row.label)])).loss
            (loss / 3 / len(ROWS)).backward()
            shift = shift + 0.1 * vectors.grad / vectors.grad.norm()
    found = gradient(classifier, freelb(ROWS, steps=3, step_size=0.1, start_size=0))
    torch.testing.assert_close(found, gradient_of(plain), atol=1e-4, rtol=1e-3)
    assert not torch.allclose(gradient(classifier, freelb(ROWS, steps=3, step_size=0.1)), found, atol=1e-4)


def test_r_drop_is_plain_training_without_dropout_and_penalises_its_noise_with_it(pair, gradient, suite):
    classifier, _ = pair
    plain = gradient(classifier, clean(ROWS))
    torch.testing.assert_close(gradient(classifier, r_drop(ROWS, weight=5)), plain, atol=1e-4, rtol=1e-3)
    classifier.network.train()
    assert not torch.allclose(*(gradient(classifier, r_drop(ROWS, weight=weight)) for weight in (0, 5)), atol=1e-3)
    with pytest.raises(robench.InputError, match=r"needs training\.dropout"):
        robench.run(suite, trainer="r-drop", settings={"training.dropout": False})


def test_the_baselines_run_with_their_controls_and_defended_ones_are_marked(write_suite):
    names = ["online", "robench-2", "freelb", "r-drop", "normalise", "spell-check"]
    quick = {name: {"training": {"steps": 2, "batch_size": 4}} for name in names[:4]}
    results = robench.run(write_suite(**STANDARD, baseline_settings=quick), baseline=names)
    records = {record.name: record for record in results.records}
    by_id = {record.method_id: record for record in results.records}
    for name in names:
        method, control = records[name].method, by_id[records[name].control_id].method
        assert (control.defences, control.generator) == ([], None)
        assert (control.training, control.average) == (method.training, method.average)
        assert (f"{name} †" in str(results)) == bool(method.defences)
    assert records["normalise"].control_id == records["untrained"].method_id
    assert "A failure of the untrained model" in str(results)


def test_extra_rows_take_their_share_and_the_set_that_they_aim_at_is_given_apart(write_suite, write_csv):
    test = {"file": write_csv("other.csv", tiny.reviews(9, seed=7)), "text": "text", "label": "label"}
    lies = [(f"{text} Yes.", tiny.LABELS[label == "negative"]) for text, label in tiny.reviews(60, seed=8)]
    extra = {"lies": test | {"file": write_csv("lies.csv", lies), "aimed_at": "far"}}
    settings = {"tests.other": test, "extra_share": 0.9, "training.steps": 60, "training.learning_rate": 0.003}
    method = {"trainer": "plain", "extra": "lies"}
    results = robench.run(write_suite(extra=extra, method=method, attacks=[], agreement={"rows": 0}), settings=settings)
    _, control, trained = results.records
    assert control.method.extra is None and trained.control_id == control.method_id
    assert trained.totals["set:near"]["accuracy"] < 0.6 < 0.9 < control.totals["set:near"]["accuracy"]
    assert "Without far" in str(results) and "aimed at far" in str(results)


def trained_pairs(results):
    folder = robench.export(results.paths[-1], f"model-{results.records[-1].run_id}")
    return [json.loads(line) for line in (folder / "pairs.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("trainer", ["augment", "consistency"])
def test_only_inherited_labels_outlast_a_judges_rejection(write_suite, trainer):
    registry.judges.register("by-length")(
        lambda: Judge(lambda _, pairs: [len(one.original[0]) % 2 == 0 for one in pairs])
    )
    suite = write_suite(judge="by-length", attacks=[], agreement={"rows": 0})

    def parities(**settings):
        pairs = trained_pairs(robench.run(suite, trainer=trainer, settings={"sample": 30, **settings}))
        return {len(pair["original"][0]) % 2 for pair in pairs if pair["edited"]}

    assert parities(edit_labels="judged") == {0} and parities(edit_labels="inherited") == {0, 1}


def test_relabelled_edits_have_the_stronger_models_label(write_suite, model):
    suite = write_suite(relabeller=model, attacks=[], agreement={"rows": 0})
    results = robench.run(suite, settings={"edit_labels": "relabelled"})
    edits = trained_pairs(results)[10:]  # the victim itself relabels here, so every flip changes its label
    assert len(edits) == results.records[-1].rounds[0].outcomes["flipped"] > 0
    answers = tiny.plain_logits(model, [pair["original"] for pair in edits]).argmax(1)
    assert [pair["label"] for pair in edits] == [tiny.LABELS[index] for index in answers]
