"""The training loop: AdamW, linear warm-up and decay, for a fixed number of steps."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count, islice
from typing import Any, NamedTuple

import torch

from robench.config.method import Training
from robench.errors import InputError
from robench.hashing import random_stream
from robench.models.classifier import Classifier
from robench.notes import progress
from robench.trainers import Batch, Course, Lesson

MAX_GRADIENT_NORM = 1.0
# Each part of a batch writes a gradient for every weight, which costs about as much as this many tokens.
TRAINING_OVERHEAD = 400


class Replay(NamedTuple):
    lessons: Sequence[Lesson]
    share: float


NO_REPLAY = Replay((), 0)


def _forever(lessons: Sequence[Lesson], stream: Any, shuffled: bool = True) -> Iterator[Lesson]:
    for epoch in count():
        order = random_stream(stream, "order", epoch).permutation(len(lessons)) if shuffled else range(len(lessons))
        yield from (lessons[index] for index in order)


def _with_replay(course: Course, replay: Replay, stream: Any) -> Iterator[Lesson]:
    """Replayed rows are spread evenly, so that their share holds at any batch size."""
    own, ordinary = _forever(course.lessons, stream, course.shuffled), _forever(replay.lessons, [stream, "replay"])
    for number in count():
        yield next(ordinary if int((number + 1) * replay.share) > int(number * replay.share) else own)


def _summed_loss(classifier: Classifier, course: Course, lessons: list[Lesson], encoded: list[list[Any]]) -> Any:
    paired = [index for index, texts in enumerate(encoded) if len(texts) > 1]
    encodings = [texts[0] for texts in encoded] + [encoded[index][1] for index in paired]
    passes = [[each] for each in encodings] if len(set(classifier.batch_kinds(encodings))) > 1 else [encodings]
    logits = torch.cat([classifier.forward(classifier.tensors(each)) for each in passes])
    labels = torch.tensor([classifier.labels.index(lesson.label) for lesson in lessons], device=logits.device)
    keep = getattr(classifier.network, "keep_probabilities", None)
    batch = Batch(lessons, labels, logits[: len(lessons)], paired, logits[len(lessons) :], encodings, keep)
    losses = course.batch_loss(batch) if course.batch_loss else course.loss(batch.logits, labels)
    return (losses * logits.new_tensor([lesson.weight for lesson in lessons])).sum()


def _clear_gradients(classifier: Classifier) -> None:
    """On a CPU, a batch adds to the rows of its own words, in place of writing a whole new table for each part."""
    table = classifier.table
    is_cpu = classifier.runtime.device.type == "cpu"
    if isinstance(table, torch.nn.Embedding) and table.weight.requires_grad and is_cpu and table.weight.grad is None:
        table.sparse, table.weight.grad = True, torch.zeros_like(table.weight)
    classifier.network.zero_grad(set_to_none=False)


def accumulate_gradient(
    classifier: Classifier, course: Course, batch: Sequence[Lesson], scale: Callable[[Any], Any] = lambda loss: loss
) -> None:
    """The gradient of the batch's mean loss, summed over parts of like length that fit the device."""
    encoded = [classifier.encoder.encode([*filter(None, (lesson.fields, lesson.partner))]) for lesson in batch]
    runtime = classifier.runtime
    divisor = (sum(lesson.weight for lesson in batch) or 1) if course.weighted_mean else len(batch)
    lengths = [max(map(len, texts)) for texts in encoded]
    kinds = classifier.batch_kinds([texts[0] for texts in encoded])

    def attempt() -> None:
        _clear_gradients(classifier)
        for part in runtime.batches(lengths, kinds, overhead=TRAINING_OVERHEAD):
            loss = _summed_loss(classifier, course, [batch[i] for i in part], [encoded[i] for i in part]) / divisor
            if not loss.isfinite():
                raise InputError("The training loss is no longer finite. Lower training.learning_rate.")
            scale(loss).backward()

    runtime.shrinking(attempt, max(lengths))


def fit(
    classifier: Classifier,
    course: Course,
    training: Training,
    stream: Any,
    title: str,
    replay: Replay = NO_REPLAY,
    average: float = 0,
    stop: int | None = None,
) -> int:
    """Train in place, then go the share `average` of the way back. Returns how many distinct edits were reached."""
    parameters, steps = (
        [each for each in classifier.network.train().parameters() if each.requires_grad],
        min(stop or training.steps, training.steps),
    )
    if not training.dropout:
        classifier.network.eval()
        getattr(classifier.network, "mask", torch.nn.Identity()).train()  # word masks are still drawn
    starts = [each.detach().to("cpu", copy=True) for each in parameters] if average else []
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
    lessons, edits_seen = _with_replay(course, replay, stream), set()
    with torch.random.fork_rng([device] * (device.type == "cuda")), progress(title, steps, unit="step") as bar:
        torch.manual_seed(int(random_stream(stream, "dropout").integers(2**63)))
        for step in range(steps):
            batch = list(islice(lessons, training.batch_size))
            edits_seen |= {id(lesson) for lesson in batch if lesson.is_edit or lesson.partner}
            accumulate_gradient(classifier, course, batch, scaler.scale)
            scaler.unscale_(optimiser)
            torch.nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
            for group in optimiser.param_groups:
                group["lr"] = training.learning_rate * _schedule(step, training)
            scaler.step(optimiser)
            scaler.update()
            bar.update()
    for tuned, start in zip(parameters, starts, strict=False):
        tuned.data.lerp_(start.to(device), average)
    return len(edits_seen)


def _schedule(step: int, training: Training) -> float:
    if step < training.warmup_steps:
        return (step + 1) / training.warmup_steps
    return (training.steps - step) / (training.steps - training.warmup_steps)
