"""Constraints: which words may be edited, and which edits are allowed."""

from functools import lru_cache
from itertools import product
from typing import Annotated

from pydantic import Field, PositiveInt
from rapidfuzz.distance import Levenshtein

from robench.generators.parts import Constraint
from robench.generators.requests import Embed, Fill
from robench.generators.task import Steps, Task
from robench.registry import constraints
from robench.text.edits import Draft, Edit, Gap, surroundings, with_edit
from robench.text.words import Fields, Span, is_negation, tokens

TAG_WINDOW = 4, 3
"""Tokens before and after a word that the tagger sees."""


@lru_cache(maxsize=1024)
def window_of(fields: Fields, draft: Draft, span: Span) -> tuple[tuple[str, ...], tuple[str, ...]]:
    left, right = surroundings(fields, draft, span)
    return tuple(tokens(left[-120:])[-TAG_WINDOW[0] :]), tuple(tokens(right[:120])[: TAG_WINDOW[1]])


def tag_of(task: Task, draft: Draft, edit: Edit) -> str:
    """The part of speech of the edit's text in its place."""
    before, after = window_of(task.fields, draft, edit.span)
    return task.lexicon.tag((*before, edit.text, *after), len(before))


def replaces_one_word(task: Task, edit: Edit) -> bool:
    return len(task.old(edit).split()) == 1 == len(edit.text.split())


@constraints.register("stopwords")
def stopwords() -> Constraint:
    """Leave stopwords alone."""
    return Constraint(
        "stopwords", word=lambda task, word: not task.lexicon.is_stopword(word.text), needs=("stopwords",)
    )


@constraints.register("negations")
def negations() -> Constraint:
    """Neither change a negation nor bring one in."""
    return Constraint(
        "negations",
        word=lambda task, word: not is_negation(word.text),
        edit=lambda task, draft, edit: not any(map(is_negation, tokens(edit.text))),
        needs=("english",),
    )


@constraints.register("antonyms")
def antonyms() -> Constraint:
    """Do not replace a word by one of its WordNet antonyms."""
    return Constraint(
        "antonyms",
        edit=lambda task, draft, edit: (
            not any(
                task.lexicon.are_antonyms(old, new) for old, new in product(task.old(edit).split(), edit.text.split())
            )
        ),
        needs=("synonyms",),
    )


@constraints.register("part-of-speech")
def part_of_speech(*, noun_verb: bool = False) -> Constraint:
    """Keep the universal tag in context. With `noun_verb`, those two may swap."""

    def allows(task: Task, draft: Draft, edit: Edit) -> bool:
        if not replaces_one_word(task, edit):
            return True
        tags = {tag_of(task, draft, edit._replace(text=task.old(edit))), tag_of(task, draft, edit)}
        return len(tags) == 1 or (noun_verb and tags == {"NOUN", "VERB"})

    return Constraint("part-of-speech", edit=allows, needs=("tagger",))


@constraints.register("polarity")
def polarity() -> Constraint:
    """Keep the sign of the word's SentiWordNet score, averaged over its senses for its part of speech."""

    def allows(task: Task, draft: Draft, edit: Edit) -> bool:
        old = task.old(edit)
        tag = tag_of(task, draft, edit._replace(text=old))
        return task.lexicon.polarity(old, tag) == task.lexicon.polarity(edit.text.strip(), tag)

    return Constraint("polarity", edit=allows, needs=("polarity", "tagger"))


@constraints.register("levenshtein")
def levenshtein(*, max_distance: PositiveInt = 30) -> Constraint:
    """Bound the number of characters changed."""

    def allows(task: Task, draft: Draft, edit: Edit) -> bool:
        return sum(Levenshtein.distance(task.old(each), each.text) for each in with_edit(draft, edit)) <= max_distance

    return Constraint("levenshtein", edit=allows)


@constraints.register("similarity")
def similarity(
    *, min_cosine: Annotated[float, Field(ge=-1, le=1)] = 0.8, window: PositiveInt = 15, to_previous: bool = False
) -> Constraint:
    """Keep the sentence encoder's cosine on a window round the edit, against the original or the previous text.

    As in the published recipes, a text shorter than the window always passes.
    """

    def excerpt(task: Task, draft: Draft, edit: Edit) -> str:
        left, right = (side.split() for side in surroundings(task.fields, draft, edit.span))
        before = min(len(left), max(window // 2, window - 1 - len(right)))
        return " ".join([*left[len(left) - before :], *edit.text.split(), *right[: window - 1 - before]])

    def keep(task: Task, draft: Draft, edits: list[Edit]) -> Steps[list[Edit]]:
        if len(task.words) < window:
            return edits
        olds = [excerpt(task, draft if to_previous else (), edit._replace(text=task.old(edit))) for edit in edits]
        vectors = yield Embed([*olds, *(excerpt(task, draft, edit) for edit in edits)])
        cosines = (vectors[: len(edits)] * vectors[len(edits) :]).sum(axis=1).tolist()
        task.similarity |= zip(edits, cosines, strict=True)
        return [edit for edit, cosine in zip(edits, cosines, strict=True) if cosine >= min_cosine]

    return Constraint("similarity", edits=keep, needs=("encoder",))


@constraints.register("likeliest")
def likeliest(*, keep: PositiveInt = 4) -> Constraint:
    """Keep the few replacements of a word that the masked LM finds likeliest."""

    def rank(task: Task, draft: Draft, edits: list[Edit]) -> Steps[list[Edit]]:
        spans = dict.fromkeys(edit.span for edit in edits)
        options = [tuple(edit.text for edit in edits if edit.span == span) for span in spans]
        gaps = [
            Gap(*surroundings(task.fields, draft, span), keep, own) for span, own in zip(spans, options, strict=True)
        ]
        filled = yield Fill(gaps)
        return [Edit(*span, word) for span, ranked in zip(spans, filled, strict=True) for word, _ in ranked]

    return Constraint("likeliest", edits=rank, needs=("masked-lm",))
