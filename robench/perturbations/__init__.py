"""A perturbation is a family of edits that keep the label by construction. It asks no classifier."""

from collections.abc import Callable, Iterable, Iterator

from robench.text.edits import Edit
from robench.text.words import Fields, words


def of_each_word(fields: Fields, variants: Callable[[str], Iterable[str]]) -> Iterator[Edit]:
    return (Edit(*word.span, text) for word in words(fields) for text in variants(word.text) if text != word.text)
