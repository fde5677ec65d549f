"""Searches over a population of drafts. Candidates are found once, in the original text."""

from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np
from pydantic import PositiveInt

from robench.errors import InputError
from robench.generators.parts import Search
from robench.generators.task import Scored, Steps, Task, best_of
from robench.registry import searches
from robench.text.edits import Draft, Edit, with_edit
from robench.text.words import Span

Options = dict[Span, list[Edit]]
TEMPERATURE = 0.3
MAX_VELOCITY = 3.0


def _options(task: Task) -> Steps[Options]:
    options = {}
    for word in task.editable:
        if edits := (yield from task.candidates((), word)):
            if any(edit.span != word.span for edit in edits):
                raise InputError("The genetic and particle-swarm searches take proposers that replace one word.")
            options[word.span] = edits
    return options


def _best_at(task: Task, member: Scored, edits: Sequence[Edit]) -> Steps[Scored]:
    """The member with the best of these edits, or itself if none lowers the margin within the budget."""
    drafts = [with_edit(member.draft, edit) for edit in edits]
    return best_of([member, *(yield from task.score([each for each in drafts if task.size(each) <= task.max_edits]))])


def _mix(task: Task, own: Draft, other: Draft, from_other: set[Span]) -> Draft:
    """Take the other's word at these places. Edits past the budget are dropped at random."""
    edits = [edit for edit in own if edit.span not in from_other] + [edit for edit in other if edit.span in from_other]
    while task.size(tuple(edits)) > task.max_edits:
        edits.pop(task.rng.integers(len(edits)))
    return tuple(sorted(edits))


def _draw(task: Task, weights: Sequence[float] | np.ndarray) -> int:
    return int(task.rng.choice(len(weights), p=np.asarray(weights) / np.sum(weights)))


class Member(NamedTuple):
    scored: Scored
    replaced: Counter[Span]
    """How often each place has been replaced."""


@searches.register("genetic")
def genetic(*, population: PositiveInt = 60, generations: PositiveInt = 20, improved: bool = False) -> Search:
    """Breed drafts by crossover and best-candidate mutation, with fitter parents drawn more often.

    `improved` is IGA: one first member for each word, a single cut, and up to five replacements of a word.
    """

    def mutate(task: Task, options: Options, member: Member) -> Steps[Member]:
        places = list(options)
        weights = [
            max(5 - member.replaced[place], 0) if improved else len(options[place]) * (not member.replaced[place])
            for place in places
        ]
        while any(weights) and not task.best.flipped:
            index = _draw(task, weights)
            better = yield from _best_at(task, member.scored, options[places[index]])
            if better is not member.scored:
                return Member(better, member.replaced + Counter([places[index]]))
            weights[index] = 0
        return member

    def breed(task: Task, options: Options, first: Member, second: Member) -> Steps[Member]:
        places = list(options)
        cut = task.rng.integers(len(places))
        taken = set(places[cut:]) if improved else {place for place in places if task.rng.random() < 0.5}
        (child,) = yield from task.score([_mix(task, first.scored.draft, second.scored.draft, taken)])
        replaced = Counter(
            {edit.span: (second if edit.span in taken else first).replaced[edit.span] for edit in child.draft}
        )
        return (yield from mutate(task, options, Member(child, replaced)))

    def run(task: Task) -> Steps[Draft]:
        options = yield from _options(task)
        members = []
        for place in list(options)[:population] if improved else [None] * population * bool(options):
            if task.best.flipped:
                break
            if place:
                first = yield from _best_at(task, task.start, options[place])
                members.append(Member(first, Counter(edit.span for edit in first.draft)))
            else:
                members.append((yield from mutate(task, options, Member(task.start, Counter()))))
        for _ in range(generations if members else 0):
            fitness = np.exp(np.exp([member.scored.log_doubt for member in members]) / TEMPERATURE)
            children = [min(members, key=lambda member: member.scored.margin)]
            while len(children) < len(members) and not task.best.flipped:
                parents = members[_draw(task, fitness)], members[_draw(task, fitness)]
                children.append((yield from breed(task, options, *parents)))
            members = children
        return task.best.draft

    return Search(run, seeded=True)


@searches.register("particle-swarm")
def particle_swarm(*, population: PositiveInt = 60, iterations: PositiveInt = 20) -> Search:
    """Move each draft towards its own best and the swarm's, and mutate it by the gain of each word's best candidate."""

    def mutations(task: Task, options: Options, particle: Scored, count: int) -> Steps[list[Scored]]:
        edited = {edit.span for edit in particle.draft}
        open_places = [place for place in options if place not in edited] if task.has_room(particle.draft) else []
        edits = [edit for place in open_places for edit in options[place]]
        scored = iter((yield from task.try_edits(particle.draft, edits)))
        bests = [best_of([next(scored) for _ in options[place]]) for place in open_places]
        gains = [max(particle.margin - best.margin, 0) for best in bests]
        return [bests[_draw(task, gains)] if any(gains) else particle for _ in range(count)]

    def pull(places: list[Span], own: Draft, best: Draft) -> np.ndarray:
        differing = {edit.span for edit in set(own) ^ set(best)}
        return np.array([MAX_VELOCITY if place in differing else -MAX_VELOCITY for place in places])

    def run(task: Task) -> Steps[Draft]:
        options = yield from _options(task)
        places = list(options)
        particles = yield from mutations(task, options, task.start, population)
        own_bests = list(particles)
        velocities = task.rng.uniform(-MAX_VELOCITY, MAX_VELOCITY, (population, 1)).repeat(len(places), axis=1)
        for step in range(iterations if places else 0):
            if task.best.flipped:
                break
            inertia = 0.8 - 0.6 * step / iterations
            swarm_best, moved = best_of(own_bests).draft, []
            for particle, own_best, velocity in zip(particles, own_bests, velocities, strict=True):
                draft = particle.draft
                velocity *= inertia
                velocity += (1 - inertia) * (pull(places, draft, own_best.draft) + pull(places, draft, swarm_best))
                for guide, chance in ((own_best.draft, inertia), (swarm_best, 1 - inertia)):
                    if task.rng.random() < chance:
                        turns = task.rng.random(len(places)) < 1 / (1 + np.exp(-velocity))
                        draft = _mix(task, draft, guide, set(compress(places, turns)))
                moved.append(draft)
            particles = yield from task.score(moved)
            for index, particle in enumerate(particles):
                if not task.best.flipped and task.rng.random() < 1 - 2 * len(particle.draft) / len(task.words):
                    (particles[index],) = yield from mutations(task, options, particle, 1)
            own_bests = [best_of(pair) for pair in zip(own_bests, particles, strict=True)]
        return task.best.draft

    return Search(run, seeded=True)
