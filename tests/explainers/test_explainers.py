import numpy as np
import pytest
import tiny
import torch
import transformers as hf
from captum._utils.models.linear_model import SkLearnRidge
from captum.attr import LayerIntegratedGradients, Lime
from captum.attr._core.lime import get_exp_kernel_similarity_function
from scipy.stats import spearmanr

from robench.explainers import Question
from robench.explainers.attention import attention
from robench.explainers.integrated_gradients import integrated_gradients, transformers_interpret
from robench.explainers.lime import kept_words, lime
from robench.stats.agreement import agreement
from robench.text.words import words

TEXTS = [("The film didn't seem unbelievably good",), ("A poor story, with a lovely song", "We found it awful")]


def ask(fields, target=1):
    return Question(fields, target, [word.span for word in words(fields)])


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
@pytest.mark.parametrize("first", TEXTS)
def test_the_path_ends_at_the_plain_logits_and_attributions_are_complete(folders, name, first, load):
    texts = [first, tuple(text[:12] for text in first)]
    classifier = load(folders[name])
    inputs = classifier.tensors(classifier.encoder.encode(texts))
    ends = classifier.forward_from(inputs, classifier.table(inputs["input_ids"]))
    np.testing.assert_allclose(ends, tiny.plain_logits(folders[name], texts), atol=2e-4)
    for found, fields in zip(integrated_gradients(classifier, [*map(ask, texts)], steps=300), texts, strict=True):
        assert found.completeness_error < 0.02 * np.abs(found.scores).sum() and len(found.scores) == len(words(fields))


@pytest.mark.parametrize("name", ["bert", "roberta"])
@pytest.mark.parametrize("fields", TEXTS)
def test_equal_to_captum(folders, name, fields, load):
    classifier = load(folders[name])
    plain = type(classifier.network).from_pretrained(folders[name])
    inputs = classifier.tokenizer(*fields, return_tensors="pt", return_special_tokens_mask=True)
    ids, special = inputs.pop("input_ids"), inputs.pop("special_tokens_mask").bool()

    def probability(batch):
        return plain(batch, **{key: value.expand_as(batch) for key, value in inputs.items()}).logits.softmax(1)[:, 1]

    baseline = torch.where(special, ids, classifier.tokenizer.pad_token_id)
    pieces = LayerIntegratedGradients(probability, plain.get_input_embeddings()).attribute(ids, baseline, n_steps=16)
    tokens = classifier.encoder.encode([fields])[0].spans
    expected = tokens.pool(pieces[0].sum(-1).detach().numpy(), ask(fields).spans)
    np.testing.assert_allclose(integrated_gradients(classifier, [ask(fields)], steps=16)[0].scores, expected, atol=1e-4)


def test_ranks_agree_with_transformers_interpret_on_a_pretrained_model(load):
    pytest.importorskip("transformers_interpret")
    classifier = load("distilbert/distilbert-base-uncased-finetuned-sst-2-english")
    questions = [ask((text,), tiny.LABELS.index(label)) for text, label in tiny.reviews(3)]
    ours, theirs = integrated_gradients(classifier, questions, steps=50), transformers_interpret(classifier, questions)
    assert min(spearmanr(a.scores, b.scores).statistic for a, b in zip(ours, theirs, strict=True)) >= 0.99


def test_words_past_the_length_get_no_score(folders, load):
    (found,) = integrated_gradients(load(folders["bert"], max_length=8), [ask(("good film " * 300,))], steps=2)
    assert np.isfinite(found.scores).tolist() == [True] * 6 + [False] * 594


def test_agreement_by_hand():
    # Of the six pairs of positions, five are concordant and one is discordant.
    assert agreement(np.array([4, 3, 2, 1.0]), np.array([4, 2, 3, 1.0]), 2) == pytest.approx((4 / 6, 0.5))
    assert agreement(np.array([1.0, np.nan]), np.array([2.0, 1.0]), 5) == (None, 1.0)


def test_lime_equals_captums_on_the_same_copies(model, load):
    text = "My friend saw this good film yesterday"
    parts, classifier = text.split(), load(model)
    question = Question((text,), 1, [word.span for word in words((text,))])
    masks = iter(torch.tensor(kept_words(len(parts), 60)).float())

    def probability(mask):
        copy = " ".join(word for word, kept in zip(parts, mask[0], strict=True) if kept)
        return torch.tensor(tiny.plain_logits(model, [(copy,)])).softmax(1)[:, 1]

    reference = Lime(
        probability,
        SkLearnRidge(alpha=1),
        get_exp_kernel_similarity_function("cosine", kernel_width=0.25),
        perturb_func=lambda *_, **__: next(masks)[None],
    )
    expected = reference.attribute(torch.ones(1, len(parts)), n_samples=60)[0]
    other = Question(("",), 0, [])
    found, empty = lime(classifier, [question, other], samples=60)
    np.testing.assert_allclose(found.scores, expected, atol=1e-4)
    assert parts[found.scores.argmax()] == "good" and not len(empty.scores)


def test_lime_leaves_out_what_the_model_does_not_see(model, load):
    fields = ("good film " * 50,)
    (found,) = lime(load(model), [Question(fields, 1, [word.span for word in words(fields)])], samples=5)
    assert np.isnan(found.scores).tolist() == [False] * 62 + [True] * 38


@pytest.mark.parametrize("name", ["bert", "roberta", "distilbert", "deberta-v2"])
def test_attention_equals_that_of_plain_transformers(folders, name, load):
    classifier, fields = load(folders[name]), ("film",)
    plain = hf.AutoModelForSequenceClassification.from_pretrained(folders[name], attn_implementation="eager")
    paid = plain(**classifier.tokenizer(*fields, return_tensors="pt"), output_attentions=True).attentions[-1]
    before = classifier.logits([fields])
    questions = [Question(each, 0, [word.span for word in words(each)]) for each in (fields, ("A good long story.",))]
    assert attention(classifier, questions)[0].scores[0] == pytest.approx(
        paid[0, :, 0, 1:-1].mean(0).sum().item(), abs=1e-5
    )
    np.testing.assert_array_equal(classifier.logits([fields]), before)
