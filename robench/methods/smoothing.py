"""Two baselines that make no edits: they smooth the model against noise in its embeddings, or against dropout."""

from collections.abc import Iterator, Sequence

from pydantic import NonNegativeFloat, PositiveInt
lazy from torch import Tensor

from robench.config.suite import Suite
from robench.methods.luu import kullback_leibler
from robench.methods.plan import Plan
from robench.registry import trainers
from robench.trainers import Course, Lesson, Sampled, cross_entropy
lazy from robench.training.trainee import Trainee


@trainers.register("freelb", needs=["pool"])
def freelb(
    rows: Sequence[Sampled],
    *,
    steps: PositiveInt = 5,
    step_size: NonNegativeFloat = 0.03,
    start_size: NonNegativeFloat = 0.05,
) -> Course:
    """FreeLB (Zhu et al. 2020): the mean gradient over the points of an ascent in each text's word embeddings."""

    def step(model: Trainee, lessons: Sequence[Lesson]) -> Iterator[Tensor]:
        texts, labels = model.encode([lesson.fields for lesson in lessons]), model.labels(lessons)
        noise = model.embed(texts).detach().uniform_(-1, 1) * texts.mask
        shift = start_size * noise / (texts.mask.sum(1, keepdim=True) * noise.shape[2]).sqrt()
        for _ in range(steps):
            shift = shift.detach().requires_grad_()
            yield cross_entropy(model.forward(texts, model.embed(texts) + shift), labels) / steps
            assert shift.grad is not None
            ascent = shift.grad * texts.mask
            shift = shift + step_size * ascent / ascent.norm(dim=(1, 2), keepdim=True).clamp(min=1e-20)

    return Course([Lesson(row.original, row.label) for row in rows], step=step)


class DropoutPlan(Plan):
    def misfit(self, suite: Suite) -> str | None:
        return super().misfit(suite) if self.method.training.dropout else "it needs training.dropout"


@trainers.register("r-drop", needs=["pool"], plan=DropoutPlan)
def r_drop(rows: Sequence[Sampled], *, weight: NonNegativeFloat = 1.0) -> Course:
    """R-Drop (Liang et al. 2021): two passes with dropout, their mean cross-entropy, and their symmetric KL."""

    def step(model: Trainee, lessons: Sequence[Lesson]) -> Iterator[Tensor]:
        labels = model.labels(lessons)
        first, second = model.logits([lesson.fields for lesson in lessons] * 2).log_softmax(1).chunk(2)
        apart = kullback_leibler(first, second) + kullback_leibler(second, first)
        yield (cross_entropy(first, labels) + cross_entropy(second, labels) + weight * apart) / 2

    return Course([Lesson(row.original, row.label) for row in rows], step=step)
