"""Carry out a planned run, and write down what ran and what came of it."""

from collections import Counter, defaultdict
from dataclasses import dataclass

import numpy as np

from robench import registry
from robench.config.base import Choice, portable
from robench.config.method import Method
from robench.config.suite import Suite
from robench.data.draws import draw
from robench.engine.executor import Executor
from robench.engine.stage import Stage, Training, in_order
from robench.evaluation.packing import ID_DIGITS
from robench.hashing import source_version
from robench.notes import note
from robench.records.record import METHOD_SECONDS, Environment, GeneratorInfo, Named, PoolInfo, Record, Round
from robench.runs.planner import Run
from robench.stages.generate import Generate, Generator, for_training
from robench.stages.inputs import Inputs
from robench.stages.predict import Predict
from robench.stages.train import Train
from robench.stats.label_order import check_label_order

PROBE_ROWS = 200


class LabelCheck:
    """Predictions on in-domain rows, by which the order of the labels is checked before anything else runs."""

    def __init__(self, inputs: Inputs) -> None:
        self.name = "validation" if "validation" in inputs.sets.drawn else inputs.main
        self.stages: list[Predict] = []
        source = inputs.suite.sources[self.name]
        in_domain = self.name == "validation" or (source.domain == "in" and not source.fold and not source.among)
        if inputs.suite.check_labels and inputs.model and in_domain and source.label:
            rows = inputs.sets.drawn[self.name]
            rows = rows if len(rows) <= 2 * PROBE_ROWS else draw(rows, PROBE_ROWS, source)
            title = f"Checking the label order on {self.name} ({len(rows):,} rows)"
            self.stages = [Predict(title=title, model=inputs.base, rows=rows)]

    def execute(self, executor: Executor) -> None:
        for stage in self.stages:
            gold = np.array([stage.model.labels.index(example.label) for example in stage.rows.examples])
            check_label_order(np.array([row.best for row in executor[stage]]), gold, stage.model.outputs, self.name)


def generators_of(run: Run) -> dict[str, GeneratorInfo]:
    def described(generator: Generator) -> GeneratorInfo:
        return GeneratorInfo(
            choice=Choice.model_validate(portable(generator.choice)),
            models={role: Named(name=model.name, digest=model.key) for role, model in generator.models.items()},
            resources=generator.resources,
            candidates_from=generator.recipe.sources,
            substitutes=generator.substitutes,
        )

    generators = [stage.generator for stage in in_order(run.stages) if isinstance(stage, Generate)]
    return {generator.title: described(generator) for generator in generators}


def _round(executor: Executor, training: Train) -> Round:
    rows, (trained,) = training.sampled(executor), executor[training]
    return Round(
        sampled=sorted(row_id[:ID_DIGITS] for row_id, _ in rows),
        class_mix=dict(sorted(Counter(row.label for _, row in rows).items())),
        outcomes=dict(
            sorted(Counter(case.outcome for case in (executor[training.edits] if training.edits else [])).items())
        ),
        edits_trained_on=trained.edits,
        edits_rejected=sum(bool(edits) and not label for _, edits, label in training.edited(executor)),
        steps=training.training.steps,
        weights_digest=trained.weights_digest,
    )


def _rounds(executor: Executor, run: Run) -> list[Round]:
    """Each has the digest of the model that it ends in. Defences alone count as a round of no steps."""
    rounds: list[Round] = []
    for stage in run.making:
        if isinstance(stage, Train):
            rounds.append(_round(executor, stage))
        elif not rounds:
            rounds.append(Round(sampled=[], class_mix={}, outcomes={}, edits_trained_on=0, steps=0, weights_digest=""))
        rounds[-1].weights_digest = executor[stage][0].weights_digest
    return rounds


def _base_model(executor: Executor, inputs: Inputs) -> Named:
    weights, recipe = inputs.base.weights, inputs.suite.base
    if not isinstance(weights, Training):
        return Named(name=weights.name, digest=weights.digest)
    assert recipe
    return Named(name=recipe.title(inputs.untrained.start.name), digest=executor[weights][0].weights_digest)


@dataclass(frozen=True)
class Execution:
    run: Run

    @property
    def stages(self) -> list[Stage]:
        return self.run.stages

    def execute(self, executor: Executor) -> Record:
        return executor.retry_on_new_weights(lambda: self._record(executor))

    def _record(self, executor: Executor) -> Record:
        run, inputs, request = self.run, self.run.planner.inputs, self.run.planner.request
        timings: dict[str, float] = defaultdict(float)
        for stage in in_order(run.stages):
            timings[stage.kind] += executor.seconds(stage)
        of_base = {stage.key for stage in in_order([base])} if isinstance(base := inputs.base.weights, Stage) else set()
        timings[METHOD_SECONDS] = sum(executor.seconds(one) for one in in_order(run.making) if one.key not in of_base)
        measured = {planned.key: outcomes for planned in run.measurements if (outcomes := planned.collect(executor))}
        generator, pool = run.plan.method.generator, run.trainings[0].pool if run.trainings else None
        record = Record(
            run_id=run.run_id,
            table_id=run.planner.table_id,
            command=request.command,
            suite=inputs.suite.name,
            preset=request.preset,
            changes=portable(request.changes),
            name=run.plan.name,
            method_id=run.method_id,
            method=Method.model_validate(portable(run.plan.method)),
            seed=run.seed,
            control_id=run.control_id,
            validation_only=inputs.job.validation_only,
            base_model=_base_model(executor, inputs),
            model_labels=run.model.outputs,
            settings=Suite.model_validate(portable(inputs.suite)),
            components={"code": source_version(), **registry.plugin_versions()},
            generators=generators_of(run),
            pool=PoolInfo(rows=len(pool), digest=pool.key, counts=dict(pool.counts)) if pool else None,
            trained_on_candidates_from=inputs.generator(for_training(generator)).recipe.sources if generator else None,
            environment=Environment.model_validate(executor.runtime.describe()),
            missing={name: where for name, where in inputs.sets.missing.items() if name in inputs.job.measured},
            rounds=_rounds(executor, run),
            timings={kind: round(seconds, 1) for kind, seconds in timings.items()},
            totals={key: outcomes.totals() for key, outcomes in measured.items()},
            outcomes=measured,
        )
        for predictions in record.sets.values():
            for remark in predictions.remarks(record.name, [predictions]):
                note(remark)
        return record
