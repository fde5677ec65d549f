"""A method: sampler, generator and trainer, with their parameters."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from robench.config.base import Choice, OneOrMore, Settings, Tree, flatten, locate, merge, read_yaml

AXES = ("sampler", "generator", "trainer")


class Training(Settings):
    steps: PositiveInt = 100
    batch_size: PositiveInt = 8
    learning_rate: PositiveFloat = 1e-5
    warmup_steps: NonNegativeInt = 10
    weight_decay: NonNegativeFloat = 0.01
    dropout: bool = True
    mixed_precision: bool = False
    """Multiply in bf16 where the device is faster so. The weights stay in fp32, and measuring is as it was."""


class Method(Settings):
    sampler: Choice | None = Choice(name="entropy")
    generator: Choice | None = Choice(name="bae-r")
    trainer: Choice = Choice(name="augment")
    rounds: PositiveInt = 1
    sample: PositiveInt = 200
    training: Training = Training()
    fresh: bool = False
    """Start where the suite's base recipe starts, and not from the base model."""
    reviewed: str | None = None
    """A sheet from `robench review`, whose pairs stand in for the sampler and the generator."""
    balanced: bool = False
    """Sample each class equally."""
    replay: float = Field(default=0.0, ge=0, lt=1)
    """The share of the lessons that are ordinary rows of the pool."""
    average: float = Field(default=0.0, ge=0, lt=1)
    """The share of the way that the tuned weights go back to those that training started from."""
    edit_labels: Literal["judged", "inherited", "relabelled"] = "judged"
    """An edit has its original's label unless the judge rejects it; has it anyway; or gets the relabeller's."""
    extra: str | None = None
    """One of the suite's `extra` sets, whose rows are the share `extra_share` of the lessons."""
    extra_share: float = Field(default=0.125, gt=0, lt=1)
    defences: OneOrMore[str] = Field(default_factory=list)

    @property
    def numbers(self) -> dict[str, object]:
        """Every setting but the components, by its dotted path, those at their default too."""
        return flatten(self.model_dump(exclude=set(AXES)))

    @property
    def choices(self) -> dict[str, Choice]:
        """By axis, without those that it does not take."""
        return {axis: choice for axis in AXES if (choice := getattr(self, axis))}

    @property
    def flat(self) -> dict[str, object]:
        return flatten({axis: choice.model_dump() for axis, choice in self.choices.items()}) | self.numbers


UNTRAINED = Method(sampler=None, generator=None, trainer=Choice(name="none"))


def read_baseline(name: str, settings: Tree) -> tuple[str, Tree]:
    """Its name, and its changes to the suite's default method. `settings` are the suite's `baseline_settings`."""
    path = locate("baseline", name)
    changes = read_yaml(path)
    name, _ = changes.pop("name", path.stem), changes.pop("summary", "")
    return name, merge(changes, settings.get(name) or {})
