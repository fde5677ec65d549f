"""A method: sampler, generator and trainer, with their parameters."""

from collections.abc import Mapping
from typing import Any

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from robench.config.base import Choice, Settings, flatten, locate, merge, optional, read_yaml


class Training(Settings):
    steps: PositiveInt = 100
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 1e-5
    warmup_steps: NonNegativeInt = 10
    weight_decay: NonNegativeFloat = 0.01
    dropout: bool = optional(True)


class Method(Settings):
    sampler: Choice | None = Choice(name="entropy")
    generator: Choice | None = Choice(name="bae-r")
    trainer: Choice = Choice(name="augment")
    rounds: PositiveInt = 1
    sample: PositiveInt = 200
    training: Training = Training()
    fresh: bool = optional(False)
    """Start where the suite's base recipe starts, and not from the base model."""
    reviewed: str | None = optional(None)
    """A sheet from `robench review`, whose pairs stand in for the sampler and the generator."""
    balanced: bool = optional(False)
    """Sample each class equally."""
    replay: float = optional(0.0, ge=0, lt=1)
    """The share of the lessons that are ordinary rows of the pool."""
    average: float = optional(0.0, ge=0, lt=1)
    """The share of the way that the tuned weights go back to those that training started from."""

    @property
    def numbers(self) -> dict[str, Any]:
        """Every setting but the components, by its dotted path, those at their default too."""
        own = {key: value for key, value in self if key not in ("sampler", "generator", "trainer")}
        return flatten(own | {"training": dict(self.training)})


def read_baseline(name: str, settings: Mapping[str, Any]) -> tuple[str, dict[str, Any]]:
    """Its name, and its changes to the suite's default method. `settings` are the suite's `baseline_settings`."""
    path = locate("baseline", name)
    changes = read_yaml(path)
    name, _ = changes.pop("name", path.stem), changes.pop("summary", "")
    return name, merge(changes, settings.get(name) or {})
