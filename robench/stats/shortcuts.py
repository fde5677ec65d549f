"""Words that give a label away, the shortcut degree of Du et al. 2021, and a model that reads one field alone."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np
lazy from scipy.stats import hypergeom
lazy from sklearn.feature_extraction.text import CountVectorizer
lazy from sklearn.linear_model import LogisticRegression
lazy from sklearn.preprocessing import normalize

from robench.text.words import Fields, Word, token_spans

HEAD_SHARE = 0.05
FOLDS = 5
FALSE_ALARMS = 0.01
"""The chance that any word is reported when none is tied to a label."""


def units(fields: Fields) -> list[Word]:
    """Words and marks, in lower case. A quotation mark can be a shortcut too."""
    return [
        Word(field, start, end, text[start:end].casefold())
        for field, text in enumerate(fields)
        for start, end in token_spans(text)
    ]


def local_mutual_information(texts: Sequence[Sequence[object]], labels: Sequence[str]) -> dict[str, dict]:
    """By label, then by word: p(word, label) · ln(p(label | word) / p(label)), in counts of tokens."""
    counts: dict[str, Counter] = {label: Counter() for label in sorted(set(labels))}
    for text, label in zip(texts, labels, strict=True):
        counts[label].update(text)
    overall = sum(counts.values(), Counter[object]())
    total = overall.total()
    return {
        label: {word: count / total * math.log(count / overall[word] * total / size) for word, count in own.items()}
        for label, own in counts.items()
        for size in [own.total()]
    }


def head_words(texts: Sequence[Sequence[str]], labels: Sequence[str]) -> dict[str, set[str]]:
    """For each label, the twentieth of the vocabulary with the highest information."""
    size = math.ceil(HEAD_SHARE * len({word for text in texts for word in text}))
    return {
        label: set(sorted(own, key=lambda word: (-own[word], word))[:size])
        for label, own in local_mutual_information(texts, labels).items()
    }


class Explained(NamedTuple):
    prediction: int
    scores: Sequence[float]
    """One for each of the text's `units` that the model sees, and zero for the others."""


def shortcut_degrees(
    texts: Sequence[Sequence[str]], labels: Sequence[str], early: Sequence[Explained], final: Sequence[Explained]
) -> np.ndarray:
    """From 0 to 1. High where the model leans on a head word, and did the same after its first epoch."""
    heads, sums = head_words(texts, labels), []
    for text, label, first, last in zip(texts, labels, early, final, strict=True):
        before, after = np.array(first.scores), np.array(last.scores)
        on_head = any(text[index] in heads[label] for index in np.argsort(-after, kind="stable")[:2])
        lengths = np.linalg.norm(before) * np.linalg.norm(after)
        sums.append(on_head + (before @ after / lengths if first.prediction == last.prediction and lengths else 0.0))
    return (np.array(sums) - min(sums)) / (np.ptp(sums) or 1)


class Tie(NamedTuple):
    field: int
    word: str
    label: str
    rows: int
    with_label: int
    information: float


def tied_words(texts: Sequence[Fields], labels: Sequence[str], groups: Sequence[int]) -> list[Tie]:
    """The words that go with a label beyond chance, by Fisher's test with Bonferroni's correction, highest LMI first.

    The test takes one row of each group, since related rows repeat their words and are no new evidence.
    """
    found = [[(unit.field, unit.text) for unit in units(fields)] for fields in texts]

    def count(rows: Sequence[int]) -> tuple[Counter, Counter]:
        present = [(word, labels[row]) for row in rows for word in set(found[row])]
        return Counter(word for word, _ in present), Counter(present)

    independent = list({group: row for row, group in enumerate(groups)}.values())
    (having, both), sizes = count(independent), Counter(labels[row] for row in independent)
    # Rarer words can never reach significance, and would only weaken the test.
    tested = sorted(key for key in both if having[key[0]] >= 5)
    table = np.array([(both[word, label], sizes[label], having[word]) for word, label in tested]).reshape(-1, 3)
    cases, inverse = np.unique(table, axis=0, return_inverse=True)
    chances = hypergeom.sf(cases[:, 0] - 1, len(independent), cases[:, 1], cases[:, 2])[inverse]
    tests = len(sizes) * sum(rows >= 5 for rows in having.values())
    (having, both), information = count(range(len(texts))), local_mutual_information(found, labels)
    ties = [
        Tie(word[0], word[1], label, having[word], both[word, label], information[label][word])
        for (word, label), chance in zip(tested, chances, strict=True)
        if chance * tests < FALSE_ALARMS
    ]
    return sorted(ties, key=lambda tie: -tie.information)


def one_field_probabilities(
    texts: Sequence[str], labels: Sequence[str], classes: Sequence[str], groups: Sequence[int]
) -> np.ndarray:
    """Logistic regression on single words and pairs of them. Each row is predicted by a model of the other folds."""

    def terms(text: str) -> list[str]:
        own = ["", *(unit.text for unit in units((text,)))]
        return [*own, *map(" ".join, pairwise(own))]

    features = normalize(CountVectorizer(analyzer=terms, binary=True).fit_transform(texts))
    gold, folds = np.array([classes.index(label) for label in labels]), np.array(groups) % FOLDS
    probabilities = np.zeros((len(texts), len(classes)))
    for fold in set(folds.tolist()):
        held, others = folds == fold, gold[folds != fold]
        if len(set(others)) < 2:
            probabilities[held] = (np.bincount(others, minlength=len(classes)) + 1) / (len(others) + len(classes))
            continue
        model = LogisticRegression(alpha=1 / 3, max_iter=1000).fit(features[~held], others)
        probabilities[np.ix_(held, model.classes_)] = model.predict_proba(features[held])
    return probabilities
