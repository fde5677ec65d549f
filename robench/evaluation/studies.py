"""Case studies: the base model's counterfactuals, with predictions and attributions before and after training."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import chain, zip_longest

import numpy as np

from robench.engine.executor import Given
from robench.engine.stage import Model, Results, Stage
from robench.evaluation.transfer import PredictPairs
from robench.explainers import Question
from robench.models import seen_by
from robench.registry import Bound, explainers
from robench.stages.inputs import Inputs
from robench.stages.judge import judge_flips
from robench.text.edits import apply, locate
from robench.text.words import Fields, Span, words_within
from robench.traits import ExplainerTraits

WordScores = list[tuple[Span, float]]


class Study(Stage[WordScores]):
    """For each text: the span of each word that the model reads, with its attribution for the gold class."""

    model: Model
    texts: list[tuple[Fields, str]]
    explainer: Bound[ExplainerTraits]
    shard_rows = 20

    @property
    def size(self) -> int:
        return len(self.texts)

    def compute(self, given: Given, shard: slice) -> list[WordScores]:
        classifier, texts = given.classifier(self.model), self.texts[shard]
        questions = [
            Question(fields, self.model.labels.index(label), [word.span for word in words_within(fields, seen)])
            for (fields, label), seen in zip(texts, seen_by(classifier, [fields for fields, _ in texts]), strict=True)
        ]
        return [
            list(zip(question.spans, np.nan_to_num(attribution.scores).tolist(), strict=True))
            for question, attribution in zip(questions, self.explainer(classifier, questions), strict=True)
        ]


@dataclass
class CaseStudy:
    label: str
    verdict: str | None
    keeps_label: bool
    """By construction, or in the judge's view."""
    texts: Sequence[Fields]
    """The original and the edit, as in each of the pairs below."""
    marks: Sequence[Sequence[Span]]
    predictions: Sequence[Sequence[str]]
    """Before training, and after."""
    attributions: list[Sequence[WordScores]] = field(default_factory=list)

    @property
    def change(self) -> str:
        return change_in(self.label, *(answers[: 1 + self.keeps_label] for answers in self.predictions))


@dataclass
class CaseStudies:
    method: str
    seed: int | None = None
    explainer: str = ""
    counts: Counter[str] = field(default_factory=Counter)
    cases: Sequence[CaseStudy] = ()


def change_in(gold: str, before: Sequence[str], after: Sequence[str]) -> str:
    """Broken if a text that was right no longer is. Otherwise fixed, if one that was wrong now is right."""
    steps = {(new == gold) - (old == gold) for old, new in zip(before, after, strict=True)}
    return "broken" if -1 in steps else "fixed" if 1 in steps else "unchanged"


def case_studies(
    results: Results, inputs: Inputs, transfer: PredictPairs, method: str, seed: int | None, most: int
) -> CaseStudies:
    """Up to `most` cases, taken from the fixed, the broken and the unchanged in turn."""
    verdicts, by_change = judge_flips(transfer.pairs, inputs.judge), defaultdict(list)
    for index, (example, case, after) in enumerate(
        zip(transfer.rows.examples, results[transfer.pairs], results[transfer], strict=True)
    ):
        if after:
            verdict = results[verdicts][index].verdict if verdicts else None
            study = CaseStudy(
                label=example.label,
                verdict=verdict,
                keeps_label=transfer.pairs.generator.recipe.keeps_label or verdict == "valid",
                texts=[example.fields, apply(example.fields, case.edits)],
                marks=[[edit.span for edit in case.edits], [locate(edit.span, case.edits) for edit in case.edits]],
                predictions=[(case.prediction, case.edited_prediction), after],
            )
            by_change[study.change].append(study)
    turns = chain.from_iterable(zip_longest(*(by_change[change] for change in ("fixed", "broken", "unchanged"))))
    cases, explainer = list(filter(None, turns))[:most], inputs.suite.agreement.explainers[0].bind(explainers)
    texts = [(fields, study.label) for study in cases for fields in study.texts]
    for when, model in (("before", inputs.base), ("after", transfer.model)) if cases else ():
        scores = results[
            Study(title=f"Explaining {len(cases)} cases {when} training", model=model, texts=texts, explainer=explainer)
        ]
        for number, study in enumerate(cases):
            study.attributions.append(scores[2 * number : 2 * number + 2])
    return CaseStudies(
        method, seed, explainer.name, Counter({change: len(studies) for change, studies in by_change.items()}), cases
    )
