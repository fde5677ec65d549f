"""What a component can declare about itself when it is registered."""

from collections.abc import Callable
from typing import Literal

from pydantic import BaseModel, ConfigDict

Goal = Literal["flip", "miss"]
"""Change the prediction, or miss the gold label."""
Unit = Literal["percent", "number", "count"]


class Traits(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")
    listed: bool = True


class SamplerTraits(Traits):
    needs: tuple[str, ...] = ("probabilities",)
    """From probabilities, embeddings and the registered signals."""
    seeded: bool = True


class TrainerTraits(Traits):
    needs: tuple[str, ...] = ("sample", "edits")
    """From sample, edits, pool and the registered signals."""
    attempts: bool = False
    """Whether it also gets the edits that did not flip."""
    goal: Goal = "flip"
    control: str | None = "auto"
    """The trainer of its control, or None. `auto` is `plain` for one that takes the pool, and else `clean`."""
    plan: type | None = None
    """A subclass of `robench.methods.plan.Plan`, for a method whose stages are not the usual ones."""


class DefenceTraits(Traits):
    english: bool = False
    needs_texts: bool = False
    """Whether it reads those of the pool."""
    in_transformers: bool = True
    """Whether plain transformers applies it too."""


class SignalTraits(Traits):
    misfit: Callable[..., str | None] = lambda suite: None
    """Why a suite cannot give this signal."""


class ExplainerTraits(Traits):
    gradients: bool = True
    baseline: str | None = None
    encoders_only: bool = False
    pairs: bool = True
    package: str | None = None
    """An optional one that it imports."""


class MetricTraits(Traits):
    on: str = "predictions"
    """The measurement whose outcomes it reads."""
    better: Literal["higher", "lower"] | None = None
    unit: Unit = "percent"
    title: str | None = None
    reads: str | None = None
    """A column without which it does not apply."""
    on_request: bool = False
    """Only for sets that `report` it."""
    needs_attack: bool = False
    """Whether rows that were not really attacked make it look better."""


class MeasurementTraits(Traits):
    outcomes: type | None = None
    """Its subclass of `robench.evaluation.outcomes.Outcomes`."""
    order: int = 100
    """Among the measurements of a record."""


class BackendTraits(Traits):
    accepts: Callable[[object], bool] = lambda given: False
    """Whether a model that comes without the prefix `NAME:` is one of its own."""


class PerturbationTraits(Traits):
    kind: Literal["everyday", "deliberate", "words"] = "everyday"
    english: bool = False
    """Whether it knows no other language."""
    needs: tuple[str, ...] = ()
    """Of the lexicon."""
    places: int = 16
    per_word: int = 1
    """A neighbourhood has its edits at so many places, and so many at each."""
    held_out: bool = False
    """Whether no trainer sees it."""
    few: bool = False
    """Whether it has too few wordings to split between training and test, which then differ in their texts alone."""
