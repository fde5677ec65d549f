"""Passes from word embeddings, and the gradients with respect to them."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import chain, count
from typing import Literal

import numpy as np
import torch
from torch import Tensor

from robench.models import Gradient, Integrated
from robench.models.encoding import Tokens, padded
from robench.models.loading import Network, Tokenizer
from robench.models.network_classifier import NetworkClassifier, embedding_table, finite
from robench.models.runtime import Runtime
from robench.text.words import Fields

SEQUENCE_FIRST = ("xlnet",)


def margins(logits: Tensor, targets: Tensor) -> Tensor:
    """Of each target, given as a column, over the likeliest other class."""
    return logits.gather(1, targets)[:, 0] - logits.scatter(1, targets, -1e9).amax(1)


class DifferentiableClassifier(NetworkClassifier):
    table: torch.nn.Embedding

    @cached_property
    def _word_vectors(self) -> dict[str, np.ndarray]:
        return {}

    def forward_from(self, inputs: dict[str, Tensor], vectors: Tensor) -> Tensor:
        with self._embedded_as(vectors):
            return self.forward(inputs)

    @contextmanager
    def _embedded_as(self, vectors: Tensor) -> Iterator[None]:
        """Swap the result of the word look-up. The ids still go in, so positions and pooling stay the model's own."""
        config, length, calls = self.network.config, vectors.shape[1], count()

        def swap(_: torch.nn.Module, __: tuple[Tensor], looked_up: Tensor) -> Tensor | None:
            if next(calls):  # a decoder reads the same text one place to the right, and GPT-2 looks up token types
                return torch.cat([looked_up[:, :1], vectors[:, :-1]], dim=1) if config.is_encoder_decoder else None
            if config.model_type in SEQUENCE_FIRST:
                return vectors.transpose(0, 1)
            return torch.cat([vectors, looked_up[:, length:]], dim=1)  # Longformer pads to its window

        weight = getattr(self.table, "weight", self.table)
        tied = (module for module in self.network.modules() if getattr(module, "weight", module) is weight)
        with ExitStack() as hooks:
            for table in (module for module in tied if hasattr(module, "num_embeddings")):
                hooks.enter_context(table.register_forward_hook(swap))
            yield

    def _gradient(self, inputs: dict[str, Tensor], vectors: Tensor, objective: Callable[[Tensor], Tensor]) -> Tensor:
        with torch.enable_grad():
            logits = self.forward_from(inputs, vectors.requires_grad_())
            return torch.autograd.grad(objective(logits).sum(), vectors)[0]

    def _column(self, targets: Sequence[int]) -> Tensor:
        return torch.tensor(targets, device=self.runtime.device)[:, None]

    @torch.no_grad()
    def gradients(self, texts: Sequence[Fields], targets: Sequence[int]) -> list[Gradient]:
        encodings = self.encoder.encode(texts)

        def compute(batch: list[int], inputs: dict[str, Tensor]) -> list[Gradient]:
            target, vectors = self._column([targets[index] for index in batch]), self.table(inputs["input_ids"])
            gradients = self._gradient(inputs, vectors, lambda logits: margins(logits, target))
            return self.as_gradients([encodings[index] for index in batch], gradients, vectors)

        return self._batched(encodings, compute)

    def as_gradients(self, encodings: Sequence[Tokens], gradients: Tensor, vectors: Tensor) -> list[Gradient]:
        arrays = zip(encodings, gradients.cpu().numpy(), vectors.detach().cpu().numpy(), strict=True)
        return [Gradient(tokens.spans, gradient, vector, self._vectors_of) for tokens, gradient, vector in arrays]

    def embed_afresh(self, words: Sequence[str]) -> None:
        """In training, where the table changes: forget all other words, and look these up at once."""
        self._word_vectors.clear()
        self._vectors_of(list(dict.fromkeys(words)))

    @torch.no_grad()
    def _vectors_of(self, words: Sequence[str]) -> np.ndarray:
        if new := [word for word in words if word not in self._word_vectors]:
            pieces = [ids or [self.encoder.pad_id] for ids in self.encoder.pieces(new)]
            vectors = self.table(torch.tensor([*chain(*pieces)], device=self.runtime.device)).cpu().numpy()
            sizes = np.array([len(ids) for ids in pieces])
            means = np.add.reduceat(vectors, sizes.cumsum() - sizes) / sizes[:, None].astype(vectors.dtype)
            self._word_vectors.update(zip(new, means, strict=True))
        return np.array([self._word_vectors[word] for word in words])

    @torch.no_grad()
    def integrated_gradients(
        self, texts: Sequence[Fields], targets: Sequence[int], steps: int, baseline: Literal["padding", "zero"]
    ) -> list[Integrated]:
        """By Gauss-Legendre nodes. The points of all texts share batches."""
        encodings, (nodes, weights) = self.encoder.encode(texts), np.polynomial.legendre.leggauss(steps)
        # By text and node, so that a batch which is tried again after running out of memory is not counted twice.
        summed: list[np.ndarray | int] = [0] * len(texts)
        done: set[int] = set()

        def interpolate(rows: list[int], shares: Sequence[float], ids: Tensor) -> tuple[Tensor, Tensor]:
            """The points, and the whole way from the baseline."""
            embedded, start = self.table(ids), torch.zeros(1, device=ids.device)
            if baseline == "padding":
                added = padded([(encodings[row].spans.fields < 0).tolist() for row in rows], 1, ids.device).bool()
                start = self.table(torch.where(added, ids, self.encoder.pad_id))
            return start + (embedded - start) * embedded.new_tensor(shares)[:, None, None], embedded - start

        def accumulate(batch: list[int], inputs: dict[str, Tensor]) -> list[None]:
            rows, places = [point // steps for point in batch], [point % steps for point in batch]
            points, way = interpolate(rows, ((nodes[places] + 1) / 2).tolist(), inputs["input_ids"])
            target = self._column([targets[row] for row in rows])
            terms = self._gradient(inputs, points, lambda logits: logits.softmax(1).gather(1, target)) * way
            for point, row, place, term in zip(batch, rows, places, finite(terms.cpu().numpy()), strict=True):
                if point not in done:
                    summed[row] += weights[place] / 2 * term[: len(encodings[row])]
                    done.add(point)
            return [None] * len(batch)

        def at_ends(batch: list[int], inputs: dict[str, Tensor]) -> list[float]:
            rows = [end // 2 for end in batch]
            points, _ = interpolate(rows, [end % 2 for end in batch], inputs["input_ids"])
            probabilities = self.forward_from(inputs, points).softmax(1)
            return probabilities.gather(1, self._column([targets[row] for row in rows]))[:, 0].tolist()

        self._batched([tokens for tokens in encodings for _ in range(steps)], accumulate)
        ends = np.reshape(self._batched([tokens for tokens in encodings for _ in range(2)], at_ends), (-1, 2))
        return [
            Integrated(tokens.spans, np.asarray(vectors), full - empty)
            for tokens, vectors, (empty, full) in zip(encodings, summed, ends.tolist(), strict=True)
        ]


def classifier_of(
    network: Network,
    tokenizer: Tokenizer,
    outputs: Sequence[str],
    runtime: Runtime,
    max_length: int | None = None,
    trainable: bool = False,
) -> NetworkClassifier:
    kind = NetworkClassifier if embedding_table(network) is None else DifferentiableClassifier
    return kind(network, tokenizer, outputs, runtime, max_length, trainable)
