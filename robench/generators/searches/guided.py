"""Our own search: one gradient says where to edit and which few candidates are worth scoring."""

from collections.abc import Iterator
from typing import Any

from pydantic import PositiveInt

from robench.generators.parts import Search
from robench.generators.task import Scored, Steps, Task, best_of
from robench.registry import searches
from robench.text.edits import Draft, Edit, locate
from robench.text.words import Word


def _by_estimate(slope: Any, draft: Draft, words: list[Word], proposed: list[list[Edit]]) -> Iterator[Edit]:
    estimates = [
        pair
        for word, edits in zip(words, proposed, strict=True)
        if edits
        for pair in zip(slope.change(locate(word.span, draft), [each.text for each in edits]), edits, strict=True)
    ]
    return (edit for _, edit in sorted(estimates))


def undo_needless(task: Task, current: Scored) -> Steps[Draft]:
    """Take edits back for as long as the flip holds, so that in the end no single one can go."""
    while len(current.draft) > 1:
        shorter = [tuple(edit for edit in current.draft if edit != gone) for gone in current.draft]
        best = best_of((yield from task.score(shorter)))
        if not best.flipped:
            break
        current = best
    return current.draft


@searches.register("guided")
def guided(*, positions: PositiveInt = 3, scored: PositiveInt = 12, at_once: PositiveInt = 2) -> Search:
    """Propose at the steepest `positions` words, and score the `scored` edits with the best first-order estimate.

    They are scored `at_once` at a time, to stop at the first flip. If none helps, the next steepest words follow.
    """

    def improve(task: Task, current: Scored) -> Steps[Scored]:
        slope = yield from task.slope(current.draft)
        order = sorted(
            task.untouched(current.draft), key=lambda word: -slope.steepness(locate(word.span, current.draft))
        )
        best = current
        for start in range(0, len(order), positions):
            words = order[start : start + positions]
            ranked = _by_estimate(slope, current.draft, words, (yield from task.propose(current.draft, words)))
            for _ in range(0, scored, at_once):
                edits = yield from task.allowed(current.draft, ranked, at_once)
                best = best_of([best, *(yield from task.try_edits(current.draft, edits))])
                if best.flipped or not edits:
                    break
            if best is not current:
                break
        return best

    def run(task: Task) -> Steps[Draft]:
        current = task.start
        while not current.flipped and task.has_room(current.draft) and task.untouched(current.draft):
            previous, current = current, (yield from improve(task, current))
            if current is previous:
                break
        return (yield from undo_needless(task, current)) if current.flipped else current.draft

    return Search(run, needs=("gradients",))
