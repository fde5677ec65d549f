"""Online training: each step edits its own batch against the current model, and ties the two predictions together."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import NonNegativeFloat, NonNegativeInt
lazy from torch import Tensor

from robench.engine.executor import Given
from robench.engine.stage import Model, Seed
from robench.errors import InputError
from robench.methods.luu import kullback_leibler
from robench.methods.plan import Plan
from robench.models import Gradient
from robench.perturbations.neighbourhood import Candidate, is_for_training, neighbourhood
from robench.registry import perturbations, trainers
from robench.stages.generate import Generate, Generator, for_training
from robench.stages.inputs import Inputs
from robench.stages.train import Train
from robench.text.dictionary import is_word
from robench.text.edits import Draft, apply
from robench.text.words import Fields
from robench.trainers import Course, Lesson, Sampled, cross_entropy
lazy from robench.training.trainee import Trainee

NOISE = 0.3
"""Of the estimates' spread, so that a row does not get the same edits each time."""
Candidates = Callable[[Fields, int], Sequence[Candidate]]
"""From a text and a random number to the edits that it may get."""


def chosen_edits(
    gradient: Gradient, options: Sequence[Candidate], rng: np.random.Generator, guided: int, at_random: int
) -> Draft:
    """Those that lower the margin most to first order, and then some at random, since an addition has no gradient."""
    estimates = np.array([gradient.change(option.span, [option.edits[0].text])[0] for option in options])
    by_estimate = np.argsort(estimates + NOISE * estimates.std() * rng.normal(size=len(options)))
    draft: Draft = ()
    for order, count in ((by_estimate, guided), (rng.permutation(len(options)).tolist(), at_random)):
        fitting = (options[index] for index in order if options[index].fits(draft))
        for _, option in zip(range(count), fitting, strict=False):
            draft += option.edits
    return tuple(sorted(draft))


def _outside_markers(model: Trainee, text: Fields, options: Sequence[Candidate]) -> list[Candidate]:
    special = model.classifier.special_spans(text)
    return [option for option in options if not any(map(option.span.overlaps, special))]


class TrainOnline(Train):
    generator: Generator | None = None
    """If it draws on families of edits. Any other offers the edits that it made against the starting model."""
    code = (*Generate.code, *Train.code)

    @property
    def work(self) -> float:
        return 2 * super().work

    def more_arguments(self, given: Given, indices: Sequence[int]) -> list[object]:
        if self.generator:
            sampled = {self.pool.examples[index].fields for index in given[self.sample]} if self.sample else None
            return [partial(_from_families, self.generator, sampled)]
        made = {
            row.fields: [Candidate("", (edit,)) for edit in edits if is_word(edit.text) or is_for_training(edit)]
            for row, edits, label in self.edited(given)
            if label == row.label
        }
        return [lambda text, draw: made.get(text, [])]


def _from_families(generator: Generator, sampled: set[Fields] | None, text: Fields, draw: int) -> list[Candidate]:
    if sampled is not None and text not in sampled:
        return []
    options = neighbourhood(text, generator.recipe.search.families, training=True, draw=draw)
    return [option for option in options if all(edit.field in generator.limits.fields for edit in option.edits)]


class OnlinePlan(Plan):
    train_stage = TrainOnline

    def with_edits(self, training: Train, inputs: Inputs, model: Model, stream: Seed, who: str) -> Train:
        assert self.method.generator and isinstance(training, TrainOnline)
        generator = inputs.generator(for_training(self.method.generator))
        for name in generator.recipe.sources:
            if name in perturbations.all() and perturbations[name].traits.held_out:
                raise InputError(f"The family {name} is held out of training.")
        if generator.recipe.keeps_label:
            return replace(training, generator=generator)
        return super().with_edits(training, inputs, model, stream, who)


@trainers.register("online", needs=["pool", "sample", "edits"], attempts=True, goal="miss", plan=OnlinePlan)
def online(
    rows: Sequence[Sampled],
    candidates: Candidates,
    *,
    weight: NonNegativeFloat = 3.0,
    guided: NonNegativeInt = 3,
    at_random: NonNegativeInt = 1,
) -> Course:
    """Cross-entropy on the pool, plus the KL divergence to each sampled row's worst few edits at that step."""

    def step(model: Trainee, lessons: Sequence[Lesson]) -> Iterator[Tensor]:
        texts, labels = [lesson.fields for lesson in lessons], model.labels(lessons)
        logits, gradients = model.with_gradients(texts, labels)
        options = [_outside_markers(model, text, candidates(text, int(model.rng.integers(2**31)))) for text in texts]
        model.differentiable.embed_afresh([option.edits[0].text for own in options for option in own])
        edited = {
            row: apply(texts[row], draft)
            for row, (gradient, own) in enumerate(zip(gradients, options, strict=True))
            if own and (draft := chosen_edits(gradient, own, model.rng, guided, at_random))
        }
        losses = cross_entropy(logits, labels)
        if edited:
            model.edits_seen |= set(map(hash, edited.values()))
            rows, after = labels.new_tensor(list(edited)), model.logits(list(edited.values())).log_softmax(1)
            losses = losses.index_add(0, rows, weight * kullback_leibler(logits[rows].log_softmax(1), after))
        yield losses

    return Course([Lesson(row.original, row.label) for row in rows], step=step)
