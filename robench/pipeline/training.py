"""The stages that train a model, and those that make a trainer's guidance."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from robench.config.base import Choice
from robench.config.method import Training
from robench.data.labels import label_key
from robench.data.rows import Rows, row_id
from robench.errors import InputError
from robench.hashing import digest, random_stream
from robench.metrics.shortcuts import Explained, one_field_probabilities, shortcut_degrees, units
from robench.models.checkpoints import Checkpoint, VectorFile
from robench.pipeline.executor import Executor
from robench.pipeline.graph import Model, Stage
from robench.pipeline.reviewed import Reviewed
from robench.pipeline.stages import Items, cases_of, draft_of, logits_of
from robench.registry import trainers
from robench.text.edits import apply
from robench.trainers import Guidance, Lesson, Sampled

if TYPE_CHECKING:
    from robench.models.classifier import Classifier


@dataclass(frozen=True)
class Untrained:
    """Where a base recipe starts."""

    start: Checkpoint | VectorFile
    network: str
    layers: int | None
    rows: Rows
    labels: list[str]
    max_length: int | None

    @property
    def key(self) -> str:
        return digest(self.start, self.network, self.layers, self.rows, self.labels, self.max_length)


def _trainee(executor: Executor, model: Model | Untrained, trainer: Choice, seed: int) -> "Classifier":
    with executor.untimed():
        from robench.models.classifier import Classifier
        from robench.models.loading import naming
        from robench.models.networks import MaskedNetwork
        from robench.models.starts import new_network, seeded

        outputs = model.outputs if isinstance(model, Model) else model.labels
        if isinstance(model, Model):
            network, tokenizer = executor.open(model)
        with seeded(seed):
            if isinstance(model, Untrained):
                texts = [example.fields for example in model.rows.examples]
                network, tokenizer = new_network(model.start, model.network, model.layers, model.labels, texts)
            names = outputs[-len(network.config.id2label) :]  # one logit has the name of its second class
            if [label_key(network.config.id2label[index]) for index in range(len(names))] != names:
                network.config.update(naming(names))  # the names that the user gave, in the model's own order
            if trainers[trainer.name].traits.get("word_masks") and not isinstance(network, MaskedNetwork):
                network = MaskedNetwork(network)
        return Classifier(network, tokenizer, outputs, executor.runtime, model.max_length, trainable=True)


def sampled_rows(executor: Executor, training: Stage) -> list[tuple[str, Sampled]]:
    """The rows that were sampled or reviewed for a training stage, each with its id."""
    pool, subset, generation, reviewed = (
        training.arguments[key] for key in ("pool", "subset", "generation", "reviewed")
    )
    if reviewed:
        return [(row_id(row.original, row.label), row) for row in (*reviewed.rows, *reviewed.relabelled)]
    examples = [pool.examples[index] for index in executor.items(subset)] if subset else []
    if not generation:
        return [(example.id, Sampled(example.fields, None, example.label)) for example in examples]
    keeps_all = generation.arguments["generator"].recipe.search.is_noise
    keeps_all |= trainers[training.arguments["trainer"].name].traits.get("attempts", False)
    return [
        (example.id, Sampled(example.fields, apply(example.fields, draft_of(case)) if kept else None, example.label))
        for example, case in zip(examples, cases_of(executor, generation), strict=True)
        for kept in [case["outcome"] == "flipped" or (keeps_all and case["edits"])]
    ]


def _guidance(executor: Executor, stages: dict[str, Stage], classes: list[str], indices: list[int]) -> Guidance:
    from scipy.special import softmax

    arrays = {
        need: softmax(logits_of(executor, stage), axis=1) if need == "teacher" else np.array(executor.items(stage))
        for need, stage in stages.items()
    }
    return Guidance(classes, **{need: array[indices] for need, array in arrays.items()})


def train(
    executor: Executor,
    stage: Stage,
    shard: slice,
    *,
    model: Model | Untrained,
    pool: Rows,
    subset: Stage | None,
    generation: Stage | None,
    reviewed: Reviewed | None,
    guidance: dict[str, Stage],
    trainer: Choice,
    training: Training,
    replay: float,
    average: float,
    stream: Any,
) -> Items:
    from robench.trainers.loop import Replay, fit

    rows, indices = [row for _, row in sampled_rows(executor, stage)], executor.items(subset) if subset else []
    if "pool" in trainers[trainer.name].traits.get("needs", []):
        sampled, indices = dict(zip(indices, rows, strict=True)), list(range(len(pool)))
        rows = [sampled.get(index, Sampled(each.fields, None, each.label)) for index, each in enumerate(pool.examples)]
    course = trainer.call(trainers, rows, *([_guidance(executor, guidance, model.labels, indices)] if guidance else []))
    if not course.lessons:
        raise InputError(f"The trainer {trainer.name} gave nothing to train on.")
    if reviewed:
        relabelled = {row.original for row in reviewed.relabelled}
        lessons = [each._replace(is_edit=True) if each.fields in relabelled else each for each in course.lessons]
        course = course._replace(lessons=lessons)
    classifier = _trainee(executor, model, trainer, int(random_stream(stream, "weights").integers(2**63)))
    ordinary = [Lesson(each.fields, each.label) for each in pool.examples] if replay else []
    edits = fit(classifier, course, training, stream, "  ", Replay(ordinary, replay), average)
    return [{"edits_trained_on": edits, "steps": training.steps, "weights_digest": executor.keep(stage, classifier)}]


def train_base(
    executor: Executor,
    stage: Stage,
    shard: slice,
    *,
    model: Untrained,
    trainer: Choice,
    training: Training,
    stop: int | None,
) -> Items:
    from robench.trainers.loop import fit

    course = trainer.call(trainers, [Sampled(each.fields, None, each.label) for each in model.rows.examples])
    classifier = _trainee(executor, model, trainer, 0)
    fit(classifier, course, training, "base", "  ", stop=stop)
    return [{"weights_digest": executor.keep(stage, classifier)}]


def attribute(executor: Executor, stage: Stage, shard: slice, *, model: Model, rows: Rows, steps: int) -> Items:
    """For each row: the predicted class, and the length of each word's or mark's attribution for the gold class."""
    classifier, examples = executor.classifier(model), rows.examples[shard]
    texts = [example.fields for example in examples]
    squares = classifier.squared_attributions(texts, [model.labels.index(each.label) for each in examples], steps)
    items = []
    for fields, encoding, own, logits in zip(
        texts, classifier.encoder.encode(texts), squares, classifier.logits(texts), strict=True
    ):
        lengths = np.nan_to_num(encoding.spans.pool(own, [unit.span for unit in units(fields)])) ** 0.5
        items.append([int(logits.argmax()), [float(f"{length:.4g}") for length in lengths]])
    return items


def degrees(executor: Executor, stage: Stage, shard: slice, *, pool: Rows, early: Stage, final: Stage) -> Items:
    texts = [[unit.text for unit in units(example.fields)] for example in pool.examples]
    explained = ([Explained(*item) for item in executor.items(each)] for each in (early, final))
    return shortcut_degrees(texts, [example.label for example in pool.examples], *explained).tolist()


def bias(executor: Executor, stage: Stage, shard: slice, *, pool: Rows, classes: list[str]) -> Items:
    """Probabilities from the last field alone. Rows that share it share a fold, or the model would know the answer."""
    texts, numbers = [example.fields[-1] for example in pool.examples], dict[str, int]()
    groups = [numbers.setdefault(text, len(numbers)) for text in texts]
    return one_field_probabilities(texts, [example.label for example in pool.examples], classes, groups).tolist()
