"""An explainer takes a classifier and questions, and gives each question one score a word."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from robench.text.words import Fields, Span


class Question(NamedTuple):
    fields: Fields
    target: int
    spans: Sequence[Span]


class Attribution(NamedTuple):
    scores: np.ndarray
    """Signed, one for each span. NaN where the model does not see the span."""
    completeness_error: float | None = None
