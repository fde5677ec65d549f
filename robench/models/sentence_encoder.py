"""Sentence vectors of unit length, by mean pooling."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers

from robench.models.checkpoints import Checkpoint
from robench.models.encoding import TextEncoder
from robench.models.loading import length_limit, load_network, load_tokenizer, place
from robench.models.packed import Encoder
from robench.models.runtime import Runtime

REMEMBERED_BYTES = 256 * 2**20


class SentenceEncoder:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        tokenizer = load_tokenizer(checkpoint)
        self.network = place(load_network(transformers.AutoModel, checkpoint)[0], runtime)
        self.runtime, self._layers = runtime, Encoder(self.network, runtime)
        self._encoder = TextEncoder(tokenizer, length_limit(self.network, tokenizer), tokenizer.pad_token_id)
        self._remembered: dict[tuple[str, ...], np.ndarray] = {}
        self._room = REMEMBERED_BYTES

    def recall(self, texts: Sequence[str]) -> np.ndarray:
        """`embed` for a list that may come again, as when several victims meet one attack.

        A vector's last bits depend on its batch. So whole lists are remembered, and no answer depends on earlier ones.
        """
        key = tuple(texts)
        if key in self._remembered:
            return self._remembered[key]
        vectors = self.embed(texts)
        # Nothing is evicted: lists return in the order they came, so the oldest is the next to be needed.
        if vectors.nbytes <= self._room:
            self._remembered[key] = vectors
            self._room -= vectors.nbytes
        return vectors

    @torch.no_grad()
    def embed(self, texts: Sequence[str]) -> np.ndarray:
        encodings = self._encoder.encode([(text,) for text in texts])

        def compute(batch: list[int]) -> list[np.ndarray]:
            inputs = self._encoder.tensors([encodings[index] for index in batch], self.runtime.device)
            with self.runtime.autocast(), self._layers.reading(inputs["attention_mask"], None):
                states = self.network(**inputs).last_hidden_state.float()
            summed = (states * inputs["attention_mask"][..., None]).sum(1)
            return list(torch.nn.functional.normalize(summed, dim=1).cpu().numpy())

        return np.array(
            self.runtime.in_batches([len(each) for each in encodings], compute, is_packed=self._layers.is_packed)
        )
