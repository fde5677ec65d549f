"""A method: sampler, generator and trainer, with their parameters."""

from typing import Any

from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from robench.config.base import Choice, Settings, locate, read_yaml


class Training(Settings):
    steps: PositiveInt = 100
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 1e-5
    warmup_steps: NonNegativeInt = 10
    weight_decay: NonNegativeFloat = 0.01


class Method(Settings):
    sampler: Choice | None = Choice(name="entropy")
    generator: Choice | None = Choice(name="bae-r")
    trainer: Choice = Choice(name="augment")
    rounds: PositiveInt = 1
    sample: PositiveInt = 200
    training: Training = Training()


def read_baseline(name: str) -> tuple[str, str, dict[str, Any]]:
    """The name, the summary, and the changes to the suite's default method."""
    path = locate("baseline", name)
    changes = read_yaml(path)
    return changes.pop("name", path.stem), changes.pop("summary", ""), changes
