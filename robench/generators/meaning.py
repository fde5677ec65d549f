"""Constraints that protect the meaning of an English text. Each holds for edits of several words too."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from robench.generators.constraints import replaces_one_word, window_of
from robench.generators.parts import Constraint
from robench.generators.requests import Embed, Infer
from robench.generators.task import Steps, Task
from robench.judges.inference import CLASSES
from robench.registry import constraints
from robench.text import wordnet
from robench.text.edits import Draft, Edit, changed_passages
from robench.text.words import Word, match_case, tokens, words

Cosine = Annotated[float, Field(ge=-1, le=1)]
Probability = Annotated[float, Field(gt=0, lt=1)]
# Chosen for the default encoder and checker, on the rows of `benchmarks/validity.py --purpose tune`.
MIN_COSINE, MIN_WORD_COSINE, MIN_PROBABILITY = 0.8, 0.35, 0.92

# Of things, of times and of possibilities.
_QUANTIFIERS = frozenset(
    "all any both each either enough every few fewer fewest half least less little lot lots many more most much "  # noqa: SIM905
    "multiple numerous only plenty several some sole solely various majority minority anybody anyone anything "
    "anywhere everybody everyone everything everywhere somebody someone something somewhere always ever often "
    "frequently occasionally rarely seldom sometimes usually almost nearly can could may might must shall should "
    "would".split()
)
_NUMBERS = frozenset(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "  # noqa: SIM905
    "seventeen eighteen nineteen twenty thirty forty fifty sixty seventy eighty ninety hundred thousand million "
    "billion trillion dozen once twice single double triple first second third fourth fifth sixth seventh eighth "
    "ninth tenth quarter minute hour day week month year decade century percent".split()
)
_SAME_FORM = {"VBP": "VB", "VBN": "VBD"}
"""Forms that are mostly spelt alike, and that a tagger confuses."""


def _left_alone(name: str, is_one: Callable[[str], bool]) -> Constraint:
    return Constraint(
        name,
        word=lambda task, word: not is_one(word.text.casefold()),
        edit=lambda task, draft, edit: not any(map(is_one, tokens(edit.text.casefold()))),
        needs=("english",),
    )


@constraints.register("quantifiers")
def quantifiers() -> Constraint:
    """Neither change nor bring in a word such as all, few, only, often or must."""
    return _left_alone("quantifiers", _QUANTIFIERS.__contains__)


@constraints.register("numbers")
def numbers() -> Constraint:
    """Neither change nor bring in a number, in digits or words, or a unit of time."""

    def is_number(word: str) -> bool:
        return any(map(str.isnumeric, word)) or any(part.removesuffix("s") in _NUMBERS for part in word.split("-"))

    return _left_alone("numbers", is_number)


def _is_capitalised(word: str) -> bool:
    return word[0].isupper() and word != "I"


@constraints.register("names")
def names() -> Constraint:
    """Neither change nor bring in a name: a capital inside a sentence, or what WordNet knows as no common word."""

    def is_name(task: Task, draft: Draft, edit: Edit) -> bool:
        before, after = window_of(task.fields, draft, edit.span)
        for word in words((edit.text,)):
            opens_sentence = not word.start and (not before or before[-1] in '.!?"“')
            if _is_capitalised(word.text) and (not opens_sentence or any(map(_is_capitalised, after[:1]))):
                return True
            if not task.lexicon.is_stopword(word.text) and not wordnet.is_common_word(word.text.casefold()):
                return True
        return False

    return Constraint(
        "names",
        word=lambda task, word: not is_name(task, (), Edit(*word)),
        edit=lambda task, draft, edit: not is_name(task, draft, edit),
        needs=("synonyms", "stopwords"),
    )


def _ending(word: str) -> str:
    """An inflection that the spelling shows, which a tagger can miss because it trusts the context."""
    is_inflected = len(wordnet.base_forms(word)) > 1 and not word.endswith("ss")
    return next((ending for ending in ("ing", "s") if is_inflected and word.endswith(ending)), "")


@constraints.register("inflection")
def inflection() -> Constraint:
    """Keep number, tense and degree, and the agreement of a or an."""

    def allows(task: Task, draft: Draft, edit: Edit) -> bool:
        before, after = window_of(task.fields, draft, edit.span)
        article, new = before[-1].casefold() if before else "", edit.text.strip()
        if new and article in ("a", "an") and (article == "an") != (new[0].casefold() in "aeiou"):
            return False
        if not replaces_one_word(task, edit):
            return True

        def form(word: str) -> tuple[str, str]:
            tag = task.lexicon.penn_tag((*before, word, *after), len(before))
            return _SAME_FORM.get(tag, tag), _ending(word.casefold())

        return form(task.old(edit).strip()) == form(new)

    return Constraint("inflection", edit=allows, needs=("tagger", "synonyms"))


def _kin(task: Task, word: Word) -> list[Word]:
    """The word's inflections wherever they stand, if one of them is in the other field."""
    forms = wordnet.base_forms(word.text.casefold())
    found = [each for each in task.words if not forms.isdisjoint(wordnet.base_forms(each.text.casefold()))]
    return found if any(each.field != word.field for each in found) else []


@constraints.register("shared-words")
def shared_words(*, both: bool = False) -> Constraint:
    """In a pair, change a word that stands in both fields in neither or, with `both`, everywhere alike."""

    def may_edit(task: Task, word: Word) -> bool:
        others = [each for each in task.recipe.constraints if each.name != "shared-words"]
        return all(
            both
            and each.text.casefold() == word.text.casefold()
            and each in task.open_words
            and all(rule.word(task, each) for rule in others)
            for each in _kin(task, word)
        )

    def twins(task: Task, edit: Edit) -> list[Edit]:
        word = Word(*edit.span, task.old(edit))
        if not both or word not in task.words:
            return []
        return [Edit(*each.span, match_case(edit.text, each.text)) for each in _kin(task, word) if each != word]

    return Constraint("shared-words", word=may_edit, twins=twins, needs=("synonyms",))


@constraints.register("drift")
def drift(*, min_cosine: Cosine = MIN_COSINE, min_word_cosine: Cosine = MIN_WORD_COSINE) -> Constraint:
    """Bound the sentence encoder's cosine between the old and new words, and for each edited passage, however short."""

    def at_least(bound: float, pairs: list[list[tuple[str, str]]], edits: list[Edit]) -> Steps[list[Edit]]:
        vectors = yield Embed([text for own in pairs for pair in own for text in pair])
        cosines = iter((vectors[::2] * vectors[1::2]).sum(axis=1).tolist())
        return [edit for edit, own in zip(edits, pairs, strict=True) if min([next(cosines) for _ in own]) >= bound]

    def keep(task: Task, draft: Draft, edits: list[Edit]) -> Steps[list[Edit]]:
        edits = yield from at_least(min_word_cosine, [[(task.old(edit), edit.text)] for edit in edits], edits)
        passages = [changed_passages(task.fields, task.extended(draft, edit)) for edit in edits]
        return (yield from at_least(min_cosine, passages, edits)) if edits else []

    return Constraint("drift", edits=keep, needs=("encoder",))


@constraints.register("checker")
def checker(*, min_probability: Probability = MIN_PROBABILITY) -> Constraint:
    """Take a flip only if a small inference model is sure that the class holds or, in other tasks, the meaning."""

    def holds(task: Task, draft: Draft) -> Steps[bool]:
        if len(task.fields) == 2 and set(task.classes) == set(CLASSES):
            before, after = yield Infer([task.fields, task.text(draft)])
            return before[task.classes[task.target]] > 0.5 and after[task.classes[task.target]] >= min_probability
        answers = yield Infer([each[::way] for each in changed_passages(task.fields, draft) for way in (1, -1)])
        return all(answer["entailment"] >= min_probability for answer in answers)

    return Constraint("checker", flip=holds, needs=("checker", "english"))
