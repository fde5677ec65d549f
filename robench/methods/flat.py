"""Adversarial training, and FLAT (Chen and Ji 2022), which adds word masks to it."""

from collections.abc import Iterator, Sequence

from pydantic import NonNegativeFloat
lazy from torch import Tensor

from robench.config.base import Choice
from robench.engine.stage import Model
from robench.methods.plan import Plan
from robench.models.checkpoints import ENCODERS
from robench.registry import trainers
from robench.stages.inputs import Inputs
from robench.stages.train import Train
from robench.text.edits import replaced_words
from robench.trainers import Batch, Course, Lesson, Sampled, cross_entropy
lazy from robench.methods.word_masks import MaskedNetwork
lazy from robench.models.loading import Network
lazy from robench.training.trainee import Trainee

ON_ATTACKS = {"needs": ["pool", "sample", "edits"], "attempts": True, "goal": "miss"}


class TrainMasked(Train):
    code = (*Train.code, "methods/word_masks.py")

    def adapt(self, network: Network) -> Network:
        return network if isinstance(network, MaskedNetwork) else MaskedNetwork(network)


class MaskedPlan(Plan):
    """Under a base recipe, the masked network is first trained by that recipe. The control starts there too."""

    train_stage = TrainMasked

    @property
    def _masks_alone(self) -> Choice:
        return Choice.model_validate({"name": "word-masks", "beta": self.trainer.parameters["beta"]})

    def control_trainer(self) -> Choice | None:
        return self._masks_alone if self.trainer.traits.control else None

    def check(self, inputs: Inputs) -> None:
        super().check(inputs)
        inputs.require_type(f"The trainer {self.trainer.name}", (*ENCODERS, "lstm", "cnn"))

    def start(self, inputs: Inputs) -> Model:
        if inputs.model or self.method.fresh:
            return inputs.base
        return inputs.by_recipe("the base model with word masks", self._masks_alone.bind(trainers), TrainMasked)


def _on_both(batch: Batch) -> Tensor:
    on_edits = cross_entropy(batch.partner_logits, batch.labels[batch.paired])
    return cross_entropy(batch.logits, batch.labels) + batch.for_paired(on_edits)


@trainers.register("adversarial", **ON_ATTACKS)
def adversarial(rows: Sequence[Sampled]) -> Course:
    """Train on the whole pool and on attacks of the sampled rows. Each round attacks the last round's model."""
    return Course([Lesson(row.original, row.label, partner=row.edited) for row in rows], batch_loss=_on_both)


def mask_entropy(batch: Batch, keep: Tensor) -> Tensor:
    """For each lesson: the mean over the real tokens of its text, plus that of its partner."""
    lengths = keep.new_tensor([len(encoding) for encoding in batch.encodings])
    real = keep.new_ones(keep.shape[1]).cumsum(0) <= lengths[:, None]
    entropy = -keep * (keep + 1e-8).log() - (1 - keep) * (1 - keep + 1e-8).log()
    means = (entropy * real).sum(1) / lengths
    return means[: len(batch.lessons)] + batch.for_paired(means[len(batch.lessons) :])


def importance_gap(batch: Batch, keep: Tensor) -> Tensor:
    """For each lesson: over its replaced words, how far a word's keep probability is from its substitute's."""
    gaps = batch.logits.new_zeros(len(batch.lessons))
    for partner, row in enumerate(batch.paired, len(batch.lessons)):
        lesson = batch.lessons[row]
        for old, new in replaced_words(lesson.fields, lesson.partner or lesson.fields):
            before = batch.encodings[row].spans.inside(old).tolist()
            after = batch.encodings[partner].spans.inside(new).tolist()
            if before and after:  # a word counts as its most important piece
                gaps[row] += (keep[row, before].max() - keep[partner, after].max()).abs()
    return gaps


@trainers.register("word-masks", needs=["pool"], control=None, plan=MaskedPlan)
def word_masks(rows: Sequence[Sampled], *, beta: NonNegativeFloat = 0.1) -> Course:
    """Train on the whole pool behind word masks (Chen and Ji 2020), without edits: the control of `flat`."""
    return flat(rows, beta=beta, gamma=0)


@trainers.register("flat", **ON_ATTACKS, control="word-masks", plan=MaskedPlan)
def flat(rows: Sequence[Sampled], *, beta: NonNegativeFloat = 0.1, gamma: NonNegativeFloat = 0.001) -> Course:
    """FLAT (Chen and Ji 2022): `adversarial` with word masks that give a word and its substitute one importance."""

    def step(model: Trainee, lessons: Sequence[Lesson]) -> Iterator[Tensor]:
        model.network.mask.train()  # masks are drawn even where training has no dropout
        batch = model.run(lessons)
        keep = model.network.keep_probabilities
        yield _on_both(batch) - beta * mask_entropy(batch, keep) + gamma * importance_gap(batch, keep)

    return Course(adversarial(rows).lessons, step=step)
