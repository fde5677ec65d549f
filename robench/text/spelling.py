"""Mend misspellings before a model reads them, in the manner of Pruthi et al. (2019) but with a word list."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import pairwise

import regex
lazy from spellchecker import SpellChecker

from robench.text.edits import Edit
from robench.text.words import Word, match_case, words

SETTING = "robench_spell_check"
"""The key of a tokenizer's settings that holds the vocabulary."""
SHORTEST, LONGEST = 4, 24
_ONE_DIGIT = regex.compile(r"[A-Za-z]+\d[A-Za-z]+")
_INVISIBLE = regex.compile(r"\p{Cf}")


def vocabulary_of(texts: Iterable[str]) -> dict[str, int]:
    """Lower-case words with the number of texts that have them. One that stands once may be a slip, or private."""
    counts = Counter(found for text in texts for found in {word.text for word in words((text,))})
    return {word: count for word, count in sorted(counts.items()) if count > 1 and regex.fullmatch("[a-z]+", word)}


class SpellCheck:
    def __init__(self, vocabulary: Mapping[str, int], pieces: Container[str] = ()) -> None:
        """`pieces` are the tokenizer's. A word that it has whole is no slip, and is often a name."""
        self._checker, self._vocabulary, self._pieces = SpellChecker(distance=1), vocabulary, pieces
        self._checker.word_frequency.load_json(dict(vocabulary))
        self._mended = lru_cache(maxsize=100_000)(self._mend)

    def _is_known(self, word: str) -> bool:
        return word.lower() in self._checker

    def _mend(self, word: str) -> str:
        """The commonest word one edit away. One with a capital may be a name, and stays unless a digit is inside."""
        has_digit = _ONE_DIGIT.fullmatch(word)
        if not SHORTEST <= len(word) <= LONGEST or not (has_digit or (word.isalpha() and word.islower())):
            return word
        if self._is_known(word) or any(mark + word in self._pieces for mark in ("", "Ġ", "▁")):
            return word
        near = self._checker.known(self._checker.edit_distance_1(word.lower()))
        near = {other for other in near if other[0] == word[0].lower() and other.isalpha()}
        near = {other for other in near if len(other) == len(word)} if has_digit else near
        best = max(near, key=lambda other: (self._vocabulary.get(other, 0), self._checker[other], other), default=None)
        return match_case(best, word) if best else word

    def _parts_of_one(self, text: str, following: list[Word]) -> int:
        """How many of these are one word with spaces in it: single letters, or two halves that are not both words."""
        parts = [following[0].text]
        for before, word in pairwise(following):
            if text[before.end : word.start] != " " or (parts[1:] and len(word.text) + len(before.text) > 2):
                break
            parts.append(word.text)
        for size in range(len(parts), 1, -1):
            joined = "".join(parts[:size])
            is_split = len(joined) == size or (size == 2 and not all(map(self._is_known, parts[:2])))
            is_one_case = joined[1:].islower() or joined.isupper()
            if is_split and is_one_case and len(joined) >= SHORTEST and self._is_known(joined):
                return size
        return 1

    def edits(self, text: str, field: int = 0) -> Iterator[Edit]:
        found = [
            word
            for word in words((text,))
            if word.text.isascii() and not _INVISIBLE.search(text, max(word.start - 1, 0), word.end + 1)
        ]
        index = 0
        while index < len(found):
            parts = found[index : index + self._parts_of_one(text, found[index : index + LONGEST])]
            new = "".join(word.text for word in parts) if parts[1:] else self._mended(parts[0].text)
            if new != parts[0].text:
                yield Edit(field, parts[0].start, parts[-1].end, new)
            index += len(parts)
