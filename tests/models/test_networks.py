import json
from pathlib import Path

import numpy as np
import pytest
import tiny
import torch
import transformers as hf

import robench
from robench.errors import InputError
from robench.explainers import Question
from robench.explainers.integrated_gradients import integrated_gradients
from robench.models.checkpoints import VectorFile, find_checkpoint
from robench.models.starts import new_network
from robench.text.vectors import read_vectors
from robench.text.words import words

TEXTS = [(text,) for text, _ in tiny.reviews(6)] + [("",), ("good",)]


@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(("start", "kind"), tiny.NETWORKS)
def test_each_network_ignores_padding_reopens_the_same_and_can_be_explained(
    folders, start, kind, masked, tmp_path, new_classifier
):
    classifier = new_classifier(folders[start], kind, masked)
    alone = np.concatenate([classifier.logits([text]) for text in TEXTS])
    together = classifier.forward(classifier.tensors(classifier.encoder.encode(TEXTS)))
    np.testing.assert_allclose(together, alone, atol=1e-4)
    classifier.save(tmp_path / "saved")
    assert str(Path(folders[start]).parent) not in (tmp_path / "saved/config.json").read_text()
    opened = robench.load(tmp_path / "saved")
    assert opened.labels == tiny.LABELS
    np.testing.assert_allclose(opened([text for (text,) in TEXTS]), torch.tensor(alone).softmax(1), atol=1e-5)
    question = Question(TEXTS[0], 0, [word.span for word in words(TEXTS[0])])
    (found,) = integrated_gradients(opened.classifier, [question], steps=200)
    assert found.completeness_error < 0.005 and np.abs(found.scores).min() > 0


def test_the_cnn_and_the_lstm_head_equal_torchs_own_layers(folders, new_classifier):
    cnn = new_classifier(folders["bert"], "cnn")
    inputs = cnn.tensors(cnn.encoder.encode(TEXTS[:1]))
    vectors, found = cnn.network.embeddings(inputs["input_ids"]).transpose(1, 2), []
    for width, layer in zip((3, 4, 5), cnn.network.filters, strict=True):
        kernel = layer.weight.reshape(200, width, -1).transpose(1, 2)
        found.append(torch.conv1d(torch.nn.functional.pad(vectors, (0, width - 1)), kernel, layer.bias).relu().amax(2))
    torch.testing.assert_close(cnn.forward(inputs), cnn.network.head(torch.cat(found, 1)))

    network = new_classifier(folders["bert"], "bilstm-head").network
    both = torch.nn.LSTM(32, 150, batch_first=True, bidirectional=True)
    both.load_state_dict(network.ahead.state_dict() | {f"{k}_reverse": v for k, v in network.back.state_dict().items()})
    expected = network.head(both(network.base_model(**inputs).last_hidden_state)[0].amax(1))
    torch.testing.assert_close(network(**inputs).logits, expected)


def test_the_mask_scales_the_embedding_block_and_plain_transformers_refuses_the_network(
    folders, tmp_path, new_classifier
):
    masked, plain = (new_classifier(folders["bert"], "transformer", each) for each in (True, False))
    assert np.abs(masked.logits(TEXTS) - plain.logits(TEXTS)).max() > 0.01
    keep = lambda _, __, block: block * masked.network.mask(block).softmax(2)[..., 1:]  # noqa: E731
    with plain.network.bert.embeddings.register_forward_hook(keep):
        np.testing.assert_allclose(masked.logits(TEXTS), plain.logits(TEXTS), atol=1e-5)
    masked.save(tmp_path / "flat")
    with pytest.raises(ValueError, match="robench"):
        hf.AutoModelForSequenceClassification.from_pretrained(tmp_path / "flat")


def test_the_lowest_layers_keep_their_pretrained_weights(folders):
    for name in ("bert", "distilbert"):
        whole, low = (
            new_network(find_checkpoint(folders[name]), "transformer", each, tiny.LABELS, [])[0] for each in (None, 1)
        )
        assert len(low.state_dict()) < len(whole.state_dict())
        assert all(torch.equal(value, whole.state_dict()[key]) for key, value in low.state_dict().items())


def test_vectors_from_a_file_stay_frozen_and_as_they_are(write_suite):
    rng, known = np.random.default_rng(0), [*tiny.NOUNS, "splendid"]
    vectors = {word: rng.normal(size=4) for word in known}
    vectors |= {
        word: rng.normal(size=4) / 4 + sign
        for sign, label in zip((-1, 1), tiny.LABELS, strict=True)
        for word in tiny.ADJECTIVES[label]
    }
    Path("vectors.txt").write_text("".join(f"{word} {' '.join(map(str, row))}\n" for word, row in vectors.items()))
    recipe = {"start": "vectors.txt", "network": "cnn", "training": {"steps": 40, "learning_rate": 0.005}}
    results = robench.run(write_suite(model=None, base=recipe), baseline="clean-control", controls=False)
    assert results.records[0].totals["set:near"]["accuracy"] == 1
    assert "CNN on the word vectors of vectors.txt" in str(results)
    opened = robench.load(robench.export(results.paths[0], "out")).classifier
    assert "library_name" not in Path("out/README.md").read_text()
    (ids,) = opened.tensors(opened.encoder.encode([("Splendid",)]))["input_ids"]
    np.testing.assert_allclose(opened.network.get_input_embeddings()(ids)[0].cpu(), vectors["splendid"], rtol=1e-6)
    with pytest.raises(InputError, match="fewer than a tenth"):
        new_network(VectorFile("v", Path("vectors.txt"), ""), "lstm", None, tiny.LABELS, [("ein guter Text",)])
    assert json.loads(Path("out/config.json").read_text())["design"]["kind"] == "cnn"


def test_files_of_vectors_as_they_are_published():
    Path("v.txt").write_bytes(b"\xef\xbb\xbf3 2\r\ngood 1 0 \r\n\r\n. . .\t0\t1\r\n7 2 2")
    assert {word: row.tolist() for word, row in read_vectors(Path("v.txt")).items()} == {
        "good": [1, 0],
        ". . .": [0, 1],
        "7": [2, 2],
    }
    for line in ("bad 1", "bad 1 2 3", "bad 1 nan", "bad 0,5 1"):
        Path("v.txt").write_text(f"good 1 0\n{line}\n")
        with pytest.raises(InputError, match="line 2 is not a word"):
            read_vectors(Path("v.txt"))
