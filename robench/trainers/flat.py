"""Adversarial training, and FLAT (Chen and Ji 2022), which adds word masks to it."""

from collections.abc import Sequence
from typing import Any

from pydantic import NonNegativeFloat

from robench.registry import trainers
from robench.text.edits import replaced_words
from robench.trainers import Batch, Course, Lesson, Sampled, cross_entropy

TRAITS: dict[str, Any] = {"needs": ["pool", "sample", "edits"], "attempts": True, "goal": "miss"}


def _on_both(batch: Batch) -> Any:
    on_edits = cross_entropy(batch.partner_logits, batch.labels[batch.paired])
    return cross_entropy(batch.logits, batch.labels) + batch.for_paired(on_edits)


@trainers.register("adversarial", **TRAITS)
def adversarial(rows: Sequence[Sampled]) -> Course:
    """Train on the whole pool and on attacks of the sampled rows. Each round attacks the last round's model."""
    return Course([Lesson(row.original, row.label, partner=row.edited) for row in rows], batch_loss=_on_both)


def mask_entropy(batch: Batch) -> Any:
    """For each lesson: the mean over the real tokens of its text, plus that of its partner."""
    keep = batch.keep_probabilities
    lengths = keep.new_tensor([len(encoding) for encoding in batch.encodings])
    real = keep.new_ones(keep.shape[1]).cumsum(0) <= lengths[:, None]
    entropy = -keep * (keep + 1e-8).log() - (1 - keep) * (1 - keep + 1e-8).log()
    means = (entropy * real).sum(1) / lengths
    return means[: len(batch.lessons)] + batch.for_paired(means[len(batch.lessons) :])


def importance_gap(batch: Batch) -> Any:
    """For each lesson: over its replaced words, how far a word's keep probability is from its substitute's."""
    keep, gaps = batch.keep_probabilities, batch.logits.new_zeros(len(batch.lessons))
    for partner, own in enumerate(batch.paired, len(batch.lessons)):
        lesson, tokens = batch.lessons[own], [batch.encodings[index].spans for index in (own, partner)]
        for old, new in replaced_words(lesson.fields, lesson.partner or lesson.fields):
            before, after = tokens[0].inside(old).tolist(), tokens[1].inside(new).tolist()
            if before and after:  # a word counts as its most important piece
                gaps[own] += (keep[own, before].max() - keep[partner, after].max()).abs()
    return gaps


@trainers.register("word-masks", needs=["pool"], word_masks=True)
def word_masks(rows: Sequence[Sampled], *, beta: NonNegativeFloat = 0.1) -> Course:
    """Train on the whole pool behind word masks (Chen and Ji 2020), without edits: the control of `flat`."""
    return flat(rows, beta=beta, gamma=0)


@trainers.register("flat", **TRAITS, word_masks=True)
def flat(rows: Sequence[Sampled], *, beta: NonNegativeFloat = 0.1, gamma: NonNegativeFloat = 0.001) -> Course:
    """FLAT (Chen and Ji 2022): `adversarial` with word masks that give a word and its substitute one importance."""
    return adversarial(rows)._replace(
        batch_loss=lambda batch: _on_both(batch) - beta * mask_entropy(batch) + gamma * importance_gap(batch)
    )
