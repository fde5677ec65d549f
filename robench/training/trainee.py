"""The model as a training step sees it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from robench.errors import InputError
from robench.models import Gradient
from robench.models.encoding import Tokens
from robench.models.gradients import DifferentiableClassifier, margins
from robench.models.network_classifier import NetworkClassifier
from robench.text.words import Fields
from robench.trainers import Batch, Lesson


class Encoded(NamedTuple):
    tokens: Sequence[Tokens]
    inputs: dict[str, Tensor]

    @property
    def mask(self) -> Tensor:
        """1 for each real token, in a shape that multiplies embeddings."""
        return self.inputs["attention_mask"][..., None]


class Trainee:
    def __init__(self, classifier: NetworkClassifier) -> None:
        self.classifier, self.network = classifier, classifier.network
        self._tokens: dict[Fields, Tokens] = {}
        self.rng = np.random.default_rng(0)
        """The step's own."""
        self.edits_seen: set[int] = set()
        """Hashes of the edits that were trained on."""

    def start_step(self, rng: np.random.Generator) -> None:
        self.rng = rng
        self._tokens.clear()

    def tokens(self, texts: Sequence[Fields]) -> list[Tokens]:
        new = [text for text in dict.fromkeys(texts) if text not in self._tokens]
        self._tokens.update(zip(new, self.classifier.encoder.encode(new), strict=True))
        return [self._tokens[text] for text in texts]

    def encode(self, texts: Sequence[Fields]) -> Encoded:
        tokens = self.tokens(texts)
        return Encoded(tokens, self.classifier.tensors(tokens))

    def labels(self, lessons: Sequence[Lesson]) -> Tensor:
        indices = [self.classifier.labels.index(lesson.label) for lesson in lessons]
        return torch.tensor(indices, device=self.classifier.runtime.device)

    @property
    def differentiable(self) -> DifferentiableClassifier:
        if not isinstance(self.classifier, DifferentiableClassifier):
            raise InputError("This trainer works on word embeddings, and the model has none.")
        return self.classifier

    def embed(self, encoded: Encoded) -> Tensor:
        """The word embeddings: texts by tokens by their size."""
        return self.differentiable.table(encoded.inputs["input_ids"])

    def forward(self, encoded: Encoded, embeddings: Tensor | None = None) -> Tensor:
        """The logits, from `embeddings` in place of the texts' own if they are given."""
        if embeddings is None:
            return self.classifier.forward(encoded.inputs)
        return self.differentiable.forward_from(encoded.inputs, embeddings)

    def with_gradients(self, texts: Sequence[Fields], labels: Tensor) -> tuple[Tensor, list[Gradient]]:
        """The logits, which can still be trained on, and the gradient of each text's margin in the same pass."""
        encoded = self.encode(texts)
        vectors = self.embed(encoded)
        logits = self.forward(encoded, vectors.requires_grad_())
        (gradients,) = torch.autograd.grad(margins(logits, labels[:, None]).sum(), vectors, retain_graph=True)
        return logits, self.differentiable.as_gradients(encoded.tokens, gradients, vectors)

    def logits(self, texts: Sequence[Fields]) -> Tensor:
        """In one pass, if the model can take these texts together."""
        can_share = len(set(self.classifier.batch_kinds(self.tokens(texts)))) == 1
        return torch.cat([self.forward(self.encode(part)) for part in ([texts] if can_share else zip(texts))])

    def run(self, lessons: Sequence[Lesson]) -> Batch:
        partners = {index: lesson.partner for index, lesson in enumerate(lessons) if lesson.partner}
        texts = [*(lesson.fields for lesson in lessons), *partners.values()]
        own, of_partners = self.logits(texts).split([len(lessons), len(partners)])
        return Batch(lessons, self.labels(lessons), own, list(partners), of_partners, self.tokens(texts))
