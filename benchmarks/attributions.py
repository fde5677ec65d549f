"""Integrated gradients: rank agreement with 50 steps, and speed beside transformers-interpret."""

import argparse
import time

import numpy as np
import torch
from scipy.stats import spearmanr
from tasks import TASKS, make_task
from transformers import AutoModelForSequenceClassification, AutoTokenizer
from transformers_interpret import SequenceClassificationExplainer

from robench.explainers import Question
from robench.explainers.integrated_gradients import integrated_gradients
from robench.models.gradients import classifier_of
from robench.models.network_classifier import NetworkClassifier
from robench.models.runtime import Runtime
from robench.text.words import words


def prepare(name: str, size: int) -> tuple[NetworkClassifier, list[Question]]:
    task = make_task(name, "tune", size)
    torch.set_num_threads(task["threads"])
    network = AutoModelForSequenceClassification.from_pretrained(task["model"])
    labels = list(network.config.id2label.values())
    classifier = classifier_of(network, AutoTokenizer.from_pretrained(task["model"]), labels, Runtime.choose("cpu"))
    texts = [tuple(row["fields"]) for row in task["rows"]]
    targets = classifier.logits(texts).argmax(axis=1).tolist()
    questions = zip(texts, targets, strict=True)
    return classifier, [Question(text, target, [word.span for word in words(text)]) for text, target in questions]


def step_counts(size: int, counts: list[int]) -> None:
    for name in TASKS:
        classifier, questions = prepare(name, size)
        reference = integrated_gradients(classifier, questions, steps=50)
        for steps in counts:
            found = integrated_gradients(classifier, questions, steps=steps)
            correlations = [spearmanr(a.scores, b.scores).statistic for a, b in zip(found, reference, strict=True)]
            error = np.median([each.completeness_error for each in found])
            print(f"{name}, {steps} steps: Spearman mean {np.nanmean(correlations):.3f}, ", end="")
            print(f"median {np.nanmedian(correlations):.3f}; median completeness error {error:.4f}", flush=True)


def speed(size: int) -> None:
    classifier, questions = prepare("sst2", size)
    name = TASKS["sst2"]["model"]
    theirs = SequenceClassificationExplainer(
        AutoModelForSequenceClassification.from_pretrained(name), classifier.tokenizer
    )
    sides = {
        "robench": lambda some: integrated_gradients(classifier, some, steps=50),
        "transformers-interpret": lambda some: [theirs(each.fields[0], n_steps=50) for each in some],
    }
    for side, explain in sides.items():
        explain(questions[:1])
        started = time.perf_counter()
        explain(questions)
        print(f"{side}: {(time.perf_counter() - started) / size:.2f} s a text at 50 steps")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=60)
    parser.add_argument("--steps", type=int, nargs="*", default=[12, 14, 15, 16, 17, 18, 20])
    options = parser.parse_args()
    speed(min(options.rows, 10))
    step_counts(options.rows, options.steps)
