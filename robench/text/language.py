"""Notice rows that the generators cannot edit, or would edit by the rules of another language."""

from collections import Counter
from collections.abc import Sequence
from functools import cache

lazy from py3langid.langid import MODEL_FILE, LanguageIdentifier

from robench.errors import InputError
from robench.text.words import lacks_spaces, words

ROWS, CHARACTERS = 100, 500
ODDS = 20
"""How much likelier than English another language must be. Short and informal English texts look like many."""
_NO_OTHER_LANGUAGE = ("pcm", "sco", "zxx")
"""Nigerian Pidgin, Scots, and no language at all."""


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _other_language(text: str) -> str | None:
    ranked = _identifier().rank(
        " ".join(word.text.lower() if word.text.isupper() else word.text for word in words((text,)))
    )
    language, probability = ranked[0]
    return language if language not in _NO_OTHER_LANGUAGE and probability > ODDS * dict(ranked)["en"] else None


def check_language(texts: Sequence[str], name: str, must_be_english: bool) -> None:
    sample = [text[:CHARACTERS] for text in texts[:: max(len(texts) // ROWS, 1)]]
    if 2 * sum(map(lacks_spaces, sample)) > len(sample):
        raise InputError(
            f"The rows of {name} are in a script without spaces between its words, such as Thai, so robench cannot "
            "tell what one word is. Put spaces between the words, or measure accuracy alone."
        )
    others = Counter(filter(None, map(_other_language, sample if must_be_english else ())))
    if 2 * others.total() > len(sample):
        language = others.most_common(1)[0][0]
        raise InputError(
            f"Most rows of {name} do not look English, and the generator or the judge knows no other language. "
            f"Give --set language={language}, or --set check_language=false if they are English."
        )
