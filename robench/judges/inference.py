"""The built-in judges. Both ask a model of natural language inference."""

from collections.abc import Sequence

from robench.judges import Judge, Pair
from robench.models import Classifier, quick_logits, seen_by
from robench.registry import judges
from robench.text.edits import changed_passages
from robench.text.words import Fields, whole

MODELS = ("MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli", "FacebookAI/roberta-large-mnli")
"""The default, and the one that judges when the default is itself the victim."""
CLASSES = ("entailment", "neutral", "contradiction")


def _answers(classifier: Classifier, texts: Sequence[Fields]) -> dict[Fields, str]:
    distinct = list(dict.fromkeys(texts))
    winners = quick_logits(classifier, distinct[:4])(distinct).argmax(axis=1)
    return {text: classifier.labels[index] for text, index in zip(distinct, winners, strict=True)}


def _is_read_whole(classifier: Classifier, texts: Sequence[Fields]) -> bool:
    return seen_by(classifier, texts) == [whole(fields) for fields in texts]


@judges.register("nli")
def nli(*, model: str = MODELS[0]) -> Judge:
    """For inference tasks: the model is right on the original and stays so on the edit."""

    def decide(classifier: Classifier, pairs: Sequence[Pair]) -> list[bool | None]:
        before = _answers(classifier, [pair.original for pair in pairs])
        decidable = [
            pair
            for pair, seen in zip(pairs, seen_by(classifier, [pair.original for pair in pairs]), strict=True)
            if pair.label in ("", before[pair.original])
            and all(seen[edit.field].holds(edit.span) for edit in pair.edits)
        ]
        after = _answers(classifier, [pair.edited for pair in decidable])
        verdicts = {pair: after[pair.edited] == before[pair.original] for pair in decidable}
        return [verdicts.get(pair) for pair in pairs]

    return Judge(decide, model, CLASSES, for_inference=True)


@judges.register("entailment")
def entailment(*, model: str = MODELS[0]) -> Judge:
    """For any task: valid if each changed passage and its original entail one another, changed if one contradicts."""

    def decide(classifier: Classifier, pairs: Sequence[Pair]) -> list[bool | None]:
        passages: list[list[Fields]] = [[*changed_passages(pair.original, pair.edits)] for pair in pairs]
        verdicts: list[bool | None] = [True] * len(pairs)
        for direction in (1, -1):  # an edit that fails one way cannot be valid, and is not asked about again
            kept = [index for index, verdict in enumerate(verdicts) if verdict]
            answers = _answers(classifier, [pair[::direction] for index in kept for pair in passages[index]])
            for index in kept:
                said = {answers[pair[::direction]] for pair in passages[index]}
                verdicts[index] = False if "contradiction" in said else said == {"entailment"} or None
        return [
            verdict and (_is_read_whole(classifier, own) or None)
            for verdict, own in zip(verdicts, passages, strict=True)
        ]

    return Judge(decide, model, CLASSES[:1])
