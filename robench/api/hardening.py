"""`robench harden`: a checkpoint and labelled rows in, a more robust model out."""

import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from robench import registry
from robench.api.exporting import delivering, describe, require_new_folder
from robench.api.local import local_executor, local_pool
from robench.api.running import outcomes_of
from robench.api.scaffolding import MOST_EPOCHS, suite_settings
from robench.config.base import Tree, merge, nest
from robench.config.method import UNTRAINED, Method, read_baseline
from robench.config.suite import DEFAULT_PRESET, Suite
from robench.data.rows import Rows
from robench.engine.executor import Executor
from robench.engine.stage import in_order
from robench.engine.store import KEPT_CHECKPOINTS
from robench.errors import InputError
from robench.files import check_writable
from robench.methods.choosing import complete, control_of, is_method_key
from robench.methods.plan import Plan, plan_of
from robench.notes import each_note_once, note
from robench.records.record import Record
from robench.reporting.formats import number, printable, terminal_table
from robench.reporting.hardening import AFTER, BEFORE, CONTROL, PLAIN, UNTUNED, Outcome
from robench.reporting.summary import Summary
from robench.reporting.tables import ResultTable
from robench.runs.estimate import seconds_a_character
from robench.runs.execution import Execution, LabelCheck
from robench.runs.planner import Planner, Request, Run
from robench.stages.inputs import Job

METHOD = "robench-2"
STRENGTHS = (1.0, 0.7, 0.4)
"""The share of the way from the checkpoint to the trained weights."""
# For each part of the work: its share of the time, and what a row costs there in plain passes, over all its models.
TRAINING, ATTACKING, PREDICTING = (0.45, 13), (0.4, 280), (0.15, 13)
FEWEST_ATTACKED, MOST_ATTACKED, FEWEST_PREDICTED, MOST_STEPS = 50, 1000, 300, 2000


@dataclass
class Hardened:
    path: Path | None
    """None where no model was better than the one given."""
    summary: Summary = field(repr=False)
    text: str = field(repr=False)

    def __str__(self) -> str:
        return self.text


def _rounded(size: float) -> int:
    """Down to one of two sizes in each doubling, so that a second go mostly plans the same, and resumes."""
    return int(2 ** (math.floor(2 * math.log2(max(size, 1))) / 2))


def _sizes(planner: Planner, executor: Executor, minutes: float, method: Method) -> tuple[Tree, Tree]:
    """The suite's and the method's, from a probe of the model's speed."""
    inputs, batch = planner.inputs, method.training.batch_size
    characters, tested = 60 * minutes / seconds_a_character(inputs, executor), inputs.sets.drawn[inputs.main]

    def affordable(part: tuple[float, int], rows: Rows) -> float:
        return part[0] * characters / part[1] / rows.usual_length

    attacked = min(max(_rounded(affordable(ATTACKING, tested)), FEWEST_ATTACKED), MOST_ATTACKED)
    predicted = max(_rounded(affordable(PREDICTING, tested)), FEWEST_PREDICTED)
    steps = min(_rounded(affordable(TRAINING, inputs.pool) / batch), MOST_STEPS)
    steps = min(steps, math.ceil(MOST_EPOCHS * len(inputs.pool) / batch))
    sizes = {"attack": {"rows": attacked, "family_rows": attacked // 10}, "test_rows": predicted}
    return sizes, {"training": {"steps": steps, "warmup_steps": steps // 15}}


def _records(runs: Sequence[Run], executor: Executor) -> list[Record]:
    stages = in_order(stage for run in runs for stage in run.stages)
    missing = [stage for stage in stages if executor.stored_shards(stage) < stage.shard_count]
    records = {}
    with local_pool(executor, missing, len(runs)) as pool:
        for index, outcome in outcomes_of([Execution(run) for run in runs], executor, pool):
            if isinstance(outcome, BaseException):
                raise outcome
            records[index] = outcome
    return [records[index] for index in range(len(runs))]


def _changed(plan: Plan, name: str, **changes: object) -> Plan:
    return plan_of(name, plan.method.model_copy(update=changes))


def _control(suite: Suite, plan: Plan) -> Plan:
    if not (control := control_of(suite, plan)):
        raise InputError("These settings leave no method to harden with.")
    return _changed(control, CONTROL)


def _strength(
    suite: Suite, plan: Plan, executor: Executor, seed: int, max_loss: float
) -> tuple[float, dict[float, float]]:
    """The greatest within the bound, or else the least, and the accuracy on the validation rows at each."""
    plans = [_changed(plan, f"strength {strength}", average=round(1 - strength, 2)) for strength in STRENGTHS]
    plans.append(plan_of(BEFORE, UNTRAINED))
    job = Job(suite.model_copy(update={"attacks": []}), validation_only=True)
    planner = Planner(job, plans, Request(DEFAULT_PRESET), executor.runtime.precision)
    records = [Execution(planner.run(one, seed)).execute(executor) for one in plans]  # one training, on all cores
    *tuned, before = (record.sets[record.main_key].right.astype(float) for record in records)
    losses = {strength: before - right for strength, right in zip(STRENGTHS, tuned, strict=True)}
    # With a standard error to spare, so that the bound mostly holds on other rows too.
    fitting = (
        strength for strength, lost in losses.items() if lost.mean() + lost.std() / len(lost) ** 0.5 <= max_loss + 1e-9
    )
    accuracies = {
        strength: float(right.mean()) for strength, right in zip((*STRENGTHS, 0), (*tuned, before), strict=True)
    }
    return next(fitting, STRENGTHS[-1]), accuracies


@each_note_once()
def harden(
    model: object,
    train: object = None,
    *,
    text: object,
    label: object,
    to: str | os.PathLike[str],
    minutes: float = 15,
    max_loss: float = 0.01,
    seed: int = 0,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    precision: str = "fp32",
    **options: object,
) -> Hardened:
    """`options` are those of `init`, such as test, validation and label_map. `max_loss` is of accuracy."""
    if not 0 < minutes < math.inf or not 0 <= max_loss < 1:
        raise InputError("--minutes must be above 0, and --max-loss a share of 1, such as 0.01 for one point.")
    require_new_folder(to := Path(to))
    check_writable(to)
    given = {key.removeprefix("method."): value for key, value in (settings or {}).items()}
    of_method, of_suite = (
        nest({key: given[key] for key in given if is_method_key(key) == is_of}) for is_of in (True, False)
    )
    described = suite_settings(model, train=train, text=text, label=label, **options)  # type: ignore[arg-type]

    def planned(suite_sizes: Tree, method_sizes: Tree) -> tuple[Planner, Plan]:
        suite = Suite.parse(merge(merge(described | {"agreement": {"rows": 0}}, suite_sizes), of_suite), "The options")
        method = complete(suite, read_baseline(METHOD, suite.baseline_settings)[1], method_sizes, of_method)
        if reason := (plan := plan_of(METHOD, method)).misfit(suite):
            raise InputError(f"{METHOD} cannot run: {reason}.")
        return Planner(Job(suite), [plan], Request(DEFAULT_PRESET), precision), plan

    (planner, plan), executor = planned({}, {}), local_executor(device, precision)
    LabelCheck(planner.inputs).execute(executor)
    planner, plan = planned(*_sizes(planner, executor, minutes, plan.method))
    executor.kept_checkpoints = 12  # all that it makes, so that none is trained twice
    try:
        return _harden(planner, plan, executor, seed, max_loss, to)
    finally:
        executor.store.prune("checkpoints", keep=KEPT_CHECKPOINTS)


def _harden(planner: Planner, plan: Plan, executor: Executor, seed: int, max_loss: float, to: Path) -> Hardened:
    suite, steps = planner.inputs.suite, plan.method.training.steps
    attacked = len(planner.inputs.attacked_rows(planner.inputs.attacks[0]))
    note(f"Training for {steps:,} steps, and then attacking {attacked:,} test rows.")
    strength, accuracies = _strength(suite, plan, executor, seed, max_loss)
    after = _changed(plan, METHOD, average=round(1 - strength, 2))
    plans = {BEFORE: plan_of("untrained", UNTRAINED), CONTROL: _control(suite, after), AFTER: after}
    portable = [name for name in plan.method.defences if registry.defences[name].traits.in_transformers]
    if portable != plan.method.defences:
        plans[PLAIN] = _changed(after, f"{METHOD} in plain transformers", defences=portable)
    if plan.defences:
        plans[UNTUNED] = _changed(plans[BEFORE], UNTUNED, defences=plan.method.defences)
    runs = {name: planner.run(one, seed) for name, one in plans.items()}
    records = dict(zip(runs, _records(list(runs.values()), executor), strict=True))
    outcome = Outcome(ResultTable(records.values()), {name: run.method_id for name, run in runs.items()}, max_loss)
    if best := outcome.best:
        with delivering(runs[best], executor, to) as folder:
            describe(folder, records[best], outcome.table, outcome.verdict)
    tried = ", ".join(f"{number(accuracy)} at {share:g}" for share, accuracy in accuracies.items())
    lines = [f"Trained for {steps:,} steps, at strength {strength:g}. Accuracy on the validation rows: {tried}."]
    lines += [f"Robust accuracy is on {attacked:,} test rows. Rates are in percent, with 95% intervals.", suite.notice]
    opening = (
        "Open it with robench.load, since plain transformers leaves out its spell check." if PLAIN in plans else ""
    )
    ending = [outcome.verdict, *([printable(f"Written to {to}. {opening if best != CONTROL else ''}")] if best else [])]
    blocks = ["\n".join(filter(None, lines)), terminal_table(outcome.grid), "\n".join(ending)]
    summary = {"path": to if best else None, "steps": steps, "strength": strength, "attacked": attacked}
    return Hardened(to if best else None, summary | {"notice": suite.notice} | outcome.summary, "\n\n".join(blocks))
