"""A search for a model that gives a label and no score, where no edit can be seen to help until one flips it."""

from itertools import chain, zip_longest

from robench.generators.searches.guided import undo_needless
from robench.generators.task import Steps, Task
from robench.text.edits import Draft, Edit

COMBINATIONS, AT_ONCE = 1024, 32


def _combination(task: Task, options: list[list[Edit]]) -> Draft:
    draft: Draft = ()
    for edits in task.shuffled(options):
        longer = task.extended(draft, edits[task.rng.integers(len(edits))])
        draft = longer if task.size(longer) <= task.max_edits else draft
        if not task.has_room(draft):
            break
    return draft


def label_only(task: Task) -> Steps[Draft]:
    """Try each single edit, then random combinations that spend the whole edit budget. Undo what a flip can spare."""
    options = []
    for word in task.editable:
        if edits := (yield from task.candidates((), word)):
            options.append(edits)
    singles = (task.extended((), edit) for edit in chain.from_iterable(zip_longest(*options)) if edit)
    drafts = list(dict.fromkeys([*singles, *(_combination(task, options) for _ in range(COMBINATIONS))]))
    for start in range(0, len(drafts), AT_ONCE):
        yield from task.score(drafts[start : start + AT_ONCE])
        if task.best.flipped:
            return (yield from undo_needless(task, task.best))
    return ()
