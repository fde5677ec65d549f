"""The parts of a recipe. Each says what it needs, so that a run can check for it before any compute."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from robench.errors import unknown
from robench.registry import Bound
from robench.text.edits import Draft, Edit
from robench.text.words import Word
from robench.traits import ExplainerTraits

if TYPE_CHECKING:
    from robench.generators.task import Steps, Task

NEEDS = ("gradients", "masked-lm", "encoder", "checker", "tagger", "polarity", "synonyms", "stopwords", "english")


@dataclass(frozen=True, kw_only=True)
class Part:
    needs: tuple[str, ...] = ()
    seeded: bool = False
    """Whether it draws from `task.rng`. Results that do not are shared between seeds."""
    files: tuple[Path, ...] = ()

    def __post_init__(self) -> None:
        for need in set(self.needs) - set(NEEDS):
            raise unknown("need", need, NEEDS)


@dataclass(frozen=True)
class Proposer(Part):
    propose: Callable[[Task, Draft, Sequence[Word]], Steps[list[list[Edit]]] | list[list[Edit]]]
    """Edits for each of the words, likeliest first."""
    once: bool = False
    """Whether it reads the original alone, so that one answer for a word serves the whole search."""
    sources: tuple[str, ...] = ("a plugin",)
    """Where its candidates come from. An attack is unseen only if training had none of its sources."""


@dataclass(frozen=True)
class Constraint(Part):
    name: str
    word: Callable[[Task, Word], bool] = lambda task, word: True
    """Whether a word may be edited at all."""
    edit: Callable[[Task, Draft, Edit], bool] = lambda task, draft, edit: True
    edits: Callable[[Task, Draft, list[Edit]], Steps[list[Edit]]] | None = None
    """Asks a model about all of a word's edits that passed the other checks, and keeps some, best first."""
    twins: Callable[[Task, Edit], list[Edit]] = lambda task, edit: []
    """Further edits that must go with an edit. `Task.try_edits` adds them."""
    flip: Callable[[Task, Draft], Steps[bool]] | None = None
    """Asks a model about a draft that flips the classifier. The search goes on from one that it refuses."""


class Writer(NamedTuple):
    """An instruction-tuned model: a checkpoint, or with `url` the name that a server knows it by."""

    model: str
    url: str | None


@dataclass(frozen=True)
class Search(Part):
    run: Callable[[Task], Steps[Draft] | Draft]
    is_noise: bool = False
    """Noise asks no classifier, so its edits are kept whether or not they flip it."""
    explainer: Bound[ExplainerTraits] | None = None
    writer: Writer | None = None
    families: tuple[str, ...] = ()
    """The perturbations that it draws on, if it makes no other edits. These keep the label, and need no judge."""
    most_edits: int = 0
    """From those, at once."""


@dataclass(frozen=True)
class Recipe:
    search: Search
    proposers: Sequence[Proposer] = ()
    constraints: Sequence[Constraint] = ()
    substitutes: Sequence[str] = field(default=(), kw_only=True)
    """What stands in for a resource of the published method."""

    @property
    def parts(self) -> list[Part]:
        return [self.search, *self.proposers, *self.constraints]

    @property
    def needs(self) -> set[str]:
        return {need for part in self.parts for need in part.needs}

    @property
    def sources(self) -> list[str]:
        proposed = {source for proposer in self.proposers for source in proposer.sources}.union(self.search.families)
        return sorted(proposed) or ["an instruction-tuned model" if self.search.writer else "the text itself"]

    @property
    def keeps_label(self) -> bool:
        return bool(self.search.families)

    @property
    def seeded(self) -> bool:
        return any(part.seeded for part in self.parts)
