"""Our own search: one gradient says where to edit and which few candidates are worth scoring."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from pydantic import PositiveInt

from robench.generators.parts import Search
from robench.generators.task import Scored, Steps, Task, best_of
from robench.models import Gradient
from robench.registry import searches
from robench.text.edits import Draft, Edit, locate
from robench.text.words import Span

MISS_PENALTY = 0.05
"""The share of the margin by which a word looks worse after each candidate that did not beat its best."""
LONG_WORDS, NEAR = 60, 0.5
"""In a longer text, tries go on only where one has taken the margin under this share. Else all that helped are kept."""


@dataclass
class _Lead:
    """One word's candidates, best estimate first, and how its scored ones did."""

    edits: Iterator[Edit]
    best: Edit | None = None
    lowest_margin: float = math.inf
    misses: int = 0

    def outlook(self, margin: float) -> float:
        """Lower is better. A word that is still untried comes first."""
        return -math.inf if self.lowest_margin == math.inf else self.lowest_margin + MISS_PENALTY * margin * self.misses


def _lead(gradient: Gradient, place: Span, edits: list[Edit]) -> _Lead:
    estimates = gradient.change(place, [edit.text for edit in edits])
    return _Lead(edits[index] for index in np.argsort(estimates, kind="stable"))


def _follow(task: Task, current: Scored, leads: list[_Lead], tries: int) -> Steps[Scored]:
    """Score one candidate at a time, always at the word whose real scores look best, until the first flip."""
    best = current
    while leads and tries and not best.flipped:
        lead = min(leads, key=lambda lead: lead.outlook(current.margin))
        edits = yield from task.allowed(current.draft, lead.edits, first=1)
        if not edits:
            leads.remove(lead)
            continue
        (scored,) = yield from task.try_edits(current.draft, edits)
        lead.misses += 1
        if scored.margin < lead.lowest_margin:
            lead.best, lead.lowest_margin, lead.misses = edits[0], scored.margin, 0
        best, tries = best_of([best, scored]), tries - 1
    return best


def _stride(task: Task, current: Scored, leads: list[_Lead], tries: int) -> Steps[Scored]:
    """One try at each word, and then several edits at once, since one seldom turns a long text."""
    best = yield from _follow(task, current, leads, len(leads))
    if not best.flipped and best.margin < NEAR * current.margin:
        best = best_of([best, (yield from _follow(task, current, leads, tries - len(leads)))])
    draft = best.draft
    for lead in leads if not best.flipped else []:
        if lead.best and lead.best not in draft and lead.lowest_margin < current.margin:
            for edit in (yield from task.allowed(draft, [lead.best])):
                draft = task.extended(draft, edit)
    return best if draft == best.draft else best_of([best, *(yield from task.score([draft]))])


def undo_needless(task: Task, current: Scored) -> Steps[Draft]:
    """Take edits back for as long as the flip holds, so that in the end no single one can go."""

    def without(group: frozenset[Edit]) -> Draft:
        return tuple(edit for edit in current.draft if edit not in group)

    while len(current.draft) > 1:
        groups = list(dict.fromkeys(frozenset(task.with_twins(edit)) for edit in current.draft))
        shorter = zip((yield from task.score([without(group) for group in groups])), groups, strict=True)
        if not (needless := sorted((pair for pair in shorter if pair[0].flipped), key=lambda pair: pair[0].margin)):
            break
        current = needless[0][0]
        for _, group in needless[1:]:  # in turn, which spares a round over all edits for each one that goes
            (scored,) = yield from task.score([without(group)])
            current = scored if scored.flipped else current
    return current.draft


@searches.register("guided")
def guided(*, positions: PositiveInt = 3, first_tries: PositiveInt = 20, tries: PositiveInt = 6) -> Search:
    """Propose at the steepest `positions` words, and score the few candidates with the best first-order estimate.

    The first edit gets more tries, since one edit often suffices. If no try helps, the next steepest words follow.
    """

    def improve(task: Task, current: Scored) -> Steps[Scored]:
        gradient = yield from task.gradient(current.draft)
        places = {word: locate(word.span, current.draft) for word in task.untouched(current.draft)}
        order = sorted(places, key=lambda word: -gradient.norm(places[word]))
        for start in range(0, len(order), positions):
            words = order[start : start + positions]
            proposed = yield from task.propose(current.draft, words)
            leads = [_lead(gradient, places[word], edits) for word, edits in zip(words, proposed, strict=True) if edits]
            if len(task.words) > LONG_WORDS:
                best = yield from _stride(task, current, leads, tries)
            else:
                best = yield from _follow(task, current, leads, tries if current.draft else first_tries)
            if best is not current:
                return best
        return current

    def run(task: Task) -> Steps[Draft]:
        current = task.start
        while not current.flipped and task.has_room(current.draft) and task.untouched(current.draft):
            previous, current = current, (yield from improve(task, current))
            if current is previous:
                break
        return (yield from undo_needless(task, current)) if current.flipped else current.draft

    return Search(run, needs=("gradients",))
