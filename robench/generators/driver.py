"""Advance many searches together, and answer their requests in full batches."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
lazy from scipy.special import softmax

from robench.data.rows import Example
from robench.errors import InputError
from robench.explainers import Attribution, Question
from robench.generators.parts import Recipe
from robench.generators.requests import Attribute, Differentiate, Embed, Fill, Infer, Request, Score, Write
from robench.generators.searches.greedy import ranked_greedy
from robench.generators.searches.label_only import label_only
from robench.generators.task import Limits, OutOfQueries, Steps, Task
from robench.hashing import random_stream
from robench.models import Classifier, Differentiable, Gradient, Quick, Tokenizing, able, quick_logits, seen_by
from robench.models.chat import Prompt
from robench.perturbations.neighbourhood import CHARACTERS
from robench.text.edits import Draft, apply, words_changed
from robench.text.lexicons import Lexicon
from robench.text.words import Fields, whole
from robench.traits import Goal

if TYPE_CHECKING:
    from robench.models.masked_lm import MaskedLM
    from robench.models.sentence_encoder import SentenceEncoder


OUTCOMES = ("flipped", "not-flipped", "no-candidates", "out-of-edits", "out-of-queries", "already-wrong", "unconfirmed")
LABEL_ONLY = "label only"
"""In a tally: the victim gave no score that a search could follow."""
_UNSEEN_MARGIN = CHARACTERS + 1
"""Characters past the model's reach that a search keeps, so that a query costs no more for a longer text."""
_ITEMS_AT_ONCE = 4096
"""Bounds the memory that tokenised texts take."""
_PASSES_A_ROW = 4
"""A row that asks for more at once takes the room of several."""
_FILLS_BATCHES = 256
"""A request for this many texts gains nothing from sharing batches with others."""


class TextWriter(Protocol):
    def write(self, prompts: Sequence[Prompt]) -> list[str]: ...


@dataclass
class Models:
    """The victim, and the helpers that the recipe needs. The others stay unset."""

    classifier: Classifier
    lexicon: Lexicon
    characters_at_once: int = 8000
    masked_lm: MaskedLM = field(init=False)
    encoder: SentenceEncoder = field(init=False)
    writer: TextWriter = field(init=False)
    checker: Classifier = field(init=False)
    logits: Callable[[Sequence[Fields]], np.ndarray] = field(init=False)


class Case(NamedTuple):
    """How the search on one row ended."""

    outcome: str
    prediction: str
    edited_prediction: str
    edits: Draft
    words: int
    words_changed: int
    queries: int
    truncated: bool
    tally: dict[str, int]

    @property
    def flipped(self) -> bool:
        return self.outcome == "flipped"


def run_searches(
    examples: Sequence[Example],
    recipe: Recipe,
    models: Models,
    limits: Limits,
    goal: Goal = "flip",
    stream: object = None,
    finished_one: Callable[[], object] = lambda: None,
) -> list[Case]:
    """One case for each example. `stream` names the random stream, from which each example derives its own."""
    classifier, texts = models.classifier, [example.fields for example in examples]
    models.logits = quick_logits(classifier, texts)
    logits, seen = np.asarray(models.logits(texts)), seen_by(classifier, texts)
    tasks = []
    for example, row, spans in zip(examples, logits, seen, strict=True):
        target = classifier.labels.index(example.label) if goal == "miss" else int(row.argmax())
        rng = random_stream(stream, example.id)
        near = tuple(text[: span.end + _UNSEEN_MARGIN] for text, span in zip(example.fields, spans, strict=True))
        special = classifier.special_spans(near) if isinstance(classifier, Tokenizing) else []
        tasks.append(Task(near, spans, special, row, classifier.labels, target, recipe, limits, models.lexicon, rng))

    drafts, exhausted = _advance(tasks, models, finished_one)
    for task, draft in zip(tasks, drafts, strict=True):
        _check_contract(task, draft)
    # A flip counts only if the final string, scored by itself, shows it.
    final = logits.copy()
    if edited := [index for index, draft in enumerate(drafts) if draft]:
        final[edited] = classifier.logits([apply(texts[index], drafts[index]) for index in edited])
    return [
        Case(
            outcome=_outcome(task, draft, int(final[index].argmax()), index in exhausted),
            prediction=classifier.labels[logits[index].argmax()],
            edited_prediction=classifier.labels[final[index].argmax()],
            edits=draft,
            words=len(task.words),
            words_changed=len(draft) if recipe.keeps_label else words_changed(task.fields, task.text(draft)),
            queries=task.queries,
            truncated=seen[index] != whole(texts[index]),
            tally=dict(task.tally),
        )
        for index, (task, draft) in enumerate(zip(tasks, drafts, strict=True))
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
    if draft and not task.has_room(draft) and not (task.recipe.search.is_noise or task.recipe.keeps_label):
        return "out-of-edits"
    return "not-flipped" if draft or task.tally["candidates"] else "no-candidates"


def _check_contract(task: Task, draft: Draft) -> None:
    if task.size(draft) > task.max_edits and not task.recipe.keeps_label:  # which counts a phrase or a name once
        raise InputError(f"The generator changed {task.size(draft)} words where the budget is {task.max_edits}.")
    if any(twin not in draft for edit in draft for twin in task.with_twins(edit)):
        raise InputError("This search cannot change a word in both fields at once. Use shared-words without `both`.")
    if not all(map(task.reaches, draft)):
        raise InputError("The generator edited a frozen field, or text that the model does not see.")


def _search(task: Task, classifier: Classifier) -> Steps[Draft]:
    if not (task.editable or task.recipe.keeps_label) or task.start.flipped:
        return ()
    search, task.has_gradients = task.recipe.search, isinstance(classifier, Differentiable)
    if "gradients" in search.needs and not search.explainer and not task.has_gradients:
        search = ranked_greedy()
    draft = yield from task.search(search.run)
    if not isinstance(classifier, Tokenizing) and task.is_flat and not search.writer:
        task.tally[LABEL_ONLY] = 1
        return draft if task.best.flipped or search.families else (yield from task.search(label_only))
    return draft


def _advance(tasks: Sequence[Task], models: Models, finished_one: Callable[[], object]) -> tuple[list[Draft], set[int]]:
    drafts: list[Draft] = [()] * len(tasks)
    exhausted: set[int] = set()
    searches = {index: _search(task, models.classifier) for index, task in enumerate(tasks)}
    waiting: dict[type, dict[int, Request]] = defaultdict(dict)

    def resume(index: int, answer: object) -> None:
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

    # Only as many run at once as fill a batch, so that rows end at a steady pace and memory stays bounded.
    queued, room = list(searches)[::-1], models.characters_at_once
    while queued or waiting:
        running = [(tasks[index].length, _cost(asked)) for some in waiting.values() for index, asked in some.items()]
        if queued and sum(length * max(passes / _PASSES_A_ROW, 1) for length, passes in running) < room:
            resume(queued.pop(), None)
            continue
        # The fullest queue goes first, which lets the others fill.
        kind = max(waiting, key=lambda kind: len(waiting[kind]))
        requests = waiting.pop(kind)
        # What only proposes or ranks needs few digits. What decides a constraint keeps them all.
        is_rough = kind in (Fill, Differentiate, Attribute)
        with models.classifier.roughly() if is_rough and isinstance(models.classifier, Quick) else nullcontext():
            answers = _ANSWERS[kind](models, list(requests.values()))
        for index, answer in zip(requests, answers, strict=True):
            resume(index, answer)
    return drafts, exhausted


def _cost(request: Request) -> int:
    """Passes through the classifier."""
    if isinstance(request, Score):
        return len(request.texts)
    if isinstance(request, Attribute):
        return int(str(request.explainer.parameters.get("steps") or request.explainer.parameters.get("samples", 1)))
    return int(isinstance(request, Differentiate))


def _without_repeats[Asked: Hashable, Answer](
    lists: Sequence[Sequence[Asked]], compute: Callable[[list[Asked]], Iterable[Answer]]
) -> list[list[Answer]]:
    distinct = list(dict.fromkeys(item for items in lists for item in items))
    answers: dict[Asked, Answer] = {}
    for start in range(0, len(distinct), _ITEMS_AT_ONCE):
        part = distinct[start : start + _ITEMS_AT_ONCE]
        answers.update(zip(part, compute(part), strict=True))
    return [[answers[item] for item in items] for items in lists]


def _attribute(models: Models, requests: list[Attribute]) -> list[np.ndarray]:
    by_explainer = defaultdict(list)
    for index, request in enumerate(requests):
        by_explainer[request.explainer.identity].append(index)
    answers: dict[int, Attribution] = {}
    for indices in by_explainer.values():
        questions = [Question(*requests[index][:3]) for index in indices]
        attributions = requests[indices[0]].explainer(models.classifier, questions)
        answers.update(zip(indices, attributions, strict=True))
    return [answers[index].scores for index in range(len(requests))]


def _score(models: Models, requests: list[Score]) -> list[np.ndarray]:
    return [np.array(rows) for rows in _without_repeats([request.texts for request in requests], models.logits)]


def _embed(models: Models, requests: list[Embed]) -> list[np.ndarray]:
    small = [request.texts if len(request.texts) < _FILLS_BATCHES else () for request in requests]
    return [
        np.array(rows or _without_repeats([request.texts], models.encoder.recall)[0])
        for request, rows in zip(requests, _without_repeats(small, models.encoder.embed), strict=True)
    ]


def _fill(models: Models, requests: list[Fill]) -> list[list[list[tuple[str, float]]]]:
    return _without_repeats([request.gaps for request in requests], models.masked_lm.fill)


def _gradient(models: Models, requests: list[Differentiate]) -> list[Gradient]:
    return able(models.classifier, Differentiable, "This search").gradients(
        [request.text for request in requests], [request.target for request in requests]
    )


def _infer(models: Models, requests: list[Infer]) -> list[list[dict[str, float]]]:
    def probabilities(pairs: list[Fields]) -> list[dict[str, float]]:
        rows = softmax(models.checker.logits(pairs), axis=1).tolist()
        return [dict(zip(models.checker.labels, row, strict=True)) for row in rows]

    return _without_repeats([request.pairs for request in requests], probabilities)


def _write(models: Models, requests: list[Write]) -> list[list[str]]:
    return _without_repeats([request.prompts for request in requests], models.writer.write)


_ANSWERS: dict[type, Callable[[Models, list[Any]], Sequence[object]]] = {
    Score: _score,
    Embed: _embed,
    Fill: _fill,
    Differentiate: _gradient,
    Attribute: _attribute,
    Infer: _infer,
    Write: _write,
}


def total_tally(cases: Sequence[Case]) -> Counter[str]:
    """Candidates, and rejections by constraint, over all cases."""
    return sum((Counter(case.tally) for case in cases), Counter[str]())


def require_candidates(cases: Sequence[Case], title: str, to_train_on: bool) -> None:
    """A generator that proposes nothing is broken, unless the texts are only too short for the edit limit."""
    if not to_train_on and total_tally(cases)["edit budget"]:
        return
    attempted = [case for case in cases if case.outcome != "already-wrong"]
    if attempted and not any(case.edits or case.tally.get("candidates") for case in attempted):
        rejections = total_tally(cases)
        endings = Counter(case.outcome for case in attempted)
        raise InputError(
            f"{title} found no candidate edit in any of {len(attempted)} rows, which says nothing about the model. "
            f"Outcomes: {dict(endings)}. Rejections: {dict(rejections) or 'none'}. "
            "Check the text columns, the language and the edit limits."
        )
