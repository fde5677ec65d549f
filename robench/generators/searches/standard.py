"""The standard test's search: the worst combination of a few edits from a row's fixed neighbourhood."""

from collections import Counter
from collections.abc import Sequence
from itertools import chain, zip_longest

from robench.generators.parts import Search
from robench.generators.task import Scored, Steps, Task, best_of
from robench.models import Gradient
from robench.perturbations.neighbourhood import Candidate, neighbourhood
from robench.text.edits import Draft
from robench.text.words import Span

# The effort grows as a row nears a flip. The shares are of its margin at the start.
FIRST_TRIES, LATER_TRIES, AT_ONCE = 12, 8, 4
WIDER, WIDER_BELOW, EXHAUSTIVE_BELOW = 3, 0.9, 0.5
SAME_WORD = 0.7
"""An untried edit is expected to do this share of what the worst one at its word did."""
BLIND_TRIES = 256


def joined(draft: Draft, *others: Candidate) -> Draft:
    return tuple(sorted([*draft, *(edit for candidate in others for edit in candidate.edits)]))


def candidates(task: Task, families: Sequence[str], training: bool = False) -> list[Candidate]:
    found = [one for one in neighbourhood(task.fields, families, training) if all(map(task.reaches, one.edits))]
    task.tally["candidates"] = len(found)
    return found


def greedy(
    task: Task, options: Sequence[Candidate], edits: int, width: int | None = None, counts: bool = True
) -> Steps[Scored]:
    """Score every single edit and keep the worst. Then add the worst of all others, or of the `width` next worst."""
    score = task.score if counts else task.probe
    singles = yield from score([candidate.edits for candidate in options])
    ranked = [options[index] for index in sorted(range(len(singles)), key=lambda index: singles[index].margin)]
    current = worst = best_of(singles)
    for _ in range(edits - 1):
        rest = [candidate for candidate in ranked if candidate.fits(current.draft)][:width]
        if worst.flipped or not rest:
            break
        current = best_of((yield from score([joined(current.draft, candidate) for candidate in rest])))
        worst = best_of([worst, current])
    return worst


def by_gradient(gradient: Gradient, options: Sequence[Candidate]) -> tuple[list[Candidate], list[Candidate]]:
    """In order of the first-order estimate, and of the gradient's norm. Each finds what the other misses."""
    estimates = {option: gradient.change(option.span, [option.edits[0].text])[0] for option in options}
    by_estimate, turns, norms = sorted(options, key=estimates.__getitem__), Counter[Span](), {}
    for option in by_estimate:
        turns[option.span] += 1
        norms[option] = gradient.norm(option.span) / turns[option.span] ** 0.5
    return by_estimate, sorted(by_estimate, key=lambda option: -norms[option])


class _Guided:
    """Tries the edits that the gradient favours, in turn with those at the words whose real scores fell most."""

    def __init__(self, task: Task, gradient: Gradient, options: Sequence[Candidate]) -> None:
        self.task, (self.by_estimate, self.by_norm) = task, by_gradient(gradient, options)
        self.additions = [option for option in options if option.span.start == option.span.end]
        self.drops: dict[Candidate, float] = {}

    def _next(self, open_options: set[Candidate]) -> list[Candidate]:
        at_word: dict[Span, float] = {}
        for option, drop in self.drops.items():
            at_word[option.span] = max(at_word.get(option.span, drop), drop)
        by_score = sorted(
            (option for option in self.by_estimate if option.span in at_word),
            key=lambda option: -self.drops.get(option, SAME_WORD * at_word[option.span]),
        )
        orders = ([one for one in order if one in open_options] for order in (self.by_estimate, by_score, self.by_norm))
        return list(filter(None, dict.fromkeys(chain.from_iterable(zip_longest(*orders)))))[:AT_ONCE]

    def add_one(self, current: Scored, tries: int) -> Steps[Scored]:
        # An edit that changed nothing at all is one that the tokenizer undoes.
        left = {option for option in self.by_estimate if option.fits(current.draft) and self.drops.get(option) != 0}
        tried: list[Scored] = []
        while tries > 0 and left and not self.task.best.flipped:
            chosen = self._next(left)
            if len(tried) == AT_ONCE and not current.draft:  # no gradient stands where nothing is yet
                chosen += [option for option in self.additions[:2] if option in left and option not in chosen]
            scored = yield from self.task.score([joined(current.draft, option) for option in chosen])
            self.drops |= {option: current.margin - one.margin for option, one in zip(chosen, scored, strict=True)}
            tries -= sum(one.margin != current.margin for one in scored)
            tried, left = tried + scored, left.difference(chosen)
        return best_of(tried or [current])


def _blind(task: Task, options: Sequence[Candidate], edits: int) -> Steps[None]:
    """For a model that gives labels only, where no edit can be seen to help: combinations at random."""
    for _ in range(BLIND_TRIES // 32):
        drafts: list[Draft] = [()] * 32
        for index in range(len(drafts)):
            fitting = (option for option in task.shuffled(options) if option.fits(drafts[index]))
            for _, option in zip(range(edits), fitting, strict=False):
                drafts[index] = joined(drafts[index], option)
        if not task.best.flipped:
            yield from task.score(drafts)


def _without_needless(task: Task, options: Sequence[Candidate]) -> Steps[Draft]:
    draft = None
    while task.best.flipped and task.best.draft != draft:
        draft = task.best.draft
        parts = [option.edits for option in options if set(option.edits) < set(draft)]
        yield from task.score([tuple(edit for edit in draft if edit not in part) for part in parts])
    return task.best.draft


def worst_case(families: Sequence[str], edits: int, exhaustive: bool, training: bool = False) -> Search:
    def is_near(task: Task, share: float) -> bool:
        return not task.best.flipped and task.best.margin < share * task.start.margin

    def run(task: Task) -> Steps[Draft]:
        options, most = candidates(task, families, training), min(edits, task.max_edits)
        if not options or not most:
            return ()
        gradient = (yield from task.gradient(())) if task.has_gradients and not exhaustive else None
        if gradient and gradient.gradients.any():
            guided = _Guided(task, gradient, options)
            for times in (1, WIDER):
                current = task.start
                for number in range(most if times == 1 or is_near(task, WIDER_BELOW) else 0):
                    current = yield from guided.add_one(current, times * (LATER_TRIES if number else FIRST_TRIES))
        else:
            yield from greedy(task, options, most, None if exhaustive else WIDER * LATER_TRIES)
        if is_near(task, EXHAUSTIVE_BELOW):
            yield from greedy(task, options, most)
        if most > 1 and task.is_flat and not task.has_gradients:
            yield from _blind(task, options, most)
        return (yield from _without_needless(task, options))

    return Search(run, families=tuple(families), most_edits=edits)
