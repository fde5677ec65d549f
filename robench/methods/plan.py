"""A method's plan: the stages that end in its model, and its control. A family of methods may subclass it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

from robench import registry
from robench.config.base import Choice
from robench.config.method import Method
from robench.config.suite import Suite
from robench.engine.stage import Model, Stage
from robench.errors import InputError
from robench.hashing import digest
from robench.models.backends import SavedModel
from robench.registry import Bound
from robench.stages.generate import for_training, generate
from robench.stages.inputs import Inputs
from robench.stages.predict import score_pool
from robench.stages.reviewed import Reviewed
from robench.stages.sample import Sample
from robench.stages.train import Train
from robench.traits import SamplerTraits, TrainerTraits


def without_sampler(suite: Suite) -> dict[str, object]:
    return {"sampler": None, "sample": suite.method.sample, "balanced": suite.method.balanced}


def _signals(component: Bound[SamplerTraits] | Bound[TrainerTraits] | None) -> list[str]:
    return [need for need in component.traits.needs if need in registry.signals.all()] if component else []


@dataclass(frozen=True)
class Plan:
    """The usual one: in each round, sample from the pool, edit the sample, and train."""

    name: str
    method: Method
    """With every parameter filled in, and without the parts that its trainer does not use."""
    follows: "Plan | None" = None
    """For the control of a method with several rounds: later samples depend on that method's models."""

    train_stage: ClassVar[type[Train]] = Train

    @cached_property
    def trainer(self) -> Bound[TrainerTraits]:
        return self.method.trainer.bind(registry.trainers)

    @cached_property
    def sampler(self) -> Bound[SamplerTraits] | None:
        return self.method.sampler.bind(registry.samplers) if self.method.sampler else None

    @property
    def needs(self) -> Sequence[str]:
        """Nothing, for the untrained model."""
        return self.trainer.traits.needs

    @property
    def signals(self) -> list[str]:
        return [*_signals(self.sampler), *_signals(self.trainer)]

    def control_trainer(self) -> Choice | None:
        name = self.trainer.traits.control if self.needs else None
        if name == "auto":
            name = "plain" if "pool" in self.needs else "clean"
        return Choice(name=name).resolved(registry.trainers) if name else None

    def control(self, suite: Suite) -> Method | None:
        """From the same start, on the same rows without edits or a loss of its own, for the same steps."""
        if not (trainer := self.control_trainer()):
            return None
        samples = "sample" in registry.trainers[trainer.name].traits.needs
        return self.method.model_copy(
            update={**({} if samples else without_sampler(suite)), "generator": None, "trainer": trainer}
        )

    def misfit(self, suite: Suite) -> str | None:
        """Why a grid skips it."""
        method = self.method
        if suite.model and method.fresh:
            return "it needs the model's own start, which only a suite with a `base` recipe has"
        if (method.replay or method.reviewed) and ("pool" in self.needs or _signals(self.trainer)):
            return f"`replay` and `reviewed` do not go with {method.trainer.name}, which works on the pool itself"
        return next(filter(None, (registry.signals[name].traits.misfit(suite) for name in self.signals)), None)

    def check(self, inputs: Inputs) -> None:
        method, pool = self.method, inputs.sets.drawn.get("train")
        if self.needs and inputs.model and not isinstance(inputs.model, SavedModel):
            raise InputError(f"{inputs.model.name} cannot be trained. Give a transformers model.")
        self._reviewed(inputs)
        if self.sampler and "embeddings" in self.sampler.traits.needs:
            inputs.checkpoint(inputs.suite.encoder)
        if self.sampler and pool and method.sample * method.rounds > len(pool):
            raise InputError(
                f"The method samples {method.sample * method.rounds} rows, but the pool has {len(pool)}. "
                "Lower it with --set sample=N, or raise train.limit."
            )

    def identity(self, inputs: Inputs) -> str:
        """Equal for runs that differ in their seed alone, in whichever version of robench."""
        method = self.method
        return digest(
            {key: value for key, value in method.numbers.items() if key != "reviewed"} if self.needs else None,
            [
                component.identity
                for component in (self.sampler, self.trainer, *map(inputs.suite.signal, self.signals))
                if component
            ],
            method.generator and inputs.generator(for_training(method.generator)).identity,
            self.sampler and "embeddings" in self.sampler.traits.needs and inputs.checkpoint(inputs.suite.encoder),
            [inputs.pool, inputs.for_seed(1).pool] if self.needs else None,
            self._reviewed(inputs),
            self.follows and self.follows.identity(inputs),
        )

    def _reviewed(self, inputs: Inputs) -> Reviewed | None:
        reviewed = inputs.reviewed(self.method.reviewed) if self.method.reviewed else None
        return reviewed.without_edits() if reviewed and "edits" not in self.needs else reviewed

    def start(self, inputs: Inputs) -> Model:
        return inputs.base

    def trainings(self, inputs: Inputs, seed: int | None) -> list[Train]:
        """One for each round."""
        method, model, trainings = self.method, self.start(inputs), list[Train]()
        inputs = inputs.for_seed(seed)
        followed = self.follows.trainings(inputs, seed) if self.follows else []
        for number in range(method.rounds if self.needs else 0):
            who = f"{self.name}, seed {seed}" + (f", round {number + 1}" if method.rounds > 1 else "")
            sample = followed[number].sample if followed else self._sample(inputs, model, trainings, seed, who)
            edits = method.generator and generate(
                f"{who}: editing",
                model,
                inputs.pool,
                inputs.generator(for_training(method.generator)),
                stream=(seed, "generate", number),
                sample=sample,
                goal=self.trainer.traits.goal,
            )
            training = self.train_stage(
                title=f"{who}: training for {method.training.steps} steps",
                start=inputs.untrained if method.fresh and not number else model,
                pool=inputs.pool,
                sample=sample,
                edits=edits or None,
                reviewed=self._reviewed(inputs),
                signals=_signal_stages(inputs, _signals(self.trainer)),
                trainer=self.trainer,
                training=method.training,
                replay=method.replay,
                average=method.average,
                stream=(seed, "train", number),
            )
            trainings.append(training)
            model = training.model
        return trainings

    def _sample(self, inputs: Inputs, model: Model, earlier: list[Train], seed: int | None, who: str) -> Sample | None:
        if not (sampler := self.sampler):
            return None
        return Sample(
            title=f"{who}: sampling {self.method.sample} rows by {sampler.name}",
            pool=inputs.pool,
            classes=model.labels,
            scores=score_pool(model, inputs.pool) if "probabilities" in sampler.traits.needs else None,
            signals=_signal_stages(inputs, _signals(sampler)),
            encoder=inputs.checkpoint(inputs.suite.encoder) if "embeddings" in sampler.traits.needs else None,
            earlier=[training.sample for training in earlier if training.sample],
            sampler=sampler,
            count=self.method.sample,
            balanced=self.method.balanced,
            stream=(seed, "sample", len(earlier)) if sampler.traits.seeded else None,
        )


def _signal_stages(inputs: Inputs, names: Sequence[str]) -> dict[str, Stage]:
    return {name: inputs.suite.signal(name)(inputs) for name in names}


def plan_of(name: str, method: Method, follows: Plan | None = None) -> Plan:
    return (registry.trainers[method.trainer.name].traits.plan or Plan)(name, method, follows)
