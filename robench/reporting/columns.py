"""The figures that a record offers, each as a column that can be read from any record of its table."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from robench.config.record import Outcomes, Record
from robench.config.suite import main_set_among
from robench.metrics.definitions import is_withheld, statistic_of, statistics
from robench.metrics.intervals import Measured, average, measure
from robench.registry import metrics

TITLES = {
    "macro-f1": "Macro-F1",
    "r3": "R3",
    "kendall-tau": "Kendall tau",
    "top-k-agreement": "Top-k agreement",
    "excluded-class-rate": "Excluded-class rate",
    "valid-share": "Judged valid",
    "transfer-valid-share": "Judged valid",
    "valid-transfer-flip-rate": "Valid transfer flip rate",
}


@dataclass(frozen=True)
class Column:
    title: str
    metric: str
    outcomes: tuple[str, ...]
    """The names of the outcomes that it reads. Several are averaged."""
    rows: Callable[[Outcomes], np.ndarray] | None = None
    k: str | None = None
    """For top-k agreement at another k than the first."""

    @property
    def unit(self) -> str:
        return metrics[self.metric].traits.get("unit", "percent")

    def read(self, record: Record) -> Measured | None:
        parts = []
        for name in self.outcomes:
            outcomes = record.outcomes.get(name)
            if outcomes and self.k:
                outcomes = outcomes.model_copy(update={"columns": {"top_k": outcomes.columns[f"top_k:{self.k}"]}})
            statistic = outcomes and statistic_of(self.metric, outcomes)
            if not outcomes or not statistic or is_withheld(self.metric, outcomes):
                return None
            parts.append(measure(statistic.within(self.rows(outcomes)) if self.rows else statistic, outcomes.groups))
        return average([part for part in parts if part]) if parts and all(parts) else None

    def rows_digests(self, record: Record) -> list[str]:
        """Equal for records that measured this figure on the same rows, and by the same judge."""
        found = [record.outcomes[name] for name in self.outcomes if name in record.outcomes]
        is_judged = metrics[self.metric].traits.get("reads") in ("verdict", "log_perplexity_ratio")
        return [each.rows_digest + each.about.get("judge", {}).get("digest", "") * is_judged for each in found]


def title_of(metric: str) -> str:
    return TITLES.get(metric, metric.replace("-", " ").capitalize())


def named(record: Record, prefix: str) -> dict[str, Outcomes]:
    return {name.removeprefix(prefix): each for name, each in record.outcomes.items() if name.startswith(prefix)}


def metric_columns(record: Record, name: str) -> list[Column]:
    recorded = record.totals.get(name, {})
    offered = statistics(record.outcomes[name]) if name in record.outcomes else {}
    return [Column(title_of(metric), metric, (name,)) for metric in offered if metric in recorded]


def top_k_columns(record: Record, name: str) -> list[Column]:
    """In order of k."""
    outcomes = record.outcomes[name]
    others = {int(k): k for column in outcomes.columns if (k := column.partition("top_k:")[2])}
    sizes = sorted({outcomes.about["k"], *others})
    return [Column(f"Top {size}", "top-k-agreement", (name,), k=others.get(size)) for size in sizes]


def agreement_headings(record: Record) -> dict[str, str]:
    found = {name: outcomes for name, outcomes in record.outcomes.items() if outcomes.kind == "agreement"}
    return {
        name: "Agreement of attributions"
        + " on the attack's pairs" * name.startswith("agreement on attack")
        + f": {name.partition(':')[2] or outcomes.about['explainer']['name']}"
        * (len(found) > 1 or outcomes.about["explainer"]["name"] != "integrated-gradients")
        for name, outcomes in found.items()
    }


def level_columns(record: Record, name: str, column: str) -> list[Column]:
    """Accuracy within each value of a categorical column."""

    def having(level: str) -> Callable[[Outcomes], np.ndarray]:
        return lambda outcomes: outcomes[column] == outcomes.levels[column].index(level)

    return [
        Column(level or "(empty)", "accuracy", (name,), having(level)) for level in record.outcomes[name].levels[column]
    ]


def category_columns(record: Record, name: str) -> list[Column]:
    """Accuracy within each category. A row can be in several, and a record may lack them."""

    def inside(column: str) -> Callable[[Outcomes], np.ndarray]:
        return lambda outcomes: outcomes[column] == 1 if column in outcomes.columns else np.zeros(len(outcomes.ids))

    columns = [column for column in record.outcomes[name].columns if column.startswith("category:")]
    return [Column(column.removeprefix("category:"), "accuracy", (name,), inside(column)) for column in columns]


def breakdowns(record: Record) -> dict[str, list[Column]]:
    """Accuracy within parts of a set, by heading."""
    found = {}
    for name, outcomes in named(record, "set:").items():
        for each in slice_names(outcomes):
            heading = f"Accuracy on {name} by {'split' if each == '_part' else 'cell' if each == 'cells' else each}"
            found[heading] = level_columns(record, f"set:{name}", f"slice:{each}")
        if columns := category_columns(record, f"set:{name}"):
            found[f"Accuracy on {name} by category"] = columns
    return found


def slice_names(outcomes: Outcomes) -> list[str]:
    return [name.removeprefix("slice:") for name in outcomes.levels if name.startswith("slice:")]


def main_outcomes(record: Record) -> str:
    """The set that was attacked. It stands first."""
    return next(iter(record.outcomes))


def headline_attack(record: Record) -> str | None:
    return (
        "worst-case"
        if "worst-case" in record.outcomes
        else next((f"attack:{n}" for n in named(record, "attack:")), None)
    )


def headline_columns(record: Record) -> list[Column]:
    attack, main = headline_attack(record), main_outcomes(record)
    # The suite's main set, which `--only` may have left out.
    inside = main_set_among({name: test["domain"] for name, test in record.settings["tests"].items()})
    outside = tuple(
        f"set:{name}"
        for name, outcomes in named(record, "set:").items()
        if outcomes.about["domain"] == "out" and name not in ("validation", inside)
    )
    columns = [Column("Robust accuracy", "robust-accuracy", (attack,))] if attack else []
    columns.append(Column(f"Accuracy, {main.removeprefix('set:')}", "accuracy", (main,)))
    beyond = [Column("Mean out of domain", "accuracy", outside)] * bool(outside)
    return columns + beyond if attack else beyond + columns


def sections(record: Record) -> dict[str, list[Column]]:
    """The detailed tables, by heading."""
    sets = named(record, "set:")
    by_metric: dict[str, list[Column]] = {}
    for name in sets:
        for column in metric_columns(record, f"set:{name}"):
            by_metric.setdefault(column.title, []).append(replace(column, title=name))
    by_metric |= breakdowns(record)
    headings = {f"attack:{name}": f"Fresh attack: {name}" for name in named(record, "attack:")}
    headings |= {
        "worst-case": "Fresh attacks: the worst case for each row",
        "transfer": "Pairs made against the base model",
    }
    if len(attacks := named(record, "attack:")) > 1:
        by_metric["Robust accuracy by attack"] = [
            Column(name, "robust-accuracy", (f"attack:{name}",)) for name in attacks
        ]
    by_metric |= {title: metric_columns(record, name) for name, title in headings.items() if name in record.outcomes}
    for name, title in agreement_headings(record).items():
        columns, by_k = metric_columns(record, name), top_k_columns(record, name)
        by_metric[title] = (
            [each for each in columns if each.metric != "top-k-agreement"] + by_k if by_k[1:] else columns
        )
    return by_metric
