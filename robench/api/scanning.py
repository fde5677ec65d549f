"""`robench scan`: what breaks a model, as a short summary and one page."""

import json
import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from robench import registry
from robench.api.commands import command_line
from robench.api.generation import json_lines
from robench.api.local import local_executor
from robench.api.other_columns import header_of, other_columns
from robench.api.user_inputs import listed, model_arguments, source_settings, user_model, user_suite, watching
from robench.config.base import portable
from robench.config.suite import Suite, is_english
from robench.data import failures
from robench.data.draws import groups
from robench.data.table import folded
from robench.errors import InputError
from robench.evaluation.attack import Attack
from robench.evaluation.families import Family, Recheck
from robench.evaluation.slices import candidate_slices
from robench.files import check_output, write_output
from robench.hashing import random_stream
from robench.methods.choosing import with_controls
from robench.models.backends import SavedModel
from robench.reporting import page
from robench.reporting.formats import printable, terminal_table
from robench.reporting.gates import enforce, parse_gates
from robench.reporting.scan import Scan, Shown, percent
from robench.reporting.summary import Summary, family_figures, figures_of, summarise
from robench.runs.execution import Execution
from robench.runs.planner import Planner, Request
from robench.samplers import Pool, select
from robench.stages.inputs import Job
from robench.stages.predict import Score

ROWS, ATTACKED_ROWS, FAMILY_SHARE = 5000, 250, 0.4
TO_LABEL, FINDINGS_PRINTED = 20, 12
_READING = ("text", "label", "label_map", "group", "delimiter", "quoting", "encoding", "sheet", "config", "split")


@dataclass
class Scanned:
    path: Path | None
    summary: Summary = field(repr=False)
    text: str = field(repr=False)

    def require(self, under: Mapping[str, float] | None = None, over: Mapping[str, float] | None = None) -> None:
        """Raise `CheckFailed` if a metric is under or over its bound, or was not measured."""
        enforce(parse_gates(under or {}, over or {}, required=True), self.summary)

    def __str__(self) -> str:
        return self.text


def _are_failures(content: bytes) -> bool:
    return all(failures.MARK in json.loads(line) for line in content.splitlines() if line.strip())


def _check_outputs(out: Path | None, saved: Path | None) -> None:
    if out:
        page.check_name(out)
    if saved and saved.suffix != ".jsonl":
        raise InputError(f"Give --save-failures a name such as {saved.stem}.jsonl.")
    if saved:
        check_output(saved, _are_failures)


def _save_failures(found: Scan, path: Path) -> int:
    """Those that the file has already stay, since a mended failure is what it is there for."""
    old = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()] if path.exists() else []
    lines = {(line["text"], line.get("text2")): line for line in (*(one.line for one in found.failures), *old)}
    write_output(path, json_lines(sorted(lines.values(), key=lambda line: str(line["row_id"]))), _are_failures)
    return len(lines)


def _to_label(found: Scan, sampler: str) -> list[Shown]:
    if found.is_labelled or not found.has_scores:
        return []
    texts, rng = [row.fields for row in found.rows], random_stream("scan")
    pool = Pool(texts, [""] * len(texts), found.classes, found.probabilities, rng, lambda: np.empty(0))
    return [found.answers[index] for index in select(registry.samplers[sampler].bind({})(pool), len(texts), TO_LABEL)]


def _next_step(
    suite: Suite, found: Scan, is_trainable: bool, model: Mapping[str, object], data: str
) -> tuple[str, str]:
    """A sentence, and a command with these options for the model."""
    source = suite.tests[suite.main_set]
    reading = source.model_dump(include=set(_READING))
    options = {**model, **{key.replace("_", "-"): value for key, value in reading.items()}}
    language = {} if is_english(suite.language) else {"language": suite.language}
    if found.is_labelled and is_trainable and not source.hub:
        said = "Harden it. Put your training rows in train.csv, with the same columns."
        return said, command_line(
            "harden", options | language | {"train": "train.csv", "test": data, "to": "hardened"}, {}
        )
    if found.is_labelled:
        said = "Save its failures, and replay them with robench evaluate after each change to the model."
        options |= {"save-failures": "failures.jsonl", "watch": source.watch}
    else:
        said = "Label some rows in a column called label, and scan again to see its errors and weak slices."
        options |= {"label": "label"}
    return said, f"{command_line('scan', options, language)} {shlex.quote(portable(data))}"


def _as_typed(given: object, stand_in: str, is_runnable: bool) -> str:
    """A command cuts an absolute path to its last part, which suits a page. To be run, it needs a relative one."""
    typed = os.fspath(given) if isinstance(given, str | os.PathLike) else stand_in
    return os.path.relpath(typed) if is_runnable and Path(typed).is_absolute() else typed


def _figures_without_labels(found: Scan, name: str, families: Summary) -> Summary:
    figures = figures_of({"": found.attack}, found.attack.metric_columns(""))
    measured = {key: value for key, value in figures.items() if "accuracy" not in key}
    sizes = {"n": len(found.rows), "attacked": len(found.cases)}
    return {"sets": {name: sizes | measured | {"families": families}}, "missing": {}}


def _for_terminal(found: Scan, remarks: Sequence[str]) -> list[str]:
    sentences = [*(f"{about}: {said}" for about, said in found.conclusion), *remarks]
    worst = [[one.title, percent(one.rate), one.about] for one in found.findings[:FINDINGS_PRINTED]]
    tables = [terminal_table([["Finding, worst first", "Rate (95% interval)", "About"], *worst])] if worst else []
    return ["\n".join(map(printable, sentences)), *tables]


def scan(
    model: object,
    data: object,
    *,
    text: object = None,
    label: object = None,
    label_map: object = None,
    out: str | os.PathLike[str] | None = "scan.html",
    save_failures: str | os.PathLike[str] | None = None,
    limit: int | None = ROWS,
    attacked_rows: int = ATTACKED_ROWS,
    examples: int = 3,
    sampler: str = "entropy",
    tokenizer: object = None,
    labels: Sequence[str] | None = None,
    model_labels: object = None,
    model_options: Mapping[str, object] | None = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    precision: str = "fp32",
    **source_options: object,
) -> Scanned:
    """Without `text` and `label`, it takes the columns of those names, and does without labels if there is none."""
    out, saved = (None if path is None else Path(path) for path in (out, save_failures))
    _check_outputs(out, saved)
    if set(registry.samplers[sampler].traits.needs) - {"probabilities"}:
        raise InputError(f"The sampler {sampler} needs more than the model's probabilities. Use entropy or margin.")
    text = listed(text) or ["text"]
    header = header_of(data, text, label, source_options)
    label = label if listed(label) else next((name for name in header if folded(name) == "label"), None)
    name, rows = source_settings(data, text, label, label_map, limit=limit, **source_options)
    source, described = user_model(model, tokenizer, labels, model_labels, label_map, model_options)
    sizes = {"attack.rows": attacked_rows, "attack.family_rows": max(round(FAMILY_SHARE * attacked_rows), 1)}
    suite = user_suite(
        name, described, watching(rows, source, described), sizes, dict(settings or {}), {"attacks": ["standard"]}
    )
    (plan,) = with_controls(suite, [])
    planner = Planner(Job(suite, model=source), [plan], Request("scan"), precision)
    run, inputs = planner.run(plan, None), planner.inputs
    drawn, about = inputs.sets.drawn[inputs.main], inputs.main_source
    scores = Score(title=f"Scoring {len(drawn):,} rows", model=inputs.base, rows=drawn)
    recheck = next((stage for stage in run.stages if isinstance(stage, Recheck)), None)
    if not recheck:
        raise InputError("A scan needs the figures by family, so attack.family_rows cannot be 0.")
    executor = local_executor(device, precision, inputs, run.stages)

    outcomes = {planned.key: planned.collect(executor) for planned in run.measurements}
    attack = next(one for one in outcomes.values() if isinstance(one, Attack))
    families = {key: one for key, one in outcomes.items() if isinstance(one, Family)}
    columns = other_columns(data, about, header, drawn) if about.label else {}
    texts = [row.fields for row in drawn.examples]
    found = Scan(
        rows=drawn.examples,
        groups=np.array(groups(drawn.examples, about)),
        classes=inputs.base.labels,
        probabilities=np.array(executor[scores]),
        slices=candidate_slices(texts, columns, is_english(suite.language)) if about.label else {},
        attack=attack,
        cases=list(zip(recheck.rows.examples, executor[recheck], strict=True)),
        families={family.name: family for family in families.values()},
        surveyed=list(zip(recheck.survey.rows.examples, executor[recheck.survey], strict=True)),
        watch=about.watch,
    )
    by_family, remarks, to_label = (
        family_figures(families),
        attack.remarks(source.name, [attack]),
        _to_label(found, sampler),
    )

    def next_step(is_runnable: bool) -> tuple[str, str]:
        named = model_arguments(suite, labels) | {"model": _as_typed(model, "MODEL", is_runnable)}
        return _next_step(suite, found, isinstance(source, SavedModel), named, _as_typed(data, "DATA", is_runnable))

    if out:
        texts_of_page = dict(zip(("advice", "command"), next_step(is_runnable=False), strict=True))
        html = page.render_scan(
            found, by_family, to_label, examples, model=source.name, data=name, remarks=remarks, **texts_of_page
        )
        write_output(out, html, page.is_report)
    (advice, command), numbers = next_step(is_runnable=True), [shown.row.row for shown in to_label]
    summary = (
        summarise(Execution(run).execute(executor))
        if about.label
        else _figures_without_labels(found, inputs.main, by_family)
    )
    summary |= found.summary | {"to_label": numbers, "next": command, "page": out}
    blocks = _for_terminal(found, remarks)
    if numbers:
        blocks.append(f"Most worth labelling: rows {', '.join(map(str, numbers))}.")
    if saved:
        blocks.append(f"{_save_failures(found, saved):,} failures are in {saved}.")
    blocks.append(f"Next: {advice}\n  {printable(command)}" + (f"\n\nPage: {out}" if out else ""))
    return Scanned(out, summary, "\n\n".join(blocks))
