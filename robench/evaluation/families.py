"""The standard test by family. It uses no gradient, so it also checks the search that does."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple, Self

import numpy as np

from robench.config.source import Source
from robench.config.suite import Suite
from robench.data.draws import draw
from robench.data.rows import Example
from robench.engine.executor import Given
from robench.engine.stage import Model, Results
from robench.errors import InputError
from robench.evaluation.outcomes import Column, Columns, Measurement, Outcomes, Section, title_of
from robench.generators import Recipe, Search, Steps, Task
from robench.generators.driver import Case, Models, run_searches
from robench.generators.searches import standard
from robench.hashing import digest
from robench.metrics import Statistic, mean
from robench.perturbations.neighbourhood import edits_version, families_for
from robench.registry import metrics, perturbations
from robench.stages.generate import Generate, Generator
from robench.stages.predict import RowStage
from robench.text.edits import Draft
from robench.text.lexicons import lexicon

UNSEEN = "unseen"
MOST_MISSED = 0.03
"""The share of the rows that only the search without gradients may flip, before it is a sign of a false gain."""
_TRIES = 3
"""For each further edit within one family."""
_HARMLESS = 0.97
"""Edits are not combined where none alone takes the margin under this share."""


class Found(NamedTuple):
    """Of one family on one row."""

    edits: int
    right: int
    changed: int
    """Of those single edits, how many get the gold label, and how many another answer than the original."""
    flip: Draft
    """The first found, of one edit or several."""
    answer: str = ""
    """The model's, after it."""


class Surveyed(NamedTuple):
    case: Case
    families: dict[str, Found]


class Survey(RowStage[Surveyed]):
    """Score every single edit, and combine the worst within each group of families, and within all."""

    attack: Generate
    groups: dict[str, list[str]]
    edits: str
    """The version of the families, and of the lexicon that they use."""
    shard_rows = 50
    passes_a_row = 70
    code = Generate.code

    @property
    def asked(self) -> Model:
        return self.attack.model

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> list[Surveyed]:
        classifier, generator = given.classifier(self.attack.model), self.attack.generator
        texts = [example.fields for example in examples[:8]]
        if not np.allclose(classifier.logits(texts), classifier.logits(texts), atol=1e-3):
            raise InputError("The model answers one text in two ways, so no test of it holds. Turn off its randomness.")
        gold = iter(example.label for example in examples)
        found: list[dict[str, Found]] = []

        def run(task: Task) -> Steps[Draft]:
            label, most = next(gold), min(generator.recipe.search.most_edits, task.max_edits)
            found.append(own := {})
            everything = standard.candidates(task, [name for name in self.groups if name in perturbations.all()])
            scored = dict(zip(everything, (yield from task.probe([one.edits for one in everything])), strict=True))
            for name, families in self.groups.items():
                if members := [candidate for candidate in everything if candidate.family in families]:
                    answers = [task.classes[scored[member].winner] for member in members]
                    has_effect = min(scored[member].margin for member in members) < _HARMLESS * task.start.margin
                    edits = most if has_effect or task.is_flat else 1
                    worst = yield from standard.greedy(task, members, edits, _TRIES, set(families) <= counted)
                    changed = sum(scored[member].flipped for member in members)
                    flip = worst.draft if worst.flipped else ()
                    own[name] = Found(len(members), answers.count(label), changed, flip, task.classes[worst.winner])
            if not task.best.flipped and (members := [one for one in everything if one.family in counted]):
                yield from standard.greedy(task, members, most, 2 * _TRIES)
            return task.best.draft

        counted = set(generator.recipe.search.families)
        recipe, models = (
            Recipe(Search(run, families=tuple(counted))),
            Models(classifier, lexicon(generator.lexicon_name)),
        )
        limits = generator.limits._replace(max_queries=10**6)  # the neighbourhood bounds them
        cases = run_searches(examples, recipe, models, limits, "flip", None, given.advance)
        return list(map(Surveyed, cases, found, strict=True))


class Recheck(RowStage[Case]):
    """The attack's cases with the survey's flips. If it missed many, the exhaustive search decides on all rows."""

    survey: Survey
    code = Generate.code

    @property
    def generator(self) -> Generator:
        return self.survey.attack.generator

    def _missed(self, results: Results) -> dict[str, Case]:
        attacked = dict(zip(self.ids(results), results[self.survey.attack], strict=True))
        surveyed = zip(self.survey.ids(results), results[self.survey], strict=True)
        return {row: case for row, (case, _) in surveyed if case.flipped and _survived(attacked[row])}

    def is_misled(self, results: Results) -> bool:
        return len(self._missed(results)) > max(MOST_MISSED * self.survey.size, 2)

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> list[Case]:
        attack, missed = self.survey.attack, self._missed(given)
        cases = [missed.get(row.id, case) for row, case in zip(examples, given[attack][shard], strict=True)]
        if self.is_misled(given) and (again := [index for index, case in enumerate(cases) if _survived(case)]):
            usual = self.generator.recipe.search
            search = standard.worst_case(usual.families, usual.most_edits, exhaustive=True)
            stronger = replace(attack, generator=replace(self.generator, recipe=Recipe(search)))
            for index, case in zip(
                again, stronger.compute_rows(given, [examples[i] for i in again], shard), strict=True
            ):
                cases[index] = case if case.flipped else cases[index]
        return cases

    def cases(self, results: Results) -> list[Case]:
        self.survey.attack.cases(results)  # for its check
        return results[self]


def _survived(case: Case) -> bool:
    return case.outcome not in ("flipped", "already-wrong")


def rechecked(attack: Generate, suite: Suite) -> Recheck | None:
    settings, counted = attack.generator.choice.parameters, attack.generator.recipe.search.families
    if attack.generator.choice.name != "standard" or not suite.attack.family_rows:
        return None
    allowed = families_for(list(map(str, settings["without"])), bool(settings["english"]))  # type: ignore[call-overload]
    apart = [name for name in allowed if name not in counted and suite.lexicon == "nltk"]
    groups = {name: [name] for name in (*counted, *apart)}
    for kind in ("everyday", "deliberate"):
        groups[kind] = [name for name in counted if perturbations[name].traits.kind == kind]
    groups[UNSEEN] = [name for name in counted if perturbations[name].traits.held_out]
    resources = lexicon("nltk").require({need for name in apart for need in perturbations[name].traits.needs})
    rows = draw(
        attack.rows, suite.attack.family_rows, suite.sources[suite.main_set].model_copy(update=_PLAIN), "families"
    )
    title, version = f"{attack.title.partition(': ')[0]}: scoring every edit ({len(rows):,} rows)", edits_version(apart)
    survey = Survey(title=title, rows=rows, attack=attack, groups=groups, edits=digest(version, resources))
    return Recheck(title=f"Checking: {attack.title}", rows=attack.rows, survey=survey)


_PLAIN = {"paired": False, "stratify": []}


class Family(Outcomes):
    """Rows without an edit of the family have no values."""

    kind: str = "family"
    family_kind: str | None
    """None for a group of families."""

    @property
    def has_edits(self) -> np.ndarray:
        return self["edits"] > 0

    @classmethod
    def sections(cls, measured: Mapping[str, Self]) -> list[Section]:
        shown = ["worst-case-accuracy", "everyday-accuracy", "everyday-flip-rate"]
        if any("watched" in family.columns for family in measured.values()):
            shown += ["everyday-catch-rate", "worst-case-catch-rate"]
        return [
            Section(
                f"{title_of(metric)} by family",
                [Column(family.name, metric, (key,)) for key, family in measured.items()],
                f"{metrics[metric].summary} Each family counts the rows that it can edit.",
            )
            for metric in shown
        ]


def _collect(survey: Survey, name: str, source: Source, results: Results) -> Family | None:
    found = [row.families.get(name, Found(0, 0, 0, ())) for row in results[survey]]
    columns: Columns = {"edits": [row.edits for row in found], "changed": [row.changed for row in found]}
    columns["flipped"] = [bool(row.flip) for row in found]
    if survey.rows.examples[0].label:
        columns["right"] = [row.right for row in found]
        answers = zip(survey.rows.examples, results[survey], strict=True)
        columns["right_unedited"] = [example.label == row.case.prediction for example, row in answers]
    kind = perturbations[name].traits.kind if name in perturbations.all() else None
    about = {
        "name": name,
        "family_kind": kind,
        "rows_digest": digest(survey.rows.identity, survey.attack.generator.identity, survey.edits),
    }
    return Family.of(survey.rows.examples, source, columns, **about) if any(columns["edits"]) else None


def family_measurements(survey: Survey, source: Source) -> list[Measurement]:
    return [Measurement(f"family:{name}", [survey], partial(_collect, survey, name, source)) for name in survey.groups]


def _share_of_edits(family: Family, column: str) -> Statistic:
    shares = mean(family[column] / family["edits"].clip(min=1), family.has_edits, (0, 1))
    return shares._replace(from_counts=1)


@metrics.register("unedited-accuracy", on="family", better="higher", reads="right")
def unedited_accuracy(family: Family) -> Statistic:
    """Accuracy on the rows that a family can edit, as they are."""
    return mean(family["right_unedited"] == 1, family.has_edits)


@metrics.register("everyday-accuracy", on="family", better="higher", reads="right")
def everyday_accuracy(family: Family) -> Statistic:
    """Accuracy after one edit at random: the mean over a row's single edits."""
    return _share_of_edits(family, "right")


@metrics.register("worst-case-accuracy", on="family", better="higher", reads="right", title="Worst-case accuracy")
def worst_case_accuracy(family: Family) -> Statistic:
    """The share of rows that stay right under each single edit, and each combination found."""
    return mean((family["right_unedited"] == 1) & (family["flipped"] == 0), family.has_edits)


@metrics.register("everyday-catch-rate", on="family", better="higher", reads="watched")
def everyday_catch_rate(family: Family) -> Statistic:
    """The share of the watched class's rows that are caught after one edit at random."""
    return everyday_accuracy(family).within(family["watched"] == 1)


@metrics.register("worst-case-catch-rate", on="family", better="higher", reads="watched", title="Worst-case catch rate")
def worst_case_catch_rate(family: Family) -> Statistic:
    """The share of the watched class's rows that are caught under each single edit, and each combination found."""
    return worst_case_accuracy(family).within(family["watched"] == 1)


@metrics.register("everyday-flip-rate", on="family", better="lower")
def everyday_flip_rate(family: Family) -> Statistic:
    """How often one edit at random changes the answer."""
    return _share_of_edits(family, "changed")


@metrics.register("worst-case-flip-rate", on="family", better="lower", title="Worst-case flip rate")
def worst_case_flip_rate(family: Family) -> Statistic:
    """The share of rows whose answer some edit, or some combination found, changes."""
    return mean(family["flipped"] == 1, family.has_edits)
