"""A prediction is what `model(**tokenizer(text, truncation=True))` gives, with all that the checkpoint saved."""

import json
import string
from pathlib import Path

import architectures
import numpy as np
import peft
import pytest
import tiny
import torch
import transformers as hf

import robench
from robench.config.method import Training
from robench.errors import InputError
from robench.models import Differentiable
from robench.models.checkpoints import class_names, find_checkpoint
from robench.models.gradients import classifier_of
from robench.models.kernels import onednn_works, use_onednn
from robench.models.loading import load_classifier_network, load_tokenizer
from robench.models.runtime import Runtime
from robench.trainers import Course, Lesson
from robench.training.loop import fit

TYPES = (
    *("bert", "roberta", "xlm-roberta", "distilbert", "albert", "electra", "mpnet", "deberta", "deberta-v2"),
    *("modernbert", "longformer", "big_bird", "xlnet", "funnel", "convbert", "canine", "bart", "mbart", "t5"),
    *("gpt2", "opt", "bloom", "llama", "qwen2", "gemma3", "qwen3_5"),
)
TEXTS = [
    ("The film was good, and the story was really awful!",),
    ("a good film, a poor show",),
    ("a [MASK] <mask> film [SEP] </s> <pad> <e1> very </e1> good [PAD]",),
    ("a good film" + " " * 3000 + "très 😀 好, but a terrible end",),
    ("a long story, " * 300 + "and a terrible end",),
    ("The film was good.", "It was a bad show."),
    ("a long story " * 400, "a poor show " * 500),
]


def classifier_in(folder, trainable=False):
    checkpoint = find_checkpoint(str(folder))
    parts = load_classifier_network(checkpoint), load_tokenizer(checkpoint)
    return classifier_of(*parts, class_names(checkpoint), Runtime.choose("cpu"), trainable=trainable)


def reference(folder):
    is_adapter = (Path(folder) / "adapter_config.json").exists()
    auto_class = peft.AutoPeftModelForSequenceClassification if is_adapter else hf.AutoModelForSequenceClassification
    return auto_class.from_pretrained(folder).eval(), hf.AutoTokenizer.from_pretrained(folder)


def plain_logits(network, tokenizer, texts):
    with torch.no_grad():
        return torch.cat([network(**tokenizer(*text, truncation=True, return_tensors="pt"))[0] for text in texts])


def plain_gradient(network, tokenizer, text):
    """Of the margin of class 1. A decoder reads the text too, so there the table itself is perturbed."""
    inputs = tokenizer(*text, return_tensors="pt")
    table = network.get_input_embeddings()
    if network.config.is_encoder_decoder:
        (gradient,) = torch.autograd.grad(network(**inputs)[0].diff().sum(), table.weight)
        return gradient[inputs["input_ids"][0]] / getattr(table, "embed_scale", 1)
    if network.config.model_type == "longformer":  # which makes this from the ids
        inputs["global_attention_mask"] = torch.eye(1, inputs["input_ids"].shape[1]).long()
    vectors = table(inputs.pop("input_ids")).detach().requires_grad_()
    return torch.autograd.grad(network(inputs_embeds=vectors, **inputs)[0].diff().sum(), vectors)[0][0]


def check(folder, texts=TEXTS):
    classifier, (network, tokenizer) = classifier_in(folder), reference(folder)
    np.testing.assert_allclose(classifier.logits(texts), plain_logits(network, tokenizer, texts), atol=5e-4)

    if isinstance(classifier, Differentiable):
        text = ("We found the meal poor",)
        slope, _ = classifier.gradients([text, TEXTS[0]], [1, 1])
        expected = plain_gradient(network, tokenizer, text).numpy()
        words = slice(1, len(expected) - 1)
        assert np.abs(expected[words]).max() > 0
        np.testing.assert_allclose(slope.gradients[words], expected[words], atol=2e-3 * np.abs(expected).max())

    trainee = classifier_in(folder, trainable=True)
    if onednn_works():  # whichever processor this is
        use_onednn(trainee.network)
    lessons = [Lesson(text, trainee.labels[0]) for text in texts[:3]]
    fit(trainee, Course(lessons), Training(steps=1, warmup_steps=0, learning_rate=1e-3), 0)
    trainee.network.eval()
    trainee.save(Path("trained"))
    after = trainee.logits(texts[:2])
    assert not np.allclose(after, classifier.logits(texts[:2]), atol=1e-6)
    np.testing.assert_allclose(plain_logits(*reference("trained"), texts[:2]), after, atol=5e-4)


@pytest.mark.parametrize("model_type", TYPES)
def test_each_architecture(model_type):
    check(tiny.save("m", *architectures.build(model_type)))


ADAPTERS = {
    "lora": lambda: peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False),
    "dora": lambda: peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False, use_dora=True),
    "ia3": lambda: peft.IA3Config(task_type="SEQ_CLS", init_ia3_weights=False),
    "prompt-tuning": lambda: peft.PromptTuningConfig(task_type="SEQ_CLS", num_virtual_tokens=4),
    "p-tuning": lambda: peft.PromptEncoderConfig(task_type="SEQ_CLS", num_virtual_tokens=4, encoder_hidden_size=16),
    "added-token": lambda: peft.LoraConfig(task_type="SEQ_CLS", init_lora_weights=False),
}


@pytest.mark.parametrize("kind", ADAPTERS)
def test_each_adapter_on_a_base_without_a_head(kind, tmp_path):
    network, tokenizer = architectures.build("bert")
    network = hf.AutoModelForSequenceClassification.from_pretrained(tiny.save(tmp_path / "b", network.bert, tokenizer))
    if kind == "added-token":
        tokenizer.add_tokens(["<e1>"])
        network.resize_token_embeddings(len(tokenizer))
    check(tiny.save("m", peft.get_peft_model(network, ADAPTERS[kind]()), tokenizer))


def with_markers(network, tokenizer):
    tokenizer.add_special_tokens({"additional_special_tokens": ["<e1>", "</e1>", "very"]})
    network.resize_token_embeddings(len(tokenizer))


def saved(file, **settings):
    def change(folder):
        path = Path(folder) / file
        path.write_text(json.dumps(json.loads(path.read_text()) | settings))

    return change


@pytest.mark.parametrize(
    ("model_type", "change"),
    [
        ("bert", saved("tokenizer_config.json")),
        ("bert", saved("tokenizer_config.json", split_special_tokens=True)),
        ("bert", saved("tokenizer_config.json", truncation_side="left")),
        ("bert", saved("tokenizer_config.json", do_lower_case=False, model_max_length=17)),
        ("bert", saved("tokenizer_config.json", model_input_names=["input_ids"])),
        ("roberta", saved("tokenizer_config.json", add_prefix_space=True)),
        ("gpt2", saved("tokenizer_config.json", padding_side="left", truncation_side="left")),
        ("gpt2", saved("config.json", pad_token_id=None)),
        ("llama", saved("config.json", pad_token_id=None, max_position_embeddings=32)),
        ("bert", saved("config.json", return_dict=False)),
        ("bert", saved("config.json", architectures=["MyClassifier"])),
    ],
)
def test_each_setting_of_a_tokenizer_with_entity_markers(model_type, change):
    network, tokenizer = architectures.build(model_type)
    with_markers(network, tokenizer)
    change(tiny.save("m", network, tokenizer))
    check("m")


@pytest.fixture
def slow_model():
    Path("vocabulary.txt").write_text("".join(f"{letter} 1\n{letter}@@ 1\n" for letter in string.ascii_letters))
    Path("merges.codes").write_text("q z 1\n")
    tokenizer = hf.BertweetTokenizer("vocabulary.txt", "merges.codes", model_max_length=64)
    config = hf.RobertaConfig(vocab_size=len(tokenizer), initializer_range=0.2, **tiny.SIZE)
    config.id2label = dict(enumerate(tiny.LABELS))
    return tiny.save("slow", hf.RobertaForSequenceClassification(config), tokenizer)


def test_a_slow_tokenizer(slow_model):
    check(slow_model)


def test_the_tokens_of_a_slow_tokenizer_are_found_in_the_text(slow_model):
    classifier = classifier_in(slow_model)
    (tokens,) = classifier.encoder.encode([("ab c", "de")])
    assert (
        np.array(tokens.spans).T[tokens.spans.fields >= 0].tolist() == [[0, 0, 2]] * 2 + [[0, 3, 4]] + [[1, 0, 2]] * 2
    )
    assert classifier.seen([("ab " * 50,)]) == [((0, 0, 92),)]


def test_a_folder_with_a_sentencepiece_model_alone():
    import sentencepiece

    network, _ = architectures.build("deberta-v2")
    network.save_pretrained("m")
    sentences = iter(text for text, _ in tiny.reviews(200))
    pieces = {"pad_id": 0, "bos_id": 1, "eos_id": 2, "unk_id": 3, "pad_piece": "[PAD]", "bos_piece": "[CLS]"}
    pieces |= {"eos_piece": "[SEP]", "unk_piece": "[UNK]", "minloglevel": 2}
    sentencepiece.SentencePieceTrainer.train(sentence_iterator=sentences, model_prefix="m/spm", vocab_size=70, **pieces)
    check("m", TEXTS[:2])


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_tokenizer_from_elsewhere(model, reviews, in_memory):
    hf.AutoModelForSequenceClassification.from_pretrained(model).save_pretrained("bare")
    with pytest.raises(InputError, match=r"holds no tokenizer.*--tokenizer"):
        robench.evaluate("./bare", reviews, text="text", label="label")
    tokenizer = hf.AutoTokenizer.from_pretrained(model) if in_memory else model
    found = robench.evaluate("./bare", reviews, text="text", label="label", tokenizer=tokenizer)
    assert found.sets["reviews"]["accuracy"] == 1


def test_one_logit_is_a_sigmoid():
    network, tokenizer = architectures.build("bert", ["toxic"])
    opened = robench.load(tiny.save("m", network, tokenizer))
    assert opened.labels == ["not toxic", "toxic"]
    np.testing.assert_allclose(opened(TEXTS)[:, 1], plain_logits(network, tokenizer, TEXTS).sigmoid()[:, 0], atol=1e-4)


@pytest.mark.parametrize("outputs", [["score"], ["1", "2", "3", "4", "5"]])
def test_a_model_with_other_outputs_than_classes_is_trained_and_exported(write_suite, outputs):
    names = tiny.LABELS if len(outputs) == 1 else ["negative"] * 2 + ["positive"] * 3
    suite = write_suite(
        model=tiny.save("m", *architectures.build("bert", outputs)), model_labels=dict(enumerate(names))
    )
    results = robench.run(suite, controls=False, settings={"check_labels": False})
    logits = tiny.plain_logits(robench.export(results.paths[0], "out"), [row[:1] for row in tiny.reviews(150, 2)[130:]])
    chosen = (logits[:, 0] > 0).astype(int) if len(outputs) == 1 else logits.argmax(1)
    expected = np.mean([names[index] == row[1] for index, row in zip(chosen, tiny.reviews(150, 2)[130:], strict=True)])
    assert logits.shape[1] == len(outputs) and results.records[0].totals["set:far"]["accuracy"] == expected


@pytest.mark.parametrize("generator", ["guided", "deepwordbug", "random-swap"])
def test_special_tokens_and_what_is_cut_off_on_the_left_are_never_edited(generate, write_csv, generator):
    network, tokenizer = architectures.build("bert")
    tokenizer.add_special_tokens({"additional_special_tokens": ["ENTITY", "[E1]"]})
    network.resize_token_embeddings(len(tokenizer))
    saved("tokenizer_config.json", truncation_side="left")(tiny.save("m", network, tokenizer))
    rows = [("a long story " * 40 + f"ENTITY {text} [E1] ENTITY", label) for text, label in tiny.reviews(4)]
    cases = generate(generator, write_csv("rows.csv", rows), victim="./m", check_labels=False, max_share=1).cases
    assert all(edit["start"] > 200 for case in cases for edit in case["edits"]) and any(case["edits"] for case in cases)
    assert all(case["edited"][0].count("ENTITY") == 2 and "[E1] ENTITY" in case["edited"][0] for case in cases)


def test_guided_searches_without_gradients_where_a_model_has_none(generate):
    found = generate("guided", victim=tiny.save("m", *architectures.build("canine")), check_labels=False)
    assert sum(bool(case["edits"]) for case in found.cases) > 20
