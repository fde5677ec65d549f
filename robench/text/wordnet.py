"""Look-ups in WordNet, through NLTK."""

from functools import lru_cache
from typing import Any

lazy from nltk.corpus import wordnet

TAGS = {"NOUN": "n", "VERB": "v", "ADJ": "a", "ADV": "r"}


def _senses(word: str, tag: str | None = None) -> list[Any]:
    """Commonest first."""
    return [] if tag and tag not in TAGS else wordnet.synsets(word, TAGS[tag] if tag else None)


def synonyms(word: str, tag: str | None) -> list[str]:
    return list(dict.fromkeys(name for sense in _senses(word, tag) for name in sense.lemma_names() if "_" not in name))


@lru_cache(maxsize=100_000)
def base_forms(word: str) -> frozenset[str]:
    # The public `morphy` gives the first form alone, so "fell" would not be a form of "fall".
    return frozenset({word, *(form for tag in TAGS.values() for form in wordnet._morphy(word, tag))})


@lru_cache(maxsize=100_000)
def antonyms(word: str) -> frozenset[str]:
    lemmas = (lemma for sense in _senses(word) for lemma in sense.lemmas())
    return frozenset(antonym.name().casefold() for lemma in lemmas for antonym in lemma.antonyms())


@lru_cache(maxsize=100_000)
def is_common_word(word: str) -> bool:
    """Whether its commonest sense is no name."""
    senses = _senses(word)
    return bool(senses) and not senses[0].instance_hypernyms()


@lru_cache(maxsize=100_000)
def near_senses(word: str, tag: str, senses: int) -> frozenset[str]:
    """The names of the word's commonest senses, of those that WordNet calls similar, and of the next broader ones."""
    return frozenset(
        near.name()
        for sense in _senses(word, tag)[:senses]
        for near in (sense, *sense.similar_tos(), *sense.verb_groups(), *sense.hypernyms())
    )


@lru_cache(maxsize=100_000)
def main_senses(word: str, tag: str, senses: int) -> frozenset[str]:
    return frozenset(sense.name() for sense in _senses(word, tag)[:senses])


@lru_cache(maxsize=100_000)
def lemmas_of(senses: frozenset[str]) -> frozenset[str]:
    return frozenset(name.casefold() for sense in senses for name in wordnet.synset(sense).lemma_names())


def is_entry(name: str) -> bool:
    return bool(_senses(name.lower()))


@lru_cache(maxsize=100_000)
def _usual_sense(word: str, tag: str) -> Any:
    """The sense of two thirds of the word's uses in WordNet's tagged texts, if it has one."""
    lemmas = wordnet.lemmas(word, TAGS[tag])
    uses = [lemma.count() for lemma in lemmas]
    return lemmas[uses.index(max(uses))].synset() if sum(uses) and 3 * max(uses) >= 2 * sum(uses) else None


def close_synonyms(word: str, tag: str) -> list[str]:
    sense = _usual_sense(word, tag)
    others = (
        [name for name in sense.lemma_names() if name.isalpha() and name.islower() and name != word] if sense else []
    )
    return [other for other in others if _usual_sense(other, tag) == sense]
