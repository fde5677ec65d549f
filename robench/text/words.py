"""The one word segmenter, shared by generators, edit rates and attributions."""

from collections.abc import Sequence
from typing import NamedTuple

import regex

Fields = tuple[str, ...]

_IDEOGRAPH = r"[\p{Han}\p{Hiragana}\p{Katakana}]"
_LETTER = rf"[[\p{{L}}\p{{N}}\p{{M}}_]--{_IDEOGRAPH}]"
# Longer than nearly any word of these scripts, which put no space between words. Without a dictionary it cannot be cut.
_UNSPACED_RUN = r"[\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{13,}"
_TOKEN = regex.compile(
    rf"""
    (?P<markup>
        (?:https?://|www\.)\S+ | \w[\w.+-]{{0,63}}@\w[\w.-]* | [@\#$]\p{{L}}\w*
      | <[A-Za-z][\w:-]{{0,20}} \s (?=[^<>]{{0,200}}=) (?:"[^"<]{{0,2000}}"|'[^'<]{{0,2000}}'|[^<>]){{1,2000}}+ >
      | <!--[^>]{{0,2000}}> | {_UNSPACED_RUN}
      | </?[A-Za-z][\w:-]{{0,20}}\ ?/?> | <\|\w{{1,20}}\|> | \[[A-Z]{{2,10}}\] | -[LR][RSC]B-
      | &\#?\w{{2,8}}; | {_LETTER}{{0,40}}+(?:\\u[0-9a-fA-F]{{4}}(?:[a-z]{{1,2}}\b)?)+ | \\n
    )
    | (?P<word>
        (?:\p{{L}}\.){{2,}} | {_IDEOGRAPH}
      | (?:(?<=\s)['’](?=(?:s|re|ve|ll|d|m)\b))? [\p{{L}}\p{{N}}] {_LETTER}*
        (?: (?:['’&-] | (?<=\d)[.,:/](?=\d)) {_LETTER}+ )*
    )
    | (?=\S)\X
    """,
    regex.VERBOSE | regex.V1,
)
_NEGATIONS = frozenset(
    "no not never none nobody nothing nowhere neither nor without cannot cant dont doesnt didnt isnt arent wasnt "  # noqa: SIM905
    "werent wont wouldnt couldnt shouldnt hasnt havent hadnt aint hardly scarcely barely".split()
)


class Span(NamedTuple):
    field: int
    start: int
    end: int

    def holds(self, other: Span) -> bool:
        return self.field == other.field and self.start <= other.start and other.end <= self.end

    def overlaps(self, other: Span) -> bool:
        return self.field == other.field and self.start < other.end and other.start < self.end


def whole(fields: Fields) -> tuple[Span, ...]:
    return tuple(Span(field, 0, len(text)) for field, text in enumerate(fields))


class Word(NamedTuple):
    field: int
    start: int
    end: int
    text: str

    @property
    def span(self) -> Span:
        return Span(self.field, self.start, self.end)


def words(fields: Fields) -> list[Word]:
    """Contractions, hyphenated words and numbers stay whole. Links, tags, handles and emoji are not words."""
    return [
        Word(field, match.start(), match.end(), match.group())
        for field, text in enumerate(fields)
        for match in _TOKEN.finditer(text)
        if match.lastgroup == "word"
    ]


def words_within(fields: Fields, seen: Sequence[Span]) -> list[Word]:
    """The words that lie whole in the part of each field that a model sees."""
    # Segmenting a little past the end shows whether the last word is whole.
    near = tuple(text[: span.end + 100] for text, span in zip(fields, seen, strict=True))
    return [word for word in words(near) if seen[word.field].holds(word.span)]


def tokens(text: str) -> list[str]:
    """Words and everything between them but spaces, as a tagger wants them."""
    return [match.group() for match in _TOKEN.finditer(text)]


def token_spans(text: str) -> list[tuple[int, int]]:
    return [match.span() for match in _TOKEN.finditer(text)]


def lacks_spaces(text: str) -> bool:
    return 2 * sum(map(len, regex.findall(_UNSPACED_RUN, text))) > len(text)


def is_negation(word: str) -> bool:
    folded = word.casefold().replace("’", "'")
    return folded in _NEGATIONS or folded.endswith("n't")


def match_case(word: str, model: str) -> str:
    if model == "I":  # a capital that says nothing about its place
        return word
    if model.isupper() and len(model) > 1:
        return word.upper()
    if model[:1].isupper():
        return word[:1].upper() + word[1:]
    return word.lower() if model.islower() else word


def normalised(text: str) -> str:
    """A form in which texts that differ only in case, spacing and punctuation are equal."""
    return _NOISE.sub("", text.casefold()) or text.strip()


_NOISE = regex.compile(r"[\p{P}\s]+")
