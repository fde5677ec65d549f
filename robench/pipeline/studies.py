"""Case studies: the base model's counterfactuals, with predictions and attributions before and after training."""

from collections import Counter, defaultdict
from itertools import chain, zip_longest
from typing import Any

import numpy as np

from robench import registry
from robench.config.base import Choice
from robench.data.rows import Example
from robench.explainers import Question
from robench.pipeline.attacks import plugin_version
from robench.pipeline.executor import Executor
from robench.pipeline.graph import Model, Stage
from robench.pipeline.plan import EXPLAIN_SHARD, Planner, Run
from robench.pipeline.stages import Items, draft_of
from robench.text.edits import apply, locate
from robench.text.words import Fields, words_within


def study(
    executor: Executor, stage: Stage, shard: slice, *, model: Model, texts: list[tuple[Fields, str]], explainer: Choice
) -> Items:
    """For each text: the span of each word that the model reads, with its attribution for the gold class."""
    classifier = executor.classifier(model)
    seen = classifier.seen([fields for fields, _ in texts[shard]])
    questions = [
        Question(fields, model.labels.index(label), [word.span for word in words_within(fields, ends)])
        for (fields, label), ends in zip(texts[shard], seen, strict=True)
    ]
    attributions = explainer.call(registry.explainers, classifier, questions)
    return [
        [[*span, score] for span, score in zip(question.spans, np.nan_to_num(found.scores).tolist(), strict=True)]
        for question, found in zip(questions, attributions, strict=True)
    ]


def change_in(gold: str, before: list[str], after: list[str]) -> str:
    """Broken if a text that was right no longer is. Otherwise fixed, if one that was wrong now is right."""
    steps = {(new == gold) - (old == gold) for old, new in zip(before, after, strict=True)}
    return "broken" if -1 in steps else "fixed" if 1 in steps else "unchanged"


def _case(example: Example, found: dict[str, Any], after: list[str], verdict: str | None) -> dict[str, Any]:
    draft, before = draft_of(found), [found["prediction"], found["edited_prediction"]]
    return {
        "label": example.label,
        "change": change_in(example.label, before, after),
        "verdict": verdict,
        "texts": [example.fields, apply(example.fields, draft)],
        "marks": [[edit.span for edit in draft], [locate(edit.span, draft) for edit in draft]],
        "predictions": [before, after],
    }


def case_studies(executor: Executor, planner: Planner, run: Run, most: int) -> dict[str, Any]:
    """Up to `most` cases, taken from the fixed, the broken and the unchanged in turn."""
    assert run.transfer
    pairs, rows = run.transfer.arguments["pairs"], run.transfer.arguments["rows"]
    verdicts, by_change = run.verdicts.get(pairs.key), defaultdict(list)
    for index, *after in executor.items(run.transfer):
        verdict = executor.items(verdicts)[index]["verdict"] if verdicts else None
        case = _case(
            rows.examples[index], executor.items(pairs)[index], [run.model.labels[each] for each in after], verdict
        )
        by_change[case["change"]].append(case)
    turns = chain.from_iterable(zip_longest(*(by_change[each] for each in ("fixed", "broken", "unchanged"))))
    cases = list(filter(None, turns))[:most]
    explainer = planner.suite.agreement.explainers[0].resolved(registry.explainers)
    texts = [(fields, case["label"]) for case in cases for fields in case["texts"]]
    context = [executor.runtime, plugin_version(registry.explainers, explainer)]
    for when, model in (("before", planner.base), ("after", run.model)):
        arguments = {"model": model, "texts": texts, "explainer": explainer}
        stage = Stage(
            f"Explaining {len(cases)} cases {when} training", study, arguments, context, len(texts), EXPLAIN_SHARD
        )
        scores = executor.items(stage) if cases else []
        for number, case in enumerate(cases):
            case.setdefault("attributions", []).append(scores[2 * number : 2 * number + 2])
    counts = Counter({change: len(own) for change, own in by_change.items()})
    return {"method": run.entry.name, "seed": run.seed, "explainer": explainer.name, "counts": counts, "cases": cases}
