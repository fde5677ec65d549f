"""A user's function as a classifier."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from robench.data.labels import label_key
from robench.data.table import as_text
from robench.errors import InputError, listing
from robench.text.words import Fields

BATCH = 64
SMALLEST_PROBABILITY = 1e-300


class Function(NamedTuple):
    call: Callable[[list[str | Fields]], object]
    """Takes strings, or tuples for pairs. Gives probabilities, class names or dicts."""
    labels: Sequence[str]


class FunctionClassifier:
    def __init__(self, function: Function, batch: int = BATCH) -> None:
        self._batch = batch
        self._function, self.labels = function.call, [label_key(name) for name in function.labels]

    def logits(self, texts: Sequence[Fields]) -> np.ndarray:
        inputs: list[str | Fields] = [fields if len(fields) == 2 else fields[0] for fields in texts]
        batches = (inputs[start : start + self._batch] for start in range(0, len(inputs), self._batch))
        rows = [row for batch in batches for row in self._call(batch)]
        return np.log(np.reshape(rows, (len(texts), len(self.labels))).clip(min=SMALLEST_PROBABILITY))

    def _call(self, batch: list[str | Fields]) -> np.ndarray:
        answer: Any = self._function(batch)
        try:
            answers = answer.to_numpy() if hasattr(answer, "to_numpy") else answer
            rows = np.array(
                [*map(self._probabilities, answers.tolist() if hasattr(answers, "tolist") else answers)], float
            )
            if (
                rows.shape == (len(batch), len(self.labels))
                and (rows >= 0).all()
                and np.allclose(rows.sum(1), 1, atol=0.02)
            ):
                return rows
        except ValueError, TypeError, LookupError:
            pass
        raise InputError(
            f"For each text, the model must return {len(self.labels)} probabilities that sum to 1, one of the "
            f"names {listing(self.labels)}, or a dict of them. For {len(batch)} texts it returned {answer!r:.100}."
        )

    def _probabilities(self, answer: object) -> object:
        if isinstance(answer, Mapping) and "label" in answer:  # a pipeline's best class
            score = answer.get("score", 1) if len(self.labels) == 2 else 1
            one_hot = np.array(self._probabilities(answer["label"]))
            return one_hot * score + (1 - one_hot) * (1 - score) if score >= 0.5 else one_hot
        if isinstance(answer, Mapping) and "labels" in answer and "scores" in answer:  # a zero-shot pipeline's
            return self._probabilities(dict(zip(answer["labels"], answer["scores"], strict=True)))
        if isinstance(answer, list) and answer and isinstance(answer[0], Mapping):  # a pipeline's `top_k`
            return self._probabilities({row["label"]: row["score"] for row in answer} if answer[1:] else answer[0])
        if isinstance(answer, Mapping):
            scores = {label_key(as_text(name)): score for name, score in answer.items()}
            return [scores.get(name, 0) for name in self.labels]
        if isinstance(answer, str | int):
            return [label_key(str(answer)) == name for name in self.labels]
        return answer
