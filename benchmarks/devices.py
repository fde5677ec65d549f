"""Speed and memory of a model the size of roberta-large on one device, beside a plain transformers loop.

The weights are random, so nothing is downloaded. They do not change the cost.
"""

import argparse
import copy
import random
import time
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import transformers
from tabulate import tabulate

from robench.config.method import Training
from robench.explainers import Question
from robench.explainers.integrated_gradients import integrated_gradients
from robench.models.gradients import classifier_of
from robench.models.runtime import PRECISIONS, Runtime
from robench.text.words import words
from robench.trainers import Course, Lesson
from robench.training.loop import fit

LABELS = ["entailment", "neutral", "contradiction"]
WORDS = [f"w{number}" for number in range(50_000)]
PLAIN_BATCH = 32


def build() -> tuple[Any, Any]:
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = transformers.BertTokenizer(vocab={token: index for index, token in enumerate(tokens)})
    size = {"hidden_size": 1024, "num_hidden_layers": 24, "num_attention_heads": 16, "intermediate_size": 4096}
    torch.manual_seed(0)
    config = transformers.BertConfig(vocab_size=len(tokens), num_labels=len(LABELS), **size)
    return transformers.BertForSequenceClassification(config).eval(), tokenizer


def pairs(count: int) -> list[tuple[str, ...]]:
    """About 40 tokens each, with a long tail, as in MNLI."""
    rng = random.Random(0)
    return [
        tuple(" ".join(rng.choices(WORDS, k=1 + int(rng.gammavariate(2.5, mean / 2.5)))) for mean in (25, 12))
        for _ in range(count)
    ]


def rate(work: Callable[[list[Any]], Any], items: list[Any]) -> tuple[float, Any]:
    """Items a second after a warm-up, and the answer. Each `work` ends by reading from the device."""
    work(items[: len(items) // 8])
    started = time.perf_counter()
    answer = work(items)
    return len(items) / (time.perf_counter() - started), answer


def measure(network: Any, tokenizer: Any, runtime: Runtime, texts: list[Any]) -> tuple[list[str], np.ndarray]:
    on_cuda = runtime.device.type == "cuda"
    if on_cuda:
        torch.cuda.reset_peak_memory_stats()
    plain_network = copy.deepcopy(network).to(runtime.device)

    @torch.no_grad()
    def plain(some: list[Any]) -> None:
        for start in range(0, len(some), PLAIN_BATCH):
            inputs = tokenizer(some[start : start + PLAIN_BATCH], padding=True, return_tensors="pt")
            with runtime.autocast():
                plain_network(**inputs.to(runtime.device)).logits.cpu()

    plain_rate, _ = rate(plain, texts)
    plain_network.cpu()
    classifier = classifier_of(copy.deepcopy(network), tokenizer, LABELS, runtime)
    scoring, logits = rate(classifier.logits, texts)
    questions = [Question(text, 0, [word.span for word in words(text)]) for text in texts[: len(texts) // 16]]
    explaining, _ = rate(lambda some: integrated_gradients(classifier, some), questions)
    classifier = classifier_of(copy.deepcopy(network), tokenizer, LABELS, runtime, trainable=True)

    def train(some: list[Lesson]) -> None:
        fit(classifier, Course(some), Training(steps=len(some) // 8, batch_size=8), 0)
        classifier.logits(texts[:1])

    training, _ = rate(train, [Lesson(text, LABELS[len(text[0]) % 3]) for text in texts[: len(texts) // 8]])
    memory = f"{torch.cuda.max_memory_allocated() / 1e9:.1f}" if on_cuda else ""
    return [f"{plain_rate:,.0f}", f"{scoring:,.0f}", f"{explaining:.1f}", f"{training / 8:.1f}", memory], logits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--rows", type=int, default=8192, help="at least 512")
    options = parser.parse_args()
    (network, tokenizer), texts = build(), pairs(options.rows)
    expected = classifier_of(copy.deepcopy(network), tokenizer, LABELS, Runtime.choose("cpu")).logits(texts[:64])
    table = []
    for precision in PRECISIONS:
        runtime = Runtime.choose(options.device, precision)
        cells, logits = measure(network, tokenizer, runtime, texts)
        table.append([precision, *cells, f"{np.abs(logits[:64] - expected).max():.0e}"])
    print(runtime.describe())
    header = ["Precision", "Plain loop, rows/s", "Scoring, rows/s", "Explaining, rows/s", "Training, steps/s"]
    print(tabulate(table, [*header, "Peak GB", "Largest logit error"], "github", disable_numparse=True))


if __name__ == "__main__":
    main()
