"""One record's figures as plain data and as terminal tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robench.evaluation.accuracy import Predictions
from robench.evaluation.agreement import Agreement
from robench.evaluation.attack import MAY_CHANGE_LABEL, Attack
from robench.evaluation.families import Family
from robench.evaluation.outcomes import Column, Outcomes, title_of
from robench.evaluation.transfer import Transfer
from robench.metrics import mean
from robench.records.record import Record
from robench.registry import metrics
from robench.reporting.formats import ABSENT, Grid, cell, number, printable, terminal_table
from robench.reporting.remarks import remarks, setting
from robench.reporting.tables import ResultTable
from robench.stats.intervals import Estimate, estimate, measure

Summary = dict[str, Any]
"""A JSON document, whose keys the manual gives."""


def figures_of(outcomes: Mapping[str, Outcomes], columns: Sequence[Column]) -> Summary:
    measured = {column.metric.replace("-", "_"): column.read(outcomes) for column in columns}
    estimates = {name: value and estimate([value]) for name, value in measured.items()}
    values = {name: figure.value if figure else None for name, figure in estimates.items()}
    return values | {"intervals": {name: [figure.low, figure.high] for name, figure in estimates.items() if figure}}


def _metrics(record: Record, key: str) -> Summary:
    return figures_of(record.outcomes, record.outcomes[key].metric_columns(key))


def _per_class(rows: Predictions) -> Summary:
    gold = rows["gold"].astype(int)
    predicted = rows["predicted"].astype(int)
    groups = np.array(rows.groups)
    classes = {}
    answers = np.bincount(predicted, minlength=len(rows.levels["gold"])).tolist()
    for code, label in enumerate(rows.levels["gold"]):
        right = predicted[gold == code] == code
        recall = measure(mean(right), np.unique(groups[gold == code], return_inverse=True)[1]) if len(right) else None
        classes[label] = {
            "n": len(right),
            "predicted": answers[code],
            "precision": int(right.sum()) / answers[code] if answers[code] else None,
            "recall": recall and recall.value,
            "f1": 2 * int(right.sum()) / (answers[code] + len(right)) if answers[code] + len(right) else None,
            "intervals": {"recall": list(estimate([recall])[1:])} if recall else {},
        }
    return classes


def counts(outcomes: Outcomes, column: str) -> dict[str, int]:
    sizes = {level: int(outcomes.having(column, level).sum()) for level in outcomes.levels[column]}
    return {level: size for level, size in sorted(sizes.items(), key=lambda pair: -pair[1]) if size}


def _set(record: Record, key: str, rows: Predictions) -> Summary:
    return {
        "n": len(rows.ids),
        "dropped": rows.counts["unlabelled"],
        "truncated": rows.truncated,
        **_metrics(record, key),
        "constant_prediction": rows.constant_class,
        "per_class": _per_class(rows),
        "slices": {
            name: {
                column.title: {"n": values.codes.count(code), **figures_of(record.outcomes, [column])}
                for code, column in enumerate(rows.slice_columns(key, name))
            }
            for name, values in rows.slices.items()
        },
    }


def _attack(record: Record, key: str, attack: Attack) -> Summary:
    return {
        "n": len(attack.ids),
        "label_only": attack.had_labels_only,
        **_metrics(record, key),
        "outcomes": counts(attack, "outcome"),
        "verdicts": counts(attack, "verdict") if attack.judge else None,
        "judge": attack.judge and attack.judge.model_dump(),
        "substitutes": record.generators[attack.name].substitutes,
    }


def family_figures(families: Mapping[str, Family]) -> Summary:
    return {
        family.name: {"kind": family.family_kind or "group", "n": int(family.has_edits.sum())}
        | figures_of(families, family.metric_columns(key))
        for key, family in families.items()
    }


def family_grid(families: Summary) -> Grid:
    """The weakest first, then the groups."""
    titles = {"unedited_accuracy": "Accuracy", "everyday_accuracy": "After one edit", "worst_case_accuracy": "At worst"}
    if not all("everyday_accuracy" in figures for figures in families.values()):
        titles = {"worst_case_flip_rate": "Flips at worst"}
    elif all("everyday_catch_rate" in figures for figures in families.values()):
        titles = {"everyday_catch_rate": "Caught after one edit", "worst_case_catch_rate": "Caught at worst"}
    titles["everyday_flip_rate"] = "One edit flips"
    kinds, grid = {"words": "words (apart)"}, [["Family", "Kind", "Rows", *titles.values()]]
    for name, figures in sorted(
        families.items(), key=lambda pair: (pair[1]["kind"] == "group", -pair[1]["worst_case_flip_rate"])
    ):
        kind = kinds.get(figures["kind"], figures["kind"])
        grid.append([name, kind, str(figures["n"]), *(_shown(figures, key) for key in titles)])
    return grid


def family_table(families: Summary) -> str:
    return terminal_table(family_grid(families))


def summarise(record: Record) -> Summary:
    """What `evaluate --json` prints. The attacked set also carries the figures of its attack and its pairs."""
    sets = {rows.name: _set(record, key, rows) for key, rows in record.sets.items()}
    main, agreements = sets[record.sets[record.main_key].name], record.of_type(Agreement)
    # Where two have a figure of one name, such as the flip rate, the later one's stands.
    sizes = {record.other_attack: "attacked", record.headline_attack: "attacked"}
    sizes |= {next(iter(agreements), None): "explained_pairs"} | dict.fromkeys(
        record.of_type(Transfer), "transfer_pairs"
    )
    own_kinds = Predictions | Attack | Agreement | Family
    for key in filter(
        None, [*sizes, *(key for key, rows in record.outcomes.items() if not isinstance(rows, own_kinds))]
    ):
        outcomes, figures = record.outcomes[key], _metrics(record, key)
        main["intervals"] |= figures.pop("intervals")
        main |= figures | ({sizes[key]: len(outcomes.ids)} if key in sizes else {})
        if isinstance(outcomes, Attack):
            worst = outcomes.at_worst().totals()
            main["not_attacked"] = int(outcomes.not_attacked.sum())
            main["at_worst"] = main.get("at_worst", {}) | {
                name.replace("-", "_"): worst[name] for name in worst if metrics[name].traits.needs_attack
            }
    if families := record.of_type(Family):
        main["families"] = family_figures(families)
    return {
        "model": record.base_model.model_dump(),
        "sets": sets,
        "attacks": {attack.name: _attack(record, key, attack) for key, attack in record.attacks.items()},
        "agreements": {
            key: _metrics(record, key)
            | {"top_k": {str(k.part): figures_of(record.outcomes, [k]) for k in pairs.top_k_columns(key)}}
            for key, pairs in agreements.items()
        },
        "missing": record.missing,
    }


def _shown(figures: Summary, key: str, unit: str = "percent") -> str:
    if figures[key] is None:
        return ABSENT
    interval = figures["intervals"].get(key)
    return cell(Estimate(figures[key], *interval), unit) if interval else number(figures[key], unit)


def _block(heading: str, rows: Sequence[tuple[str, str]]) -> str:
    return "\n".join([printable(heading), *(f"  {printable(title):<25} {figure}" for title, figure in rows)])


def for_terminal(record: Record, summary: Summary) -> str:
    table = ResultTable([record])
    blocks = ["\n".join(map(printable, [setting(table), *remarks(table)]))]
    for key, rows in record.sets.items():
        figures = summary["sets"][rows.name]
        heading = rows.name + ": {n:,} rows, {dropped:,} dropped, {truncated:,} truncated".format_map(figures)
        lines = [
            (title_of(name), _shown(figures, name.replace("-", "_"), metrics[name].traits.unit))
            for name in record.totals[key]
        ]
        classes = [
            [label, str(row["n"]), *(_shown(row, name) for name in ("precision", "recall", "f1"))]
            for label, row in figures["per_class"].items()
        ]
        blocks += [_block(heading, lines), terminal_table([["Class", "Rows", "Precision", "Recall", "F1"], *classes])]
        for name, levels in figures["slices"].items():
            parts = [[level, str(row["n"]), _shown(row, "accuracy")] for level, row in levels.items()]
            blocks.append(terminal_table([["Split" if name == "_part" else name, "Rows", "Accuracy"], *parts]))
    others = {key: rows for key, rows in record.outcomes.items() if not isinstance(rows, Predictions | Family)}
    for heading, columns, explanation, _ in record.model_copy(update={"outcomes": others}).sections():
        lines = [(column.title, cell(table.methods[0].estimate(column), column.unit)) for column in columns]
        blocks.append(_block(heading, lines) + (f"\n  {explanation}" if explanation == MAY_CHANGE_LABEL else ""))
    if families := summary["sets"][record.sets[record.main_key].name].get("families"):
        blocks.append(family_table(families))
    return "\n\n".join([*blocks, "Rates are in percent, with 95% intervals."])
