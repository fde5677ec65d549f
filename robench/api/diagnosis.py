"""`robench shortcuts`: what gives the label away in a user's data, and whether their model leans on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from robench.api.user_inputs import is_function, own_model, own_suite, source_settings
from robench.config.source import Source
from robench.data.draws import draw, groups
from robench.data.rows import Example
from robench.errors import InputError
from robench.metrics import mean
from robench.metrics.intervals import difference, estimate, measure
from robench.metrics.shortcuts import Tie, one_field_probabilities, tied_words, units
from robench.pipeline.executor import Executor
from robench.pipeline.inputs import Inputs, Job
from robench.pipeline.plan import Planner
from robench.pipeline.records import check_labels
from robench.pipeline.store import Store
from robench.reporting.shortcuts import for_terminal
from robench.text.words import Word

if TYPE_CHECKING:
    import pandas as pd

STEPS = 16


@dataclass
class Shortcuts:
    summary: dict[str, Any] = field(repr=False)

    def to_frame(self) -> "pd.DataFrame":
        """The words that are tied to a label."""
        import pandas as pd

        return pd.DataFrame(self.summary["words"])

    def __str__(self) -> str:
        return for_terminal(self.summary)


@dataclass
class _Explained:
    label: str
    group: int
    seen: list[Word]
    top: Word


def _share(rows: Sequence[_Explained], counts: Any) -> dict[str, Any] | None:
    """How often the top attribution `counts`, beside how often a word drawn at random would."""
    found = measure(mean(np.array([counts(row, row.top) for row in rows], dtype=bool)), [row.group for row in rows])
    if not found:
        return None
    chance = np.mean([np.mean([counts(row, unit) for unit in row.seen]) for row in rows])
    return {"n": len(rows), **estimate([found])._asdict(), "chance": float(chance)}


def _word(tie: Tie, source: Source, shares: Mapping[str, float], rows: Sequence[_Explained]) -> dict[str, Any]:
    having = [row for row in rows if any((unit.field, unit.text) == tie[:2] for unit in row.seen)]
    return {
        "word": tie.word,
        "field": source.text[tie.field],
        "label": tie.label,
        "rows": tie.rows,
        "label_share": tie.with_label / tie.rows,
        "label_share_overall": shares[tie.label],
        "lmi": tie.information,
        "explained": len(having),
        "on_top": sum((row.top.field, row.top.text) == tie[:2] for row in having),
    }


def _alone(examples: Sequence[Example], related: list[int], number: int, classes: list[str]) -> dict[str, Any]:
    texts, labels = [example.fields[number] for example in examples], [example.label for example in examples]
    gold = np.array([classes.index(label) for label in labels])
    predicted = one_field_probabilities(texts, labels, classes, related).argmax(axis=1)
    own, majority = (measure(mean(each == gold), related) for each in (predicted, np.bincount(gold).argmax()))
    assert own and majority
    return {
        **estimate([own])._asdict(),
        "majority": majority.value,
        "above_majority": difference([own], [majority], comparisons=2).low > 0,
    }


def shortcuts(
    model: Any,
    data: Any,
    *,
    text: Any,
    label: Any,
    label_map: Any = None,
    limit: int | None = 50_000,
    explain: int = 200,
    top: int = 10,
    tokenizer: Any = None,
    model_labels: Any = None,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    precision: str = "fp32",
    **source_options: Any,
) -> Shortcuts:
    """Words are counted in up to `limit` rows, and the model is explained on `explain` of them."""
    if data is None or label is None:
        raise InputError("Name the data with --data, and its label column with --label.")
    if is_function(model):
        raise InputError("A function has no gradients to explain. Give a transformers model.")
    name, described = source_settings(data, text, label, label_map, limit=limit, **source_options)
    found, own = own_model(model, tokenizer, None, model_labels, label_map)
    suite = own_suite(name, own, described, {"degree_steps": STEPS}, settings or {})
    planner = Planner(Inputs(Job(suite, "shortcuts", model=found), device, precision))
    executor, rows, source = (
        Executor(Store(), planner.inputs.runtime),
        planner.sets[suite.main_set],
        suite.tests[suite.main_set],
    )
    labels, related = [example.label for example in rows.examples], groups(rows.examples, source)
    classes = [each for each in suite.labels if each in labels]
    if len(classes) < 2:
        raise InputError(f"Every row has the label {classes[0]!r}, so no word can be tied to one.")
    check_labels(executor, planner)

    chosen = draw(rows, explain, source, "explain")
    items = executor.items(planner.attribute(planner.base, chosen, "Explaining"))
    explained = [
        _Explained(example.label, group, [unit for unit, score in scored if score], max(scored, key=lambda x: x[1])[0])
        for example, group, (_, scores) in zip(chosen.examples, groups(chosen.examples, source), items, strict=True)
        if any(scores)
        for scored in [list(zip(units(example.fields), scores, strict=True))]
    ]
    ties = tied_words([example.fields for example in rows.examples], labels, related)
    shown = [tie for each in classes for tie in [tie for tie in ties if tie.label == each][:top]]
    keys, shares = {tie[:3] for tie in shown}, {each: labels.count(each) / len(labels) for each in classes}
    by_label = {each: [row for row in explained if row.label == each] for each in classes}
    fields = {
        column: {
            "alone": _alone(rows.examples, related, number, classes),
            "top_attribution": {
                each: _share(own, lambda _, unit, number=number: unit.field == number) for each, own in by_label.items()
            },
        }
        for number, column in enumerate(source.text * (len(source.text) == 2))
    }
    return Shortcuts(
        {
            "model": {"name": found.name, "digest": found.key},
            "n": len(rows),
            "explained": len(explained),
            "tied_words": len(ties),
            "words": [_word(tie, source, shares, explained) for tie in shown],
            "top_attribution": _share(
                explained * bool(shown), lambda row, unit: (unit.field, unit.text, row.label) in keys
            ),
            "fields": fields,
        }
    )
