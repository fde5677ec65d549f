"""The training loop: AdamW, linear warm-up and decay, for a fixed number of steps."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import NamedTuple

import torch
from torch import Tensor

from robench.config.method import Training
from robench.errors import InputError
from robench.hashing import random_stream
from robench.models.network_classifier import NetworkClassifier
from robench.notes import progress
from robench.trainers import Course, Lesson
from robench.training.trainee import Trainee

MAX_GRADIENT_NORM = 1.0
# Each part of a batch writes a gradient for every weight, which costs about as much as this many tokens.
TRAINING_OVERHEAD = 400
PACKED_TIMES = 4
"""Where the layers skip padding, a part may hold this many times as much of it, and of tokens."""


class Replay(NamedTuple):
    lessons: Sequence[Lesson]
    share: float


NO_REPLAY = Replay((), 0)


def _forever(lessons: Sequence[Lesson], stream: object, shuffled: bool = True) -> Iterator[Lesson]:
    for epoch in count():
        order = (
            random_stream(stream, "order", epoch).permutation(len(lessons)).tolist()
            if shuffled
            else range(len(lessons))
        )
        yield from (lessons[index] for index in order)


def _mixed(own: Iterator[Lesson], replay: Replay, stream: object) -> Iterator[Lesson]:
    """The other rows are spread evenly, so that their share holds at any batch size."""
    others = _forever(replay.lessons, stream)
    for number in count():
        yield next(others if int((number + 1) * replay.share) > int(number * replay.share) else own)


def _clear_gradients(classifier: NetworkClassifier) -> None:
    """On a CPU, a batch adds to the rows of its own words, in place of writing a whole new table for each part."""
    table = classifier.table
    is_cpu = classifier.runtime.device.type == "cpu"
    learns = isinstance(table, torch.nn.Embedding) and table.weight.requires_grad
    kept = table.weight.grad if table and learns else None
    classifier.network.zero_grad()
    if table and learns and is_cpu:
        table.sparse, table.weight.grad = True, torch.zeros_like(table.weight) if kept is None else kept.zero_()


def accumulate_gradient(
    model: Trainee, course: Course, batch: Sequence[Lesson], scale: Callable[[Tensor], Tensor] = lambda loss: loss
) -> None:
    """The gradient of the batch's mean loss, summed over parts of like length that fit the device."""
    classifier, runtime = model.classifier, model.classifier.runtime
    tokens = model.tokens([lesson.fields for lesson in batch])
    partners = model.tokens([lesson.partner or lesson.fields for lesson in batch])
    lengths = [max(map(len, pair)) for pair in zip(tokens, partners, strict=True)]
    divisor = (sum(lesson.weight for lesson in batch) or 1) if course.weighted_mean else len(batch)

    def attempt() -> None:
        _clear_gradients(classifier)
        times = PACKED_TIMES if classifier.layers.is_packed else 1
        for part in runtime.batches(lengths, classifier.batch_kinds(tokens), times * TRAINING_OVERHEAD, times):
            lessons = [batch[index] for index in part]
            for losses in course.losses(model, lessons):
                loss = (losses * losses.new_tensor([lesson.weight for lesson in lessons])).sum() / divisor
                if not loss.isfinite():
                    raise InputError("The training loss is no longer finite. Lower training.learning_rate.")
                scale(loss).backward()

    runtime.shrinking(attempt, max(lengths))


def fit(
    classifier: NetworkClassifier,
    course: Course,
    training: Training,
    stream: object,
    *,
    replay: Replay = NO_REPLAY,
    extra: Replay = NO_REPLAY,
    stop: int | None = None,
) -> int:
    """Train in place. Returns how many distinct edits were reached."""
    parameters = [
        weights for weights in classifier.network.train(training.dropout).parameters() if weights.requires_grad
    ]
    model, steps = Trainee(classifier), min(stop or training.steps, training.steps)
    groups = [
        {"params": [weights for weights in parameters if weights.ndim > 1], "weight_decay": training.weight_decay},
        {"params": [weights for weights in parameters if weights.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, lr=training.learning_rate, fused=True)
    device = classifier.runtime.device
    scaler = torch.amp.GradScaler(device.type, enabled=classifier.runtime.precision == "fp16")
    lessons = _forever(course.lessons, stream, course.shuffled)
    lessons = _mixed(_mixed(lessons, replay, [stream, "replay"]), extra, [stream, "extra"])
    with torch.random.fork_rng([device] * (device.type == "cuda")), progress("  ", steps, unit="step") as bar:
        torch.manual_seed(int(random_stream(stream, "dropout").integers(2**63)))
        for step in range(steps):
            batch = list(islice(lessons, training.batch_size))
            model.start_step(random_stream(stream, "step", step))
            if course.draw:
                batch = list(course.draw(model, batch, random_stream(stream, "draw", step)))
            model.edits_seen |= {hash(lesson[:5]) for lesson in batch if lesson.is_edit or lesson.partner}
            accumulate_gradient(model, course, batch, scaler.scale)
            scaler.unscale_(optimiser)
            torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
            for group in optimiser.param_groups:
                group["lr"] = training.learning_rate * _schedule(step, training)
            scaler.step(optimiser)
            scaler.update()
            bar.update()
    return len(model.edits_seen)


def _schedule(step: int, training: Training) -> float:
    if step < training.warmup_steps:
        return (step + 1) / training.warmup_steps
    return (training.steps - step) / (training.steps - training.warmup_steps)
