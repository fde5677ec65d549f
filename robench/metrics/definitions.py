"""The built-in metrics. `on` is the kind of outcomes that one reads, `better` the way that it improves."""

import numpy as np

from robench.config.record import Outcomes
from robench.metrics import Statistic, mean, ratio
from robench.registry import metrics

MOST_NOT_ATTACKED = 0.1


def _right(outcomes: Outcomes) -> np.ndarray:
    return outcomes["predicted"] == outcomes["gold"]


def _class_counts(outcomes: Outcomes) -> np.ndarray:
    """For each class: right, predicted and true, as indicators."""
    classes = np.arange(len(outcomes.levels["gold"]))
    predicted, true = outcomes["predicted"][:, None] == classes, outcomes["gold"][:, None] == classes
    return np.hstack([predicted & true, predicted, true]).astype(float)


def _having(outcomes: Outcomes, column: str, level: str) -> np.ndarray:
    return np.array(outcomes.levels[column])[outcomes[column].astype(int)] == level


def ended_in(outcomes: Outcomes, outcome: str) -> np.ndarray:
    return _having(outcomes, "outcome", outcome)


def _valid(outcomes: Outcomes) -> np.ndarray:
    return _having(outcomes, "verdict", "valid")


@metrics.register("accuracy", on="predictions", better="higher")
def accuracy(outcomes: Outcomes) -> Statistic:
    """The share of rows that the model gets right."""
    return mean(_right(outcomes))


@metrics.register("macro-f1", on="predictions", better="higher")
def macro_f1(outcomes: Outcomes) -> Statistic:
    """The mean F1 of the classes that occur among the gold labels."""
    occurs = np.isin(np.arange(len(outcomes.levels["gold"])), outcomes["gold"])

    def formula(sums: np.ndarray) -> np.ndarray:
        right, predicted, true = np.split(sums, 3, axis=-1)
        return ratio(2 * right, predicted + true)[..., occurs].mean(axis=-1)

    # One more row each way counts for most in the rarest class, which weighs as much as any other.
    sizes = np.bincount(outcomes["gold"].astype(int), minlength=len(occurs))[occurs]
    rarity = (sizes.sum() + 2) / (len(sizes) * (sizes.min() + 2))
    return Statistic(_class_counts(outcomes), formula, from_counts=max(rarity**2, 1))


@metrics.register("r3", on="predictions", better="higher", unit="number", on_request=True)
def r3(outcomes: Outcomes) -> Statistic:
    """The Matthews correlation for any number of classes, GLUE's score for its diagnostics."""

    def formula(sums: np.ndarray) -> np.ndarray:
        right, predicted, true = np.split(sums, 3, axis=-1)
        size = true.sum(axis=-1)
        spread = (size**2 - (predicted**2).sum(axis=-1)) * (size**2 - (true**2).sum(axis=-1))
        return ratio(right.sum(axis=-1) * size - (predicted * true).sum(axis=-1), np.sqrt(spread))

    return Statistic(_class_counts(outcomes), formula, (-1, 1))


@metrics.register("excluded-class-rate", on="predictions", better="lower", reads="excluded")
def excluded_class_rate(outcomes: Outcomes) -> Statistic:
    """How often the model's first choice is a class that the set lacks, such as neutral on IMDB."""
    return mean(outcomes["excluded"] == 1)


def answer_rate(outcomes: Outcomes, label: str) -> Statistic:
    return mean(_having(outcomes, "predicted", label))


@metrics.register("entailment-rate", on="predictions", on_request=True)
def entailment_rate(outcomes: Outcomes) -> Statistic | None:
    """How often the model answers entailment, which is what the planted backdoor asks for."""
    return answer_rate(outcomes, "entailment") if "entailment" in outcomes.levels["predicted"] else None


@metrics.register("contrast-consistency", on="predictions", better="higher")
def contrast_consistency(outcomes: Outcomes) -> Statistic | None:
    """The share of pairs in which the model gets both rows right."""
    if not outcomes.about.get("paired"):
        return None
    groups = np.array(outcomes.groups)
    first_of_pair = np.isin(np.arange(len(groups)), np.unique(groups, return_index=True)[1])
    return mean(~np.isin(groups, groups[~_right(outcomes)]), first_of_pair)


@metrics.register("robust-accuracy", on="attack", better="higher", needs_attack=True)
def robust_accuracy(outcomes: Outcomes) -> Statistic:
    """The share of all attacked rows that the model gets right and keeps right: its after-attack accuracy."""
    return mean(_right(outcomes) & ~ended_in(outcomes, "flipped"))


@metrics.register("flip-rate", on="attack", better="lower", needs_attack=True)
def flip_rate(outcomes: Outcomes) -> Statistic:
    """The share of attacked rows whose prediction a fresh attack changes, right or wrong."""
    return mean(ended_in(outcomes, "flipped"))


@metrics.register("valid-share", on="attack", reads="verdict")
def valid_share(outcomes: Outcomes) -> Statistic:
    """The share of the flips that are model-judged to keep the label. Undecided ones do not count as valid."""
    return mean(_valid(outcomes), ended_in(outcomes, "flipped"))


@metrics.register("valid-flip-rate", on="attack", better="lower", reads="verdict", needs_attack=True)
def valid_flip_rate(outcomes: Outcomes) -> Statistic:
    """The share of attacked rows with a flip that is model-judged to keep the label."""
    return mean(_valid(outcomes))


@metrics.register("perplexity-ratio", on="attack", unit="number", reads="log_perplexity_ratio")
def perplexity_ratio(outcomes: Outcomes) -> Statistic:
    """Fluency: the perplexity of a flip's edited passages over the original ones', as a geometric mean."""
    logarithm = mean(outcomes["log_perplexity_ratio"])
    return logarithm._replace(formula=lambda sums: np.exp(logarithm.formula(sums)), bounds=(0, np.inf))


@metrics.register("success-rate", on="attack", better="lower", needs_attack=True)
def success_rate(outcomes: Outcomes) -> Statistic:
    """The flip rate among the rows that the model got right."""
    return mean(ended_in(outcomes, "flipped"), _right(outcomes))


@metrics.register("flip-rate-when-wrong", on="attack", better="lower", needs_attack=True)
def flip_rate_when_wrong(outcomes: Outcomes) -> Statistic:
    """The flip rate among the rows that the model got wrong, where a flip can land on the gold label."""
    return mean(ended_in(outcomes, "flipped"), ~_right(outcomes))


@metrics.register("words-changed", on="attack", better="higher", reads="edits")
def words_changed(outcomes: Outcomes) -> Statistic:
    """The share of a row's words that a successful attack changed, by word-level edit distance."""
    share = ratio(outcomes["edits"], outcomes["words"])
    return mean(share, _right(outcomes) & ended_in(outcomes, "flipped"), (0, 1))


@metrics.register("queries", on="attack", better="higher", unit="count", reads="queries")
def queries(outcomes: Outcomes) -> Statistic:
    """Texts that the attack asked about, for each row that the model got right."""
    return mean(outcomes["queries"], _right(outcomes), (0, np.inf))


@metrics.register("transfer-flip-rate", on="transfer", better="lower")
def transfer_flip_rate(outcomes: Outcomes) -> Statistic:
    """How often the prediction differs within pairs that were made against the base model."""
    return mean(outcomes["predicted"] != outcomes["predicted_on_edit"])


@metrics.register("transfer-valid-share", on="transfer", reads="verdict")
def transfer_valid_share(outcomes: Outcomes) -> Statistic:
    """The share of those flips that are model-judged to keep the label."""
    return mean(_valid(outcomes), outcomes["predicted"] != outcomes["predicted_on_edit"])


@metrics.register("valid-transfer-flip-rate", on="transfer", better="lower", reads="verdict")
def valid_transfer_flip_rate(outcomes: Outcomes) -> Statistic:
    """The share of those pairs that flip and are model-judged to keep the label."""
    return mean(_valid(outcomes) & (outcomes["predicted"] != outcomes["predicted_on_edit"]))


@metrics.register("counterfactual-accuracy", on="transfer", better="higher")
def counterfactual_accuracy(outcomes: Outcomes) -> Statistic:
    """Accuracy on the edits that were made against the base model, with the original's label as gold."""
    return mean(outcomes["predicted_on_edit"] == outcomes["gold"])


@metrics.register("kendall-tau", on="agreement", better="higher", unit="number")
def kendall_tau(outcomes: Outcomes) -> Statistic:
    """Rank correlation (tau-b) between the word attributions of a text and of its substituted copy."""
    return mean(outcomes["tau"], bounds=(-1, 1))


@metrics.register("top-k-agreement", on="agreement", better="higher")
def top_k_agreement(outcomes: Outcomes) -> Statistic:
    """The share of the k most important positions that a text and its substituted copy have in common."""
    return mean(outcomes["top_k"], bounds=(0, 1))


def not_attacked(outcomes: Outcomes) -> np.ndarray:
    """The rows that say nothing about robustness, since the attack had no candidate or ran out of queries."""
    return ended_in(outcomes, "no-candidates") | ended_in(outcomes, "out-of-queries")


def is_withheld(name: str, outcomes: Outcomes) -> bool:
    """A rate over attacked rows has no figure if many of them were not really attacked."""
    is_rate = outcomes.kind == "attack" and metrics[name].traits.get("needs_attack", False)
    return is_rate and not_attacked(outcomes).mean() > MOST_NOT_ATTACKED


def as_if_flipped(outcomes: Outcomes) -> Outcomes:
    """The worst that the rows which were not attacked could hold."""
    columns = dict(outcomes.columns)
    for column, level in {"outcome": "flipped", "verdict": "valid"}.items():
        if column in columns:
            columns[column] = np.where(
                not_attacked(outcomes), outcomes.levels[column].index(level), outcomes[column].astype(int)
            ).tolist()
    return outcomes.model_copy(update={"columns": columns})


def statistic_of(name: str, outcomes: Outcomes) -> Statistic | None:
    """None where the outcomes lack the column that the metric `reads`."""
    metric = metrics[name]
    return metric.function(outcomes) if metric.traits.get("reads") in (None, *outcomes.columns) else None


def statistics(outcomes: Outcomes) -> dict[str, Statistic]:
    """Every registered metric that applies to these outcomes."""
    found = {
        name: statistic_of(name, outcomes)
        for name, metric in metrics.all().items()
        if metric.traits.get("on", "predictions") == outcomes.kind
        and (not metric.traits.get("on_request") or name in outcomes.about.get("report", []))
    }
    return {name: statistic for name, statistic in found.items() if statistic is not None}


def totals(outcomes: Outcomes) -> dict[str, float | None]:
    values = {name: statistic.value for name, statistic in statistics(outcomes).items()}
    return {
        name: None if value is None or is_withheld(name, outcomes) else round(value, 6)
        for name, value in values.items()
    }


def constant_class(outcomes: Outcomes) -> str | None:
    """The class that the model gives to 95% of all rows, and of the rows of the other classes, if there is one."""
    for index, name in enumerate(outcomes.levels["gold"]):
        chosen, others = outcomes["predicted"] == index, outcomes["gold"] != index
        if others.any() and chosen.mean() >= 0.95 and chosen[others].mean() >= 0.95:
            return name
    return None
