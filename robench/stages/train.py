"""The stage that trains a model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from robench.config import method
from robench.data.labels import label_key
from robench.data.rows import Rows, row_id
from robench.engine.executor import Given
from robench.engine.stage import MODEL_CODE, Model, Results, Seed, Stage, Trained, Training
from robench.errors import InputError
from robench.hashing import digest, random_stream
from robench.models.backends import ModelSource, SavedModel
from robench.models.checkpoints import Checkpoint, VectorFile
from robench.registry import Bound
from robench.stages.generate import Generate
from robench.stages.reviewed import Reviewed
from robench.stages.sample import Sample
from robench.text.edits import apply
from robench.trainers import Course, Guidance, Lesson, Sampled
from robench.traits import TrainerTraits

if TYPE_CHECKING:
    from robench.models.loading import Network, Tokenizer
    from robench.models.network_classifier import NetworkClassifier
    from robench.models.runtime import Runtime

TRAINING_CODE = ("trainers.py", "training/*.py", "methods/luu.py", "models/starts.py", "text/vectors.py")


@dataclass(frozen=True)
class Untrained:
    """Where a base recipe starts."""

    start: Checkpoint | VectorFile
    network: str
    layers: int | None
    rows: Rows
    outputs: list[str]
    max_length: int | None

    @property
    def key(self) -> str:
        return digest(self.start, self.network, self.layers, self.rows, self.outputs, self.max_length)


def _parts(source: ModelSource) -> tuple["Network", "Tokenizer"]:
    from robench.models.loading import load_tokenizer

    assert isinstance(source, SavedModel)
    return source.network(), load_tokenizer(source.checkpoint)


class Train(Training):
    start: Model | Untrained
    pool: Rows
    trainer: Bound[TrainerTraits]
    training: method.Training
    stream: Seed
    sample: Sample | None = None
    edits: Generate | None = None
    reviewed: Reviewed | None = None
    signals: Mapping[str, Stage] = field(default_factory=dict)
    replay: float = 0
    average: float = 0
    stop: int | None = None
    """A step at which to end early."""
    code = (*MODEL_CODE, *TRAINING_CODE, "text/edits.py", "generators/driver.py")

    @property
    def model(self) -> Model:
        return Model(self, self.start.outputs, self.start.max_length)

    @property
    def work(self) -> float:
        return 5 * (self.stop or self.training.steps) * self.training.batch_size * self.pool.usual_length

    def untrained_classifier(self, runtime: "Runtime") -> "NetworkClassifier":
        """As fast as the base model that this will train."""
        from robench.models.gradients import classifier_of
        from robench.models.starts import new_network, seeded

        start = self.start
        assert isinstance(start, Untrained)
        with seeded(0):
            parts = new_network(
                start.start, start.network, start.layers, start.outputs, [row.fields for row in start.rows.examples]
            )
        return classifier_of(*parts, start.outputs, runtime, start.max_length)

    def sampled(self, results: Results) -> list[tuple[str, Sampled]]:
        """The rows that were sampled or reviewed, each with its id."""
        if self.reviewed:
            return [(row_id(row.original, row.label), row) for row in (*self.reviewed.rows, *self.reviewed.relabelled)]
        if not self.edits:
            examples = [self.pool.examples[index] for index in results[self.sample]] if self.sample else []
            return [(example.id, Sampled(example.fields, None, example.label)) for example in examples]
        keeps_attempts = self.edits.generator.recipe.search.is_noise or self.trainer.traits.attempts
        rows = []
        for example, case in zip(self.edits.examples(results), self.edits.cases(results), strict=True):
            edited = apply(example.fields, case.edits) if case.flipped or (keeps_attempts and case.edits) else None
            rows.append((example.id, Sampled(example.fields, edited, example.label)))
        return rows

    def course(self, given: Given) -> Course:
        rows, indices = [row for _, row in self.sampled(given)], given[self.sample] if self.sample else []
        if "pool" in self.trainer.traits.needs:
            sampled, indices = dict(zip(indices, rows, strict=True)), list(range(len(self.pool)))
            rows = [
                sampled.get(index, Sampled(row.fields, None, row.label)) for index, row in enumerate(self.pool.examples)
            ]
        signals = {name: np.array(given[stage])[indices] for name, stage in self.signals.items()}
        course = self.trainer(rows, Guidance(self.model.labels, **signals)) if signals else self.trainer(rows)
        if not course.lessons:
            raise InputError(f"The trainer {self.trainer.name} gave nothing to train on.")
        if self.reviewed:
            relabelled = {row.original for row in self.reviewed.relabelled}
            lessons = [
                lesson._replace(is_edit=True) if lesson.fields in relabelled else lesson for lesson in course.lessons
            ]
            return course._replace(lessons=lessons)
        return course

    def adapt(self, network: "Network") -> "Network":
        """For a method that trains another network than the one that it starts from."""
        return network

    def _classifier(self, given: Given) -> "NetworkClassifier":
        from robench.models.gradients import classifier_of
        from robench.models.loading import naming
        from robench.models.starts import new_network, seeded

        start = self.start
        if isinstance(start, Model):
            network, tokenizer = given.load(start, _parts)
        with seeded(0 if self.is_base else int(random_stream(self.stream, "weights").integers(2**63))):
            if isinstance(start, Untrained):
                texts = [example.fields for example in start.rows.examples]
                network, tokenizer = new_network(start.start, start.network, start.layers, start.outputs, texts)
            names = start.outputs[-len(network.config.id2label) :]  # one logit has the name of its second class
            if [label_key(network.config.id2label[index]) for index in range(len(names))] != names:
                network.config.update(naming(names))  # the names that the user gave, in the model's own order
            network = self.adapt(network)
        return classifier_of(network, tokenizer, start.outputs, given.runtime, start.max_length, trainable=True)

    def compute(self, given: Given, shard: slice) -> list[Trained]:
        course = self.course(given)
        with given.untimed():
            from robench.training.loop import Replay, fit

            classifier = self._classifier(given)
        replay = Replay(
            [Lesson(row.fields, row.label) for row in self.pool.examples] if self.replay else [], self.replay
        )
        edits = fit(classifier, course, self.training, self.stream, replay=replay, average=self.average, stop=self.stop)
        return [Trained(given.keep(self, classifier), edits)]
