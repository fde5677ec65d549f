"""A fresh attack on each model, and the judge's verdicts on its flips."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Self

import numpy as np
from pydantic import BaseModel, Field

from robench.config.source import Source
from robench.engine.stage import Model, Results
from robench.evaluation.families import Family, Recheck, family_measurements, rechecked
from robench.evaluation.outcomes import Categorical, Column, Columns, Measurement, Outcomes, Section
from robench.generators.driver import LABEL_ONLY, OUTCOMES, total_tally
from robench.hashing import digest
from robench.judges import VERDICTS
from robench.metrics import Statistic, mean, ratio
from robench.registry import measurements, metrics
from robench.stages.generate import Generate, Generator, generate
from robench.stages.inputs import Inputs
from robench.stages.judge import ReadyJudge, Verdict, Verdicts, judge_flips

MOST_NOT_ATTACKED = 0.1
MAY_CHANGE_LABEL = "These edits can change the label, and then a flip is no failure. Read the valid flip rate."
WORST_CASE = "worst-case"
_NOT_ATTACKED = ("no-candidates", "out-of-queries")


class JudgeInfo(BaseModel):
    name: str
    model: str | None
    fluency_lm: str | None
    digest: str

    @classmethod
    def of(cls, judge: ReadyJudge) -> Self:
        model, fluency_lm = (checkpoint.name if checkpoint else None for checkpoint in (judge.model, judge.fluency_lm))
        return cls(name=judge.choice.name, model=model, fluency_lm=fluency_lm, digest=judge.key)

    @property
    def title(self) -> str:
        return f"{self.name} ({self.model})" if self.model else self.name


class Judged(Outcomes):
    judge: JudgeInfo | None = None

    @property
    def valid(self) -> np.ndarray:
        return self.having("verdict", "valid")

    def pairing(self, metric: str) -> str:
        is_judged = metrics[metric].traits.reads in ("verdict", "log_perplexity_ratio")
        return self.rows_digest + (self.judge.digest if self.judge and is_judged else "")


def verdict_columns(verdicts: Sequence[Verdict], judge: ReadyJudge) -> Columns:
    ratios = [verdict.log_perplexity_ratio and round(verdict.log_perplexity_ratio, 4) for verdict in verdicts]
    fluency: Columns = {"log_perplexity_ratio": ratios} if judge.fluency_lm else {}
    return {"verdict": Categorical(VERDICTS, [verdict.verdict for verdict in verdicts]), **fluency}


class Attack(Judged):
    kind: str = "attack"
    is_worst_case: bool = False
    """Whether it is the worst case for each row over several attacks."""
    keeps_label: bool = False
    """By construction. Only then is what survives it called robust accuracy."""
    candidates: int = 0
    rejections: dict[str, int] = Field(default_factory=dict)
    label_only: int = 0
    """The rows on which the model gave no score that the search could follow."""
    misled: bool = False
    """Whether the model's gradients misled the search, so that every row was searched without them too."""
    categorical = ("gold", "predicted", "outcome")

    @property
    def accuracy_metric(self) -> str:
        return "robust-accuracy" if self.keeps_label else "after-attack-accuracy"

    @property
    def flipped(self) -> np.ndarray:
        return self.having("outcome", "flipped")

    @property
    def attempted(self) -> np.ndarray:
        return ~self.having("outcome", "already-wrong")

    @property
    def had_labels_only(self) -> bool:
        """A model with scores has such rows too, as when it knows none of their words, but they are the fewer."""
        return bool(self.label_only and 2 * self.label_only > (self["queries"] > 1).sum())

    @property
    def not_attacked(self) -> np.ndarray:
        """The rows that say nothing about robustness, since the attack had no candidate or ran out of queries."""
        return np.any([self.having("outcome", outcome) for outcome in _NOT_ATTACKED], axis=0)

    def is_withheld(self, metric: str) -> bool:
        return (
            metrics[metric].traits.needs_attack and self.not_attacked.sum() > MOST_NOT_ATTACKED * self.attempted.sum()
        )

    def at_worst(self) -> Self:
        """As if each row that was not attacked had a valid flip."""
        columns = dict(self.columns)
        for column, level in {"outcome": "flipped", "verdict": "valid"}.items():
            if column in columns:
                columns[column] = np.where(self.not_attacked, self.levels[column].index(level), self[column]).tolist()
        return self.model_copy(update={"columns": columns})

    @classmethod
    def sections(cls, measured: Mapping[str, Self]) -> list[Section]:
        single = {key: attack for key, attack in measured.items() if not attack.is_worst_case}
        others = {key: attack for key, attack in single.items() if not attack.keeps_label}
        by_attack = [Column(attack.name, attack.accuracy_metric, (key,)) for key, attack in others.items()]
        sections = [Section("After-attack accuracy by attack", by_attack)] if len(others) > 1 else []
        for key, attack in measured.items():
            heading = f"Fresh attack: {attack.name}" if key in single else "Fresh attacks: the worst case for each row"
            explanation = "" if attack.keeps_label else MAY_CHANGE_LABEL
            sections.append(Section(heading, attack.metric_columns(key), explanation))
        return sections

    def remarks(self, method: str, seeds: Sequence[Self]) -> list[str]:
        remarks, rows = [], sum(len(attack.ids) for attack in seeds)
        counts = {end: sum(int(attack.having("outcome", end).sum()) for attack in seeds) for end in _NOT_ATTACKED}
        if any(counts.values()) and not self.is_worst_case:
            causes = ", ".join(f"{end} {count}" for end, count in counts.items() if count)
            is_many = any(attack.is_withheld("flip-rate") for attack in seeds)
            remarks.append(
                f"{self.name} did not really attack {sum(counts.values())} of {rows} rows of {method}"
                f"{', over all seeds' if len(seeds) > 1 else ''} ({causes}). "
                + ("That is too many for a figure." if is_many else "They count as not flipped.")
            )
        if count := sum(attack.label_only for attack in seeds if attack.had_labels_only):
            remarks.append(
                f"The model gives labels only, so {self.name}'s candidates were tried at random on {count} rows."
            )
        if any(attack.misled for attack in seeds):
            remarks.append(f"The gradients of {method} mislead the search, so the exhaustive one decided.")
        return remarks


def collect_attack(
    stage: Generate | Recheck, verdicts: Verdicts | None, source: Source, labels: list[str], results: Results
) -> Attack:
    examples, cases = stage.rows.examples, stage.cases(results)
    tally = total_tally(cases)
    columns: Columns = {
        "gold": Categorical(labels, [example.label for example in examples]),
        "predicted": Categorical(labels, [case.prediction for case in cases]),
        "outcome": Categorical(OUTCOMES, [case.outcome for case in cases]),
        "edits": [case.words_changed for case in cases],
        "words": [case.words for case in cases],
        "queries": [case.queries for case in cases],
    }
    return Attack.of(
        examples,
        source,
        columns | (verdict_columns(results[verdicts], verdicts.judge) if verdicts else {}),
        name=stage.generator.title,
        rows_digest=digest(stage.rows.identity, stage.generator.identity),
        judge=verdicts and JudgeInfo.of(verdicts.judge),
        keeps_label=stage.generator.recipe.keeps_label,
        misled=isinstance(stage, Recheck) and stage.is_misled(results),
        label_only=tally.pop(LABEL_ONLY, 0),
        candidates=tally.pop("candidates", 0),
        rejections=dict(sorted(tally.items())),
    )


def worst_case(attacks: Sequence[Attack]) -> Attack:
    """A row counts as flipped if any of the attacks flipped it. Its flip is the first valid one, or else the first."""
    first, harm = attacks[0], np.array([attack.flipped for attack in attacks], dtype=int)
    if first.judge:
        harm += [attack.valid for attack in attacks]
    columns = {
        name: np.choose(harm.argmax(axis=0), [attack[name] for attack in attacks])
        for name in first.columns
        if name != "queries"
    }
    by_none = np.all([attack.not_attacked for attack in attacks], axis=0)
    columns["outcome"] = np.where(harm.any(axis=0) | by_none, columns["outcome"], OUTCOMES.index("not-flipped"))
    shared = {name: getattr(first, name) for name in ("ids", "groups", "levels", "judge")}
    rows_digest = digest([attack.rows_digest for attack in attacks])
    return Attack.model_validate({**shared, "columns": columns, "rows_digest": rows_digest, "is_worst_case": True})


def attack_stage(inputs: Inputs, model: Model, attack: Generator, who: str) -> Generate:
    rows, goal = inputs.attacked_rows(attack), attack.usual_goal if inputs.main_source.label else "flip"
    return generate(f"{who}: attacking", model, rows, attack, stream="attack", goal=goal)


def source_of_pairs(inputs: Inputs) -> Generator:
    """The first attack that substitutes words, as in the papers, or else the first."""
    return min(inputs.attacks, key=lambda attack: attack.recipe.keeps_label)


@measurements.register("attack", outcomes=Attack, order=1)
def attacks(inputs: Inputs, model: Model, who: str) -> list[Measurement]:
    """Each of the suite's attacks, and the worst case over those that can change the label."""
    planned, collectors = [], []
    for attack in inputs.attacks:
        stage = attack_stage(inputs, model, attack, who)
        verdicts, last = judge_flips(stage, inputs.judge), rechecked(stage, inputs.suite) or stage
        collect = partial(collect_attack, last, verdicts, inputs.main_source, inputs.suite.labels)
        settings = [
            stage.rows.identity,
            attack.identity,
            last.survey.rows.identity if isinstance(last, Recheck) else verdicts and inputs.judge,
        ]
        planned.append(Measurement(f"attack:{attack.title}", [verdicts or last], collect, settings))
        if not attack.recipe.keeps_label:
            collectors.append(collect)
    if len(collectors) > 1:
        planned.append(Measurement(WORST_CASE, [], lambda results: worst_case([one(results) for one in collectors])))
    return planned


@measurements.register("family", outcomes=Family, order=2)
def families(inputs: Inputs, model: Model, who: str) -> list[Measurement]:
    """The standard test by family of edits."""
    standard = (attack_stage(inputs, model, attack, who) for attack in inputs.attacks if attack.recipe.keeps_label)
    recheck = next((rechecked(stage, inputs.suite) for stage in standard), None)
    return family_measurements(recheck.survey, inputs.main_source) if recheck else []


@metrics.register("robust-accuracy", on="attack", better="higher", needs_attack=True)
def robust_accuracy(attack: Attack) -> Statistic | None:
    """The share of rows that are right, and stay right under every combination found of edits that keep the label."""
    return mean(attack.right & ~attack.flipped) if attack.keeps_label else None


@metrics.register(
    "after-attack-accuracy", on="attack", better="higher", needs_attack=True, title="After-attack accuracy"
)
def after_attack_accuracy(attack: Attack) -> Statistic | None:
    """The same under an attack that can change the label, as papers give it. Every flip counts, valid or not."""
    return None if attack.keeps_label else mean(attack.right & ~attack.flipped)


@metrics.register("robust-catch-rate", on="attack", better="higher", reads="watched", needs_attack=True)
def robust_catch_rate(attack: Attack) -> Statistic | None:
    """Robust accuracy on the watched class: the share of its rows that no combination found gets past the model."""
    return mean(attack.right & ~attack.flipped, attack["watched"] == 1) if attack.keeps_label else None


@metrics.register("flip-rate", on="attack", better="lower", needs_attack=True)
def flip_rate(attack: Attack) -> Statistic:
    """The share of attacked rows whose prediction a fresh attack changes, right or wrong."""
    return mean(attack.flipped, attack.attempted)


@metrics.register("valid-share", on="attack", reads="verdict", title="Judged valid")
def valid_share(attack: Attack) -> Statistic:
    """The share of the flips that are model-judged to keep the label. Undecided ones do not count as valid."""
    return mean(attack.valid, attack.flipped)


@metrics.register("valid-flip-rate", on="attack", better="lower", reads="verdict", needs_attack=True)
def valid_flip_rate(attack: Attack) -> Statistic:
    """The share of attacked rows with a flip that is model-judged to keep the label."""
    return mean(attack.valid, attack.attempted)


@metrics.register("perplexity-ratio", on="attack", unit="number", reads="log_perplexity_ratio")
def perplexity_ratio(attack: Attack) -> Statistic:
    """Fluency: the perplexity of a flip's edited passages over the original ones', as a geometric mean."""
    logarithm = mean(attack["log_perplexity_ratio"])
    return logarithm._replace(formula=lambda sums: np.exp(logarithm.formula(sums)), bounds=(0, np.inf))


@metrics.register("success-rate", on="attack", better="lower", needs_attack=True)
def success_rate(attack: Attack) -> Statistic:
    """The flip rate among the rows that the model got right."""
    return mean(attack.flipped, attack.right)


@metrics.register("flip-rate-when-wrong", on="attack", better="lower", needs_attack=True)
def flip_rate_when_wrong(attack: Attack) -> Statistic | None:
    """The flip rate among the rows that the model got wrong, where a flip can land on the gold label."""
    wrong = ~attack.right & attack.attempted & ~np.isnan(attack["gold"])
    return None if attack.keeps_label and not wrong.any() else mean(attack.flipped, wrong)


@metrics.register("words-changed", on="attack", better="higher", reads="edits")
def words_changed(attack: Attack) -> Statistic:
    """The share of a row's words that a successful attack changed, by word-level edit distance."""
    return mean(ratio(attack["edits"], attack["words"]), attack.right & attack.flipped, (0, 1))


@metrics.register("queries", on="attack", better="higher", unit="count", reads="queries")
def queries(attack: Attack) -> Statistic:
    """Texts that the attack asked about, for each row that the model got right."""
    return mean(attack["queries"], attack.right, (0, np.inf))
