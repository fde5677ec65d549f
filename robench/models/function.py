"""A user's function as a classifier."""

from collections.abc import Mapping, Sequence

import numpy as np

from robench.data.labels import columns_by_class, label_key
from robench.data.table import as_text
from robench.errors import InputError, listing
from robench.models.checkpoints import BlackBox
from robench.text.words import Fields, Span, whole

BATCH = 64
SMALLEST_PROBABILITY = 1e-300


class FunctionClassifier:
    """The function takes texts (strings, or tuples for pairs), and gives probabilities, class names or dicts."""

    has_gradients = False

    def __init__(self, box: BlackBox, outputs: Sequence[str]) -> None:
        self._function, self._names = box.function, [label_key(name) for name in box.labels]
        self._columns, self.labels = columns_by_class(outputs), list(dict.fromkeys(outputs))

    def logits(self, texts: Sequence[Fields]) -> np.ndarray:
        inputs: list[str | Fields] = [fields if len(fields) == 2 else fields[0] for fields in texts]
        rows = [row for start in range(0, len(inputs), BATCH) for row in self._call(inputs[start : start + BATCH])]
        logits = np.log(np.reshape(rows, (len(texts), len(self._names))).clip(min=SMALLEST_PROBABILITY))
        return np.stack([logits[:, columns].max(1) for columns in self._columns], axis=1)

    def _call(self, batch: list[str | Fields]) -> np.ndarray:
        answer = self._function(batch)
        try:
            answers = answer.to_numpy() if hasattr(answer, "to_numpy") else answer
            rows = np.array(
                [*map(self._probabilities, answers.tolist() if hasattr(answers, "tolist") else answers)], float
            )
            if (
                rows.shape == (len(batch), len(self._names))
                and (rows >= 0).all()
                and np.allclose(rows.sum(1), 1, atol=0.02)
            ):
                return rows
        except (ValueError, TypeError, LookupError):
            pass
        raise InputError(
            f"For each text, the function must return {len(self._names)} probabilities that sum to 1, one of the "
            f"names {listing(self._names)}, or a dict of them. For {len(batch)} texts it returned {answer!r:.100}."
        )

    def _probabilities(self, answer: object) -> object:
        if isinstance(answer, Mapping) and "label" in answer:  # a pipeline's best class
            score = answer.get("score", 1) if len(self._names) == 2 else 1
            one_hot = np.array(self._probabilities(answer["label"]))
            return one_hot * score + (1 - one_hot) * (1 - score) if score >= 0.5 else one_hot
        if isinstance(answer, list) and answer and isinstance(answer[0], Mapping):  # a pipeline's `top_k`
            return self._probabilities({row["label"]: row["score"] for row in answer} if answer[1:] else answer[0])
        if isinstance(answer, Mapping):
            scores = {label_key(as_text(name)): score for name, score in answer.items()}
            return [scores.get(name, 0) for name in self._names]
        if isinstance(answer, str | int):
            return [label_key(str(answer)) == name for name in self._names]
        return answer

    def seen(self, texts: Sequence[Fields]) -> list[tuple[Span, ...]]:
        return [whole(fields) for fields in texts]

    def special_spans(self, fields: Fields) -> list[Span]:
        return []
