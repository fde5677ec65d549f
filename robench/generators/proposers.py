"""Proposers: where candidate edits come from."""

import re
import string
from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from pathlib import Path

from pydantic import NonNegativeFloat, PositiveInt

from robench.generators.constraints import tag_of
from robench.generators.parts import Proposer
from robench.generators.requests import Fill
from robench.generators.task import Steps, Task
from robench.perturbations.neighbourhood import drafts_of
from robench.registry import perturbations, proposers
from robench.text import wordnet as lexical
from robench.text.edits import Draft, Edit, Gap, surroundings
from robench.text.keyboard import neighbouring_keys
from robench.text.vectors import check_vectors, word_vectors
from robench.text.words import Span, Word, match_case

MERGEABLE = {("NOUN", "NOUN"), ("ADJ", "NOUN"), ("DET", "NOUN"), ("NUM", "NOUN"), ("PRON", "NOUN"), ("DET", "ADJ")}
MERGEABLE |= {("ADV", "ADJ"), ("ADV", "VERB"), ("VERB", "VERB"), ("NOUN", "VERB"), ("PRON", "VERB")}
MASKED_LM, WORDNET, MISSPELLINGS = "the masked LM", "WordNet", "misspellings"


def _replacements(word: Word, options: Iterable[str], count: int | None = None) -> list[Edit]:
    cased = {option.casefold(): match_case(option, word.text) for option in options}
    return [Edit(*word.span, text) for key, text in cased.items() if key != word.text.casefold()][:count]


def _for_each_word(edits_of: Callable[[Task, Word], list[Edit]]) -> Callable[..., list[list[Edit]]]:
    return lambda task, draft, words: [edits_of(task, word) for word in words]


def _fill(task: Task, draft: Draft, spans: Sequence[Span], count: int, floor: float) -> Steps[list[list[str]]]:
    def gap(span: Span) -> Gap:
        left, right = surroundings(task.fields, draft, span)
        return Gap(left, " " + right if right[:1].isalnum() and span.start == span.end else right, count)

    filled = (yield Fill([gap(span) for span in spans])) if spans else []
    return [[word for word, probability in options if probability >= floor] for options in filled]


@proposers.register("masked-lm")
def masked_lm(*, candidates: PositiveInt = 50, min_probability: NonNegativeFloat = 0) -> Proposer:
    """Replace a word by the masked LM's likeliest whole words."""

    def propose(task: Task, draft: Draft, words: Sequence[Word]) -> Steps[list[list[Edit]]]:
        filled = yield from _fill(task, draft, [word.span for word in words], candidates + 1, min_probability)
        return [_replacements(word, options, candidates) for word, options in zip(words, filled, strict=True)]

    return Proposer(propose, sources=(MASKED_LM,), needs=("masked-lm",))


@proposers.register("masked-lm-insert")
def masked_lm_insert(*, candidates: PositiveInt = 50, both_sides: bool = True) -> Proposer:
    """Insert one of the masked LM's likeliest words before a word, or on either side of it."""

    def propose(task: Task, draft: Draft, words: Sequence[Word]) -> Steps[list[list[Edit]]]:
        sides = [
            (index, span, form)
            for index, word in enumerate(words)
            for place, form in [(word.start, "{} "), (word.end, " {}")][: 1 + both_sides]
            for span in [Span(word.field, place, place)]
            if not any(edit.collides(span) for edit in draft)
        ]
        filled = yield from _fill(task, draft, [span for _, span, _ in sides], candidates, 0)
        edits: list[list[Edit]] = [[] for _ in words]
        for (index, span, form), options in zip(sides, filled, strict=True):
            edits[index] += [Edit(*span, form.format(option)) for option in options]
        return edits

    return Proposer(propose, sources=(MASKED_LM,), needs=("masked-lm",))


@proposers.register("masked-lm-merge")
def masked_lm_merge(*, candidates: PositiveInt = 50, min_probability: NonNegativeFloat = 5e-3) -> Proposer:
    """Replace a word and the next by one word, where their tags form a phrase."""

    def propose(task: Task, draft: Draft, words: Sequence[Word]) -> Steps[list[list[Edit]]]:
        phrases = {
            first: Word(first.field, first.start, second.end, f"{first.text} {second.text}")
            for first, second in pairwise(task.untouched(draft))
            if first in words
            and first.field == second.field
            and task.fields[first.field][first.end : second.start] == " "
            and not any(edit.collides(Span(first.field, first.start, second.end)) for edit in draft)
            and (tag_of(task, draft, Edit(*first)), tag_of(task, draft, Edit(*second))) in MERGEABLE
        }
        filled = yield from _fill(task, draft, [each.span for each in phrases.values()], candidates, min_probability)
        options = dict(zip(phrases, filled, strict=True))
        return [_replacements(phrases[word], options[word]) if word in phrases else [] for word in words]

    return Proposer(propose, sources=(MASKED_LM,), needs=("masked-lm", "tagger"))


@proposers.register("wordnet")
def wordnet(*, candidates: PositiveInt | None = None, same_tag: bool = False) -> Proposer:
    """Replace a word by its one-word WordNet synonyms, commonest sense first."""

    def edits_of(task: Task, word: Word) -> list[Edit]:
        tag = tag_of(task, (), Edit(*word)) if same_tag else None
        return _replacements(word, task.lexicon.synonyms(word.text, tag), candidates)

    return Proposer(
        _for_each_word(edits_of), sources=(WORDNET,), needs=("synonyms", "tagger") if same_tag else ("synonyms",)
    )


@proposers.register("near-synonyms")
def near_synonyms(*, candidates: PositiveInt = 1000, senses: PositiveInt = 8) -> Proposer:
    """Those of the masked LM's likeliest words that WordNet gives the same, a similar or the next broader sense.

    Only the commonest `senses` of each word count. The masked LM supplies the inflection.
    """

    def propose(task: Task, draft: Draft, words: Sequence[Word]) -> Steps[list[list[Edit]]]:
        tags = {word: tag_of(task, draft, Edit(*word)) for word in words}
        near = {word: lexical.near_senses(word.text.casefold(), tags[word], senses) for word in words}
        asked = [word for word in words if lexical.lemmas_of(near[word]) - lexical.base_forms(word.text.casefold())]
        filled = yield from _fill(task, draft, [word.span for word in asked], candidates, 0)
        options = dict(zip(asked, filled, strict=True))

        def fits(word: Word, option: str) -> bool:
            forms = lexical.base_forms(option)
            return (
                not forms.isdisjoint(lexical.lemmas_of(near[word]))
                and forms.isdisjoint(lexical.base_forms(word.text.casefold()))
                and not near[word].isdisjoint(lexical.main_senses(option, tags[word], senses))
            )

        return [
            _replacements(word, (each for each in options.get(word, []) if each.islower() and fits(word, each)))
            for word in words
        ]

    return Proposer(propose, once=True, sources=(MASKED_LM, WORDNET), needs=("masked-lm", "synonyms", "tagger"))


@proposers.register("vectors")
def vectors(*, file: str, candidates: PositiveInt = 50, min_cosine: float = 0.5) -> Proposer:
    """Replace a word by its nearest neighbours in a text file of word vectors, such as the counter-fitted ones."""
    path = check_vectors(Path(file).expanduser())

    def edits_of(task: Task, word: Word) -> list[Edit]:
        return _replacements(word, word_vectors(path).neighbours(word.text, candidates, min_cosine))

    return Proposer(_for_each_word(edits_of), sources=(path.name,), files=(path,))


@proposers.register("perturbation")
def perturbation(*, family: str) -> Proposer:
    """The edits of a registered perturbation that replace one word."""
    perturb = perturbations[family]

    def propose(task: Task, draft: Draft, words: Sequence[Word]) -> list[list[Edit]]:
        edits = [made[0] for made in drafts_of(perturb, task.fields) if len(made) == 1]
        return [[edit for edit in edits if edit.span == word.span] for word in words]

    needs = ("english", *perturb.traits.needs) if perturb.traits.english else perturb.traits.needs
    return Proposer(propose, once=True, sources=(family,), needs=needs)


@proposers.register("characters")
def characters() -> Proposer:
    """Four random misspellings: swap neighbours, or substitute, delete or insert one ASCII letter."""

    def edits_of(task: Task, word: Word) -> list[Edit]:
        text = word.text
        if len(text) < 2:
            return []
        swap, change, drop, add = (int(task.rng.integers(len(text) - last)) for last in (1, 0, 0, 0))
        first, second = (string.ascii_letters[task.rng.integers(52)] for _ in range(2))
        options = (
            text[:swap] + text[swap + 1] + text[swap] + text[swap + 2 :],
            text[:change] + first + text[change + 1 :],
            text[:drop] + text[drop + 1 :],
            text[:add] + second + text[add:],
        )
        return [Edit(*word.span, option) for option in options]

    return Proposer(_for_each_word(edits_of), sources=(MISSPELLINGS,), seeded=True)


@proposers.register("typos")
def typos() -> Proposer:
    """Everyday slips in random order: a neighbouring QWERTY key, the wrong case, dropped punctuation."""

    def edits_of(task: Task, word: Word) -> list[Edit]:
        text, edits = word.text, []
        if not text[0].isalpha():  # a slip in a number changes the meaning
            return []
        places = [index for index, letter in enumerate(text) if neighbouring_keys(letter)]
        if places and len(text) > 3:  # in a short word it too often makes another word
            place = places[task.rng.integers(len(places))]
            key = task.shuffled(neighbouring_keys(text[place]))[0]
            edits.append(Edit(*word.span, text[:place] + key + text[place + 1 :]))
        edits.append(Edit(*word.span, text[0].swapcase() + text[1:]))
        edits.append(Edit(*word.span, text.replace("'", "").replace("’", "")))
        after = task.fields[word.field][word.end : word.end + 3]
        if mark := re.match(r" ?[.,;:!?](?=\s|$)", after):
            edits.append(Edit(word.field, word.start, word.end + mark.end(), text))
        return task.shuffled(edits)

    return Proposer(_for_each_word(edits_of), sources=(MISSPELLINGS,), seeded=True)
