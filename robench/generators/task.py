"""One example as a search sees it: its words, its budget, and the steps that all searches share."""

import math
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from functools import reduce
from itertools import islice, product
from typing import Any, NamedTuple

import numpy as np

from robench.generators.parts import Proposer, Recipe
from robench.generators.requests import Attribute, Differentiate, Request, Score
from robench.models import Gradient
from robench.registry import Bound
from robench.text.edits import Draft, Edit, apply, with_edit
from robench.text.lexicons import Lexicon
from robench.text.words import Fields, Span, Word, words_within
from robench.traits import ExplainerTraits

type Steps[Result] = Generator[Request, Any, Result]
CHARACTERS_AT_ONCE = 4_000_000
"""Bounds a request's memory, since a function sees its texts whole."""


class OutOfQueries(Exception):
    """Ends a search. The driver keeps the best draft that it had scored."""


class Limits(NamedTuple):
    fields: Sequence[int]
    max_share: float
    max_queries: int


class Scored(NamedTuple):
    draft: Draft
    margin: float
    """The target's logit over the likeliest other. It does not saturate, as a probability does."""
    log_doubt: float
    """The logarithm of 1 - p(target)."""
    flipped: bool
    winner: int = -1


def best_of(scored: Iterable[Scored]) -> Scored:
    return min(scored, key=lambda each: (not each.flipped, each.margin))


def steps[Result](answer: Steps[Result] | Result) -> Steps[Result]:
    """Lets a part that asks no model be a plain function."""
    return (yield from answer) if isinstance(answer, Generator) else answer


class Task:
    def __init__(
        self,
        fields: Fields,
        seen: Sequence[Span],
        special: Sequence[Span],
        logits: np.ndarray,
        classes: Sequence[str],
        target: int,
        recipe: Recipe,
        limits: Limits,
        lexicon: Lexicon,
        rng: np.random.Generator,
    ) -> None:
        self.fields, self.target, self.recipe, self.lexicon, self.rng = fields, target, recipe, lexicon, rng
        self.length = sum(span.end - span.start for span in seen)
        self.classes, self.has_gradients = classes, False
        self._open, self._special = [seen[field] for field in limits.fields], special
        self.words = [word for word in words_within(fields, seen) if not any(map(word.span.overlaps, special))]
        self.open_words = [word for word in self.words if word.field in limits.fields]
        self.tally: Counter[str] = Counter()
        """Candidates, and rejections by constraint."""
        self.similarity: dict[Edit, float] = {}
        """Where a constraint measured it."""
        self.editable = [word for word in self.open_words if self._may_edit(word)]
        self.max_edits = math.ceil(round(limits.max_share * len(self.words), 9))
        self.max_queries, self.queries = limits.max_queries, 1
        self.start = self.best = self._scored((), logits)
        self._proposed: dict[tuple[Proposer, Word], list[Edit]] = {}
        self._known: dict[Draft, Scored] = {(): self.start}

    def _may_edit(self, word: Word) -> bool:
        refusal = next((each.name for each in self.recipe.constraints if not each.word(self, word)), None)
        if refusal:
            self.tally[refusal] += 1
        return refusal is None

    def reaches(self, edit: Edit) -> bool:
        """Whether it lies in an editable field, within what the model sees, and clear of its special tokens."""
        return any(span.holds(edit.span) for span in self._open) and not any(map(edit.span.overlaps, self._special))

    def text(self, draft: Draft) -> Fields:
        return apply(self.fields, draft)

    def old(self, edit: Edit) -> str:
        return self.fields[edit.field][edit.start : edit.end]

    def with_twins(self, edit: Edit) -> list[Edit]:
        return [edit, *(twin for constraint in self.recipe.constraints for twin in constraint.twins(self, edit))]

    def extended(self, draft: Draft, edit: Edit) -> Draft:
        return reduce(with_edit, self.with_twins(edit), draft)

    def size(self, draft: Draft) -> int:
        """The words that a draft spends of the edit budget."""
        return sum(max(len(self.old(edit).split()), len(edit.text.split()), 1) for edit in draft)

    def has_room(self, draft: Draft) -> bool:
        return self.size(draft) < self.max_edits

    def untouched(self, draft: Draft) -> list[Word]:
        """The editable words that no edit has replaced."""
        return [word for word in self.editable if not any(edit.collides(word.span) for edit in draft)]

    def _scored(self, draft: Draft, logits: np.ndarray) -> Scored:
        values = logits.tolist()
        winner, own = values.index(max(values)), values.pop(self.target)
        rival = max(values)
        others = rival + math.log(sum(math.exp(value - rival) for value in values))
        return Scored(draft, own - rival, -float(np.logaddexp(0, own - others)), winner != self.target, winner)

    def probe(self, drafts: Sequence[Draft]) -> Steps[list[Scored]]:
        """Score drafts that only inform the search, such as deletions. Repeats count as queries, but cost nothing."""
        affordable = drafts[: self.max_queries - self.queries]
        new = [draft for draft in dict.fromkeys(affordable) if draft not in self._known]
        self.queries += len(affordable) - len(new)
        at_once = max(CHARACTERS_AT_ONCE // max(sum(map(len, self.fields)), 1), 1)
        for part in (new[start : start + at_once] for start in range(0, len(new), at_once)):
            logits = yield Score([self.text(draft) for draft in part])
            self._known |= {draft: self._scored(draft, row) for draft, row in zip(part, logits, strict=True)}
        if len(affordable) < len(drafts):
            raise OutOfQueries
        return [self._known[draft] for draft in drafts]

    def score(self, drafts: Sequence[Draft]) -> Steps[list[Scored]]:
        """Score drafts that could be the result."""
        affordable = drafts[: self.max_queries - self.queries]
        results = []
        for scored in (yield from self.probe(affordable)):
            results.append((yield from self._confirmed(scored)) if scored.flipped else scored)
            self.best = min(self.best, results[-1], key=self._rank)
        if len(affordable) < len(drafts):
            raise OutOfQueries
        return results

    def _confirmed(self, flip: Scored) -> Steps[Scored]:
        """A flip that a constraint refuses looks worse than no edit, so that no search keeps it."""
        for constraint in self.recipe.constraints:
            if constraint.flip and not (yield from constraint.flip(self, flip.draft)):
                self.tally[constraint.name] += 1
                return Scored(flip.draft, self.start.margin + 1, self.start.log_doubt - 1, False)
        return flip

    @property
    def is_flat(self) -> bool:
        """Whether edits were scored, and none moved the margin short of a flip, as when a model gives labels alone."""
        return len(self._known) > 1 and all(
            each.flipped or each.margin == self.start.margin for each in self._known.values()
        )

    def search(self, run: Callable[[Task], Steps[Draft] | Draft]) -> Steps[Draft]:
        """Some searches keep their edits whatever they score, so a refused flip is caught here too."""
        draft = tuple(sorted((yield from steps(run(self)))))
        if draft == self.best.draft or not any(constraint.flip for constraint in self.recipe.constraints):
            return draft
        (scored,) = yield from self.probe([draft])
        return self.best.draft if scored.flipped and not (yield from self._confirmed(scored)).flipped else draft

    def _rank(self, scored: Scored) -> tuple[bool, int, float]:
        return not scored.flipped, len(scored.draft) if scored.flipped else 0, scored.margin

    def gradient(self, draft: Draft) -> Steps[Gradient]:
        return (yield Differentiate(self.text(draft), self.target))

    def attributions(self, explainer: Bound[ExplainerTraits]) -> Steps[np.ndarray]:
        """The explainer's score for each editable word of the original."""
        return (yield Attribute(self.fields, self.target, [word.span for word in self.editable], explainer))

    def propose(
        self, draft: Draft, at: Sequence[Word], proposers: Sequence[Proposer] | None = None
    ) -> Steps[list[list[Edit]]]:
        """Edits for each word, not yet checked against the constraints."""
        found: list[list[Edit]] = [[] for _ in at]
        for proposer in proposers or self.recipe.proposers:
            known = self._proposed if proposer.once else {}
            if new := [word for word in at if (proposer, word) not in known]:
                answers = yield from steps(proposer.propose(self, () if proposer.once else draft, new))
                known |= {(proposer, word): edits for word, edits in zip(new, answers, strict=True)}
            for own, word in zip(found, at, strict=True):
                own += known[proposer, word]
        return [[edit for edit in dict.fromkeys(own) if edit.text != self.old(edit)] for own in found]

    def _passing(self, draft: Draft, edits: Iterable[Edit]) -> Iterator[Edit]:
        for edit in edits:
            together = self.with_twins(edit)
            checks = product(self.recipe.constraints, together)
            refusal = next((rule.name for rule, each in checks if not rule.edit(self, draft, each)), None)
            if not refusal and not all(map(self.reaches, together)):
                refusal = "out of reach"
            if not refusal and self.size(self.extended(draft, edit)) > self.max_edits:
                refusal = "edit budget"
            if refusal:
                self.tally[refusal] += 1
            else:
                yield edit

    def allowed(self, draft: Draft, edits: Iterable[Edit], first: int | None = None) -> Steps[list[Edit]]:
        """The edits that pass every constraint. With `first`, those after the first few that pass stay unread."""
        passing = self._passing(draft, edits)
        while kept := list(islice(passing, first)):
            for constraint in self.recipe.constraints:
                if constraint.edits and kept:
                    before, kept = len(kept), (yield from constraint.edits(self, draft, kept))
                    self.tally[constraint.name] += before - len(kept)
            if kept:
                self.tally["candidates"] += len(kept)
                return kept
        return []

    def candidates(
        self, draft: Draft, word: Word, proposers: Sequence[Proposer] | None = None, first: int | None = None
    ) -> Steps[list[Edit]]:
        (edits,) = yield from self.propose(draft, [word], proposers)
        return (yield from self.allowed(draft, edits, first))

    def try_edits(self, draft: Draft, edits: Sequence[Edit]) -> Steps[list[Scored]]:
        return (yield from self.score([self.extended(draft, edit) for edit in edits]))

    def shuffled[Result](self, items: Sequence[Result]) -> list[Result]:
        return [items[index] for index in self.rng.permutation(len(items)).tolist()]
