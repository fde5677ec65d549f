"""Expand a method into the stages that end in its model."""

import math
from functools import cached_property
from typing import Any

from robench import registry
from robench.config.base import Choice
from robench.data.draws import draw
from robench.data.rows import Rows
from robench.generators.driver import Goal
from robench.models.checkpoints import BlackBox, VectorFile
from robench.pipeline import stages, training
from robench.pipeline.attacks import Generator, plugin_version
from robench.pipeline.graph import Model, Stage
from robench.pipeline.inputs import Inputs
from robench.pipeline.methods import GUIDANCE, Entry, masks_alone
from robench.pipeline.reviewed import Reviewed
from robench.pipeline.training import Untrained

PREDICT_SHARD, GENERATE_SHARD, ATTRIBUTE_SHARD = 512, 100, 256
PLAIN = Choice(name="plain")


class Expansion:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.suite, self.sets = inputs, inputs.suite, inputs.sets.drawn

    def _stage(
        self, title: str, function: Any, rows: int = 0, shard: int = 1, also: Any = None, /, **arguments: Any
    ) -> Stage:
        return Stage(title, function, arguments, [self.inputs.runtime, also], rows, shard)

    @cached_property
    def untrained(self) -> Untrained:
        suite, start, recipe = self.suite, self.inputs.start, self.suite.base
        assert recipe and suite.train and not isinstance(start, BlackBox)
        whole = self.inputs.sets.whole["train"]
        rows = self.sets["train"] if recipe.rows == "pool" else draw(whole, recipe.rows, suite.train, "base")
        return Untrained(start, recipe.network, recipe.layers, rows, self.inputs.labels, suite.max_length)

    def _by_recipe(self, title: str, trainer: Choice = PLAIN, stop: int | None = None) -> Model:
        assert self.suite.base
        version, start = plugin_version(registry.trainers, trainer), self.untrained
        arguments = {"model": start, "trainer": trainer, "training": self.suite.base.training, "stop": stop}
        stage = self._stage(
            f"Training {title} from {start.start.name}, once", training.train_base, 0, 1, version, **arguments
        )
        return Model(stage, start.labels, start.max_length)

    @cached_property
    def base(self) -> Model:
        if not self.suite.model:
            return self._by_recipe("the base model")
        assert not isinstance(self.inputs.start, VectorFile)
        return Model(self.inputs.start, self.inputs.labels, self.suite.max_length)

    def _reviewed(self, entry: Entry) -> Reviewed | None:
        reviewed = self.inputs.reviewed.get(entry.method.reviewed or "")
        return reviewed.without_edits() if reviewed and "edits" not in entry.needs else reviewed

    def predict(self, model: Model, rows: Rows, title: str) -> Stage:
        return self._stage(
            f"{title} ({len(rows):,} rows)", stages.predict, len(rows), PREDICT_SHARD, model=model, rows=rows
        )

    def generate(
        self,
        title: str,
        model: Model,
        rows: Rows,
        generator: Generator,
        stream: Any,
        subset: Stage | None = None,
        goal: Goal = "flip",
    ) -> Stage:
        size = subset.arguments["size"] if subset else len(rows)
        return self._stage(
            f"{title} with {generator.title} ({size:,} rows)",
            stages.generate,
            size,
            GENERATE_SHARD,
            model=model,
            rows=rows,
            subset=subset,
            generator=generator,
            goal=goal,
            stream=stream if generator.recipe.seeded else None,
        )

    def attribute(self, model: Model, rows: Rows, title: str) -> Stage:
        arguments = {"model": model, "rows": rows, "steps": self.suite.degree_steps}
        return self._stage(f"{title} ({len(rows):,} rows)", training.attribute, len(rows), ATTRIBUTE_SHARD, **arguments)

    def _guidance(self, need: str) -> Stage:
        pool, recipe = self.sets["train"], self.suite.base
        if need == "teacher":
            return self.predict(self.base, pool, "Scoring the pool")
        if need == "bias":
            return self._stage(
                "Fitting a model to the last field alone", training.bias, pool=pool, classes=self.base.labels
            )
        assert recipe
        # A recipe of less than two epochs has no early stage to speak of, so its middle stands in.
        epoch = min(len(self.untrained.rows) / recipe.training.batch_size, recipe.training.steps / 2)
        early = self._by_recipe("the base model's first epoch", stop=math.ceil(epoch))
        return self._stage(
            "Finding shortcut degrees",
            training.degrees,
            pool=pool,
            early=self.attribute(early, pool, "Explaining the pool after the first epoch"),
            final=self.attribute(self.base, pool, "Explaining the pool"),
        )

    def _trainings(self, entry: Entry, seed: int | None) -> list[Stage]:
        method, model, traits = entry.method, self.base, registry.trainers[entry.method.trainer.name].traits
        if traits.get("word_masks") and not self.suite.model and not method.fresh:
            model = self._by_recipe("the base model with word masks", masks_alone(method.trainer))
        trainings: list[Stage] = []
        followed = self._trainings(entry.follows, seed) if entry.follows else []
        for number in range(method.rounds if entry.needs else 0):
            who = f"{entry.name}, seed {seed}" + f", round {number + 1}" * (method.rounds > 1)
            subset = generation = None
            if followed:
                subset = followed[number].arguments["subset"]
            elif method.sampler:
                subset = self._sample(entry, model, [each.arguments["subset"] for each in trainings], seed, who)
            if method.generator:
                generator, stream = self.inputs.generator(method.generator), [seed, "generate", number]
                goal = traits.get("goal", "flip")
                generation = self.generate(
                    f"{who}: editing", model, self.sets["train"], generator, stream, subset, goal
                )
            trainings.append(
                self._stage(
                    f"{who}: training for {method.training.steps} steps",
                    training.train,
                    0,
                    1,
                    plugin_version(registry.trainers, method.trainer),
                    model=self.untrained if method.fresh and not number else model,
                    pool=self.sets["train"],
                    subset=subset,
                    generation=generation,
                    reviewed=self._reviewed(entry),
                    guidance={need: self._guidance(need) for need in GUIDANCE if need in entry.needs},
                    trainer=method.trainer,
                    training=method.training,
                    replay=method.replay,
                    average=method.average,
                    stream=[seed, "train", number],
                )
            )
            model = Model(trainings[-1], model.outputs, model.max_length)
        return trainings

    def _sample(self, entry: Entry, model: Model, earlier: list[Stage], seed: int | None, who: str) -> Stage:
        sampler, pool = entry.method.sampler, self.sets["train"]
        assert sampler
        traits = registry.samplers[sampler.name].traits
        needs = traits.get("needs", ["probabilities"])
        return self._stage(
            f"{who}: sampling {entry.method.sample} rows by {sampler.name}",
            stages.sample,
            0,
            1,
            plugin_version(registry.samplers, sampler),
            pool=pool,
            classes=model.labels,
            scores=self.predict(model, pool, "Scoring the pool") if "probabilities" in needs else None,
            degrees=self._guidance("degrees") if "degrees" in needs else None,
            encoder=self.inputs.checkpoint(self.suite.encoder) if "embeddings" in needs else None,
            earlier=earlier,
            sampler=sampler,
            size=entry.method.sample,
            balanced=entry.method.balanced,
            stream=[seed, "sample", len(earlier)] if traits.get("seeded", True) else None,
        )
