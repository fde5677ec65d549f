"""Carry out a planned run, and write down what ran and what came of it."""

from collections import Counter, defaultdict

import numpy as np

from robench import registry
from robench.config.base import portable
from robench.config.record import Outcomes, Record, Round
from robench.metrics.definitions import constant_class, totals
from robench.metrics.label_order import check_label_order
from robench.notes import note
from robench.pipeline import outcomes
from robench.pipeline.executor import Executor
from robench.pipeline.graph import Stage, code_version, in_order
from robench.pipeline.plan import Planner, Run
from robench.pipeline.stages import logits_of
from robench.pipeline.training import sampled_rows


def check_labels(executor: Executor, planner: Planner) -> None:
    if probe := planner.probe():
        (name, stage), labels = probe, planner.base.labels
        gold = np.array([labels.index(example.label) for example in stage.arguments["rows"].examples])
        check_label_order(logits_of(executor, stage).argmax(axis=1), gold, planner.base.outputs, name)


def carry_out(executor: Executor, planner: Planner, run: Run) -> Record:
    return executor.settled(lambda: _record(executor, planner, run))


def _measure(executor: Executor, planner: Planner, run: Run) -> dict[str, Outcomes]:
    sources, labels = planner.suite.sources, planner.suite.labels
    main = sources[planner.main]
    found: dict[str, Outcomes | None] = {}
    for name, stage in run.predictions.items():
        found[f"set:{name}"] = predicted = outcomes.predictions(executor, stage, sources[name], labels)
        if constant := constant_class(predicted):
            note(f"{run.entry.name} answers {constant!r} to nearly every row of {name}.")
    attacks = {
        f"attack:{title}": outcomes.attack(executor, stage, run.verdicts.get(stage.key), main, labels)
        for title, stage in run.attacks.items()
    }
    found |= attacks
    found["worst-case"] = outcomes.worst_case(list(attacks.values())) if len(attacks) > 1 else None
    if run.transfer:
        verdicts = run.verdicts.get(run.transfer.arguments["pairs"].key)
        found["transfer"] = outcomes.transfer(executor, run.transfer, verdicts, main, labels)
    found |= {name: outcomes.agreement(executor, stage, main) for name, stage in run.explanations.items()}
    return {name: each for name, each in found.items() if each}


def _round(executor: Executor, training: Stage) -> Round:
    rows, generation = sampled_rows(executor, training), training.arguments["generation"]
    cases = executor.items(generation) if generation else []
    return Round(
        sampled=[row_id for row_id, _ in rows],
        class_mix=dict(sorted(Counter(row.label for _, row in rows).items())),
        outcomes=dict(sorted(Counter(case["outcome"] for case in cases).items())),
        **executor.items(training)[0],
    )


def _record(executor: Executor, planner: Planner, run: Run) -> Record:
    inputs, job, method = planner.inputs, planner.job, run.entry.method
    stages = in_order(run.stages)
    timings: dict[str, float] = defaultdict(float)
    for stage in stages:
        timings[stage.kind] += executor.result(stage).seconds
    measured = _measure(executor, planner, run)
    generators = {each.title: each for stage in stages if (each := stage.arguments.get("generator"))}
    base_model = {"name": inputs.start.name, "digest": getattr(inputs.start, "digest", inputs.start.key)}
    if job.suite.base and isinstance(planner.base.weights, Stage):
        trained = executor.items(planner.base.weights)[0]["weights_digest"]
        base_model = {"name": job.suite.base.title(inputs.start.name), "digest": trained}
    chosen = {
        registry.samplers: method.sampler,
        registry.generators: method.generator,
        registry.trainers: method.trainer,
    }
    pool = planner.sets["train"] if run.trainings else None
    return Record(
        run_id=run.run_id,
        table_id=planner.table_id,
        suite=job.suite.name,
        preset=job.preset,
        changes=portable(job.changes),
        name=run.entry.name,
        method_id=run.method_id,
        method=portable(method) if run.trainings else {"trainer": {"name": "none"}},
        seed=run.seed,
        control_id=run.control_id,
        validation_only=job.validation_only,
        base_model=base_model,
        settings=portable(job.suite),
        components={
            "code": code_version(),
            **{f"metric {name}": each.version for name, each in registry.metrics.all().items() if each.is_plugin},
            **{f"{kind.kind} {choice.name}": kind[choice.name].version for kind, choice in chosen.items() if choice},
        },
        substitutes={title: each.substitutes for title, each in generators.items() if each.substitutes},
        inputs={
            "model_labels": run.model.outputs,
            "pool": pool and {"rows": len(pool), "digest": pool.key, **pool.counts},
            "trained_on_candidates_from": method.generator and inputs.generator(method.generator).recipe.sources,
            "generators": {title: each.describe() for title, each in generators.items()},
        },
        environment=executor.runtime.describe(),
        missing={name: where for name, where in inputs.sets.missing.items() if name in job.measured},
        rounds=[_round(executor, training) for training in run.trainings],
        timings={kind: round(seconds, 1) for kind, seconds in timings.items()},
        totals={name: totals(each) for name, each in measured.items()},
        outcomes=measured,
    )
