"""Defences stand in front of a model, as part of its tokenizer. Attacks go through them, and exports keep them."""

import sys
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from string import ascii_letters
from typing import TYPE_CHECKING

lazy from confusable_homoglyphs.confusables import confusables_data
lazy from tokenizers import Regex, normalizers
lazy from transformers import PreTrainedTokenizerFast

from robench.data.rows import Rows
from robench.engine.executor import Given
from robench.engine.stage import MODEL_CODE, Model, Trained, Training
from robench.errors import InputError
from robench.registry import Bound, defences
from robench.stages.train import network_and_tokenizer
from robench.text import spelling
from robench.traits import DefenceTraits
lazy from robench.models.gradients import classifier_of

if TYPE_CHECKING:  # not lazy, since listing the defences reads their signatures, and must not wait for torch
    from robench.models.loading import Tokenizer

_LATIN = r"\p{Latin}"
_PLAIN_PAIR = ("A plain text, with 2 Words.", "Another one")
_KEPT_SETTINGS = (
    "add_prefix_space",
    "model_input_names",
    "model_max_length",
    "padding_side",
    "truncation_side",
    "split_special_tokens",
)


class Defend(Training):
    start: Model
    defences: Sequence[Bound[DefenceTraits]]
    pool: Rows | None
    code = (*MODEL_CODE, "stages/train.py")

    @property
    def model(self) -> Model:
        return Model(self, self.start.outputs, self.start.max_length)

    def compute(self, given: Given, shard: slice) -> list[Trained]:
        network, tokenizer = given.load(self.start, lambda source: network_and_tokenizer(source, self.start.outputs))
        texts = [text for example in self.pool.examples for text in example.fields] if self.pool else []
        for defence in self.defences:
            tokenizer = defence(tokenizer, texts)
        return [Trained(given.keep(self, classifier_of(network, tokenizer, self.start.outputs, given.runtime)), 0)]


def _look_alikes() -> dict[str, str]:
    """For each Latin letter, the Cyrillic and Greek ones that Unicode lists as confusable with it."""
    found: dict[str, str] = defaultdict(str)
    for letter in ascii_letters:
        # Unicode files I under l. Of small Greek letters, all but omicron stand in words as symbols.
        for other in sorted(entry["c"] for entry in confusables_data.get(letter.replace("I", "l"), [])):
            name = unicodedata.name(other, "") if len(other) == 1 else ""
            is_alike = name.startswith(("CYRILLIC", "GREEK CAPITAL")) or name == "GREEK SMALL LETTER OMICRON"
            if is_alike and other.isalpha() and (letter not in "Il" or other.isupper() == letter.isupper()):
                found[letter] += other
    return found


def _styled() -> dict[str, str]:
    """For each Latin letter, its wide and its mathematical forms."""
    found: dict[str, str] = defaultdict(str)
    for other in map(chr, range(sys.maxunicode // 8)):
        if other.isalpha() and unicodedata.decomposition(other).startswith(("<font>", "<wide>")):
            found[unicodedata.normalize("NFKC", other)] += other
    return {letter: found[letter] for letter in ascii_letters}


def _replacements() -> Iterator[tuple[str, str]]:
    alikes = _look_alikes()
    alike = "".join(alikes.values())
    foreign = rf"[\p{{L}}&&[^{_LATIN}{alike}]]"
    yield from ((f"[{others}]", letter) for letter, others in _styled().items())
    # Other scripts and emoji need their joiners and their spaces of no width.
    yield rf"(?<={_LATIN})\p{{Cf}}++(?!{foreign})|(?<![\p{{L}}\p{{M}}\p{{Cf}}])\p{{Cf}}++(?={_LATIN})", ""
    for letter, others in alikes.items():
        beside_latin = rf"(?:(?<={_LATIN}.)|(?=[{alike}]{{0,20}}{_LATIN}))"
        yield rf"[{others}]{beside_latin}(?<!{foreign}.)(?!{foreign})", letter
    yield rf"(?<={_LATIN})’(?={_LATIN})", "'"


@defences.register("normalise")
def normalise(tokenizer: Tokenizer, texts: Sequence[str]) -> Tokenizer:
    """Undo look-alike letters, styled letters and invisible characters in Latin words. Plain transformers keeps it."""
    if not tokenizer.is_fast:
        raise InputError("The defence normalise needs a fast tokenizer, and this model has a slow one.")
    backend, expected = tokenizer.backend_tokenizer, tokenizer(*_PLAIN_PAIR).data
    steps = [normalizers.NFC(), *(normalizers.Replace(Regex(old), new) for old, new in _replacements())]
    backend.normalizer = normalizers.Sequence([*steps, *filter(None, [backend.normalizer])])
    backend.no_truncation()
    backend.no_padding()
    # A model's own class of tokenizer builds its normaliser anew whenever it is loaded. This class reads the saved one.
    settings = {
        name: getattr(tokenizer, name) for name in _KEPT_SETTINGS if hasattr(tokenizer, name)
    } | tokenizer.special_tokens_map
    settings |= {key: value for key, value in tokenizer.init_kwargs.items() if key == spelling.SETTING}
    defended = PreTrainedTokenizerFast(tokenizer_object=backend, **settings)
    if defended(*_PLAIN_PAIR).data != expected:
        raise InputError(
            f"normalise would change how {type(tokenizer).__name__} reads plain text, so it cannot be used."
        )
    return defended


@defences.register("spell-check", english=True, needs_texts=True, in_transformers=False)
def spell_check(tokenizer: Tokenizer, texts: Sequence[str]) -> Tokenizer:
    """Mend typos, digits for letters and split words, preferring the training rows' words. Only robench applies it."""
    tokenizer.init_kwargs[spelling.SETTING] = spelling.vocabulary_of(texts)
    return tokenizer
