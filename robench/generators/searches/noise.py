"""Edits at random, without asking the classifier."""

import math
from typing import Annotated

from pydantic import Field

from robench.generators.parts import Search
from robench.generators.task import Steps, Task
from robench.registry import searches
from robench.text.edits import Draft, Edit, with_edit

Share = Annotated[float, Field(gt=0, le=1)]


def _count(task: Task, share: float) -> int:
    return max(1, math.floor(round(share * len(task.words), 9)))


@searches.register("random-edits")
def random_edits(*, share: Share = 0.1) -> Search:
    """Put in the first allowed candidate at a share of the words, chosen at random."""

    def run(task: Task) -> Steps[Draft]:
        draft: Draft = ()
        for word in task.shuffled(task.editable):
            if len(draft) == _count(task, share) or not task.has_room(draft):
                break
            if edits := (yield from task.candidates(draft, word, first=1)):
                draft = with_edit(draft, edits[0])
        return draft

    return Search(run, is_noise=True, seeded=True)


@searches.register("random-exchanges")
def random_exchanges(*, share: Share = 0.1) -> Search:
    """Exchange an editable word with another word of its field, once for each share of the words."""

    def run(task: Task) -> Draft:
        draft: Draft = ()
        for word in task.shuffled(task.editable):
            moved = {edit.span for edit in draft}
            partners = [
                other
                for other in task.open_words
                if other.field == word.field and other.span not in moved and other.text != word.text
            ]
            if word.span in moved or not partners:
                continue
            if task.size(draft) + 2 > task.max_edits:
                task.tally["edit budget"] += 1
                break
            other = partners[task.rng.integers(len(partners))]
            draft = with_edit(with_edit(draft, Edit(*word.span, other.text)), Edit(*other.span, word.text))
            task.tally["candidates"] += 1
            if len(draft) == 2 * _count(task, share):
                break
        return draft

    return Search(run, is_noise=True, seeded=True)
