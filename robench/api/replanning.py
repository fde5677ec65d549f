"""From a record back to the plan of its run, for what needs its model or its texts."""

import json
from collections.abc import Iterator

from robench import registry
from robench.config.base import Tree
from robench.config.method import Method
from robench.config.suite import Suite
from robench.engine.store import Store
from robench.errors import InputError
from robench.files import write_text
from robench.methods.choosing import with_controls
from robench.methods.plan import plan_of
from robench.records.record import Record
from robench.runs.execution import generators_of
from robench.runs.planner import Planner, Request, Run
from robench.stages.inputs import Job


def remember(store: Store, run: Run) -> None:
    """Keep the run's settings with their full paths, which its record leaves out."""
    plans = [[plan.name, plan.method.model_dump(mode="json")] for plan in (run.plan.follows, run.plan) if plan]
    text = json.dumps({"suite": run.planner.inputs.suite.model_dump(mode="json"), "entries": plans}, default=str)
    path = store.path("runs", f"{run.run_id}.json")
    if not path.exists() or path.read_text(errors="replace") != text:  # a read-only store may hold the whole run
        write_text(path, text)


def remembered(record: Record, store: Store) -> Tree | None:
    """None for a run that was made elsewhere."""
    try:
        return json.loads(store.path("runs", f"{record.run_id}.json").read_bytes())
    except OSError, ValueError:
        return None


def _digests(record: Record, run: Run) -> Iterator[tuple[object, object]]:
    """As the record has them, and as they are now. Ids cannot serve, since each format makes them in its own way."""
    inputs, generators = run.planner.inputs, generators_of(run)
    yield record.base_model.digest, inputs.model.digest if inputs.model else record.base_model.digest
    yield record.pool and record.pool.digest, run.trainings[0].pool.key if run.trainings else None
    yield from (
        (rows.rows_digest, rows.name in inputs.sets.drawn and inputs.sets.drawn[rows.name].identity)
        for rows in record.sets.values()
    )
    yield from (
        (used.models, title in generators and generators[title].models) for title, used in record.generators.items()
    )
    yield from ((record.components.get(name, version), version) for name, version in registry.plugin_versions().items())


def replan(record: Record, store: Store) -> Run:
    """Without the store, a record of Hub models and data is enough."""
    saved, plan = remembered(record, store), None
    suite = Suite.parse(saved["suite"], "The record's suite") if saved else record.settings
    suite = suite.model_copy(update={"pool_by_seed": record.settings.pool_by_seed})
    for name, method in saved["entries"] if saved else [(record.name, record.method)]:
        parsed = Method.parse(method, "The record's method")
        if "edit_labels" not in parsed.model_fields_set:  # it was stored before edits were judged
            parsed = parsed.model_copy(update={"edit_labels": "inherited" if parsed.generator else "judged"})
        plan = plan_of(name, parsed, follows=plan)
    assert plan
    plans = [*with_controls(suite, [plan]), *filter(None, [plan.follows])]
    choices = filter(None, [*suite.attacks, suite.agreement.substitutions, plan.method.generator])
    if not saved and any(
        writer.url for choice in choices if (writer := choice.bind(registry.generators)().search.writer)
    ):
        # Someone else's record must not decide where your texts and your key are sent.
        raise InputError("This record used a model at a URL. Make the run yourself first, with a URL that you trust.")
    request = Request(record.preset, record.changes, record.command)
    job = Job(suite, validation_only=record.validation_only)
    run = Planner(job, plans, request, record.environment.precision).run(plan, record.seed)
    if any(then != now for then, now in _digests(record, run)):
        raise InputError("The model, data or plugins have changed since this record was made. Run the suite again.")
    return run
