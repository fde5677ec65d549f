"""What English words mean and do: tags, polarity, synonyms and stopwords."""

import zipfile
import zlib
from abc import ABC, abstractmethod
from collections.abc import Iterable
from contextlib import suppress
from functools import cache, cached_property, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, ClassVar

lazy import nltk
lazy from nltk.corpus import sentiwordnet, stopwords
lazy from nltk.tag import PerceptronTagger, map_tag
lazy from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS
lazy from textblob.en import parser
lazy from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from robench.errors import InputError
from robench.hashing import digest
from robench.text import wordnet

NLTK_PACKAGES = {
    "tagger": ["taggers/averaged_perceptron_tagger_eng", "taggers/universal_tagset"],
    "polarity": ["corpora/sentiwordnet", "corpora/wordnet"],
    "synonyms": ["corpora/wordnet"],
    "stopwords": ["corpora/stopwords"],
}
LEXICAL_NEEDS = frozenset(NLTK_PACKAGES)


class Lexicon(ABC):
    substitutes: ClassVar[dict[str, str]] = {}
    """What stands in for NLTK's resource, by need."""

    @abstractmethod
    def require(self, needs: Iterable[str]) -> str:
        """Make sure that the resources are here, and return their digest."""

    @abstractmethod
    def penn_tag(self, tokens: tuple[str, ...], index: int) -> str:
        """The Penn Treebank tag of one token in its context."""

    @abstractmethod
    def tag(self, tokens: tuple[str, ...], index: int) -> str:
        """The universal part-of-speech tag of one token in its context."""

    @abstractmethod
    def polarity(self, word: str, tag: str) -> int:
        """-1, 0 or 1."""

    @cached_property
    @abstractmethod
    def stopwords(self) -> frozenset[str]: ...

    def synonyms(self, word: str, tag: str | None = None) -> list[str]:
        return wordnet.synonyms(word, tag)

    def are_antonyms(self, word: str, other: str) -> bool:
        return not wordnet.antonyms(word.casefold()).isdisjoint(wordnet.base_forms(other.casefold()))

    def is_stopword(self, word: str) -> bool:
        folded = word.casefold().replace("’", "'")
        return folded.lstrip("'") in self.stopwords or folded == "n't"

    def load(self, needs: Iterable[str]) -> None:
        """Read the resources now, so that the first look-up is as quick as the rest."""
        first_use: dict[str, Any] = {
            "tagger": lambda: self.tag(("good",), 0),
            "polarity": lambda: self.polarity("good", "ADJ"),
            "synonyms": lambda: self.synonyms("good"),
            "stopwords": lambda: self.stopwords,
        }
        for need in sorted(LEXICAL_NEEDS.intersection(needs)):
            first_use[need]()


class NltkLexicon(Lexicon):
    def require(self, needs: Iterable[str]) -> str:
        return _require_nltk(nltk_packages(needs))

    def penn_tag(self, tokens: tuple[str, ...], index: int) -> str:
        # The tagger goes left to right and looks two tokens ahead, so later ones cannot matter.
        return _nltk_tag(tokens[: index + 3], index)

    def tag(self, tokens: tuple[str, ...], index: int) -> str:
        return map_tag("en-ptb", "universal", self.penn_tag(tokens, index))

    def polarity(self, word: str, tag: str) -> int:
        return _sentiwordnet_polarity(word.casefold(), tag)

    @cached_property
    def stopwords(self) -> frozenset[str]:
        return frozenset(stopwords.words("english"))


class PackagedLexicon(Lexicon):
    """Resources that come inside PyPI packages, for machines without NLTK data."""

    substitutes: ClassVar[dict[str, str]] = {
        "tagger": "TextBlob's pattern tagger for NLTK's",
        "polarity": "the vaderSentiment lexicon for SentiWordNet",
        "stopwords": "scikit-learn's stopwords for NLTK's",
    }

    def require(self, needs: Iterable[str]) -> str:
        synonyms = _require_nltk(nltk_packages({"synonyms"}.intersection(needs)))
        return digest(synonyms, [version(name) for name in ("textblob", "vaderSentiment", "scikit-learn")])

    def penn_tag(self, tokens: tuple[str, ...], index: int) -> str:
        return parser.find_tags(list(tokens))[index][1]

    def tag(self, tokens: tuple[str, ...], index: int) -> str:
        penn = self.penn_tag(tokens, index)
        return next((tag for prefix, tag in _UNIVERSAL.items() if penn.startswith(prefix)), "X")

    @cached_property
    def _valences(self) -> dict[str, float]:
        return SentimentIntensityAnalyzer().lexicon

    def polarity(self, word: str, tag: str) -> int:
        return _sign(self._valences.get(word.casefold(), 0))

    @cached_property
    def stopwords(self) -> frozenset[str]:
        return ENGLISH_STOP_WORDS | {"s", "ve", "ll", "d", "m"}


# fmt: off
_UNIVERSAL = {
    "NN": "NOUN", "VB": "VERB", "MD": "VERB", "JJ": "ADJ", "RB": "ADV", "WRB": "ADV", "PRP": "PRON", "WP": "PRON",
    "DT": "DET", "PDT": "DET", "WDT": "DET", "EX": "DET", "IN": "ADP", "CD": "NUM", "CC": "CONJ",
    "RP": "PRT", "TO": "PRT", "POS": "PRT",
}
# fmt: on


@cache
def lexicon(name: str) -> Lexicon:
    return NltkLexicon() if name == "nltk" else PackagedLexicon()


def nltk_packages(needs: Iterable[str]) -> list[str]:
    return sorted({package for need in needs for package in NLTK_PACKAGES.get(need, [])})


def find_nltk_package(package: str) -> Path | None:
    places = (Path(folder) / (package + suffix) for folder in nltk.data.path for suffix in ("", ".zip"))
    return next((place for place in places if place.exists()), None)


def _require_nltk(packages: list[str]) -> str:
    if not packages:
        return ""
    absent = [Path(package).name for package in packages if not find_nltk_package(package)]
    if absent:
        with suppress(OSError):
            nltk.download(absent, quiet=True)
    if not all(map(find_nltk_package, packages)):
        raise InputError(
            f"NLTK data is missing and could not be downloaded. Run `python -m nltk.downloader {' '.join(absent)}` "
            "where the internet is reachable, and point NLTK_DATA at its folder. Behind a proxy that you trust, NLTK "
            "needs NLTK_ALLOW_PROXIED_URLOPEN=1. All but WordNet's synonyms have "
            "substitutes that need no download: --set lexicon=packaged."
        )
    places = [place for place in map(find_nltk_package, packages) if place]
    return digest([_package_digest(place) for place in places])


def _package_digest(place: Path) -> str:
    """The same for a package's zip file and for the folder that it unpacks to. A zip lists its files' checksums."""
    if place.is_dir():
        checksums = {path.name: zlib.crc32(path.read_bytes()) for path in place.rglob("*") if path.is_file()}
    else:
        with zipfile.ZipFile(place) as archive:
            checksums = {Path(file.filename).name: file.CRC for file in archive.infolist() if not file.is_dir()}
    return digest({name: checksum for name, checksum in checksums.items() if not name.startswith(".")})


def _sign(value: float) -> int:
    return (value > 0) - (value < 0)


@cache
def _tagger() -> Any:
    return PerceptronTagger()


@lru_cache(maxsize=100_000)
def _nltk_tag(tokens: tuple[str, ...], index: int) -> str:
    tagger = _tagger()
    return tagger.tagdict.get(tokens[index]) or tagger.tag(list(tokens))[index][1]


@lru_cache(maxsize=100_000)
def _sentiwordnet_polarity(word: str, tag: str) -> int:
    senses = sentiwordnet.senti_synsets(word, wordnet.TAGS[tag]) if tag in wordnet.TAGS else []
    return _sign(round(sum(sense.pos_score() - sense.neg_score() for sense in senses), 9))
