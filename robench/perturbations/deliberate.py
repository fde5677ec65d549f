"""What people type to get past a classifier, while a reader still sees the word."""

from collections.abc import Iterator, Mapping

import regex

from robench.perturbations import of_each_word
from robench.registry import perturbations
from robench.text.dictionary import is_word
from robench.text.edits import Edit
from robench.text.words import Fields

_LATIN, _CYRILLIC = "aceijopsxyABCEHKMOPTX", "асеіјорѕхуАВСЕНКМОРТХ"
LOOK_ALIKES = dict(zip(_LATIN + _CYRILLIC + "οΟΑΒΕΗΚΜΝΡΤΧ", _CYRILLIC + _LATIN + "oOABEHKMNPTX", strict=True))
DIGITS = dict(zip("aeiosAEIOSаеоАЕОο", "43105431054304300", strict=True))
INVISIBLE = "\u200b\u00ad\u2060"
"""A space of no width, a soft hyphen and a word joiner."""


def _letters(word: str) -> list[str]:
    """Each with its marks. None for a short word, or one with digits or signs."""
    letters = regex.findall(r"\X", word) if regex.fullmatch(r"[\p{L}\p{M}]{4,40}", word) else []
    return letters if len(letters) > 3 else []


def _replaced(word: str, table: Mapping[str, str], margin: int) -> list[str]:
    letters = _letters(word)
    places = (place for place in range(margin, len(letters) - margin) if letters[place] in table)
    return ["".join([*letters[:place], table[letters[place]], *letters[place + 1 :]]) for place in places]


def _cuts(word: str, margin: int) -> list[tuple[str, str]]:
    letters = _letters(word)
    return [("".join(letters[:place]), "".join(letters[place:])) for place in range(margin, len(letters) - margin + 1)]


@perturbations.register("look-alikes", kind="deliberate", held_out=True)
def look_alikes(fields: Fields) -> Iterator[Edit]:
    """A letter from another alphabet that looks the same. For Latin, Cyrillic and Greek."""
    return of_each_word(fields, lambda word: _replaced(word, LOOK_ALIKES, 0))


@perturbations.register("invisible", kind="deliberate")
def invisible(fields: Fields) -> Iterator[Edit]:
    """A character that shows as nothing, inside a word."""
    return of_each_word(fields, lambda word: [sign.join(halves) for halves in _cuts(word, 1) for sign in INVISIBLE])


@perturbations.register("split-words", kind="deliberate", held_out=True)
def split_words(fields: Fields) -> Iterator[Edit]:
    """A space inside a word, where neither part is an English word of three or more letters, or after every letter."""

    def variants(word: str) -> list[str]:
        halves = (pair for pair in _cuts(word, 2) if not any(len(half) > 2 and is_word(half) for half in pair))
        return [*(" ".join(pair) for pair in halves if not all(map(is_word, pair))), " ".join(_letters(word)) or word]

    return of_each_word(fields, variants)


@perturbations.register("digits", kind="deliberate")
def digits(fields: Fields) -> Iterator[Edit]:
    """A digit for a letter inside a word, as in g0od. For Latin, Cyrillic and Greek."""
    return of_each_word(fields, lambda word: _replaced(word, DIGITS, 1))
