import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import peft
import pytest
import tiny
import torch
import transformers as hf
from hypothesis import given
from hypothesis import strategies as st

from robench.errors import InputError
from robench.models import kernels
from robench.models.checkpoints import class_names, find_checkpoint
from robench.models.kernels import use_onednn
from robench.models.masked_lm import MaskedLM
from robench.models.packed import dropout
from robench.models.runtime import Runtime
from robench.models.sentence_encoder import SentenceEncoder
from robench.text.edits import Gap
from robench.text.words import words


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_an_empty_text_works(folders, name, load):
    assert np.isfinite(load(folders[name]).logits([("",), ("plain",), ("", "")])).all()


def test_what_the_model_sees_ends_where_truncation_does(folders, load):
    classifier = load(folders["bert"], max_length=8)
    assert classifier.seen([("good film " * 9,), ("good film " * 3,), ("good " * 20, "bad film")]) == [
        ((0, 0, 29),),
        ((0, 0, 30),),
        ((0, 0, 14), (1, 0, 8)),
    ]


@pytest.mark.parametrize("name", tiny.ARCHITECTURES)
def test_the_slope_is_the_gradient_of_the_margin(folders, name, load):
    classifier, text = load(folders[name]), ("We found the film good",)
    (slope,) = classifier.gradients([text], [1])
    last = words(text)[-1].span
    (piece,) = slope.tokens.inside(last)
    row = classifier.network.get_input_embeddings().weight[classifier.encoder.encode([text])[0].ids[piece]]
    direction, margins = torch.tensor(slope.gradients[piece]) / slope.norm(last), []
    for step in (1e-3, -2e-3):
        row += step * direction
        margins.append(np.diff(classifier.logits([text])[0])[0])
    assert (margins[0] - margins[1]) / 2e-3 == pytest.approx(slope.norm(last), rel=0.03)


@pytest.mark.parametrize("name", ["bert", "roberta", "distilbert"])
def test_the_masked_lm_equals_the_plain_one_and_runs_its_head_at_the_mask_only(tmp_path, name):
    plain, tokenizer = tiny.build(name, hf.AutoModelForMaskedLM)
    ours = MaskedLM(find_checkpoint(tiny.save(tmp_path / "m", plain, tokenizer)), Runtime.choose("cpu"))
    widths = []
    ours.network.get_output_embeddings().register_forward_hook(lambda _, __, output: widths.append(output.shape[1]))
    filled, _ = ours.fill([Gap("The film was ", " and long.", 5), Gap("A ", "", 5)])
    inputs = tokenizer(f"The film was{' ' * (name != 'roberta')}{tokenizer.mask_token} and long.", return_tensors="pt")
    expected = plain(**inputs).logits[inputs["input_ids"] == tokenizer.mask_token_id][0].softmax(0)
    assert set(widths) == {1} and len(filled) == 5
    for word, probability in filled:
        (token,) = tokenizer(" " + word, add_special_tokens=False)["input_ids"]
        assert probability == pytest.approx(expected[token].item(), rel=1e-3)


def test_sentence_vectors_do_not_depend_on_padding(masked_lm):
    encoder = SentenceEncoder(find_checkpoint(masked_lm), Runtime.choose("cpu"))
    together = encoder.embed(["good", "the film was really long"])
    np.testing.assert_allclose(together[0], encoder.embed(["good"])[0], atol=1e-5)
    np.testing.assert_allclose(np.linalg.norm(together, axis=1), 1, atol=1e-5)


@pytest.mark.skipif(not torch.backends.mkldnn.is_available(), reason="needs oneDNN")
@pytest.mark.parametrize("trainable", [False, True])
def test_onednn_gives_the_default_kernels_values_and_gradients(trainable):
    results = []
    for swap in (lambda layer: None, use_onednn):
        torch.manual_seed(0)
        layer, inputs = torch.nn.Linear(16, 24).requires_grad_(trainable), torch.randn(3, 7, 16, requires_grad=True)
        swap(layer)
        output = layer(inputs[:, ::2])
        output.sin().sum().backward()
        results.append([output, inputs.grad, layer.weight.grad, layer.bias.grad])
    torch.testing.assert_close(*results)


def test_kernels_that_torch_no_longer_has_are_not_used(monkeypatch):
    monkeypatch.setattr(kernels, "_product", lambda *_: torch.ops.mkldnn.no_such_operation())
    assert not kernels.onednn_works()


@given(st.lists(st.integers(1, 600)), st.booleans())
def test_batches_hold_each_text_once_within_the_token_budget(lengths, padding):
    batches = Runtime(torch.device("cpu"), "fp32", 512).batches(
        lengths, [(0 if padding else each,) for each in lengths]
    )
    assert sorted(index for batch in batches for index in batch) == list(range(len(lengths)))
    for own in ([lengths[index] for index in batch] for batch in batches):
        assert (len(own) == 1 or len(own) * max(own) <= 512) and (padding or len(set(own)) == 1)


def test_running_out_of_memory_gives_smaller_batches_and_the_same_logits(model, load):
    classifier, texts = load(model), [(text,) for text, _ in tiny.reviews(40)]
    expected, most_tokens = classifier.logits(texts), 100

    def small_device(_, __, inputs):
        if inputs["input_ids"].numel() > most_tokens:
            raise torch.OutOfMemoryError

    classifier.network.register_forward_pre_hook(small_device, with_kwargs=True)
    np.testing.assert_allclose(classifier.logits(texts), expected, atol=1e-5)
    assert classifier.runtime.batch_tokens == 64
    most_tokens = 1
    with pytest.raises(InputError, match="out of memory on a single text"):
        classifier.logits(texts)


@pytest.mark.parametrize("precision", ["fp32", "bf16", "fp16"])
@pytest.mark.parametrize("device", ["cpu", "cuda", "mps"])
def test_every_device_and_precision_gives_the_same_predictions(model, device, precision, load):
    if device != "cpu" and not getattr(torch, device).is_available():
        pytest.skip(f"needs a {device} device")
    texts = [(text,) for text, _ in tiny.reviews(20)]
    classifier = load(model, Runtime.choose(device, precision))
    np.testing.assert_allclose(classifier.logits(texts), tiny.plain_logits(model, texts), atol=0.1)
    assert classifier.gradients(texts[:1], [0])[0].gradients.any()
    assert classifier.runtime.describe()["precision"] == precision


@pytest.mark.parametrize("name", ["bert", "roberta", "distilbert", "gpt2"])
def test_a_lora_adapter_on_a_model_without_a_head(tmp_path, name, load):
    base = tiny.save(tmp_path / "base", *tiny.build(name, hf.AutoModelForCausalLM if name == "gpt2" else hf.AutoModel))
    network = hf.AutoModelForSequenceClassification.from_pretrained(base, id2label=dict(enumerate("abc")))
    targets = {"distilbert": ["q_lin"], "gpt2": ["c_attn"]}.get(name, ["query"])
    lora = peft.LoraConfig(
        task_type="SEQ_CLS", init_lora_weights=False, target_modules=targets, fan_in_fan_out=name == "gpt2"
    )
    adapted = peft.get_peft_model(network, lora).eval()
    adapted.save_pretrained(tmp_path / "adapter")
    expected = adapted(**hf.AutoTokenizer.from_pretrained(base)("a good film", return_tensors="pt")).logits
    np.testing.assert_allclose(load(tmp_path / "adapter").logits([("a good film",)]), expected.detach(), atol=2e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "no trained classification head"),
        ({"architectures": ["BertForSequenceClassification"]}, "it lacks .*classifier"),
        ({"architectures": None, "problem_type": "multi_label_classification"}, "multi-label"),
        ({"architectures": None, "problem_type": "regression"}, "give a score"),
    ],
)
def test_what_is_not_a_trained_classifier_is_refused(tmp_path, change, message, load):
    config = Path(tiny.save(tmp_path / "m", *tiny.build("bert", hf.AutoModelForMaskedLM))) / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=message):
        class_names(find_checkpoint(str(config.parent)))
        load(config.parent)


def test_our_dropout_drops_its_share_and_keeps_the_mean():
    dropped = dropout(torch.ones(1000, 333), 0.1)
    assert (dropped == 0).float().mean() == pytest.approx(0.1, abs=0.003) and dropped.mean() == pytest.approx(
        1, abs=0.003
    )


@pytest.mark.parametrize("name", ["bert", "roberta", "deberta-v2", "gpt2"])
def test_quick_scores_have_the_winners_of_the_exact_ones_even_at_a_tie(folders, load, name):
    classifier, texts = load(folders[name]), [(text,) for text, _ in tiny.reviews(600)]
    head, gaps = list(classifier.network.modules())[-1], np.diff(classifier.logits(texts))
    if getattr(head, "bias", None) is not None:  # half of the rows on each side, many of them close
        head.bias.data[1] -= np.median(gaps) + 1e-4
    assert (classifier.scorer(texts[:16])(texts).argmax(1) == classifier.logits(texts).argmax(1)).all()


@pytest.mark.parametrize("buckets", [-1, 64])
def test_deberta_answers_the_same_from_the_near_positions_alone(tmp_path, load, buckets):
    network, tokenizer = tiny.build("deberta-v2")
    network.config.update({"pos_att_type": ["p2c", "c2p"], "position_buckets": buckets, "norm_rel_ebd": "layer_norm"})
    folder = tiny.save(tmp_path / "model", type(network)(network.config), tokenizer)
    for texts in ([("a good film",)], [("a film " * 14,)], [("a good film " * 20,)]):
        np.testing.assert_allclose(load(folder).logits(texts), tiny.plain_logits(folder, texts), atol=1e-4)


def test_a_huge_timeout_for_the_hub_stops_no_download(tmp_path):
    script = "from robench.models.checkpoints import download; print(download('distilbert/distilgpt2', False))"
    environment = os.environ | {"HF_HUB_ETAG_TIMEOUT": "1500000000", "HF_HUB_CACHE": str(tmp_path / "hub")}
    folder = subprocess.check_output([sys.executable, "-c", script], env=environment, text=True).strip()
    assert Path(folder, "config.json").exists()
