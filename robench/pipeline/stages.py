"""What each kind of stage computes. Each returns a list of plain data for one shard of its rows."""

from typing import Any

import numpy as np

from robench.config.base import Choice
from robench.data.rows import Rows
from robench.errors import InputError
from robench.explainers import Question
from robench.generators.driver import Goal, Models, require_candidates, run_searches
from robench.hashing import random_stream
from robench.judges import Pair, verdict_of
from robench.metrics.agreement import agreement
from robench.models.chat import RemoteWriter
from robench.models.checkpoints import Checkpoint
from robench.pipeline.attacks import Generator
from robench.pipeline.executor import Executor
from robench.pipeline.graph import Model, Stage
from robench.pipeline.judging import ReadyJudge
from robench.registry import explainers, samplers
from robench.samplers import Pool, select
from robench.text.edits import Draft, Edit, apply, changed_passages, locate
from robench.text.lexicons import lexicon
from robench.text.words import whole, words_within

Items = list[Any]


def draft_of(case: dict[str, Any]) -> Draft:
    return tuple(Edit(*edit) for edit in case["edits"])


def cases_of(executor: Executor, generation: Stage) -> Items:
    cases, subset = executor.items(generation), generation.arguments["subset"]
    examples = generation.arguments["rows"].examples
    if [case["id"] for case in cases] != [
        examples[n].id for n in (executor.items(subset) if subset else range(len(examples)))
    ]:
        raise InputError(
            f"The stored result of {generation.title!r} is of other rows. Run `robench cache prune --all`."
        )
    require_candidates(cases, generation.arguments["generator"].title, to_train_on=bool(subset))
    return cases


def predict(executor: Executor, stage: Stage, shard: slice, *, model: Model, rows: Rows) -> Items:
    """For each row: whether it was truncated, then its logits."""
    classifier = executor.classifier(model)
    texts = [example.fields for example in rows.examples[shard]]
    truncated = [seen != whole(fields) for fields, seen in zip(texts, classifier.seen(texts), strict=True)]
    return [[cut, *logits] for cut, logits in zip(truncated, classifier.logits(texts).tolist(), strict=True)]


def logits_of(executor: Executor, prediction: Stage) -> np.ndarray:
    return np.array(executor.items(prediction))[:, 1:]


def sample(
    executor: Executor,
    stage: Stage,
    shard: slice,
    *,
    pool: Rows,
    classes: list[str],
    scores: Stage | None,
    degrees: Stage | None,
    encoder: Checkpoint | None,
    earlier: list[Stage],
    sampler: Choice,
    size: int,
    balanced: bool,
    stream: Any,
) -> Items:
    """Indices into the pool, none of which an earlier round took."""
    from scipy.special import softmax

    def embed() -> np.ndarray:
        from robench.models.sentence_encoder import SentenceEncoder

        if not encoder:
            raise InputError(f'Register the sampler {sampler.name} with needs=["probabilities", "embeddings"].')
        return executor.helper(SentenceEncoder, encoder).embed([" ".join(fields) for fields in texts])

    texts, labels = [each.fields for each in pool.examples], [each.label for each in pool.examples]
    probabilities = (
        softmax(logits_of(executor, scores), axis=1) if scores else np.full((len(pool), len(classes)), np.nan)
    )
    shortcuts = np.array(executor.items(degrees)) if degrees else None
    rated = sampler.call(samplers, Pool(texts, labels, classes, probabilities, random_stream(stream), embed, shortcuts))
    taken = {index for each in earlier for index in executor.items(each)}
    return sorted(select(rated, len(pool), size, taken, labels if balanced else None))


def generate(
    executor: Executor,
    stage: Stage,
    shard: slice,
    *,
    model: Model,
    rows: Rows,
    subset: Stage | None,
    generator: Generator,
    goal: Goal,
    stream: Any,
) -> Items:
    """One case for each row."""
    with executor.untimed():
        from robench.models.classifier import open_classifier
        from robench.models.local_writer import LocalWriter
        from robench.models.masked_lm import MaskedLM
        from robench.models.sentence_encoder import SentenceEncoder

        lexicon(generator.lexicon_name).load(generator.recipe.needs)
    indices = executor.items(subset) if subset else range(len(rows))
    kinds = {"masked_lm": MaskedLM, "encoder": SentenceEncoder, "checker": open_classifier, "writer": LocalWriter}
    models = Models(
        executor.classifier(model),
        lexicon(generator.lexicon_name),
        **{role: executor.helper(kinds[role], checkpoint) for role, checkpoint in generator.models.items()},
    )
    if (writer := generator.recipe.search.writer) and writer.url:
        models.writer = RemoteWriter(writer.url, writer.model)
    examples = [rows.examples[index] for index in indices[shard]]
    return run_searches(examples, generator.recipe, models, generator.limits, goal, stream, executor.advance)


def judge(executor: Executor, stage: Stage, shard: slice, *, rows: Rows, pairs: Stage, ready: ReadyJudge) -> Items:
    """For each row: the verdict on its flip, and the logarithm of the edit's perplexity over the original's."""
    from robench.models.classifier import open_classifier
    from robench.models.language_model import FluencyModel

    chosen = list(zip(rows.examples[shard], cases_of(executor, pairs)[shard], strict=True))
    flips = {
        index: Pair(example.fields, draft_of(case), example.label)
        for index, (example, case) in enumerate(chosen)
        if case["outcome"] == "flipped"
    }
    items: Items = [{"verdict": "unjudged", "log_perplexity_ratio": None} for _ in chosen]
    if not flips:
        return items
    answers = list(ready.judge.decide(executor.helper(open_classifier, ready.model), list(flips.values())))
    if len(answers) != len(flips) or not all(each is None or isinstance(each, bool | np.bool_) for each in answers):
        raise InputError(f"The judge {ready.choice.name} must answer True, False or None for each pair.")
    for index, answer in zip(flips, answers, strict=True):
        items[index]["verdict"] = verdict_of(answer)
    if ready.fluency_lm:
        passages = [changed_passages(pair.original, pair.edits) for pair in flips.values()]
        ratios = executor.helper(FluencyModel, ready.fluency_lm).log_perplexity_ratios(passages)
        for index, ratio in zip(flips, ratios, strict=True):
            items[index]["log_perplexity_ratio"] = ratio
    return items


def transfer(executor: Executor, stage: Stage, shard: slice, *, model: Model, rows: Rows, pairs: Stage) -> Items:
    """For each row that flipped the base model: its index, and this model's class for the original and the edit."""
    cases = list(enumerate(cases_of(executor, pairs)))[shard]
    flips = [
        (index, rows.examples[index].fields, draft_of(case)) for index, case in cases if case["outcome"] == "flipped"
    ]
    classifier = executor.classifier(model)
    before = classifier.logits([fields for _, fields, _ in flips]).argmax(axis=1).tolist()
    after = classifier.logits([apply(fields, draft) for _, fields, draft in flips]).argmax(axis=1).tolist()
    return [[index, *classes] for (index, _, _), *classes in zip(flips, before, after, strict=True)]


def explain(
    executor: Executor,
    stage: Stage,
    shard: slice,
    *,
    model: Model,
    rows: Rows,
    pairs: Stage,
    explainer: Choice,
    top_k: list[int],
    right_only: bool,
) -> Items:
    """Explain the gold class on each original and its substituted copy, with words aligned through the edits."""
    classifier = executor.classifier(model)
    chosen = [
        (example, () if right_only and case["prediction"] != example.label else draft_of(case))
        for example, case in zip(rows.examples[shard], cases_of(executor, pairs)[shard], strict=True)
    ]
    questions = []
    for example, draft in chosen:
        if draft:
            (seen,) = classifier.seen([example.fields])
            spans = [word.span for word in words_within(example.fields, seen)]
            target = model.labels.index(example.label)
            questions.append(Question(example.fields, target, spans))
            questions.append(Question(apply(example.fields, draft), target, [locate(span, draft) for span in spans]))
    attributions = iter(explainer.call(explainers, classifier, questions))
    items = []
    for _, draft in chosen:
        item: dict[str, Any] = {"tau": None, "top_k": [None] * len(top_k), "completeness_error": None}
        if draft:
            original, edited = next(attributions), next(attributions)
            found = [agreement(original.scores, edited.scores, k) for k in top_k]
            item["tau"], item["top_k"] = found[0][0], [shared for _, shared in found]
            item["completeness_error"] = original.completeness_error
            item["attributions"] = [original.scores.tolist(), edited.scores.tolist()]
        items.append(item)
    return items
