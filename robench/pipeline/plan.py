"""Plan runs: what is measured on each method's model. Equal stages have equal keys, so they are computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from robench import registry
from robench.config.base import portable
from robench.data.draws import draw
from robench.data.rows import Rows
from robench.hashing import digest
from robench.pipeline import stages
from robench.pipeline.attacks import plugin_version
from robench.pipeline.expansion import GENERATE_SHARD, PREDICT_SHARD, Expansion
from robench.pipeline.graph import Model, Stage
from robench.pipeline.inputs import Inputs
from robench.pipeline.methods import Entry, control_of

EXPLAIN_SHARD = 20
PROBE_ROWS = 200
_CREDITS = {"rule", "citation", "licence"}
_NOT_MEASURING: dict[str, Any] = {
    **dict.fromkeys(("method", "baselines", "baseline_settings", "degree_steps", "summary", "notice"), True),
    **dict.fromkeys(("check_labels", "check_language"), True),
    **dict.fromkeys(("train", "validation"), _CREDITS),
    "tests": {"__all__": {"categories", *_CREDITS}},
}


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
    explanations: dict[str, Stage] = field(default_factory=dict)

    @property
    def stages(self) -> list[Stage]:
        measurements = [*self.predictions.values(), *self.attacks.values(), self.transfer, *self.explanations.values()]
        return [*self.trainings, *filter(None, measurements), *self.verdicts.values()]


class Planner(Expansion):
    def __init__(self, inputs: Inputs) -> None:
        super().__init__(inputs)
        self.job = inputs.job
        self.measured = [name for name in self.job.measured if name in self.sets]
        self.main = self.job.measured[0]

    @cached_property
    def table_id(self) -> str:
        """The same for runs that may be compared: one base model, the same rows, measured in the same way."""
        suite, inputs = self.suite, self.inputs
        used = [*suite.attacks, *[suite.agreement.substitutions] * bool(suite.agreement.rows)]
        explainers = [[each, plugin_version(registry.explainers, each)] for each in inputs.explainers]
        return digest(
            portable(suite.model_dump(mode="json", exclude=_NOT_MEASURING)),
            self.job.preset,
            inputs.start,
            isinstance(self.base.weights, Stage) and self.untrained.rows,
            {name: self.sets[name] for name in self.measured},
            [inputs.generator(choice) for choice in used],
            explainers,
            inputs.judge and inputs.judge.is_plugin and inputs.judge,
            inputs.runtime.precision,
        )

    def method_id(self, entry: Entry) -> str:
        method = entry.method
        return digest(
            portable(method),
            method.sampler,
            method.trainer,
            entry.needs and self.sets["train"],
            entry.follows and self.method_id(entry.follows),
            method.generator and self.inputs.generator(method.generator),
            plugin_version(registry.samplers, method.sampler),
            plugin_version(registry.trainers, method.trainer),
            *filter(None, [self._reviewed(entry), "degrees" in entry.all_needs and self.suite.degree_steps]),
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
        model = Model(trainings[-1], self.base.outputs, suite.max_length) if trainings else self.base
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
        run.explanations = self._explanations(run, who)
        return run

    def _explanations(self, run: Run, who: str) -> dict[str, Stage]:
        """By the name of their outcomes."""
        agreement, found = self.suite.agreement, dict[str, Stage]()
        if not agreement.rows:
            return found
        substitutions = self.inputs.generator(agreement.substitutions)
        kinds = {
            "agreement": self.generate(
                "Making pairs to explain", self.base, self._explained, substitutions, "agreement"
            )
        }
        kinds |= {"agreement on attack": next(iter(run.attacks.values()))} if agreement.on_attack else {}
        for kind, pairs in kinds.items():
            for asked, explainer in zip(agreement.explainers, self.inputs.explainers, strict=True):
                rows = pairs.arguments["rows"]
                found[f"{kind}:{asked.title}" if found else kind] = self._stage(
                    f"{who}: explaining {min(agreement.rows, len(rows))} pairs with {explainer.name}",
                    stages.explain,
                    min(agreement.rows, len(rows)),
                    EXPLAIN_SHARD,
                    plugin_version(registry.explainers, explainer),
                    model=run.model,
                    rows=rows,
                    pairs=pairs,
                    explainer=explainer,
                    top_k=agreement.sizes,
                    right_only=kind != "agreement",
                )
        return found

    def runs(self, seeds: Sequence[int]) -> list[Run]:
        planned: dict[str, Run] = {}
        for seed in seeds:
            for entry in self.job.entries:
                run = self.run(entry, seed)
                planned.setdefault(run.run_id, run)
        return list(planned.values())
