"""`robench generate`: counterfactuals for a user's model and data."""

import json
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import TYPE_CHECKING, Any

from robench import registry
from robench.api.user_inputs import own_model, own_suite, source_settings
from robench.config.base import Choice, merge
from robench.config.suite import EditLimits, Suite, is_english
from robench.errors import InputError, unknown
from robench.files import check_output, write_output
from robench.generators.driver import LABEL_ONLY, total_tally
from robench.metrics.definitions import MOST_NOT_ATTACKED
from robench.models.checkpoints import BlackBox
from robench.pipeline.executor import Executor
from robench.pipeline.inputs import Inputs, Job
from robench.pipeline.plan import Planner
from robench.pipeline.records import check_labels
from robench.pipeline.stages import cases_of, draft_of
from robench.pipeline.store import Store
from robench.text.edits import Edit, apply

if TYPE_CHECKING:
    import pandas as pd

_KEYS = {"id", "row", "outcome", "original", "edited", "label", "prediction", "edited_prediction"}
_KEYS |= {"queries", "words_changed", "truncated", "edits", "model_digest"}


@dataclass
class Counterfactuals:
    cases: list[dict[str, Any]] = field(repr=False)
    """One for each row, in the order of the data."""
    summary: dict[str, Any]

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(self.cases)


def json_lines(rows: Sequence[Mapping[str, Any]]) -> str:
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)
    # Some readers end a line at these three as well.
    return text.translate({code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)})


def _sort_settings(choice: Choice, settings: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The generator's parameters and the edit limits may be named without their prefix."""
    own, parameters, changes = registry.generators[choice.name].defaults, {}, {}
    for key, value in settings.items():
        if key.startswith("generator.") or key in own:
            parameters[key.removeprefix("generator.")] = value
        elif key in EditLimits.model_fields:
            changes[f"edit.{key}"] = value
        elif key.split(".")[0] in Suite.model_fields:
            changes[key] = value
        else:
            raise unknown(
                "setting",
                key,
                [*own, *EditLimits.model_fields, "judge", "masked_lm", "lexicon", "language", "max_length"],
            )
    return merge(choice.model_dump(), parameters), changes


def generate(
    model: Any,
    data: Any,
    *,
    text: Any,
    label: Any = None,
    label_map: Any = None,
    generator: Any = None,
    goal: str = "flip",
    limit: int | None = None,
    seed: int = 0,
    tokenizer: Any = None,
    labels: Sequence[str] | None = None,
    model_labels: Any = None,
    settings: Mapping[str, Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str = "auto",
    precision: str = "fp32",
    **source_options: Any,
) -> Counterfactuals:
    """Edit each row until the prediction changes (`flip`), or until it misses the gold label (`miss`)."""
    if goal not in ("flip", "miss"):
        raise unknown("goal", goal, ["flip", "miss"])
    if goal == "miss" and label is None:
        raise InputError("The goal `miss` needs the gold label. Name its column with --label.")
    settings = settings or {}
    default = "guided" if is_english(str(settings.get("language", "en"))) else "guided-multilingual"
    given = os.fspath(generator) if isinstance(generator, os.PathLike) else generator
    choice, changes = _sort_settings(Choice.parse(given or default, "The generator"), settings)
    name, source = source_settings(data, text, label, label_map, limit=limit, **source_options)
    if out is not None:
        _check_out(Path(out), source)
    found, own = own_model(model, tokenizer, labels, model_labels, label_map)
    suite = own_suite(name, own, source, changes, {"attacks": [choice]})

    planner = Planner(Inputs(Job(suite, "generation", model=found), device, precision))
    rows, ready = planner.sets[suite.main_set], planner.inputs.generator(suite.attacks[0])
    executor = Executor(Store(), planner.inputs.runtime)
    check_labels(executor, planner)
    stage = planner.generate(
        "Editing", planner.base, rows, ready, [seed, "generate"], goal="miss" if goal == "miss" else "flip"
    )
    found_cases, judging = cases_of(executor, stage), planner.judge(stage)
    verdicts: list[Any] = (
        executor.items(judging) if judging else [{"verdict": "unjudged", "log_perplexity_ratio": None}] * len(rows)
    )
    cases = [
        {
            "id": example.id,
            "row": example.row,
            "outcome": case["outcome"],
            "original": list(example.fields),
            "edited": list(apply(example.fields, draft_of(case))),
            "label": example.label or None,
            **{key: case[key] for key in ("prediction", "edited_prediction", "queries", "words_changed", "truncated")},
            "verdict": None if judged["verdict"] == "unjudged" else judged["verdict"],
            "perplexity_ratio": None if (ratio := judged["log_perplexity_ratio"]) is None else math.exp(ratio),
            "edits": [edit._asdict() for edit in draft_of(case)],
            "model_digest": None if isinstance(found, BlackBox) else found.key,
        }
        for example, case, judged in sorted(
            zip(rows.examples, found_cases, verdicts, strict=True), key=lambda x: x[0].row
        )
    ]
    if out is not None:
        write_output(Path(out), json_lines(cases), _is_generated)
    summary = _summarise(cases, bool(judging)) | {
        "judge": planner.inputs.judge and planner.inputs.judge.describe(),
        "seconds": executor.result(stage).seconds,
        "dropped": rows.counts["unlabelled"],
        "generator": ready.title,
        "goal": goal,
        "substitutes": ready.substitutes,
        "tally": dict(total_tally(found_cases)),
        "label_only": LABEL_ONLY in total_tally(found_cases),
        "model": {"name": found.name, "digest": found.key},
        "environment": executor.runtime.describe(),
    }
    return Counterfactuals(cases, summary)


def _is_generated(content: bytes) -> bool:
    """Whether each line has the keys that `generate` writes, and a text that nobody has mended since."""
    cases = [json.loads(line) for line in content.splitlines()]
    return all(
        set(case) - {"verdict", "perplexity_ratio"} == _KEYS
        and tuple(case["edited"]) == apply(case["original"], [Edit(**edit) for edit in case["edits"]])
        for case in cases
    )


def _check_out(out: Path, source: Mapping[str, Any]) -> None:
    check_output(out, _is_generated)
    if "file" in source and out.exists() and Path(source["file"]).exists() and out.samefile(source["file"]):
        raise InputError(f"{out} is the data itself, and would be overwritten. Give another --out.")
    if out.suffix.lower() not in (".jsonl", ".ndjson", ".json"):
        raise InputError(f"The edits are written as JSON Lines. Give --out a name such as {out.stem}.jsonl.")


def _summarise(cases: Sequence[Mapping[str, Any]], judged: bool) -> dict[str, Any]:
    def mean(values: list[Any]) -> float | None:
        return fmean(values) if values else None

    def flip_rate(among: list[Mapping[str, Any]]) -> float | None:
        return None if is_withheld else mean([case["outcome"] == "flipped" for case in among])

    attempted = [case for case in cases if case["outcome"] != "already-wrong"]
    flipped = [case for case in attempted if case["outcome"] == "flipped"]
    not_attacked = sum(case["outcome"] in ("no-candidates", "out-of-queries") for case in attempted)
    is_withheld = not_attacked > MOST_NOT_ATTACKED * len(attempted)
    ratios = [case["perplexity_ratio"] for case in flipped if case["perplexity_ratio"]]
    validity = {
        "valid": sum(case["verdict"] == "valid" for case in flipped),
        "undecided": sum(case["verdict"] == "undecided" for case in flipped),
        "valid_share": mean([case["verdict"] == "valid" for case in flipped]),
        "valid_flip_rate": None if is_withheld else mean([case["verdict"] == "valid" for case in attempted]),
        "perplexity_ratio": geometric_mean(ratios) if ratios else None,
    }
    return {
        "n": len(cases),
        "attempted": len(attempted),
        "not_attacked": not_attacked,
        "flipped": len(flipped),
        "flip_rate": flip_rate(attempted),
        **(validity if judged else dict.fromkeys(validity)),
        "flip_rate_when_right": flip_rate([case for case in attempted if case["label"] == case["prediction"]]),
        "flip_rate_when_wrong": flip_rate([c for c in attempted if c["label"] not in (None, c["prediction"])]),
        "mean_edits": mean([case["words_changed"] for case in flipped]),
        "mean_queries": mean([case["queries"] for case in attempted]),
        "truncated": sum(case["truncated"] for case in cases),
        "outcomes": dict(Counter(case["outcome"] for case in cases).most_common()),
    }
