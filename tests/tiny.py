"""Tiny real models, and a small world of reviews for them to learn."""

import json
import random
import string

import torch
import transformers as hf
from tokenizers import ByteLevelBPETokenizer

LABELS = ["negative", "positive"]
ADJECTIVES = {
    "negative": ["bad", "awful", "terrible", "poor", "boring", "dreadful"],
    "positive": ["good", "great", "wonderful", "fine", "lovely", "superb"],
}
NOUNS = ["film", "movie", "story", "book", "play", "show", "song", "meal", "picture", "tale"]
FORMS = [
    "The {0} was {2} and the {1} seemed {3}.",
    "A {2} {0}, with a really {3} {1} at the end!",
    "We found the {0} {2}, and the {1} didn't change that.",
    "My friend saw this {2} {0} yesterday in a small town.",
]
SIZE = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 64}
ARCHITECTURES = ["bert", "roberta", "distilbert", "deberta-v2", "bart", "gpt2"]
NETWORKS = [("bert", "lstm"), ("bert", "cnn"), ("roberta", "bilstm-head"), ("distilbert", "bilstm-head")]
NETWORKS += [(start, "transformer") for start in ("bert", "roberta", "distilbert", "deberta-v2")]


def reviews(count, seed=0):
    rng, rows = random.Random(seed), {}
    while len(rows) < count:
        label = LABELS[len(rows) % 2]
        rows.setdefault(rng.choice(FORMS).format(*rng.sample(NOUNS, 2), *rng.sample(ADJECTIVES[label], 2)), label)
    return list(rows.items())


def wordpiece(kind=hf.BertTokenizer):
    text = " ".join([*FORMS, *NOUNS, *ADJECTIVES["negative"], *ADJECTIVES["positive"]]).lower()
    whole = sorted({word.strip(string.punctuation) for word in text.split()} - set("0123"))
    pieces = [*string.ascii_lowercase, *string.punctuation, *(f"##{letter}" for letter in string.ascii_lowercase)]
    tokens = dict.fromkeys(["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *pieces, *whole])
    return kind(vocab={token: index for index, token in enumerate(tokens)}, model_max_length=64)


def byte_pairs(kind, special):
    trained = ByteLevelBPETokenizer()
    trained.train_from_iterator([text for text, _ in reviews(200)], 420, special_tokens=special, show_progress=False)
    model = json.loads(trained.to_str())["model"]
    return kind(vocab=model["vocab"], merges=[tuple(pair) for pair in model["merges"]], model_max_length=64)


def build(architecture, auto_class=hf.AutoModelForSequenceClassification, labels=LABELS, spread=0.3):
    roberta_special = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer, options = {
        "bert": lambda: (wordpiece(), SIZE),
        "deberta-v2": lambda: (wordpiece(), {**SIZE, "pooler_hidden_size": 32, "relative_attention": True}),
        "distilbert": lambda: (
            wordpiece(hf.DistilBertTokenizer),
            {"dim": 32, "n_layers": 2, "n_heads": 2, "hidden_dim": 64},
        ),
        "roberta": lambda: (byte_pairs(hf.RobertaTokenizer, roberta_special), SIZE),
        "bart": lambda: (
            byte_pairs(hf.RobertaTokenizer, roberta_special),
            {"d_model": 32, "init_std": spread}
            | {
                f"{side}_{key}": size
                for side in ("encoder", "decoder")
                for key, size in (("layers", 1), ("attention_heads", 2), ("ffn_dim", 64))
            },
        ),
        "gpt2": lambda: (
            byte_pairs(hf.GPT2Tokenizer, ["<|endoftext|>"]),
            {"n_embd": 32, "n_layer": 2, "n_head": 2, "bos_token_id": 0, "eos_token_id": 0},
        ),
    }[architecture]()
    config = hf.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        max_position_embeddings=66,
        initializer_range=spread,
        id2label=dict(enumerate(labels)),
        label2id={label: index for index, label in enumerate(labels)},
        **options,
    )
    torch.manual_seed(0)
    return auto_class.from_config(config).eval(), tokenizer


def teach(model, batches, rate=3e-3):
    optimiser = torch.optim.AdamW(model.train().parameters(), rate)
    for batch in batches:
        optimiser.zero_grad()
        model(**batch).loss.backward()
        optimiser.step()
    return model.eval()


def sentiment_model():
    model, tokenizer = build("bert", spread=0.05)
    texts, labels = zip(*reviews(200), strict=True)
    batch = {**tokenizer(list(texts), padding=True, return_tensors="pt")}
    return teach(model, [batch | {"labels": torch.tensor([LABELS.index(each) for each in labels])}] * 60), tokenizer


def inference_model():
    """Takes two positive reviews for entailment, and any others for contradiction."""
    model, tokenizer = build("bert", labels=["contradiction", "ENTAILMENT", "neutral"], spread=0.1)
    rows, rng = reviews(300), random.Random(0)

    def batch():
        pairs = [rng.sample(rows, 2) for _ in range(32)]
        inputs = tokenizer([(a[0], b[0]) for a, b in pairs], padding=True, return_tensors="pt")
        return {**inputs, "labels": torch.tensor([int(a[1] == b[1] == "positive") for a, b in pairs])}

    return teach(model, (batch() for _ in range(200)), 2e-3), tokenizer


def masked_lm():
    model, tokenizer = build("bert", hf.AutoModelForMaskedLM, spread=0.05)
    batch = tokenizer([text for text, _ in reviews(48)], padding=True, return_tensors="pt")

    def masked():
        ids = batch["input_ids"]
        hidden = (torch.rand(ids.shape) < 0.2) & (ids > 4)
        return {**batch, "input_ids": ids.masked_fill(hidden, 4), "labels": ids.masked_fill(~hidden, -100)}

    return teach(model, (masked() for _ in range(120)), 5e-3), tokenizer


def save(folder, model, tokenizer):
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return str(folder)


def plain_logits(folder, texts):
    """The reference: transformers alone, one text at a time."""
    model = hf.AutoModelForSequenceClassification.from_pretrained(folder)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder)
    with torch.no_grad():
        rows = [model(**tokenizer(*fields, truncation=True, return_tensors="pt")).logits for fields in texts]
    return torch.cat(rows).numpy()
