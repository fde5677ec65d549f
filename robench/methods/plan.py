"""A method's plan: the stages that end in its model, and its control. A family of methods may subclass it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

from robench import registry
from robench.config.base import Choice
from robench.config.method import UNTRAINED, Method
from robench.config.suite import Suite, is_english
from robench.engine.stage import Model, Seed, Stage, Training
from robench.errors import InputError
from robench.hashing import digest
from robench.methods.defences import Defend
from robench.models.backends import SavedModel
from robench.registry import Bound
from robench.stages.generate import for_training, generate
from robench.stages.inputs import Inputs
from robench.stages.judge import ReadyJudge, judge_flips
from robench.stages.predict import score_pool
from robench.stages.relabel import Relabel
from robench.stages.reviewed import Reviewed
from robench.stages.sample import Sample
from robench.stages.train import Average, Train
from robench.traits import DefenceTraits, SamplerTraits, TrainerTraits


def without_sampler(suite: Suite) -> dict[str, object]:
    return {"sampler": None, "sample": suite.method.sample, "balanced": suite.method.balanced}


def without_additions(suite: Suite) -> dict[str, object]:
    unused = suite.method.model_dump(include={"edit_labels", "extra_share"})
    return {"generator": None, "extra": None, "defences": [], **unused}


def _signals(component: Bound[SamplerTraits] | Bound[TrainerTraits] | None) -> list[str]:
    return [need for need in component.traits.needs if need in registry.signals.all()] if component else []


@dataclass(frozen=True)
class Plan:
    """The usual one: in each round, sample from the pool, edit the sample, and train."""

    name: str
    method: Method
    """With every parameter filled in, and without the parts that its trainer does not use."""
    follows: Plan | None = None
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

    @cached_property
    def defences(self) -> list[Bound[DefenceTraits]]:
        return [registry.defences[name].bind({}) for name in self.method.defences]

    @property
    def changes_model(self) -> bool:
        return bool(self.needs or self.defences)

    @property
    def uses_pool(self) -> bool:
        return bool(self.needs) or any(defence.traits.needs_texts for defence in self.defences)

    @property
    def signals(self) -> list[str]:
        return [*_signals(self.sampler), *_signals(self.trainer)]

    def control_trainer(self) -> Choice | None:
        name = self.trainer.traits.control if self.needs else None
        if name == "auto":
            name = "plain" if "pool" in self.needs else "clean"
        return Choice(name=name).resolved(registry.trainers) if name else None

    def control(self, suite: Suite) -> Method | None:
        """From the same start, on the same rows for the same steps: with no edits, loss, rows or defences added."""
        trainer = self.control_trainer()
        if not trainer and not (self.defences or self.method.extra):
            return None
        if not self.needs:
            return UNTRAINED
        trainer = trainer or self.method.trainer
        samples = "sample" in registry.trainers[trainer.name].traits.needs
        changes = {**({} if samples else without_sampler(suite)), **without_additions(suite)}
        return self.method.model_copy(update=changes | {"trainer": trainer})

    def misfit(self, suite: Suite) -> str | None:
        """Why a grid skips it."""
        method = self.method
        if suite.model and method.fresh:
            return "it needs the model's own start, which only a suite with a `base` recipe has"
        if (method.replay or method.reviewed) and ("pool" in self.needs or _signals(self.trainer)):
            return f"`replay` and `reviewed` do not go with {method.trainer.name}, which works on the pool itself"
        if (method.extra or method.edit_labels == "relabelled") and _signals(self.trainer):
            return f"extra and relabelled rows do not go with {method.trainer.name}, which needs a signal for each row"
        if method.extra and method.extra not in suite.extra:
            return f"the suite has no rows called {method.extra} under `extra`"
        if method.edit_labels == "relabelled" and not suite.relabeller:
            return "the suite names no stronger model under `relabeller`"
        if not is_english(suite.language) and (english := [one.name for one in self.defences if one.traits.english]):
            return f"{english[0]} knows only English"
        return next(filter(None, (registry.signals[name].traits.misfit(suite) for name in self.signals)), None)

    def check(self, inputs: Inputs) -> None:
        method, pool = self.method, inputs.sets.drawn.get("train")
        if self.changes_model and inputs.model and not isinstance(inputs.model, SavedModel):
            raise InputError(f"{inputs.model.name} cannot be trained. Give a transformers model.")
        self._reviewed(inputs)
        self._other_inputs(inputs)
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
                for component in (self.sampler, self.trainer, *self.defences, *map(inputs.suite.signal, self.signals))
                if component
            ],
            method.generator and inputs.generator(for_training(method.generator)).identity,
            self.sampler and "embeddings" in self.sampler.traits.needs and inputs.checkpoint(inputs.suite.encoder),
            [inputs.pool.identity, inputs.for_seed(1).pool.identity] if self.uses_pool else None,
            self._other_inputs(inputs),
            self._reviewed(inputs),
            self.follows and self.follows.identity(inputs),
        )

    def _other_inputs(self, inputs: Inputs) -> list[object]:
        method = self.method
        weights = inputs.relabeller.weights if method.edit_labels == "relabelled" else None
        judge = self._judge(inputs) if method.generator and method.generator.name != "standard" else None
        return [method.extra and inputs.extra(method.extra), weights, judge]

    def _judge(self, inputs: Inputs) -> ReadyJudge | None:
        """Of the edits that it trains on, whose fluency nobody reads."""
        return replace(inputs.judge, fluency_lm=None) if inputs.judge and self.method.edit_labels == "judged" else None

    def _reviewed(self, inputs: Inputs) -> Reviewed | None:
        reviewed = inputs.reviewed(self.method.reviewed) if self.method.reviewed else None
        return reviewed.without_edits() if reviewed and "edits" not in self.needs else reviewed

    def start(self, inputs: Inputs) -> Model:
        return inputs.base

    def stages(self, inputs: Inputs, seed: int | None) -> list[Training]:
        """Each makes a model from the last: a `Train` for each round, and what is done to it."""
        method, model, stages = self.method, self.start(inputs), list[Training]()
        inputs = inputs.for_seed(seed) if self.uses_pool else inputs
        followed = trainings_in(self.follows.stages(inputs, seed)) if self.follows else []
        for number in range(method.rounds if self.needs else 0):
            who = f"{self.name}, seed {seed}" + (f", round {number + 1}" if method.rounds > 1 else "")
            earlier = trainings_in(stages)
            sample = followed[number].sample if followed else self._sample(inputs, model, earlier, seed, who)
            training = self.train_stage(
                title=f"{who}: training for {method.training.steps} steps",
                start=inputs.untrained if method.fresh and not number else model,
                pool=inputs.pool,
                sample=sample,
                reviewed=self._reviewed(inputs),
                signals=_signal_stages(inputs, _signals(self.trainer)),
                trainer=self.trainer,
                training=method.training,
                replay=method.replay,
                extra=inputs.extra(method.extra) if method.extra else None,
                extra_share=method.extra_share if method.extra else 0,
                stream=(seed, "train", number),
            )
            stages.append(training := self.with_edits(training, inputs, model, (seed, "generate", number), who))
            if method.average:
                stages.append(Average(title=f"{who}: averaging the weights", train=training, share=method.average))
            model = stages[-1].model
        if self.defences:
            pool = inputs.pool if any(defence.traits.needs_texts for defence in self.defences) else None
            title = f"{self.name}: adding {' and '.join(method.defences)}"
            stages.append(Defend(title=title, start=model, defences=self.defences, pool=pool))
        return stages

    def with_edits(self, training: Train, inputs: Inputs, model: Model, stream: Seed, who: str) -> Train:
        """Edit the sample against `model`, and decide the edits' labels."""
        method = self.method
        if not method.generator:
            return training
        generator, goal = inputs.generator(for_training(method.generator)), self.trainer.traits.goal
        edits = generate(
            f"{who}: editing", model, inputs.pool, generator, stream=stream, sample=training.sample, goal=goal
        )
        if method.edit_labels == "relabelled":
            labels = Relabel(title=f"{who}: relabelling", rows=edits.rows, edits=edits, model=inputs.relabeller)
            return replace(training, edits=edits, new_labels=labels)
        every_edit = self.trainer.traits.attempts or generator.recipe.search.is_noise
        return replace(training, edits=edits, verdicts=judge_flips(edits, self._judge(inputs), every_edit))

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


def trainings_in(stages: Sequence[Training]) -> list[Train]:
    return [stage for stage in stages if isinstance(stage, Train)]


def _signal_stages(inputs: Inputs, names: Sequence[str]) -> dict[str, Stage]:
    return {name: inputs.suite.signal(name)(inputs) for name in names}


def plan_of(name: str, method: Method, follows: Plan | None = None) -> Plan:
    return (registry.trainers[method.trainer.name].traits.plan or Plan)(name, method, follows)
