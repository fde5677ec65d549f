"""The training loop: AdamW, linear warm-up and decay, for a fixed number of steps."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import Any

import torch

from robench.config.method import Training
from robench.errors import InputError
from robench.hashing import random_stream
from robench.models.classifier import Classifier
from robench.notes import progress
from robench.trainers import Course, Lesson

MAX_GRADIENT_NORM = 1.0
# Each part of a batch writes a gradient for every weight, which costs about as much as this many tokens.
TRAINING_OVERHEAD = 400


def _shuffled_forever(lessons: Sequence[Lesson], stream: Any) -> Iterator[Lesson]:
    for epoch in count():
        yield from (lessons[index] for index in random_stream(stream, "order", epoch).permutation(len(lessons)))


def accumulate_gradient(
    classifier: Classifier, course: Course, batch: Sequence[Lesson], scale: Callable[[Any], Any] = lambda loss: loss
) -> None:
    """The gradient of the batch's mean loss, summed over parts of like length that fit the device."""
    encodings = classifier.encoder.encode([lesson.fields for lesson in batch])
    lengths, runtime = [len(each) for each in encodings], classifier.runtime

    def attempt() -> None:
        classifier.network.zero_grad()
        for part in runtime.batches(lengths, classifier.can_pad, overhead=TRAINING_OVERHEAD):
            logits = classifier.forward(classifier.tensors([encodings[index] for index in part]))
            labels = [classifier.labels.index(batch[index].label) for index in part]
            weights = logits.new_tensor([batch[index].weight for index in part])
            loss = (course.loss(logits, torch.tensor(labels, device=logits.device)) * weights).sum() / len(batch)
            if not loss.isfinite():
                raise InputError("The training loss is no longer finite. Lower training.learning_rate.")
            scale(loss).backward()

    runtime.shrinking(attempt, max(lengths))


def fit(classifier: Classifier, course: Course, training: Training, stream: Any, title: str) -> int:
    """Train in place. Returns how many distinct edits the steps reached."""
    parameters = list(classifier.network.parameters())
    optimiser = torch.optim.AdamW(
        [
            {"params": [each for each in parameters if each.ndim > 1], "weight_decay": training.weight_decay},
            {"params": [each for each in parameters if each.ndim <= 1], "weight_decay": 0.0},
        ],
        lr=training.learning_rate,
        fused=True,
    )
    device = classifier.runtime.device
    scaler = torch.amp.GradScaler(device.type, enabled=classifier.runtime.precision == "fp16")
    lessons, edits_seen = _shuffled_forever(course.lessons, stream), set()
    with torch.random.fork_rng([device] * (device.type == "cuda")), progress(title, training.steps, unit="step") as bar:
        torch.manual_seed(int(random_stream(stream, "dropout").integers(2**63)))
        for step in range(training.steps):
            batch = list(islice(lessons, training.batch_size))
            edits_seen |= {id(lesson) for lesson in batch if lesson.is_edit}
            accumulate_gradient(classifier, course, batch, scaler.scale)
            scaler.unscale_(optimiser)
            torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
            for group in optimiser.param_groups:
                group["lr"] = training.learning_rate * _schedule(step, training)
            scaler.step(optimiser)
            scaler.update()
            bar.update()
    return len(edits_seen)


def _schedule(step: int, training: Training) -> float:
    if step < training.warmup_steps:
        return (step + 1) / training.warmup_steps
    return (training.steps - step) / (training.steps - training.warmup_steps)
