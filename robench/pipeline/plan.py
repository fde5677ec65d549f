"""Expand methods into stages. Equal stages have equal keys, so they are computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from robench import registry
from robench.config.base import portable
from robench.data.draws import draw
from robench.data.rows import Rows
from robench.generators.driver import Goal
from robench.hashing import digest
from robench.models.checkpoints import Checkpoint
from robench.pipeline import stages
from robench.pipeline.attacks import Generator, plugin_version
from robench.pipeline.graph import Model, Stage
from robench.pipeline.inputs import Inputs
from robench.pipeline.methods import Entry, control_of
from robench.pipeline.reviewed import Reviewed

PREDICT_SHARD, GENERATE_SHARD, EXPLAIN_SHARD = 512, 100, 20
PROBE_ROWS = 200
_NOT_MEASURING = {"method", "baselines", "baseline_settings", "summary", "check_labels"}


@dataclass
class Run:
    entry: Entry
    seed: int | None
    method_id: str
    control_id: str | None
    run_id: str
    model: Model
    trainings: list[Stage]
    predictions: dict[str, Stage] = field(default_factory=dict)
    attacks: dict[str, Stage] = field(default_factory=dict)
    verdicts: dict[str, Stage] = field(default_factory=dict)
    """By the key of the stage whose flips are judged."""
    transfer: Stage | None = None
    explanation: Stage | None = None

    @property
    def stages(self) -> list[Stage]:
        measurements = [*self.predictions.values(), *self.attacks.values(), self.transfer, self.explanation]
        return [*self.trainings, *filter(None, measurements), *self.verdicts.values()]


class Planner:
    def __init__(self, inputs: Inputs) -> None:
        self.inputs, self.job, self.suite = inputs, inputs.job, inputs.suite
        self.sets = inputs.sets.drawn
        self.measured = [name for name in self.job.measured if name in self.sets]
        self.main = self.job.measured[0]

    def _stage(
        self, title: str, function: Any, rows: int = 0, shard: int = 1, also: Any = None, /, **arguments: Any
    ) -> Stage:
        return Stage(title, function, arguments, [self.inputs.runtime, also], rows, shard)

    @cached_property
    def base(self) -> Model:
        suite, inputs = self.suite, self.inputs
        if suite.model:
            return Model(inputs.start, inputs.labels, suite.max_length)
        assert suite.base and suite.train and isinstance(inputs.start, Checkpoint)
        training = self._stage(
            f"Training the base model from {inputs.start.name}, once",
            stages.train_base,
            start=inputs.start,
            rows=draw(inputs.sets.whole["train"], suite.base.rows, suite.train, "base"),
            labels=inputs.labels,
            max_length=suite.max_length,
            training=suite.base.training,
        )
        return Model(training, inputs.labels, suite.max_length)

    @cached_property
    def table_id(self) -> str:
        """The same for runs that may be compared: one base model, the same rows, measured in the same way."""
        suite, inputs = self.suite, self.inputs
        used = [*suite.attacks, *[suite.agreement.substitutions] * bool(suite.agreement.rows)]
        return digest(
            portable(suite.model_dump(mode="json", exclude=_NOT_MEASURING)),
            self.job.preset,
            inputs.start,
            isinstance(self.base.weights, Stage) and self.base.weights.arguments["rows"],
            {name: self.sets[name] for name in self.measured},
            [inputs.generator(choice) for choice in used],
            suite.agreement.rows and plugin_version(registry.explainers, inputs.explainer),
            inputs.runtime.precision,
        )

    def method_id(self, entry: Entry) -> str:
        method = entry.method
        return digest(
            portable(method),
            entry.needs and self.sets["train"],
            entry.follows and self.method_id(entry.follows),
            method.generator and self.inputs.generator(method.generator),
            plugin_version(registry.samplers, method.sampler),
            plugin_version(registry.trainers, method.trainer),
            *filter(None, [self._reviewed(entry)]),
        )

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

    def judge(self, pairs: Stage) -> Stage | None:
        if not (ready := self.inputs.judge):
            return None
        title, rows = f"Judging the flips of: {pairs.title}", pairs.arguments["rows"]
        return self._stage(title, stages.judge, len(rows), GENERATE_SHARD, rows=rows, pairs=pairs, ready=ready)

    def probe(self) -> tuple[str, Stage] | None:
        """Predictions on in-domain rows, by which the order of the labels is checked."""
        name = "validation" if "validation" in self.sets else self.main
        source = self.suite.sources[name]
        in_domain = name == "validation" or (source.domain == "in" and not source.fold and not source.among)
        if not (self.suite.check_labels and self.suite.model and in_domain and source.label):
            return None
        rows = self.sets[name] if len(self.sets[name]) <= 2 * PROBE_ROWS else draw(self.sets[name], PROBE_ROWS, source)
        return name, self.predict(self.base, rows, f"Checking the label order on {name}")

    def _trainings(self, entry: Entry, seed: int | None) -> list[Stage]:
        method, model = entry.method, self.base
        trainings: list[Stage] = []
        followed = self._trainings(entry.follows, seed) if entry.follows else []
        for number in range(method.rounds if entry.needs else 0):
            who = f"{entry.name}, seed {seed}" + f", round {number + 1}" * (method.rounds > 1)
            earlier = [training.arguments["subset"] for training in trainings]
            subset = generation = None
            if followed:
                subset = followed[number].arguments["subset"]
            elif method.sampler:
                subset = self._sample(entry, model, earlier, seed, who)
            if method.generator:
                generator = self.inputs.generator(method.generator)
                stream = [seed, "generate", number]
                generation = self.generate(f"{who}: editing", model, self.sets["train"], generator, stream, subset)
            trainings.append(
                self._stage(
                    f"{who}: training for {method.training.steps} steps",
                    stages.train,
                    0,
                    1,
                    plugin_version(registry.trainers, method.trainer),
                    model=model,
                    pool=self.sets["train"],
                    subset=subset,
                    generation=generation,
                    reviewed=self._reviewed(entry),
                    trainer=method.trainer,
                    training=method.training,
                    replay=method.replay,
                    average=method.average,
                    stream=[seed, "train", number],
                )
            )
            model = Model(trainings[-1], model.labels, model.max_length)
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
            encoder=self.inputs.checkpoint(self.suite.encoder) if "embeddings" in needs else None,
            earlier=earlier,
            sampler=sampler,
            size=entry.method.sample,
            balanced=entry.method.balanced,
            stream=[seed, "sample", len(earlier)] if traits.get("seeded", True) else None,
        )

    def _fixed_rows(self, size: int) -> Rows:
        return draw(self.sets[self.main], size, self.suite.sources[self.main], "attack")

    @cached_property
    def _attacked(self) -> Rows:
        return self._fixed_rows(self.suite.attacked_rows)

    @cached_property
    def _explained(self) -> Rows:
        return self._fixed_rows(self.suite.agreement.rows)

    def run(self, entry: Entry, seed: int | None) -> Run:
        suite, inputs = self.suite, self.inputs
        seed = seed if entry.needs else None
        trainings = self._trainings(entry, seed)
        model = Model(trainings[-1], self.base.labels, suite.max_length) if trainings else self.base
        control, method_id = control_of(suite, entry), self.method_id(entry)
        run_id = digest(self.table_id, method_id, seed)
        run = Run(entry, seed, method_id, self.method_id(control) if control else None, run_id, model, trainings)
        who = entry.name + f", seed {seed}" * bool(trainings)

        for name in self.measured:
            run.predictions[name] = self.predict(model, self.sets[name], f"{who}: predicting {name}")
        for generator in map(inputs.generator, suite.attacks):
            run.attacks[generator.title] = self.generate(
                f"{who}: attacking", model, self._attacked, generator, "attack"
            )
        if suite.attacks and suite.train:
            attacked = self._attacked
            pairs = self.generate(
                "untrained: attacking", self.base, attacked, inputs.generator(suite.attacks[0]), "attack"
            )
            title = f"{who}: predicting the base model's counterfactuals"
            run.transfer = self._stage(
                title, stages.transfer, len(attacked), PREDICT_SHARD, model=model, rows=attacked, pairs=pairs
            )
        judged = [*run.attacks.values(), *([run.transfer.arguments["pairs"]] if run.transfer else [])]
        run.verdicts = {each.key: verdicts for each in judged if (verdicts := self.judge(each))}
        if suite.agreement.rows:
            rows = self._explained
            substitutions = inputs.generator(suite.agreement.substitutions)
            run.explanation = self._stage(
                f"{who}: explaining {len(rows)} pairs",
                stages.explain,
                len(rows),
                EXPLAIN_SHARD,
                plugin_version(registry.explainers, inputs.explainer),
                model=model,
                rows=rows,
                pairs=self.generate("Making pairs to explain", self.base, rows, substitutions, "agreement"),
                explainer=inputs.explainer,
                top_k=suite.agreement.top_k,
            )
        return run

    def runs(self, seeds: Sequence[int]) -> list[Run]:
        planned: dict[str, Run] = {}
        for seed in seeds:
            for entry in self.job.entries:
                run = self.run(entry, seed)
                planned.setdefault(run.run_id, run)
        return list(planned.values())
