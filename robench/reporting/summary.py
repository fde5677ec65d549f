"""One record's figures as plain data and as terminal tables."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from robench.config.record import Outcomes, Record
from robench.metrics.definitions import as_if_flipped, constant_class, not_attacked, totals
from robench.metrics.intervals import Estimate, estimate
from robench.registry import metrics
from robench.reporting import grids
from robench.reporting.columns import (
    Column,
    agreement_headings,
    headline_attack,
    level_columns,
    main_outcomes,
    metric_columns,
    named,
    slice_names,
    title_of,
    top_k_columns,
)
from robench.reporting.formats import ABSENT, cell, number, printable, terminal_table
from robench.reporting.standings import Standings


def _figures(record: Record, columns: list[Column]) -> dict[str, Any]:
    measured = {column.metric.replace("-", "_"): column.read(record) for column in columns}
    found = {name: each and estimate([each]) for name, each in measured.items()}
    return {
        **{name: each and each.value for name, each in found.items()},
        "intervals": {name: [each.low, each.high] for name, each in found.items() if each},
    }


def _by_level(record: Record, name: str, column: str) -> dict[str, Any]:
    sizes = Counter(record.outcomes[name].columns[column])
    columns = level_columns(record, name, column)
    return {each.title: {"n": sizes[code], **_figures(record, [each])} for code, each in enumerate(columns)}


def _per_class(record: Record, name: str) -> dict[str, Any]:
    outcomes, found = record.outcomes[name], {}
    for code, (label, figures) in enumerate(_by_level(record, name, "gold").items()):
        predicted = outcomes["predicted"] == code
        right = int((predicted & (outcomes["gold"] == code)).sum())
        total = int(predicted.sum()) + figures["n"]
        found[label] = {
            "n": figures["n"],
            "predicted": int(predicted.sum()),
            "precision": right / int(predicted.sum()) if predicted.any() else None,
            "recall": figures["accuracy"],
            "f1": 2 * right / total if total else None,
            "intervals": {"recall": figures["intervals"]["accuracy"]} if figures["n"] else {},
        }
    return found


def _counts(outcomes: Outcomes, column: str) -> dict[str, int]:
    return dict(Counter(np.array(outcomes.levels[column])[outcomes[column].astype(int)].tolist()))


def summarise(record: Record) -> dict[str, Any]:
    """What `evaluate --json` prints. The attacked set also carries the figures of its attack and its pairs."""
    sets = {
        name: {
            "n": len(outcomes.ids),
            "dropped": outcomes.about["unlabelled"],
            "truncated": outcomes.about["truncated"],
            **_figures(record, metric_columns(record, f"set:{name}")),
            "constant_prediction": constant_class(outcomes),
            "per_class": _per_class(record, f"set:{name}"),
            "slices": {each: _by_level(record, f"set:{name}", f"slice:{each}") for each in slice_names(outcomes)},
        }
        for name, outcomes in named(record, "set:").items()
    }
    main = sets[main_outcomes(record).removeprefix("set:")]
    for name in filter(record.outcomes.__contains__, (headline_attack(record) or "", "transfer", "agreement")):
        figures = _figures(record, metric_columns(record, name))
        main["intervals"] |= figures.pop("intervals")
        size = {"transfer": "transfer_pairs", "agreement": "explained_pairs"}.get(name, "attacked")
        main |= {size: len(record.outcomes[name].ids), **figures}
    if attack := headline_attack(record):
        worst = totals(as_if_flipped(record.outcomes[attack]))
        rates = [name for name in worst if metrics[name].traits.get("needs_attack")]
        main["not_attacked"] = int(not_attacked(record.outcomes[attack]).sum())
        main["at_worst"] = {name.replace("-", "_"): worst[name] for name in rates}
    attacks = {
        title: {
            "n": len(outcomes.ids),
            "label_only": "label_only" in outcomes.about,
            **_figures(record, metric_columns(record, f"attack:{title}")),
            "outcomes": _counts(outcomes, "outcome"),
            "verdicts": _counts(outcomes, "verdict") if "verdict" in outcomes.columns else None,
            "judge": outcomes.about.get("judge"),
            "substitutes": record.substitutes.get(title, []),
        }
        for title, outcomes in named(record, "attack:").items()
    }
    agreements = {
        name: {
            **_figures(record, metric_columns(record, name)),
            "top_k": {
                each.title.removeprefix("Top "): _figures(record, [each]) for each in top_k_columns(record, name)
            },
        }
        for name in agreement_headings(record)
    }
    return {
        "model": record.base_model,
        "sets": sets,
        "attacks": attacks,
        "agreements": agreements,
        "missing": record.missing,
    }


def _shown(figures: Mapping[str, Any], key: str, unit: str = "percent") -> str:
    if figures.get(key) is None:
        return ABSENT if key in figures else ""
    interval = figures["intervals"].get(key)
    return cell(Estimate(figures[key], *interval), unit) if interval else number(figures[key], unit)


def for_terminal(record: Record) -> str:
    summary, standings = summarise(record), Standings([record])
    blocks = ["\n".join(map(printable, [grids.setting(standings), *grids.remarks(standings)]))]
    for name, figures in summary["sets"].items():
        lines = [printable(name) + ": {n:,} rows, {dropped:,} dropped, {truncated:,} truncated".format_map(figures)]
        lines += _metric_lines(figures, "predictions")
        grid = [["Class", "Rows", "Precision", "Recall", "F1"]]
        grid += [
            [label, str(each["n"]), *(_shown(each, key) for key in ("precision", "recall", "f1"))]
            for label, each in figures["per_class"].items()
        ]
        blocks += ["\n".join(lines), terminal_table(grid)]
        for column, levels in figures["slices"].items():
            rows = [[level, str(each["n"]), _shown(each, "accuracy")] for level, each in levels.items()]
            blocks.append(terminal_table([["Split" if column == "_part" else column, "Rows", "Accuracy"], *rows]))
    for title, figures in summary["attacks"].items():
        blocks.append("\n".join([f"Attack {printable(title)}: {figures['n']} rows", *_metric_lines(figures, "attack")]))
    main = next(iter(summary["sets"].values()))
    extras = {"worst-case": "The worst case for each row", "transfer": "Pairs made against this model"}
    for name, heading in extras.items():
        if name in record.outcomes:
            blocks.append("\n".join([heading, *_metric_lines(main, record.outcomes[name].kind)]))
    for name, heading in agreement_headings(record).items():
        figures = summary["agreements"][name]
        by_k = [f"  {'Top ' + k:<26}{_shown(each, 'top_k_agreement')}" for k, each in figures["top_k"].items()]
        blocks.append("\n".join([printable(heading), *_metric_lines(figures, "agreement"), *by_k * (len(by_k) > 1)]))
    return "\n\n".join([*blocks, "Rates are in percent, with 95% intervals."])


def _metric_lines(figures: Mapping[str, Any], kind: str) -> list[str]:
    return [
        f"  {title_of(name):<26}{_shown(figures, key, metric.traits.get('unit', 'percent'))}"
        for name, metric in metrics.all().items()
        if metric.traits.get("on", "predictions") == kind and (key := name.replace("-", "_")) in figures
    ]
