"""Plan runs: a method's trainings, and what is measured on its model. Equal stages are computed once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from robench import registry
from robench.config.base import Tree, portable
from robench.engine.stage import Model, Stage, Training
from robench.errors import Problems
from robench.evaluation.outcomes import Measurement
from robench.hashing import digest
from robench.methods.choosing import control_of
from robench.methods.plan import Plan, trainings_in
from robench.stages.inputs import Inputs, Job
from robench.stages.train import Train

_DECIDES_THE_POOL = {"limit", "share", "phrases", "stratify", "label_map", "thresholds", "plant", "derive"}


@dataclass(frozen=True)
class Request:
    """How a job was asked for. Its records say so, and none of it decides a figure."""

    preset: str
    changes: Tree = field(default_factory=dict)
    command: str | None = None


class Planner:
    def __init__(self, job: Job, plans: Sequence[Plan], request: Request, precision: str) -> None:
        """Names at once all that is missing."""
        self.plans, self.request, self.precision, problems = plans, request, precision, Problems()
        self.inputs = Inputs(job, problems, any(plan.uses_pool for plan in plans), [plan.method for plan in plans])
        for plan in plans:
            with problems.noting():
                plan.check(self.inputs)
        problems.raise_any()
        self.table_id = self._table_id()  # now, since a measurement can lack a resource too

    def measurements(self, model: Model, who: str) -> list[Measurement]:
        kinds = sorted(registry.measurements.all().values(), key=lambda kind: kind.traits.order)
        return [planned for kind in kinds for planned in kind.function(self.inputs, model, who)]

    def _table_id(self) -> str:
        """The same for runs that may be compared: one base model, the same rows, measured in the same way."""
        inputs, suite, base = self.inputs, self.inputs.suite, self.inputs.base
        return digest(
            inputs.model.identity if inputs.model else [inputs.untrained.identity, suite.base and suite.base.training],
            [base.outputs, suite.labels, suite.max_length, self.precision],
            suite.train and portable(suite.train.model_dump(mode="json", include=_DECIDES_THE_POOL)),
            [[planned.key, planned.settings] for planned in self.measurements(base, "") if planned.settings],
            *filter(None, [inputs.sets.pins.get("train")]),
        )

    def run(self, plan: Plan, seed: int | None) -> Run:
        seed = seed if plan.changes_model else None
        making, control = plan.stages(self.inputs, seed), control_of(self.inputs.suite, plan)
        model = making[-1].model if making else self.inputs.base
        measurements = self.measurements(model, f"{plan.name}, seed {seed}" if making else plan.name)
        ids = plan.identity(self.inputs), control.identity(self.inputs) if control else None
        return Run(self, plan, seed, *ids, model, making, measurements)

    def runs(self, seeds: Sequence[int]) -> list[Run]:
        planned: dict[str, Run] = {}
        for seed in seeds:
            for plan in self.plans:
                run = self.run(plan, seed)
                planned.setdefault(run.run_id, run)
        return list(planned.values())


@dataclass(frozen=True)
class Run:
    planner: Planner
    plan: Plan
    seed: int | None
    method_id: str
    control_id: str | None
    model: Model
    making: list[Training]
    """The stages that make the model."""
    measurements: list[Measurement]

    @property
    def trainings(self) -> list[Train]:
        return trainings_in(self.making)

    @property
    def run_id(self) -> str:
        return digest(self.planner.table_id, self.method_id, self.seed)

    @property
    def stages(self) -> list[Stage]:
        return [*self.making, *(stage for measurement in self.measurements for stage in measurement.stages)]
