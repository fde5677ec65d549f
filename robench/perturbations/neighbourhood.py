"""A row's candidate edits: capped, drawn by hash, and a function of its text alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from hashlib import blake2b
from itertools import chain, zip_longest
from typing import NamedTuple

from robench.hashing import digest
from robench.registry import Component, perturbations
from robench.text.dictionary import dictionary_digest
from robench.text.edits import Draft, Edit
from robench.text.words import Fields, Span
from robench.traits import PerturbationTraits

CHARACTERS = 5000
"""Of each field that are edited, which is more than 512 tokens."""
_SAMPLE = ('Sarah didn\'t like the colour of two films... "Terrible", they said.', "We are honored by Sarah's words")
Family = Component[PerturbationTraits]


class Candidate(NamedTuple):
    family: str
    edits: Draft
    """One, unless a word changes in several places alike."""

    @property
    def span(self) -> Span:
        return self.edits[0].span

    def fits(self, draft: Draft) -> bool:
        return not any(edit.collides(other) for edit in self.edits for other in draft)


def _hash(text: str) -> bytes:
    return blake2b(text.encode(errors="replace"), digest_size=8).digest()


def is_for_training(edit: Edit) -> bool:
    """Half of all wordings are the test's, in whichever text, and the other half training's."""
    return _hash(edit.text.casefold())[0] < 128


def drafts_of(family: Family, fields: Fields) -> Iterator[Draft]:
    return ((made,) if isinstance(made, Edit) else tuple(made) for made in family.function(fields))


def _drawn(family: Family, fields: Fields, salt: str, training: bool) -> list[Candidate]:
    by_place: dict[Span, list[Draft]] = defaultdict(list)
    for draft in drafts_of(family, tuple(text[:CHARACTERS] for text in fields)):
        is_cut = any(len(fields[edit.field]) > CHARACTERS and edit.end > CHARACTERS - 100 for edit in draft)
        if not is_cut and (family.traits.few or family.traits.held_out or is_for_training(draft[0]) == training):
            by_place[draft[0].span].append(draft)
    places = sorted(by_place, key=lambda place: _hash(f"{salt}{place}"))[: family.traits.places]
    ordered = (sorted(by_place[place], key=lambda draft: _hash(salt + draft[0].text)) for place in places)
    turns = zip_longest(*(drafts[: family.traits.per_word] for drafts in ordered))
    return [Candidate(family.name, draft) for draft in chain.from_iterable(turns) if draft]


@lru_cache(maxsize=4096)
def _of_families(fields: Fields, families: tuple[Family, ...], training: bool, draw: int) -> list[Candidate]:
    salt = f"{_hash(repr(fields)).hex()}{draw}"
    return [found for family in families for found in _drawn(family, fields, salt + family.name, training)]


def neighbourhood(fields: Fields, families: Sequence[str], training: bool = False, draw: int = 0) -> list[Candidate]:
    """With `training`, from the wordings that no test has. Each `draw` is another choice among those."""
    return _of_families(fields, tuple(perturbations[name] for name in families), training, draw)


def families_for(without: Sequence[str], english: bool, training: bool = False) -> list[str]:
    left_out = [perturbations[name] for name in without]
    return [
        name
        for name, family in perturbations.all().items()
        if family not in left_out
        and (english or not family.traits.english)
        and not (training and family.traits.held_out)
    ]


def edits_version(families: Sequence[str]) -> str:
    """Models are comparable only on the same neighbourhoods. These are known by a sample, in whichever version."""
    plugins = [perturbations[name].plugin_version for name in families]
    return digest(families, plugins, neighbourhood(_SAMPLE, families), dictionary_digest())
