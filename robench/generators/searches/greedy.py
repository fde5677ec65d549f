"""Searches that take one edit at a time and never look back."""

from itertools import chain, zip_longest
from typing import Literal

import numpy as np
from pydantic import PositiveInt

from robench.generators.parts import Search
from robench.generators.task import Scored, Steps, Task, best_of
from robench.registry import explainers, searches
from robench.text.edits import Draft, Edit, with_edit
from robench.text.words import Word

Ranking = Literal["deletion", "unknown", "saliency", "random"]
# Tokenizers spell their unknown token in many ways. No vocabulary holds this sign, so it becomes that token.
UNKNOWN = "\u2bd1"


def _deletion(task: Task, word: Word) -> Edit:
    text = task.fields[word.field]
    if text[word.start - 1 : word.start] == " ":
        return Edit(word.field, word.start - 1, word.end, "")
    return Edit(word.field, word.start, word.end + (text[word.end : word.end + 1] == " "), "")


def _by_descending(task: Task, scores: list[float] | np.ndarray) -> list[Word]:
    return [task.editable[index] for index in np.argsort(-np.asarray(scores), kind="stable")]


def rank_words(task: Task, ranking: Ranking) -> Steps[list[Word]]:
    if ranking == "random":
        return task.shuffled(task.editable)
    probes = yield from task.probe(
        [(_deletion(task, word) if ranking == "deletion" else Edit(*word.span, UNKNOWN),) for word in task.editable]
    )
    if ranking != "saliency":
        return _by_descending(task, [-probe.margin for probe in probes])
    # PWWS: softmax of the doubt without the word, times the doubt with its best candidate; here in logarithms.
    options = []
    for word in task.editable:
        options.append((yield from task.candidates((), word)))
    scored = iter((yield from task.try_edits((), [edit for edits in options for edit in edits])))
    doubts = [max((next(scored).log_doubt for _ in edits), default=-np.inf) for edits in options]
    return _by_descending(task, np.exp([probe.log_doubt for probe in probes]) + doubts)


def _choose(task: Task, edits: list[Edit], scored: list[Scored]) -> Scored:
    """Among flips the most similar, where similarity was measured; otherwise the lowest margin."""
    flips = [
        (task.similarity[edit], each)
        for edit, each in zip(edits, scored, strict=True)
        if each.flipped and edit in task.similarity
    ]
    return max(flips, key=lambda pair: pair[0])[1] if flips else best_of(scored)


@searches.register("ranked-greedy")
def ranked_greedy(*, ranking: Ranking = "deletion", in_turn: bool = False) -> Search:
    """Rank the words once. At each, score every candidate and keep the best if it lowers the margin.

    With `in_turn`, the proposers take turns at a word instead of pooling their candidates.
    """

    def run(task: Task) -> Steps[Draft]:
        current = task.start
        turns = [[each] for each in task.recipe.proposers] if in_turn else [task.recipe.proposers]
        for word in (yield from rank_words(task, ranking)):
            if any(edit.collides(word.span) for edit in current.draft):
                continue
            for proposers in turns:
                edits = yield from task.candidates(current.draft, word, proposers)
                if edits:
                    scored = yield from task.try_edits(current.draft, edits)
                    current = best_of([current, _choose(task, edits, scored)])
                if current.flipped or not task.has_room(current.draft):
                    return current.draft
        return current.draft

    return Search(run, seeded=ranking == "random")


@searches.register("exhaustive-greedy")
def exhaustive_greedy() -> Search:
    """At each step score every edit at every word, and take the best."""

    def run(task: Task) -> Steps[Draft]:
        current = task.start
        while not current.flipped and task.has_room(current.draft):
            proposed = yield from task.propose(current.draft, task.untouched(current.draft))
            # Taking the words in turn means that a query budget cuts off the unlikeliest edits, not the last words.
            interleaved = filter(None, chain.from_iterable(zip_longest(*proposed)))
            edits = yield from task.allowed(current.draft, interleaved)
            if not edits:
                break
            current = _choose(task, edits, (yield from task.try_edits(current.draft, edits)))
        return current.draft

    return Search(run)


@searches.register("likeliest-first")
def likeliest_first(*, explainer: str | None = "integrated-gradients", steps: PositiveInt | None = None) -> Search:
    """Luu's search: put in the likeliest allowed candidate, word after word, until the prediction flips.

    Words go in the explainer's order, or in random order without one.
    """
    chosen = explainers[explainer].bind({"steps": steps} if steps else {}) if explainer else None

    def run(task: Task) -> Steps[Draft]:
        order = _by_descending(task, (yield from task.attributions(chosen))) if chosen else task.shuffled(task.editable)
        draft: Draft = ()
        for word in order:
            if edits := (yield from task.candidates(draft, word, first=1)):
                draft = with_edit(draft, edits[0])
                (scored,) = yield from task.score([draft])
                if scored.flipped or not task.has_room(draft):
                    break
        return draft

    return Search(run, needs=("gradients",) if chosen else (), seeded=not chosen, explainer=chosen)
