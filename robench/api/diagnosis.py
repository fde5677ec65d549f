"""`robench shortcuts`: what gives the label away in a user's data, and whether their model leans on it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
lazy import pandas as pd

from robench.api.local import local_executor
from robench.api.user_inputs import is_function, source_settings, user_model, user_suite
from robench.config.source import Source
from robench.data.draws import draw, groups
from robench.data.rows import Example
from robench.errors import InputError
from robench.methods.ltgr import Attribute
from robench.metrics import mean
from robench.reporting.shortcuts import for_terminal
from robench.reporting.summary import Summary
from robench.stages.inputs import Inputs, Job
from robench.stats.intervals import difference, estimate, measure
from robench.stats.shortcuts import Tie, one_field_probabilities, tied_words, units
from robench.text.words import Word

STEPS = 16


@dataclass
class Shortcuts:
    summary: Summary = field(repr=False)

    def to_frame(self) -> pd.DataFrame:
        """The words that are tied to a label."""
        return pd.DataFrame(self.summary["words"])

    def __str__(self) -> str:
        return for_terminal(self.summary)


@dataclass
class _Explained:
    label: str
    group: int
    seen: list[Word]
    top: Word


def _share(rows: Sequence[_Explained], counts: Callable[[_Explained, Word], bool]) -> Summary | None:
    """How often the top attribution `counts`, beside how often a word drawn at random would."""
    share = measure(mean(np.array([counts(row, row.top) for row in rows], dtype=bool)), [row.group for row in rows])
    if not share:
        return None
    chance = np.mean([np.mean([counts(row, unit) for unit in row.seen]) for row in rows])
    return {"n": len(rows), **estimate([share])._asdict(), "chance": float(chance)}


def _in_field(number: int, _: _Explained, unit: Word) -> bool:
    return unit.field == number


def _word(tie: Tie, source: Source, shares: Mapping[str, float], rows: Sequence[_Explained]) -> Summary:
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


def _alone(examples: Sequence[Example], related: list[int], number: int, classes: list[str]) -> Summary:
    texts, labels = [example.fields[number] for example in examples], [example.label for example in examples]
    gold = np.array([classes.index(label) for label in labels])
    predicted = one_field_probabilities(texts, labels, classes, related).argmax(axis=1)
    alone, majority = (measure(mean(answers == gold), related) for answers in (predicted, np.bincount(gold).argmax()))
    assert alone and majority
    return {
        **estimate([alone])._asdict(),
        "majority": majority.value,
        "above_majority": difference([alone], [majority], comparisons=2).low > 0,
    }


def shortcuts(
    model: object,
    data: object,
    *,
    text: object,
    label: object,
    label_map: object = None,
    limit: int | None = 50_000,
    explain: int = 200,
    top: int = 10,
    tokenizer: object = None,
    model_labels: object = None,
    settings: Mapping[str, object] | None = None,
    device: str = "auto",
    precision: str = "fp32",
    **source_options: object,
) -> Shortcuts:
    """Words are counted in up to `limit` rows, and the model is explained on `explain` of them."""
    if data is None or label is None:
        raise InputError("Name the data with --data, and its label column with --label.")
    if is_function(model):
        raise InputError("A function has no gradients to explain. Give a transformers model.")
    stem, described = source_settings(data, text, label, label_map, limit=limit, **source_options)
    explained_model, model_settings = user_model(model, tokenizer, None, model_labels, label_map)
    suite = user_suite(stem, model_settings, described, {"degree_steps": STEPS}, dict(settings or {}))
    inputs = Inputs.checked(Job(suite, model=explained_model))
    rows, source = inputs.sets.drawn[inputs.main], inputs.main_source
    labels, related = [example.label for example in rows.examples], groups(rows.examples, source)
    classes = [name for name in suite.labels if name in labels]
    if len(classes) < 2:
        raise InputError(f"Every row has the label {classes[0]!r}, so no word can be tied to one.")

    chosen = draw(rows, explain, source, "explain")
    steps = int(str(suite.signal("degrees").parameters["degree_steps"]))
    stage = Attribute(title=f"Explaining ({len(chosen):,} rows)", model=inputs.base, rows=chosen, steps=steps)
    items = local_executor(device, precision, inputs)[stage]
    explained = [
        _Explained(example.label, group, [unit for unit, score in scored if score], max(scored, key=lambda x: x[1])[0])
        for example, group, (_, scores) in zip(chosen.examples, groups(chosen.examples, source), items, strict=True)
        if any(scores)
        for scored in [list(zip(units(example.fields), scores, strict=True))]
    ]
    ties = tied_words([example.fields for example in rows.examples], labels, related)
    shown = [tie for name in classes for tie in [tie for tie in ties if tie.label == name][:top]]
    keys, shares = {tie[:3] for tie in shown}, {name: labels.count(name) / len(labels) for name in classes}
    by_label = {name: [row for row in explained if row.label == name] for name in classes}
    fields = {
        column: {
            "alone": _alone(rows.examples, related, number, classes),
            "top_attribution": {
                name: _share(members, partial(_in_field, number)) for name, members in by_label.items()
            },
        }
        for number, column in enumerate(source.text if len(source.text) == 2 else [])
    }
    return Shortcuts(
        {
            "model": {"name": explained_model.name, "digest": explained_model.identity},
            "n": len(rows),
            "explained": len(explained),
            "tied_words": len(ties),
            "words": [_word(tie, source, shares, explained) for tie in shown],
            "top_attribution": _share(
                explained if shown else [], lambda row, unit: (unit.field, unit.text, row.label) in keys
            ),
            "fields": fields,
        }
    )
