"""What each kind of stage computes. Each returns a list of plain data for one shard of its rows."""

from typing import Any

import numpy as np

from robench.config.base import Choice
from robench.config.method import Training
from robench.data.rows import Rows, row_id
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
from robench.pipeline.reviewed import Reviewed
from robench.registry import explainers, samplers, trainers
from robench.samplers import Pool, select
from robench.text.edits import Draft, Edit, apply, changed_passages, locate
from robench.text.lexicons import lexicon
from robench.text.words import words
from robench.trainers import Course, Lesson, Sampled

Items = list[Any]


def draft_of(case: dict[str, Any]) -> Draft:
    return tuple(Edit(*edit) for edit in case["edits"])


def cases_of(executor: Executor, generation: Stage) -> Items:
    cases = executor.items(generation)
    require_candidates(cases, generation.arguments["generator"].title)
    return cases


def predict(executor: Executor, stage: Stage, shard: slice, *, model: Model, rows: Rows) -> Items:
    """For each row: whether it was truncated, then its logits."""
    classifier = executor.classifier(model)
    texts = [example.fields for example in rows.examples[shard]]
    truncated = [seen != tuple(map(len, fields)) for fields, seen in zip(texts, classifier.seen(texts), strict=True)]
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
    rated = sampler.call(samplers, Pool(texts, labels, classes, probabilities, random_stream(stream), embed))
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


def sampled_rows(executor: Executor, training: Stage) -> list[tuple[str, Sampled]]:
    """What a training stage gives its trainer, with the id of each row."""
    pool, subset, generation, reviewed = map(
        training.arguments.__getitem__, ("pool", "subset", "generation", "reviewed")
    )
    if reviewed:
        return [(row_id(row.original, row.label), row) for row in (*reviewed.rows, *reviewed.relabelled)]
    examples = [pool.examples[index] for index in executor.items(subset)]
    if not generation:
        return [(example.id, Sampled(example.fields, None, example.label)) for example in examples]
    keeps_all = generation.arguments["generator"].recipe.search.is_noise
    keeps_all |= trainers[training.arguments["trainer"].name].traits.get("attempts", False)
    return [
        (example.id, Sampled(example.fields, apply(example.fields, draft_of(case)) if kept else None, example.label))
        for example, case in zip(examples, cases_of(executor, generation), strict=True)
        for kept in [case["outcome"] == "flipped" or (keeps_all and case["edits"])]
    ]


def train(
    executor: Executor,
    stage: Stage,
    shard: slice,
    *,
    model: Model,
    pool: Rows,
    subset: Stage | None,
    generation: Stage | None,
    reviewed: Reviewed | None,
    trainer: Choice,
    training: Training,
    replay: float,
    average: float,
    stream: Any,
) -> Items:
    from robench.data.labels import label_key
    from robench.models.loading import naming
    from robench.trainers.loop import Replay, fit

    course = trainer.call(trainers, [row for _, row in sampled_rows(executor, stage)])
    if reviewed:
        relabelled = {row.original for row in reviewed.relabelled}
        lessons = [each._replace(is_edit=True) if each.fields in relabelled else each for each in course.lessons]
        course = course._replace(lessons=lessons)
    if not course.lessons:
        raise InputError(f"The trainer {trainer.name} gave nothing to train on.")
    classifier = executor.load(model, trainable=True)
    config = classifier.network.config
    if [label_key(config.id2label[index]) for index in range(len(model.labels))] != model.labels:
        config.update(naming(model.labels))  # the names that the user gave, in the model's own order
    ordinary = [Lesson(each.fields, each.label) for each in pool.examples] if replay else []
    edits = fit(classifier, course, training, stream, "  ", Replay(ordinary, replay), average)
    return [{"edits_trained_on": edits, "steps": training.steps, "weights_digest": executor.keep(stage, classifier)}]


def train_base(
    executor: Executor,
    stage: Stage,
    shard: slice,
    *,
    start: Checkpoint,
    rows: Rows,
    labels: list[str],
    max_length: int | None,
    training: Training,
) -> Items:
    from robench.models.classifier import Classifier
    from robench.models.loading import load_tokenizer, with_new_head
    from robench.trainers.loop import fit

    network = with_new_head(start, labels)
    classifier = Classifier(network, load_tokenizer(start), labels, executor.runtime, max_length, trainable=True)
    fit(classifier, Course([Lesson(each.fields, each.label) for each in rows.examples]), training, "base", "  ")
    return [{"weights_digest": executor.keep(stage, classifier)}]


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
    top_k: int,
) -> Items:
    """Explain the gold class on each original and its substituted copy, with words aligned through the edits."""
    classifier = executor.classifier(model)
    chosen = list(zip(rows.examples[shard], map(draft_of, cases_of(executor, pairs)[shard]), strict=True))
    questions = []
    for example, draft in chosen:
        if draft:
            (seen,) = classifier.seen([example.fields])
            spans = [
                word.span for word in words(tuple(text[:end] for text, end in zip(example.fields, seen, strict=True)))
            ]
            target = model.labels.index(example.label)
            questions.append(Question(example.fields, target, spans))
            questions.append(Question(apply(example.fields, draft), target, [locate(span, draft) for span in spans]))
    attributions = iter(explainer.call(explainers, classifier, questions))
    items = []
    for _, draft in chosen:
        item: dict[str, Any] = dict.fromkeys(("tau", "top_k", "completeness_error"))
        if draft:
            original, edited = next(attributions), next(attributions)
            item["tau"], item["top_k"] = agreement(original.scores, edited.scores, top_k)
            item["completeness_error"] = original.completeness_error
            item["attributions"] = [original.scores.tolist(), edited.scores.tolist()]
        items.append(item)
    return items
