"""The stage that judges flips, by a model that is neither the victim nor one that a generator consulted."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from robench import registry
from robench.config.base import Choice, portable
from robench.config.suite import Suite, is_english
from robench.data.labels import label_key
from robench.data.rows import Example
from robench.engine.executor import Given
from robench.engine.stage import MODEL_CODE, Results
from robench.errors import InputError, listing
from robench.generators.parts import Recipe
from robench.generators.proposers import MISSPELLINGS
from robench.hashing import digest
from robench.judges import Judge, Pair, verdict_of
from robench.judges.inference import CLASSES, MODELS
from robench.models.backends import open_classifier
from robench.models.checkpoints import Checkpoint, class_names, share_weights
from robench.stages.generate import Generate
from robench.stages.predict import RowStage
from robench.text.edits import changed_passages
lazy from robench.models.language_model import FluencyModel


@dataclass(frozen=True)
class ReadyJudge:
    choice: Choice
    judge: Judge
    model: Checkpoint | None
    fluency_lm: Checkpoint | None

    @property
    def key(self) -> str:
        version = registry.judges[self.choice.name].plugin_version
        choice = self.choice if version else portable(self.choice)  # a built-in one's model counts by its content
        return digest(choice, self.model, self.fluency_lm, version)


class Verdict(NamedTuple):
    verdict: str = "unjudged"
    log_perplexity_ratio: float | None = None
    """Of the edit's perplexity over the original's."""


class Verdicts(RowStage[Verdict]):
    pairs: Generate
    judge: ReadyJudge
    every_edit: bool = False
    """Whether edits that did not flip are judged too."""
    kind = "judge"
    passes_a_row = 5
    code = (*MODEL_CODE, "judges/*.py", "models/language_model.py", "generators/driver.py")

    @property
    def size(self) -> int:
        return self.pairs.size

    def examples(self, results: Results) -> Sequence[Example]:
        return self.pairs.examples(results)

    def compute_rows(self, given: Given, examples: Sequence[Example], shard: slice) -> list[Verdict]:
        cases, ready = self.pairs.cases(given)[shard], self.judge
        flips = {
            index: Pair(example.fields, case.edits, example.label)
            for index, (example, case) in enumerate(zip(examples, cases, strict=True))
            if case.flipped or (self.every_edit and case.edits)
        }
        if not flips:
            return [Verdict()] * len(cases)
        model = given.helper(open_classifier, ready.model) if ready.model else None
        answers = list(ready.judge.decide(model, list(flips.values())))  # type: ignore[arg-type]
        if len(answers) != len(flips) or not all(isinstance(answer, bool | np.bool_ | None) for answer in answers):
            raise InputError(f"The judge {ready.choice.name} must answer True, False or None for each pair.")
        ratios: list[float | None] = [None] * len(flips)
        if ready.fluency_lm:
            passages = [changed_passages(pair.original, pair.edits) for pair in flips.values()]
            ratios = given.helper(FluencyModel, ready.fluency_lm).log_perplexity_ratios(passages)
        verdicts = dict(zip(flips, map(Verdict, map(verdict_of, answers), ratios, strict=True), strict=True))
        return [verdicts.get(index, Verdict()) for index in range(len(cases))]


def judge_flips(pairs: Generate, judge: ReadyJudge | None, every_edit: bool = False) -> Verdicts | None:
    if not judge or pairs.generator.recipe.keeps_label:
        return None
    return Verdicts(title=f"Judging: {pairs.title}", rows=pairs.rows, pairs=pairs, judge=judge, every_edit=every_edit)


def require_classes(model: Checkpoint, wanted: Sequence[str], user: str) -> None:
    classes = [label_key(name) for name in class_names(model)]
    if not set(wanted) <= set(classes):
        raise InputError(f"{user} needs the classes {listing(wanted)}, and {model.name} has {listing(classes)}.")


def _is_inference(suite: Suite) -> bool:
    return len(suite.fields) == 2 and set(suite.labels) == set(CLASSES)


def chosen_judge(suite: Suite) -> Choice | None:
    """What `auto` means for this suite. The default model knows only English."""
    if not suite.judge or suite.judge.name != "auto":
        return suite.judge
    if not is_english(suite.language) and not suite.judge.parameters:
        return None
    return Choice(name="nli" if _is_inference(suite) else "entailment", **suite.judge.parameters)


def _default_models(choice: Choice, attacks: Sequence[Recipe]) -> Sequence[str]:
    """The first takes a misspelling for a change of meaning, and the second does not."""
    misspells = any(MISSPELLINGS in recipe.sources for recipe in attacks)
    return MODELS[::-1] if misspells and choice.name == "entailment" else MODELS


def prepare_judge(
    suite: Suite, attacks: Sequence[Recipe], find: Callable[[str], Checkpoint], involved: Sequence[Checkpoint]
) -> ReadyJudge | None:
    """`involved` holds the victim and every model that a generator consults."""
    if not (asked := chosen_judge(suite)):
        return None
    choice = asked.resolved(registry.judges)
    judge = choice.bind(registry.judges)()
    if not isinstance(judge, Judge):
        raise InputError(f"The judge {choice.name} must return a robench.judges.Judge.")
    if judge.for_inference and not _is_inference(suite):
        raise InputError(f"The judge {choice.name} needs pairs labelled {listing(CLASSES)}. Use judge=entailment.")
    model = None
    if judge.model:
        is_default = judge.model == MODELS[0] and "model" not in asked.parameters
        names = _default_models(choice, attacks) if is_default else [judge.model]
        model = next(
            (named for named in map(find, names) if not any(share_weights(named, other) for other in involved)), None
        )
        if not model:
            raise InputError(
                f"The judge's model {judge.model} is the victim, or one that a generator consults, so its verdicts "
                "would mean nothing. Give another with --set judge.model=NAME."
            )
        require_classes(model, judge.classes, f"The judge {choice.name}")
    return ReadyJudge(choice, judge, model, find(suite.fluency_lm) if suite.fluency_lm else None)
