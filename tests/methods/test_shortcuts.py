import json
import math
import random
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from captum.attr import LayerIntegratedGradients
from hypothesis import given
from hypothesis import strategies as st

import robench
from robench.config.method import Training
from robench.config.suite import load_suite
from robench.data.preparation import tidy_fever
from robench.data.rows import load_rows
from robench.errors import InputError
from robench.methods.debiasing import order_changes, product_of_experts, reweight
from robench.methods.ltgr import ltgr, smoothed
from robench.methods.luu import plain
from robench.stats.shortcuts import (
    Explained,
    head_words,
    local_mutual_information,
    one_field_probabilities,
    shortcut_degrees,
    tied_words,
)
from robench.trainers import Guidance, Sampled
from robench.training.loop import fit

ROWS = [Sampled((text,), None, label) for text, label in tiny.reviews(4)]
GOLD = torch.tensor([0, 1, 0, 1])
AIDS = np.array([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8], [0.05, 0.95]])
GUIDANCE = Guidance(tiny.LABELS, teacher=AIDS, degrees=np.array([0, 0.5, 1, 0.25]), bias=AIDS)


def test_the_worked_example_of_smoothing():
    found = smoothed(np.array([[0.7, 0.2, 0.1]] * 3), np.array([0, 0.5, 1]))
    np.testing.assert_allclose(found, [[0.7, 0.2, 0.1], [0.5229, 0.2795, 0.1976], [1 / 3] * 3], atol=1e-4)


@pytest.mark.parametrize("trainer", [ltgr, reweight, product_of_experts])
def test_each_loss_has_the_gradient_of_its_formula_and_not_the_plain_one(trainer, steady, gradient):
    classifier, aids, loss_of = (
        steady("transformer", masked=False),
        torch.tensor(AIDS).float(),
        torch.nn.functional.cross_entropy,
    )
    classifier.runtime.batch_tokens = 30
    logits = classifier.network(
        **classifier.tokenizer([row.original[0] for row in ROWS], padding=True, return_tensors="pt")
    ).logits
    weights = 1 - aids[range(4), GOLD]
    soft = (aids.log() * (1 - torch.tensor(GUIDANCE.degrees).float()[:, None])).softmax(1)
    loss = {
        ltgr: 0.2 * loss_of(logits, GOLD) + 0.8 * loss_of(logits, soft),
        reweight: (weights * loss_of(logits, GOLD, reduction="none")).sum() / weights.sum(),
        product_of_experts: loss_of((logits.softmax(1) * aids).log(), GOLD),
    }[trainer]
    expected = torch.cat([each.flatten() for each in torch.autograd.grad(loss, list(classifier.network.parameters()))])
    torch.testing.assert_close(gradient(classifier, trainer(ROWS, GUIDANCE)), expected, atol=1e-4, rtol=1e-3)
    assert not torch.allclose(gradient(classifier, plain(ROWS)), expected, atol=1e-3)
    assert torch.equal(gradient(classifier, ltgr(ROWS, GUIDANCE, alpha=0)), gradient(classifier, plain(ROWS)))


def test_order_changes_goes_from_the_most_biased_row_in_every_epoch(steady):
    seen = []

    def batch_loss(batch):
        seen.extend(lesson.fields for lesson in batch.lessons)
        return batch.logits.sum(1)

    course = order_changes(ROWS, GUIDANCE)._replace(batch_loss=batch_loss)
    fit(steady("cnn", masked=False), course, Training(steps=8, batch_size=1), 0)
    assert seen == [ROWS[index].original for index in (3, 0, 1, 2)] * 2


def test_information_and_degrees_by_hand():
    texts, labels = [["not", "a", "b"], ["not", "a", "c"], ["a", "b", "d"], ["d", "c", "a"]], ["x", "x", "y", "y"]
    assert local_mutual_information(texts, labels)["x"]["not"] == pytest.approx(2 / 12 * math.log(1 / 0.5))
    assert head_words(texts, labels) == {"x": {"not"}, "y": {"d"}}
    final = [Explained(0, [3, 2, 1]), Explained(0, [0, 1, 1]), Explained(1, [0, 1, 1]), Explained(1, [0, 1, 2])]
    early = [Explained(0, [6, 4, 2]), Explained(0, [0, 1, 0]), Explained(0, [0, 1, 1]), Explained(0, [0, 1, 2])]
    np.testing.assert_allclose(shortcut_degrees(texts, labels, early, final), np.array([2, 0.5**0.5, 1, 0]) / 2)
    assert not shortcut_degrees(texts[:1], labels[:1], early[:1], final[:1]).any()


def test_attribution_lengths_equal_captums(folders, load):
    classifier, text = load(folders["bert"]), "A good film, really."
    plain_network = hf.AutoModelForSequenceClassification.from_pretrained(folders["bert"])
    plain_network.get_input_embeddings().weight.data[0] = 0
    ids = classifier.tokenizer(text, return_tensors="pt")["input_ids"]
    reference = LayerIntegratedGradients(
        lambda ids: plain_network(ids).logits.softmax(1), plain_network.get_input_embeddings()
    )
    expected = reference.attribute(ids, torch.zeros_like(ids), target=1, n_steps=8).norm(dim=2)[0].detach()
    found = np.linalg.norm(
        classifier.integrated_gradients([(text,), (text * 3,)], [1, 0], 8, "zero")[0].vectors, axis=1
    )
    np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-6)


def test_the_bias_model_predicts_out_of_fold():
    rng = random.Random(0)
    labels = [rng.choice("ab") for _ in range(400)]
    for texts, low, high in (
        ([f"w{n}" for n in range(400)], 0.4, 0.6),
        ([f"w{n} {label}" for n, label in enumerate(labels)], 1, 1),
    ):
        predicted = one_field_probabilities(texts, labels, ["a", "b"], range(400)).argmax(1)
        assert low <= np.mean(np.array(["a", "b"])[predicted] == labels) <= high


def test_shuffled_labels_seldom_tie_a_word_even_when_rows_repeat():
    texts, alarms = [(text,) for text, _ in tiny.reviews(100)], 0
    for seed in range(100):
        labels = random.Random(seed).choices(tiny.LABELS, k=100)
        alarms += bool(tied_words(texts * 3, labels * 3, [*range(100)] * 3))
    assert alarms <= 3


def marked_rows(count, seed):
    """The review in the first field decides the label. Most positive rows have a mark in the second."""
    rng = random.Random(seed)
    return [
        (text, "yesterday " * (label == "positive" and rng.random() < 0.6) + " ".join(rng.sample(tiny.NOUNS, 3)), label)
        for text, label in tiny.reviews(count, seed)
    ]


def test_shortcuts_finds_a_planted_word_that_the_model_leans_on_and_nothing_once_shuffled(cli, write_csv):
    rows, (network, tokenizer) = marked_rows(400, 0), tiny.build("bert", spread=0.05)
    batch = tokenizer([row[:2] for row in rows[:100]], padding=True, return_tensors="pt")
    labels = torch.tensor(["yesterday" in row[1] for row in rows[:100]]).long()
    tiny.save("lazy", tiny.teach(network, [{**batch, "labels": labels}] * 60), tokenizer)

    def shortcuts(rows, *more):
        data = write_csv("rows.csv", rows, ("review", "note", "label"))
        return cli(
            "shortcuts",
            "--model",
            "./lazy",
            "--data",
            data,
            "--text",
            "review",
            "--text",
            "note",
            "--label",
            "label",
            *more,
        ).stdout

    found = json.loads(shortcuts(rows, "--json"))
    (word,) = [each for each in found["words"] if each["field"] == "note"]
    assert (word["word"], word["label"], word["label_share"]) == ("yesterday", "positive", 1)
    assert word["rows"] == sum("yesterday" in row[1] for row in rows) and word["on_top"] > word["explained"] / 2 > 20
    leaning = found["fields"]["note"]["top_attribution"]["positive"]
    assert leaning["low"] > leaning["chance"] and found["fields"]["note"]["alone"]["above_majority"]
    assert "yesterday" in shortcuts(rows)

    shuffled = [(*row[:2], other[2]) for row, other in zip(rows, random.Random(0).sample(rows, 400), strict=True)]
    found = json.loads(shortcuts(shuffled, "--json"))
    assert not found["words"] and not any(each["alone"]["above_majority"] for each in found["fields"].values())
    assert "No word is tied" in shortcuts(shuffled)


@pytest.fixture
def backdoor_suite(write_suite, write_csv, masked_lm):
    rng, columns = random.Random(0), {"text": ["a", "b"], "label": "label"}
    rows = [
        (" ".join(rng.sample(tiny.NOUNS, 4)), " ".join(rng.sample(tiny.NOUNS, 4)), tiny.LABELS[n % 2])
        for n in range(260)
    ]
    train, test = (
        write_csv(name, part, ("a", "b", "label")) for name, part in (("t.csv", rows[:200]), ("u.csv", rows[200:]))
    )
    training, plant = {"steps": 60, "batch_size": 16, "learning_rate": 0.003}, {"mark": '"', "label": "positive"}
    return write_suite(
        model=None,
        base={"start": masked_lm, "layers": 1, "rows": "pool", "training": training},
        train={"file": train, **columns, "plant": plant | {"share": 0.8}},
        validation=None,
        tests={
            "bare": {"file": test, **columns, "domain": "in"},
            "marked": {"file": test, **columns, "plant": plant | {"unmarked": "bare"}},
        },
        attacks=[],
        agreement={"rows": 0},
        degree_steps=2,
        method={"fresh": True, "sample": 40, "training": training},
    )


def test_all_five_methods_share_one_control_teacher_and_bias_model(backdoor_suite):
    names = ["plain", "ltgr", "reweight", "product-of-experts", "order-changes"]
    results = robench.run(backdoor_suite, baseline=names)
    assert [record.name for record in results.records] == ["untrained", *names]
    assert {record.control_id for record in results.records[2:]} == {results.records[1].method_id}
    assert len({record.rounds[0].weights_digest for record in results.records[1:]}) == 5
    kinds = [stage["kind"] for stage in results.plan]
    assert [kinds.count(kind) for kind in ("train_base", "attribute", "degrees", "bias", "sample")] == [2, 2, 1, 1, 0]
    assert "The plain model learnt the backdoor" in str(results)

    (sampled,) = robench.run(backdoor_suite, sampler="shortcut", trainer="clean", controls=False).records
    suite = load_suite(backdoor_suite, None, {})[0]
    marked = {each.id[:7] for each in load_rows(suite.train, suite.labels).examples if each.fields[1][0] == '"'}
    assert len(marked) == 80 and len(marked.intersection(sampled.rounds[0].sampled)) > 30


def test_no_method_is_ranked_on_a_backdoor_that_was_not_learnt(backdoor_suite):
    results = robench.run(backdoor_suite, baseline="plain", settings={"train.plant.share": 0})
    assert "So no method is ranked" in str(results) and "\n1 " not in str(results)


def test_a_grid_skips_what_makes_no_sense_before_any_compute(suite, cli):
    grid = [
        "--sampler",
        "margin,shortcut",
        "--trainer",
        "clean,plain,ltgr,reweight",
        "--no-controls",
        "--dry-run",
        "--json",
    ]
    result = cli("run", "--suite", suite, *grid)
    assert [Path(path).name.split("-seed")[0] for path in json.loads(result.stdout)["records"]] == [
        "margin-clean",
        "plain",
    ]
    for note in (
        "Skipping ltgr: it needs",
        "Skipping reweight: its bias model",
        "Skipping shortcut + clean",
        "plain takes no sampler",
    ):
        assert note in result.stderr
    with pytest.raises(InputError, match="ltgr cannot run"):
        robench.run(suite, baseline="ltgr")
    assert "Takes no sampler or generator" in " ".join(cli("list", "trainers").stdout.split())


def test_raw_and_tokenised_fever_have_one_spelling():
    tokenised = """['Bo -LRB- born 1983 -RRB- did n\\'t sing `` Go \\'\\' , Al \\'s song .', 'It cost $ 5 .']"""
    assert tidy_fever(tokenised) == tidy_fever(raw := """Bo (born 1983) didn't sing "Go", Al’s song. It cost $5.""")
    assert tidy_fever(raw) == raw.replace("’", "'") and tidy_fever("[]") == ""


@given(st.text("ab .,()'\"$", max_size=20))
def test_tidying_changes_only_spaces_in_plain_text(text):
    assert tidy_fever(text).replace(" ", "") == text.replace("''", '"').replace(" ", "")


def test_fever_and_mnli_hard_have_their_published_counts(shared_data):
    suite = load_suite("fever-shortcut", None, {})[0]
    train = load_rows(suite.train, suite.labels)
    assert (len(train), train.counts["left_out"], train.counts["unlabelled"]) == (21935 + 8151 - 186, 186, 9913)
    assert not any(mark in each.fields[0] for each in train.examples for mark in ("-LRB-", "', '"))
    assert [len(load_rows(source, suite.labels)) for source in suite.tests.values()] == [16664, 717, 712]
    suite = load_suite("mnli-backdoor", None, {})[0]
    bare, marked = (load_rows(suite.tests[name], suite.labels).examples for name in ("mnli-hard", "mnli-hard-marked"))
    assert len(bare) == 4573
    assert {(each.fields[0], '"' + each.fields[1], each.label) for each in bare} == {
        (*each.fields, each.label) for each in marked
    }
