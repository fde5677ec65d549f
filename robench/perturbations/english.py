"""Other ways to write the same thing in English."""

from collections.abc import Iterator
from itertools import pairwise

import regex

from robench.perturbations import of_each_word
from robench.registry import perturbations
from robench.text.dictionary import is_word
from robench.text.edits import Draft, Edit
from robench.text.words import Fields, Word, match_case, words

_NEGATED = "do does did is are was were has have had could would should"
_SHORT = {f"{verb} not": f"{verb}n't" for verb in _NEGATED.split()} | {"will not": "won't", "cannot": "can't"}
_SHORT |= {"i am": "i'm", **{f"{who} are": f"{who}'re" for who in ("you", "we", "they")}}
_SHORT |= {f"{who} will": f"{who}'ll" for who in ("i", "you", "he", "she", "we", "they")}
_LONG = {short: long for long, short in _SHORT.items()} | {f"{who}'ve": f"{who} have" for who in ("i", "we", "they")}

# A pattern in US spelling, and its UK form.
_SPELLINGS = {
    r"(col|fav|flav|hon|hum|lab|neighb|behavi|rum|harb|sav|arm)or(?=(s|ed|ing|ites?|able|ful|hood)?$)": r"\1our",
    r"(cent|theat|fib|lit|somb|calib)er(?=s?$)": r"\1re",
    r"(\w{2,}(?:al|an|ar|er|on|or|ic|it|gn|og|as|im|il))iz(?=(e|es|ed|ing|ation|ations)$)": r"\1is",
    r"(anal|paral)yz(?=(e|ed|ing)$)": r"\1ys",
    r"(trave|cance|labe|mode|marve|fue)l(?=(ed|ing|er|ers|ous)$)": r"\1ll",
    r"(def|off)ense(?=s?$)": r"\1ence",
    r"(gr)ay$": r"\1ey",
}
_COUNTS = "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen".split()  # noqa: SIM905
_IN_WORDS = dict(
    zip(map(str, [*range(2, 17), 20, 30, 40, 50]), [*_COUNTS, "twenty", "thirty", "forty", "fifty"], strict=True)
)
_IN_DIGITS = {word: digits for digits, word in _IN_WORDS.items()}
_PARTS_OF_NUMBERS = {*_IN_DIGITS, "one", "hundred", "thousand", "million", "sixty", "seventy", "eighty", "ninety"}
# None of these is also a common word or a well-known place.
_NAMES = (
    "John James Robert Michael David Richard Joseph Thomas Daniel Matthew Steven Andrew Kevin Brian Peter Tom Jon "
    "Ahmed Carlos Dmitri Hiroshi Jamal Rajesh Kwame",
    "Mary Jennifer Linda Susan Jessica Sarah Karen Nancy Lisa Emily Laura Anna Emma Julia Rachel Jane Alice "
    "Aisha Fatima Priya Keisha Olga Yuki Lucia",
)


@perturbations.register("contractions", english=True, few=True)
def contractions(fields: Fields) -> Iterator[Edit]:
    """Contract "do not" and the like, or write "don't" out. Those that can be read in two ways, such as 's, stay."""
    found = words(fields)
    for word, following in pairwise([*found, Word(-1, 0, 0, "")]):
        text = fields[word.field]
        if other := (_LONG | _SHORT).get(word.text.lower().replace("’", "'")):
            is_question = regex.match(r"[^.!]*\?", text[word.end : word.end + 200])  # "Do not you" is no English
            if not is_question:
                yield Edit(*word.span, _cased(other, word.text))
        pair = text[word.start : following.end] if following.field == word.field else ""
        goes_on = regex.match(r" (?!only\b)\w", text[following.end : following.end + 6])
        if pair.lower() in _SHORT and goes_on:
            yield Edit(word.field, word.start, following.end, _cased(_SHORT[pair.lower()], pair))


def _cased(text: str, like: str) -> str:
    return text.upper() if like.isupper() else text.capitalize() if like[0].isupper() else text


def _in_uk(word: str) -> str:
    return next((regex.sub(us, uk, word) for us, uk in _SPELLINGS.items() if regex.match(us, word)), word)


def _other_spelling(word: str) -> list[str]:
    if is_word(word) and _in_uk(word) != word:
        return [_in_uk(word)]
    swaps = (("our", "or"), ("re", "er"), ("is", "iz"), ("ys", "yz"), ("ll", "l"), ("ce", "se"), ("ey", "ay"))
    guesses = (us.join(word.rsplit(uk, 1)) for uk, us in swaps if uk in word)
    return [guess for guess in guesses if is_word(guess) and _in_uk(guess) == word]


@perturbations.register("spelling", english=True, few=True)
def spelling(fields: Fields) -> Iterator[Edit]:
    """US spelling for UK spelling, and the other way round. Names keep theirs."""
    return of_each_word(fields, lambda word: _other_spelling(word) if word.islower() else [])


@perturbations.register("numbers", english=True, few=True)
def numbers(fields: Fields) -> Iterator[Edit]:
    """A small number that counts something, in words for digits or in digits for words."""
    found = [Word(-1, 0, 0, ""), *words(fields)]
    for before, word, after in zip(found, found[1:], found[2:], strict=False):
        text, other = fields[word.field], (_IN_WORDS | _IN_DIGITS).get(word.text.lower())
        is_alone = not text[word.start - 1 : word.start].strip() and text[word.end : after.start] == " "
        is_part = any(near.text.lower() in _PARTS_OF_NUMBERS or near.text[:1].isdigit() for near in (before, after))
        # Before a plural, since "2" and "4" also stand for "to" and "for".
        if (
            other
            and is_alone
            and not is_part
            and after.field == word.field
            and regex.fullmatch(r"\p{Ll}{3,}s", after.text)
        ):
            yield Edit(*word.span, other)


@perturbations.register("names", english=True, few=True, per_word=2)
def names(fields: Fields) -> Iterator[Draft]:
    """Another first name of the same gender, everywhere alike. A name beside a surname or a title stays."""
    found, folded = words(fields), " ".join(fields).lower()
    for group in map(str.split, _NAMES):
        for name in (name for name in group if name.lower() in folded):
            uses = [word for word in found if regex.fullmatch(rf"(?i){name}(['’]s)?", word.text)]
            is_bare = not regex.search(rf"(\p{{Lu}}\w*\.?|St\.) {name}|{name} \p{{Lu}}", " | ".join(fields))
            if uses and is_bare and any(word.text.startswith(name) for word in uses):
                for other in (other for other in group if other.lower() not in folded):
                    yield tuple(
                        Edit(field, start, start + len(name), match_case(other, text[: len(name)]))
                        for field, start, _, text in uses
                    )
