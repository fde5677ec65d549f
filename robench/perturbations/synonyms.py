"""Synonyms. No rule makes sure that one fits, so this family stands apart from the headline."""

from collections.abc import Iterator
from itertools import pairwise

from robench.registry import perturbations
from robench.text import wordnet
from robench.text.dictionary import is_word
from robench.text.edits import Edit
from robench.text.lexicons import lexicon
from robench.text.words import Fields, Word, is_negation, tokens, words

_FORMS = {"NN": "NOUN", "NNS": "NOUN", "JJ": "ADJ", "RB": "ADV", "VB": "VERB", "VBP": "VERB", "VBZ": "VERB"}
"""Those that the base form or a plain -s gives."""


def synonyms_of(word: Word, text: str) -> list[str]:
    english = lexicon("nltk")
    if not word.text.islower() or english.is_stopword(word.text) or is_negation(word.text):
        return []
    before, after = tokens(text[max(word.start - 80, 0) : word.start])[-4:], tokens(text[word.end : word.end + 80])[:3]
    tag = english.penn_tag((*before, word.text, *after), len(before))
    ending = "s" if tag in ("NNS", "VBZ") else ""
    if tag not in _FORMS or not word.text.endswith(ending):
        return []
    lemma = word.text.removesuffix(ending)
    if any(wordnet.is_entry("_".join(pair)) for pair in pairwise([*before[-1:], lemma, *after[:1]])):  # a set phrase
        return []
    others = [other + ending for other in wordnet.close_synonyms(lemma, _FORMS[tag]) if is_word(other + ending)]
    article = before[-1].lower() if before else ""
    return [other for other in others if article not in ("a", "an") or (article == "an") == (other[0] in "aeiou")]


@perturbations.register("synonyms", kind="words", english=True, needs=["synonyms", "tagger", "stopwords"])
def synonyms(fields: Fields) -> Iterator[Edit]:
    """A word with the same usual WordNet sense, for the part of speech that the original has in its context."""
    return (Edit(*word.span, other) for word in words(fields) for other in synonyms_of(word, fields[word.field]))
