"""Turn the results of stages into a record's per-example outcomes, leaving all text behind."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from robench.config.record import Outcomes
from robench.config.source import Source
from robench.data.draws import groups
from robench.data.labels import decide
from robench.data.rows import Example, Rows
from robench.generators.driver import LABEL_ONLY, OUTCOMES, total_tally
from robench.hashing import digest
from robench.judges import VERDICTS
from robench.metrics.definitions import not_attacked
from robench.pipeline.executor import Executor
from robench.pipeline.graph import Stage
from robench.pipeline.stages import cases_of, logits_of
from robench.registry import explainers


def _outcomes(
    kind: Any,
    examples: Sequence[Example],
    source: Source,
    rows_digest: str,
    about: dict[str, Any],
    named: Mapping[str, tuple[Sequence[str], Sequence[str]]],
    numbers: dict[str, list[Any]],
) -> Outcomes:
    """`named` holds the levels and the values of each categorical column."""
    codes = {name: {level: code for code, level in enumerate(levels)} for name, (levels, _) in named.items()}
    coded: dict[str, Any] = {name: [codes[name][value] for value in values] for name, (_, values) in named.items()}
    return Outcomes(
        kind=kind,
        rows_digest=rows_digest,
        about=about,
        levels={name: list(levels) for name, (levels, _) in named.items()},
        ids=[example.id for example in examples],
        groups=groups(examples, source),
        columns=coded | numbers,
    )


def _gold(examples: Sequence[Example]) -> list[str]:
    return [example.label for example in examples]


def predictions(executor: Executor, stage: Stage, source: Source, labels: list[str]) -> Outcomes:
    rows: Rows = stage.arguments["rows"]
    model_labels, logits, classes = stage.arguments["model"].labels, logits_of(executor, stage), source.classes(labels)
    named = {"gold": (classes, _gold(rows.examples)), "predicted": (classes, decide(logits, model_labels, source))}
    slices = {name: [example.tags[name] for example in rows.examples] for name in source.slices}
    if source.cells:
        slices["cells"] = [f"{example.tags[source.cells]}, {example.label}" for example in rows.examples]
    named |= {f"slice:{name}": (sorted(set(values)), values) for name, values in slices.items()}
    excluded = [int(model_labels[index] not in source.among) for index in logits.argmax(axis=1)]
    about = {
        **rows.counts,
        "truncated": sum(item[0] for item in executor.items(stage)),
        **source.model_dump(include={"domain", "paired", "report", "plant"}),
    }
    numbers = {"excluded": excluded} if source.among else {}
    numbers |= {
        f"category:{name}": [int(bool(each.tags[name])) for each in rows.examples] for name in source.categories
    }
    return _outcomes("predictions", rows.examples, source, rows.key, about, named, numbers)


def _judged(executor: Executor, outcomes: Outcomes, verdicts: Stage | None, rows: Iterable[int]) -> Outcomes:
    if verdicts:
        items = [executor.items(verdicts)[row] for row in rows]
        ratios = [item["log_perplexity_ratio"] for item in items]
        outcomes.about["judge"] = verdicts.arguments["ready"].describe()
        outcomes.levels["verdict"] = list(VERDICTS)
        outcomes.columns["verdict"] = [VERDICTS.index(item["verdict"]) for item in items]
        if verdicts.arguments["ready"].fluency_lm:
            outcomes.columns["log_perplexity_ratio"] = [ratio and round(ratio, 4) for ratio in ratios]
    return outcomes


def attack(executor: Executor, stage: Stage, verdicts: Stage | None, source: Source, labels: list[str]) -> Outcomes:
    rows, cases = stage.arguments["rows"], cases_of(executor, stage)
    named = {
        "gold": (labels, _gold(rows.examples)),
        "predicted": (labels, [case["prediction"] for case in cases]),
        "outcome": (OUTCOMES, [case["outcome"] for case in cases]),
    }
    fields = {"edits": "words_changed", "words": "words", "queries": "queries"}
    numbers = {name: [case[field] for case in cases] for name, field in fields.items()}
    tally = total_tally(cases)
    about: dict[str, Any] = {"label_only": tally.pop(LABEL_ONLY)} if LABEL_ONLY in tally else {}
    about |= {"candidates": tally.pop("candidates", 0), "rejections": dict(sorted(tally.items()))}
    found = _outcomes(
        "attack", rows.examples, source, digest(rows, stage.arguments["generator"]), about, named, numbers
    )
    return _judged(executor, found, verdicts, range(len(rows)))


def worst_case(attacks: Sequence[Outcomes]) -> Outcomes:
    """A row counts as flipped if any of the attacks flipped it. Its flip is the first valid one, or else the first."""
    first, flipped = attacks[0], OUTCOMES.index("flipped")
    harm = np.array([each["outcome"] == flipped for each in attacks], dtype=int)
    if "verdict" in first.columns:
        harm += [each["verdict"] == VERDICTS.index("valid") for each in attacks]
    columns = {
        name: [attacks[worst].columns[name][row] for row, worst in enumerate(harm.argmax(axis=0))]
        for name in first.columns
        if name != "queries"
    }
    unflipped = np.where(
        np.all([not_attacked(each) for each in attacks], axis=0), first["outcome"], OUTCOMES.index("not-flipped")
    )
    columns["outcome"] = np.where(harm.any(axis=0), flipped, unflipped).astype(int).tolist()
    about = {"judge": first.about["judge"]} if "judge" in first.about else {}
    rows_digest = digest([each.rows_digest for each in attacks])
    return first.model_copy(update={"columns": columns, "about": about, "rows_digest": rows_digest})


def transfer(
    executor: Executor, stage: Stage, verdicts: Stage | None, source: Source, labels: list[str]
) -> Outcomes | None:
    items, model_labels = executor.items(stage), stage.arguments["model"].labels
    if not items:
        return None
    examples = [stage.arguments["rows"].examples[index] for index, _, _ in items]
    named = {
        "gold": (labels, _gold(examples)),
        "predicted": (labels, [model_labels[before] for _, before, _ in items]),
        "predicted_on_edit": (labels, [model_labels[after] for _, _, after in items]),
    }
    found = _outcomes("transfer", examples, source, _pairs_digest(executor, stage), {}, named, {})
    return _judged(executor, found, verdicts, (index for index, _, _ in items))


def agreement(executor: Executor, stage: Stage, source: Source) -> Outcomes:
    items, explainer, sizes = executor.items(stage), stage.arguments["explainer"], stage.arguments["top_k"]
    errors = [item["completeness_error"] for item in items if item["completeness_error"] is not None]
    about = {
        "explainer": explainer.model_dump(),
        "baseline": explainers[explainer.name].traits.get("baseline"),
        "median_completeness_error": round(float(np.median(errors)), 5) if errors else None,
        "k": sizes[0],
        "undefined": sum(item["tau"] is None for item in items),
    }
    columns = {"tau": [item["tau"] for item in items]}
    columns |= {"top_k" + f":{k}" * bool(n): [item["top_k"][n] for item in items] for n, k in enumerate(sizes)}
    numbers = {name: [value and round(value, 5) for value in values] for name, values in columns.items()}
    rows, pairs = stage.arguments["rows"], stage.arguments["pairs"]
    # An attack's edits differ from model to model, and are paired by row as its success is.
    own_pairs = stage.arguments["right_only"] and digest(rows, pairs.arguments["generator"], len(items))
    rows_digest = own_pairs or _pairs_digest(executor, stage)
    return _outcomes("agreement", rows.examples[: len(items)], source, rows_digest, about, {}, numbers)


def _pairs_digest(executor: Executor, stage: Stage) -> str:
    return digest(stage.arguments["rows"], [case["edits"] for case in executor.items(stage.arguments["pairs"])])
