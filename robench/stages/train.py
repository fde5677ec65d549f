"""The stage that trains a model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from robench.config import method
from robench.data.labels import label_key
from robench.data.rows import Example, Rows, row_id
from robench.engine.executor import Given
from robench.engine.stage import MODEL_CODE, Model, Results, Seed, Stage, Trained, Training
from robench.errors import InputError
from robench.hashing import digest, random_stream
from robench.models.backends import ModelSource, SavedModel
from robench.models.checkpoints import Checkpoint, VectorFile
from robench.registry import Bound
from robench.stages.generate import Generate
from robench.stages.judge import Verdicts
from robench.stages.relabel import Relabel
from robench.stages.reviewed import Reviewed
from robench.stages.sample import Sample
from robench.text.edits import Draft, apply
from robench.trainers import Course, Guidance, Lesson, Sampled
from robench.traits import TrainerTraits
lazy from robench.models.gradients import classifier_of
lazy from robench.models.loading import Network, Tokenizer, load_tokenizer, naming
lazy from robench.models.network_classifier import NetworkClassifier
lazy from robench.models.starts import new_network, seeded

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
        return self._digest(self.rows.key)

    @property
    def identity(self) -> str:
        return self._digest(self.rows.identity)

    def _digest(self, rows: str) -> str:
        return digest(self.start, self.network, self.layers, rows, self.outputs, self.max_length)

    def network_and_tokenizer(self) -> tuple[Network, Tokenizer]:
        texts = [example.fields for example in self.rows.examples]
        return new_network(self.start, self.network, self.layers, self.outputs, texts)


def network_and_tokenizer(source: ModelSource, outputs: list[str]) -> tuple[Network, Tokenizer]:
    """To be saved again, so the network gets the names that the user gave its classes."""
    assert isinstance(source, SavedModel)
    network: Network = source.network()
    names = outputs[-len(network.config.id2label) :]  # one logit has the name of its second class
    if [label_key(network.config.id2label[index]) for index in range(len(names))] != names:
        network.config.update(naming(names))
    return network, load_tokenizer(source.checkpoint)


class Train(Training):
    start: Model | Untrained
    pool: Rows
    trainer: Bound[TrainerTraits]
    training: method.Training
    stream: Seed
    sample: Sample | None = None
    edits: Generate | None = None
    verdicts: Verdicts | None = None
    new_labels: Relabel | None = None
    reviewed: Reviewed | None = None
    signals: Mapping[str, Stage] = field(default_factory=dict)
    replay: float = 0
    extra: Rows | None = None
    extra_share: float = 0
    stop: int | None = None
    """A step at which to end early."""
    code = (*MODEL_CODE, *TRAINING_CODE, "generators/driver.py")

    @property
    def model(self) -> Model:
        return Model(self, self.start.outputs, self.start.max_length)

    @property
    def work(self) -> float:
        return 5 * (self.stop or self.training.steps) * self.training.batch_size * self.pool.usual_length

    def edited(self, results: Results) -> list[tuple[Example, Draft, str | None]]:
        """Each row with the edits that the trainer takes, and their label. A rejected edit has none."""
        if not self.edits:
            return []
        keeps_attempts = self.edits.generator.recipe.search.is_noise or self.trainer.traits.attempts
        rows = []
        for index, (row, case) in enumerate(zip(self.edits.examples(results), self.edits.cases(results), strict=True)):
            label = results[self.new_labels][index] if self.new_labels else row.label
            is_rejected = self.verdicts and results[self.verdicts][index].verdict == "changed"
            rows.append((row, case.edits if case.flipped or keeps_attempts else (), None if is_rejected else label))
        return rows

    def _with_own_labels(self, results: Results) -> list[Sampled]:
        """Edits whose label is not their original's are rows by themselves, so that no trainer ties the two."""
        if self.reviewed:
            return self.reviewed.relabelled
        return [
            Sampled(apply(row.fields, edits), None, label)
            for row, edits, label in (self.edited(results) if self.new_labels else [])
            if edits and label and label != row.label
        ]

    def sampled(self, results: Results) -> list[tuple[str, Sampled]]:
        """The rows that were sampled or reviewed, each with its id, and then the edits with labels of their own."""
        if self.reviewed:
            rows = [(row_id(row.original, row.label), row) for row in self.reviewed.rows]
        elif self.edits:
            rows = [
                (
                    row.id,
                    Sampled(row.fields, apply(row.fields, edits) if edits and label == row.label else None, row.label),
                )
                for row, edits, label in self.edited(results)
            ]
        else:
            examples = [self.pool.examples[index] for index in results[self.sample]] if self.sample else []
            rows = [(example.id, Sampled(example.fields, None, example.label)) for example in examples]
        return rows + [(row_id(row.original, row.label), row) for row in self._with_own_labels(results)]

    def more_arguments(self, given: Given, indices: Sequence[int]) -> list[object]:
        """What the trainer gets after its rows, which are these of the pool."""
        signals = {name: np.array(given[stage])[indices] for name, stage in self.signals.items()}
        return [Guidance(self.model.labels, **signals)] if signals else []

    def course(self, given: Given) -> Course:
        rows, relabelled = [row for _, row in self.sampled(given)], self._with_own_labels(given)
        indices = given[self.sample] if self.sample else list(range(len(self.pool) if self.edits else 0))
        if "pool" in self.trainer.traits.needs:
            sampled, indices = dict(zip(indices, rows, strict=False)), list(range(len(self.pool)))
            rows = [
                sampled.get(index, Sampled(row.fields, None, row.label)) for index, row in enumerate(self.pool.examples)
            ] + relabelled
        course = self.trainer(rows, *self.more_arguments(given, indices))
        if not course.lessons:
            raise InputError(f"The trainer {self.trainer.name} gave nothing to train on.")
        edits = {row.original for row in relabelled}
        lessons = [lesson._replace(is_edit=True) if lesson.fields in edits else lesson for lesson in course.lessons]
        return course._replace(lessons=lessons)

    def adapt(self, network: Network) -> Network:
        """For a method that trains another network than the one that it starts from."""
        return network

    def at_start(self, given: Given) -> NetworkClassifier:
        start = self.start
        if isinstance(start, Model):
            network, tokenizer = given.load(start, lambda source: network_and_tokenizer(source, start.outputs))
        with seeded(0 if self.is_base else int(random_stream(self.stream, "weights").integers(2**63))):
            if isinstance(start, Untrained):
                network, tokenizer = start.network_and_tokenizer()
            network = self.adapt(network)
        runtime = given.runtime.mixed() if self.training.mixed_precision else given.runtime
        return classifier_of(network, tokenizer, start.outputs, runtime, start.max_length, trainable=True)

    def compute(self, given: Given, shard: slice) -> list[Trained]:
        course = self.course(given)
        with given.untimed():
            from robench.training.loop import Replay, fit

            classifier = self.at_start(given)
        replay, extra = (
            Replay([Lesson(row.fields, row.label) for row in rows.examples] if rows and share else [], share)
            for rows, share in ((self.pool, self.replay), (self.extra, self.extra_share))
        )
        edits = fit(classifier, course, self.training, self.stream, replay=replay, extra=extra, stop=self.stop)
        return [Trained(given.keep(self, classifier), edits)]


class Average(Training):
    """Take trained weights a share of the way back to where they started. One training serves every share."""

    train: Train
    share: float
    code = Train.code

    @property
    def model(self) -> Model:
        return replace(self.train.model, weights=self)

    def compute(self, given: Given, shard: slice) -> list[Trained]:
        tuned, _ = given.load(self.train.model, lambda source: network_and_tokenizer(source, self.model.outputs))
        classifier, ends = self.train.at_start(given), dict(tuned.named_parameters())
        for name, weights in classifier.network.named_parameters():
            weights.data = ends[name].data.to(weights.device).lerp(weights.data, self.share)
        return [Trained(given.keep(self, classifier), 0)]
