"""Which strings are English words, by the word list of pyspellchecker."""

from collections.abc import Mapping
from functools import cache

lazy from spellchecker import SpellChecker

from robench.hashing import digest


@cache
def english_words() -> Mapping[str, int]:
    """In lower case and US spelling, each with its frequency."""
    return dict(SpellChecker().word_frequency.dictionary)


def is_word(text: str) -> bool:
    return text.lower() in english_words()


@cache
def dictionary_digest() -> str:
    return digest(sorted(english_words()))
