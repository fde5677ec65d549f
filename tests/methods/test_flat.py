import json
from pathlib import Path

import pytest
import tiny
import torch

import robench
from robench.errors import InputError
from robench.methods.flat import adversarial, flat
from robench.methods.luu import plain
from robench.trainers import Sampled

ROWS = [
    Sampled(("A good film.",), ("A goodly movie.",), "positive"),
    Sampled(
        ("The story was awful and the play seemed poor.",), ("The story was bad and the play seemed poor.",), "negative"
    ),
    Sampled(("A fine song.",), None, "positive"),
]
NETWORKS = ["lstm", "cnn", "transformer"]


@pytest.mark.parametrize("kind", NETWORKS)
def test_with_the_mask_at_one_and_gamma_at_zero_flat_equals_adversarial(kind, steady, gradient):
    masked, bare = steady(kind), steady(kind, masked=False)
    masked.network.mask.train()
    expected = gradient(bare, adversarial(ROWS))
    assert not torch.allclose(gradient(masked, flat(ROWS, gamma=0), masked.network.inner), expected, atol=1e-4)
    masked.network.mask[-1].bias.data.copy_(torch.tensor([-50, 50]))
    torch.testing.assert_close(gradient(masked, flat(ROWS, gamma=0), masked.network.inner), expected)
    assert not torch.allclose(gradient(bare, plain(ROWS)), expected, atol=1e-4)


@pytest.mark.parametrize("kind", NETWORKS)
def test_the_entropy_and_importance_terms_send_their_formulas_gradient_to_the_mask(kind, steady, gradient):
    classifier = steady(kind)
    network, mask = classifier.network, classifier.network.mask

    def keep(fields):
        return mask(
            network.base_model.embeddings(input_ids=classifier.tokenizer(*fields, return_tensors="pt")["input_ids"])
        )[0].softmax(1)[:, 1]

    def expected(loss):
        return torch.cat([each.flatten() for each in torch.autograd.grad(loss / len(ROWS), list(mask.parameters()))])

    assert classifier.tokenizer.tokenize("goodly") == ["good", "##l", "##y"]
    (first, edited), (second, other) = ((keep(row.original), keep(row.edited)) for row in ROWS[:2])
    gaps = (first[2] - edited[2:5].max()).abs() + (first[3] - edited[5]).abs() + (second[4] - other[4]).abs()
    texts = [fields for row in ROWS for fields in row[:2] if fields]
    entropy = sum(torch.distributions.Bernoulli(keep(fields)).entropy().mean() for fields in texts)
    neither = gradient(classifier, flat(ROWS, beta=0, gamma=0), mask)
    for course, term in ((flat(ROWS, beta=0, gamma=2), 2 * gaps), (flat(ROWS, beta=2, gamma=0), -2 * entropy)):
        wanted = expected(term)
        assert wanted.abs().max() > 1e-3
        torch.testing.assert_close(gradient(classifier, course, mask) - neither, wanted, atol=1e-5, rtol=1e-3)


def test_a_flat_run_keeps_its_mask_and_reports_both_kinds_of_pairs(write_suite, masked_lm, cli, reviews):
    training = {"steps": 30, "learning_rate": 0.005, "batch_size": 16}
    suite = write_suite(
        model=None,
        base={"start": masked_lm, "network": "lstm", "rows": "pool", "training": training},
        attacks=["guided", "deepwordbug"],
        agreement={
            "rows": 6,
            "explainer": ["integrated-gradients", {"name": "lime", "samples": 20}],
            "top_k": [3, 1],
            "on_attack": True,
        },
        method={
            "sampler": "random",
            "generator": "guided",
            "rounds": 2,
            "sample": 8,
            "training": training | {"steps": 5},
        },
    )
    results = robench.run(suite, trainer=["adversarial", "flat"])
    _, control, with_attacks, masked_control, with_masks = results.records
    assert (control.name, with_attacks.control_id) == ("plain", control.method_id)
    assert (masked_control.name, with_masks.control_id) == ("word-masks", masked_control.method_id)
    assert [(len(each.sampled), each.steps) for each in with_masks.rounds] == [(8, 5)] * 2 and with_masks.rounds[
        1
    ].edits_trained_on
    assert sum(stage["kind"] == "train_base" for stage in results.plan) == 2
    on_attack, attack = (
        with_masks.outcomes["agreement on attack:integrated-gradients"],
        with_masks.outcomes["attack:guided"],
    )
    counted = ((attack["gold"] == attack["predicted"]) & (attack["edits"] > 0))[:6]
    assert [each is not None for each in on_attack.other_k[1]] == counted.tolist() and counted.any()
    assert set(on_attack.other_k[1]) <= {0, 1, None}
    page = results.leaderboard.read_text()
    assert page.count("| Kendall tau | Top 1 | Top 3 |") == 4 and "alone count as unseen: deepwordbug." in page

    robench.export(results.paths[-1], "flat")
    assert json.loads(Path("flat/config.json").read_text())["design"]["kind"] == "masked"
    again = robench.evaluate("./flat", suite=suite).record
    assert {name: again.totals[name] for name in again.totals if name != "transfer"} == {
        name: totals for name, totals in with_masks.totals.items() if name != "transfer"
    }


def test_flat_and_its_control_start_from_the_same_weights(write_suite, masked_lm):
    base = {"start": masked_lm, "network": "lstm", "rows": "pool", "training": {"steps": 5}}
    suite = write_suite(model=None, base=base, agreement={"rows": 0})
    standing_still = {"training.learning_rate": 1e-30, "training.weight_decay": 0, "trainer.beta": 0.2}
    _, *paths = robench.run(suite, trainer="flat", settings=standing_still).paths
    control, method = (robench.load(robench.export(path, path.stem))(["A good film."]) for path in paths)
    assert (control == method).all()


def test_flat_takes_a_trained_checkpoint_but_no_decoder(write_suite, folders):
    (record,) = robench.run(write_suite(), trainer="flat", controls=False).records
    assert record.rounds[0].edits_trained_on and record.model_labels == tiny.LABELS
    with pytest.raises(InputError, match="flat does not work with a model of the type 'gpt2'"):
        robench.run(write_suite(model=folders["gpt2"]), trainer="flat")
