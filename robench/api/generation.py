"""`robench generate`: counterfactuals for a user's model and data."""

import json
import math
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

lazy import pandas as pd

from robench import registry
from robench.api.local import local_executor
from robench.api.user_inputs import source_settings, user_model, user_suite
from robench.config.base import Choice, Tree, merge
from robench.config.suite import EditLimits, Suite
from robench.data.rows import Example
from robench.errors import InputError, unknown
from robench.evaluation.attack import Attack, collect_attack
from robench.evaluation.families import Family, Recheck, family_measurements, rechecked
from robench.files import check_output, write_output
from robench.generators.driver import Case, total_tally
from robench.metrics import mean
from robench.models.backends import SavedModel
from robench.reporting.summary import Summary, counts, family_figures
from robench.stages import generate as generation
from robench.stages.inputs import Inputs, Job
from robench.stages.judge import Verdict, judge_flips
from robench.text.edits import Edit, apply
from robench.traits import Goal

_KEYS = {"id", "row", "outcome", "original", "edited", "label", "prediction", "edited_prediction"}
_KEYS |= {"queries", "words_changed", "truncated", "edits", "model_digest"}


@dataclass
class Counterfactuals:
    cases: list[Summary] = field(repr=False)
    """One for each row, in the order of the data."""
    summary: Summary

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.cases)


def json_lines(rows: Sequence[Mapping[str, object]]) -> str:
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    # Some readers end a line at these three as well.
    return text.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def _sort_settings(choice: Choice, settings: Mapping[str, object]) -> tuple[Tree, Tree]:
    """The generator's parameters and the edit limits may be named without their prefix."""
    known, parameters, changes = registry.generators[choice.name].defaults, {}, {}
    for key, value in settings.items():
        if key.startswith("generator.") or key in known:
            parameters[key.removeprefix("generator.")] = value
        elif key in EditLimits.model_fields:
            changes[f"edit.{key}"] = value
        elif key.split(".")[0] in Suite.known_keys():
            changes[key] = value
        else:
            raise unknown(
                "setting",
                key,
                [*known, *EditLimits.model_fields, "judge", "masked_lm", "lexicon", "language", "max_length"],
            )
    return merge(choice.model_dump(), parameters), changes


def generate(
    model: object,
    data: object,
    *,
    text: object,
    label: object = None,
    label_map: object = None,
    generator: object = None,
    goal: str | None = None,
    limit: int | None = None,
    seed: int = 0,
    tokenizer: object = None,
    labels: Sequence[str] | None = None,
    model_labels: object = None,
    model_options: Mapping[str, object] | None = None,
    settings: Mapping[str, object] | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str = "auto",
    precision: str = "fp32",
    **source_options: object,
) -> Counterfactuals:
    """Edit each row until the prediction changes (`flip`), or until it misses the gold label (`miss`).

    The default is `miss` for the standard test on rows with labels, and otherwise `flip`.
    """
    if goal not in (None, "flip", "miss"):
        raise unknown("goal", goal, ["flip", "miss"])
    if goal == "miss" and label is None:
        raise InputError("The goal `miss` needs the gold label. Name its column with --label.")
    settings = settings or {}
    given = os.fspath(generator) if isinstance(generator, os.PathLike) else generator
    choice, changes = _sort_settings(Choice.parse(given or "standard", "The generator"), settings)
    name, rows = source_settings(data, text, label, label_map, limit=limit, **source_options)
    if out is not None:
        _check_out(Path(out), rows)
    source, described = user_model(model, tokenizer, labels, model_labels, label_map, model_options)
    inputs = Inputs.checked(Job(user_suite(name, described, rows, changes, {"attacks": [choice]}), model=source))
    (ready,) = inputs.attacks
    aim: Goal = "miss" if (goal or (label is not None and ready.usual_goal)) == "miss" else "flip"
    rows_drawn = inputs.sets.drawn[inputs.main]
    edits = generation.generate("Editing", inputs.base, rows_drawn, ready, stream=(seed, "generate"), goal=aim)
    # With labels, `evaluate` gives the figures by family.
    by_family = label is None or "family_rows" in inputs.suite.attack.model_fields_set
    stage, judging = (by_family and rechecked(edits, inputs.suite)) or edits, judge_flips(edits, inputs.judge)
    executor = local_executor(device, precision, inputs, [stage])
    attack = collect_attack(stage, judging, inputs.main_source, inputs.suite.labels, executor)
    verdicts = executor[judging] if judging else [Verdict()] * stage.size
    model_digest = source.identity if isinstance(source, SavedModel) else None
    ordered = sorted(zip(stage.rows.examples, executor[stage], verdicts, strict=True), key=lambda row: row[0].row)
    lines = [_line(*row) | {"model_digest": model_digest} for row in ordered]
    if out is not None:
        write_output(Path(out), json_lines(lines), _is_generated)
    summary = _summarise(attack) | {
        "truncated": sum(case.truncated for case in executor[stage]),
        "seconds": executor.seconds(edits),
        "dropped": stage.rows.counts["unlabelled"],
        "generator": ready.title,
        "goal": aim,
        "keeps_label": ready.recipe.keeps_label,
        "substitutes": ready.substitutes,
        "tally": dict(total_tally(executor[stage])),
        "model": {"name": source.name, "digest": source.identity},
        "environment": executor.runtime.describe(),
    }
    if isinstance(stage, Recheck):
        collected = {one.key: one.collect(executor) for one in family_measurements(stage.survey, inputs.main_source)}
        summary["families"] = family_figures({key: one for key, one in collected.items() if isinstance(one, Family)})
    return Counterfactuals(lines, summary)


def _line(example: Example, case: Case, verdict: Verdict) -> Summary:
    return {
        "id": example.id,
        "row": example.row,
        "outcome": case.outcome,
        "original": list(example.fields),
        "edited": list(apply(example.fields, case.edits)),
        "label": example.label or None,
        **{
            key: getattr(case, key)
            for key in ("prediction", "edited_prediction", "queries", "words_changed", "truncated")
        },
        "verdict": None if verdict.verdict == "unjudged" else verdict.verdict,
        "perplexity_ratio": None if verdict.log_perplexity_ratio is None else math.exp(verdict.log_perplexity_ratio),
        "edits": [edit._asdict() for edit in case.edits],
    }


def _is_generated(content: bytes) -> bool:
    """Whether each line has the keys that `generate` writes, and a text that nobody has mended since."""
    cases = [json.loads(line) for line in content.splitlines()]
    return all(
        set(case) - {"verdict", "perplexity_ratio"} == _KEYS
        and tuple(case["edited"]) == apply(case["original"], [Edit(**edit) for edit in case["edits"]])
        for case in cases
    )


def _check_out(out: Path, source: Tree) -> None:
    check_output(out, _is_generated)
    if "file" in source and out.exists() and Path(source["file"]).exists() and out.samefile(source["file"]):
        raise InputError(f"{out} is the data itself, and would be overwritten. Give another --out.")
    if out.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        raise InputError(f"The edits are written as JSON Lines. Give --out a name such as {out.stem}.jsonl.")


def _summarise(attack: Attack) -> Summary:
    """The rates are the metrics that `evaluate` gives."""
    values = {
        name: None if attack.is_withheld(name) else statistic.value for name, statistic in attack.statistics().items()
    }
    rates = ("flip-rate", "valid-share", "valid-flip-rate", "perplexity-ratio", "flip-rate-when-wrong")
    verdicts = counts(attack, "verdict") if attack.judge else {}
    return {
        "n": len(attack.ids),
        "attempted": int(attack.attempted.sum()),
        "not_attacked": int(attack.not_attacked.sum()),
        "flipped": int(attack.flipped.sum()),
        **{name.replace("-", "_"): values.get(name) for name in rates},
        "flip_rate_when_right": values["success-rate"],
        **{name: verdicts.get(name, 0) if attack.judge else None for name in ("valid", "undecided")},
        "mean_edits": mean(attack["edits"], attack.flipped).value,
        "mean_queries": mean(attack["queries"], attack.attempted).value,
        "outcomes": counts(attack, "outcome"),
        "label_only": attack.had_labels_only,
        "judge": attack.judge and attack.judge.model_dump(),
    }
