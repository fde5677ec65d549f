"""Advance many searches together, and answer their requests in full batches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from robench.data.rows import Example
from robench.errors import InputError
from robench.explainers import Question
from robench.generators.parts import Recipe
from robench.generators.requests import Attribute, Embed, Fill, Gradient, Infer, Request, Score, Write
from robench.generators.searches.greedy import ranked_greedy
from robench.generators.searches.label_only import label_only
from robench.generators.task import Limits, OutOfQueries, Steps, Task, steps
from robench.hashing import digest, random_stream
from robench.models.function import FunctionClassifier
from robench.registry import explainers
from robench.text.edits import Draft, apply, words_changed
from robench.text.lexicons import Lexicon
from robench.text.words import whole

Goal = Literal["flip", "miss"]
"""Change the prediction, or miss the gold label."""
OUTCOMES = ("flipped", "not-flipped", "no-candidates", "out-of-edits", "out-of-queries", "already-wrong", "unconfirmed")
LABEL_ONLY = "label only"
"""In a tally: the victim gave no score that a search could follow."""
_UNSEEN_MARGIN = 2000
"""Characters past the model's reach that a search keeps, so that a query costs no more for a longer text."""
_ITEMS_AT_ONCE = 4096
"""Bounds the memory that tokenised texts take."""
_FILLS_BATCHES = 256
"""A request for this many texts gains nothing from sharing batches with others."""


@dataclass
class Models:
    classifier: Any
    lexicon: Lexicon
    masked_lm: Any = None
    encoder: Any = None
    writer: Any = None
    checker: Any = None


def run_searches(
    examples: Sequence[Example],
    recipe: Recipe,
    models: Models,
    limits: Limits,
    goal: Goal = "flip",
    stream: Any = None,
    finished_one: Callable[[], Any] = lambda: None,
) -> list[dict[str, Any]]:
    """One case for each example. `stream` names the random stream, from which each example derives its own."""
    classifier, texts = models.classifier, [example.fields for example in examples]
    logits, seen = classifier.logits(texts), classifier.seen(texts)
    tasks = []
    for example, own_logits, own_seen in zip(examples, logits, seen, strict=True):
        target = classifier.labels.index(example.label) if goal == "miss" else int(own_logits.argmax())
        rng = random_stream(stream, example.id)
        near = tuple(text[: span.end + _UNSEEN_MARGIN] for text, span in zip(example.fields, own_seen, strict=True))
        special = classifier.special_spans(near)
        tasks.append(
            Task(near, own_seen, special, own_logits, classifier.labels, target, recipe, limits, models.lexicon, rng)
        )

    drafts, exhausted = _advance(tasks, models, finished_one)
    for task, draft in zip(tasks, drafts, strict=True):
        _check_contract(task, draft)
    # A flip counts only if the final string, scored by itself, shows it.
    edited = [index for index, draft in enumerate(drafts) if draft]
    final = logits.copy()
    final[edited] = classifier.logits([apply(texts[index], drafts[index]) for index in edited])
    return [
        {
            "id": example.id,
            "outcome": _outcome(task, draft, int(final[index].argmax()), index in exhausted),
            "prediction": classifier.labels[logits[index].argmax()],
            "edited_prediction": classifier.labels[final[index].argmax()],
            "edits": [list(edit) for edit in draft],
            "words": len(task.words),
            "words_changed": words_changed(task.fields, task.text(draft)),
            "queries": task.queries,
            "truncated": seen[index] != whole(example.fields),
            "tally": dict(task.tally),
        }
        for index, (example, task, draft) in enumerate(zip(examples, tasks, drafts, strict=True))
    ]


def _outcome(task: Task, draft: Draft, final_class: int, exhausted: bool) -> str:
    if task.start.flipped:
        return "already-wrong"
    if final_class != task.target:
        return "flipped"
    if task.best.flipped:
        return "unconfirmed"
    if exhausted:
        return "out-of-queries"
    if draft and not task.has_room(draft) and not task.recipe.search.is_noise:
        return "out-of-edits"
    return "not-flipped" if draft or task.tally["candidates"] else "no-candidates"


def _check_contract(task: Task, draft: Draft) -> None:
    if task.size(draft) > task.max_edits:
        raise InputError(f"The generator changed {task.size(draft)} words where the budget is {task.max_edits}.")
    if any(twin not in draft for edit in draft for twin in task.with_twins(edit)):
        raise InputError("This search cannot change a word in both fields at once. Use shared-words without `both`.")
    if not all(map(task.reaches, draft)):
        raise InputError("The generator edited a frozen field, or text that the model does not see.")


def _search(task: Task, classifier: Any) -> Steps[Draft]:
    search = task.recipe.search
    if "gradients" in search.needs and not search.explainer and not classifier.has_gradients:
        search = ranked_greedy()
    draft = yield from task.search(search.run)
    if isinstance(classifier, FunctionClassifier) and task.is_flat and not search.writer:
        task.tally[LABEL_ONLY] = 1
        return draft if task.best.flipped else (yield from task.search(label_only))
    return draft


def _advance(tasks: Sequence[Task], models: Models, finished_one: Callable[[], Any]) -> tuple[list[Draft], set[int]]:
    drafts: list[Draft] = [()] * len(tasks)
    exhausted: set[int] = set()
    searches = {
        index: steps(_search(task, models.classifier) if task.editable and not task.start.flipped else ())
        for index, task in enumerate(tasks)
    }
    waiting: dict[type, dict[int, Any]] = defaultdict(dict)

    def resume(index: int, answer: Any) -> None:
        task = tasks[index]
        try:
            request = searches[index].send(answer)
            if task.queries + _cost(request) > task.max_queries:
                raise OutOfQueries
            task.queries += _cost(request)
            waiting[type(request)][index] = request
            return
        except StopIteration as stop:
            drafts[index] = stop.value
        except OutOfQueries:
            drafts[index] = task.best.draft
            exhausted.add(index)
        finished_one()

    for index in searches:
        resume(index, None)
    while waiting:
        # The fullest queue goes first, which lets the others fill.
        kind = max(waiting, key=lambda kind: len(waiting[kind]))
        requests = waiting.pop(kind)
        for index, answer in zip(requests, _ANSWERS[kind](models, list(requests.values())), strict=True):
            resume(index, answer)
    return drafts, exhausted


def _cost(request: Request) -> int:
    """Passes through the classifier."""
    if isinstance(request, Score):
        return len(request.texts)
    if isinstance(request, Attribute):
        return int(request.explainer.parameters.get("steps") or request.explainer.parameters.get("samples", 1))
    return int(isinstance(request, Gradient))


def _without_repeats(lists: Sequence[Sequence[Any]], compute: Callable[[list[Any]], Any]) -> list[list[Any]]:
    distinct = list(dict.fromkeys(item for items in lists for item in items))
    answers: dict[Any, Any] = {}
    for start in range(0, len(distinct), _ITEMS_AT_ONCE):
        part = distinct[start : start + _ITEMS_AT_ONCE]
        answers.update(zip(part, compute(part), strict=True))
    return [[answers[item] for item in items] for items in lists]


def _attribute(models: Models, requests: list[Attribute]) -> list[Any]:
    by_explainer = defaultdict(list)
    for index, request in enumerate(requests):
        by_explainer[digest(request.explainer)].append(index)
    answers: dict[Any, Any] = {}
    for indices in by_explainer.values():
        questions = [Question(*requests[index][:3]) for index in indices]
        attributions = requests[indices[0]].explainer.call(explainers, models.classifier, questions)
        answers.update(zip(indices, attributions, strict=True))
    return [answers[index].scores for index in range(len(requests))]


def _score(models: Models, requests: list[Score]) -> list[np.ndarray]:
    return [np.array(rows) for rows in _without_repeats([each.texts for each in requests], models.classifier.logits)]


def _embed(models: Models, requests: list[Embed]) -> list[np.ndarray]:
    small = [each.texts if len(each.texts) < _FILLS_BATCHES else () for each in requests]
    return [
        np.array(rows or _without_repeats([each.texts], models.encoder.recall)[0])
        for each, rows in zip(requests, _without_repeats(small, models.encoder.embed), strict=True)
    ]


def _fill(models: Models, requests: list[Fill]) -> list[Any]:
    return _without_repeats([each.gaps for each in requests], models.masked_lm.fill)


def _gradient(models: Models, requests: list[Gradient]) -> list[Any]:
    return models.classifier.slopes([each.text for each in requests], [each.target for each in requests])


def _infer(models: Models, requests: list[Infer]) -> list[list[dict[str, float]]]:
    from scipy.special import softmax

    def probabilities(pairs: list[Any]) -> list[dict[str, float]]:
        rows = softmax(models.checker.logits(pairs), axis=1).tolist()
        return [dict(zip(models.checker.labels, row, strict=True)) for row in rows]

    return _without_repeats([each.pairs for each in requests], probabilities)


def _write(models: Models, requests: list[Write]) -> list[list[str]]:
    return _without_repeats([each.prompts for each in requests], models.writer.write)


_ANSWERS: dict[type, Any] = {
    Score: _score,
    Embed: _embed,
    Fill: _fill,
    Gradient: _gradient,
    Attribute: _attribute,
    Infer: _infer,
    Write: _write,
}


def total_tally(cases: Sequence[dict[str, Any]]) -> Counter[str]:
    """Candidates, and rejections by constraint, over all cases."""
    return sum((Counter(case["tally"]) for case in cases), Counter[str]())


def require_candidates(cases: Sequence[dict[str, Any]], title: str, to_train_on: bool) -> None:
    """A generator that proposes nothing is broken, unless the texts are only too short for the edit limit."""
    if not to_train_on and total_tally(cases)["edit budget"]:
        return
    attempted = [case for case in cases if case["outcome"] != "already-wrong"]
    if attempted and not any(case["edits"] or case["tally"].get("candidates") for case in attempted):
        rejections = total_tally(cases)
        endings = Counter(case["outcome"] for case in attempted)
        raise InputError(
            f"{title} found no candidate edit in any of {len(attempted)} rows, which says nothing about the model. "
            f"Outcomes: {dict(endings)}. Rejections: {dict(rejections) or 'none'}. "
            "Check the text columns, the language and the edit limits."
        )
