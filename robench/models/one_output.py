"""One output of a model, at the user's own threshold, as moderation models are used."""

import math
from collections.abc import Sequence

lazy from transformers.modeling_outputs import SequenceClassifierOutput

from robench.data.labels import label_key
from robench.errors import InputError, unknown
from robench.hashing import code_version, digest
from robench.models import Classifier
from robench.models.checkpoints import Checkpoint, head_labels
from robench.models.source import ModelSource
lazy from robench.models.gradients import classifier_of
lazy from robench.models.loading import load_classifier_network, load_tokenizer
lazy from robench.models.runtime import Runtime


class OneOutput(ModelSource):
    has_gradients = True

    def __init__(self, checkpoint: Checkpoint, output: str | None, threshold: float) -> None:
        names, problem = [label_key(name) for name in head_labels(checkpoint)], checkpoint.config().get("problem_type")
        if problem == "regression":
            raise InputError(f"{checkpoint.name} gives a score that is no probability, so it has no threshold.")
        if (output or names[1:]) and label_key(output or "") not in names:
            raise unknown(f"output of {checkpoint.name}:", output or "", names)
        self._checkpoint, self._threshold = checkpoint, threshold
        self._index = names.index(label_key(output)) if output else 0
        self._is_sigmoid = len(names) == 1 or problem == "multi_label_classification"
        self._class = names[self._index]
        self.name, self.watched = f"{checkpoint.name} ({self._class} over {threshold:g})", 1
        self.digest = self.identity = digest(checkpoint, self._index, threshold)

    @property
    def key(self) -> str:
        return digest(self.identity, code_version("models/one_output.py"))

    def class_names(self) -> list[str]:
        return ["LABEL_0", "LABEL_1"] if self._class == "label_0" else [f"not {self._class}", self._class]

    def _read_out(self, _: object, __: object, answer: SequenceClassifierOutput) -> None:
        """One logit, which is above zero where the output's probability is above the threshold."""
        logits = answer.logits.float()
        odds = logits[:, [self._index]]
        if not self._is_sigmoid:
            others = [index for index in range(logits.shape[1]) if index != self._index]
            odds = odds - logits[:, others].logsumexp(1, keepdim=True)
        answer.logits = odds - math.log(self._threshold / (1 - self._threshold))

    def open(self, runtime: Runtime, outputs: Sequence[str], max_length: int | None = None) -> Classifier:
        network = load_classifier_network(self._checkpoint)
        network.register_forward_hook(self._read_out)
        return classifier_of(network, load_tokenizer(self._checkpoint), outputs, runtime, max_length)
