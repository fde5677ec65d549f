"""The pairs of a review sheet, made ready to train on."""

from dataclasses import dataclass
from pathlib import Path

from robench.config.suite import Suite
from robench.data.draws import fingerprints
from robench.data.review import read_sheet
from robench.data.sets import Sets
from robench.errors import InputError, listing
from robench.hashing import digest
from robench.notes import note
from robench.text.words import normalised
from robench.trainers import Sampled


@dataclass(frozen=True)
class Reviewed:
    rows: list[Sampled]
    """Each reviewed original, with its edit if that was kept."""
    relabelled: list[Sampled]
    """Edits with a label of their own. They are rows by themselves, so that no trainer ties them to the original."""

    @property
    def key(self) -> str:
        return digest(self.rows, self.relabelled)

    def without_edits(self) -> Reviewed:
        return Reviewed([row._replace(edited=None) for row in self.rows], [])


def load_reviewed(file: str, suite: Suite, sets: Sets) -> Reviewed:
    path = Path(file).expanduser()
    pairs = [pair for pair in read_sheet(path) if pair.decision]
    for pair in pairs:
        if len(pair.original) != len(suite.fields):
            raise InputError(f"{path.name} has {len(pair.original)} text(s) a row, and the suite {len(suite.fields)}.")
        for label in [pair.label, *[pair.new_label] * (pair.decision == "relabel")]:
            if label not in suite.labels:
                raise InputError(f"{path.name}: pair {pair.id} has the label {label!r}. Give {listing(suite.labels)}.")
    held_out = fingerprints(rows for name, rows in sets.whole.items() if name != "train")
    kept = [
        pair
        for pair in sorted(pairs, key=lambda pair: (pair.id, pair.original, pair.edited))
        if held_out.isdisjoint(tuple(map(normalised, fields)) for fields in (pair.original, pair.edited))
    ]
    if len(kept) < len(pairs):
        note(f"{path.name}: left out {len(pairs) - len(kept):,} pair(s) that stand in a test or validation set.")
    if all(pair.decision == "drop" for pair in kept):
        raise InputError(f"{path.name} has no kept or relabelled pair outside the test and validation sets.")
    return Reviewed(
        [Sampled(pair.original, pair.edited if pair.decision == "keep" else None, pair.label) for pair in kept],
        [Sampled(pair.edited, None, pair.new_label) for pair in kept if pair.decision == "relabel"],
    )
