"""`robench.load`: a trained model as a function."""

import os
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
lazy from scipy.special import softmax

from robench.models import Classifier
from robench.models.backends import open_classifier
from robench.models.checkpoints import find_checkpoint
from robench.models.runtime import Runtime


@dataclass
class Predictor:
    classifier: Classifier

    @property
    def labels(self) -> list[str]:
        return self.classifier.labels

    def __call__(self, texts: str | Sequence[str | Sequence[str]]) -> np.ndarray:
        """For each text or pair, the probabilities of `labels`."""
        fields = [
            (text,) if isinstance(text, str) else tuple(text) for text in ([texts] if isinstance(texts, str) else texts)
        ]
        return softmax(self.classifier.logits(fields), axis=1)


def load(model: str | os.PathLike[str], *, device: str = "auto", precision: str = "fp32") -> Predictor:
    """Opens any classifier that robench reads, its own LSTM, CNN and FLAT networks among them."""
    return Predictor(open_classifier(find_checkpoint(os.fspath(model)), Runtime.choose(device, precision)))
