"""A sequence classifier: logits, and gradients with respect to its word embeddings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import torch
from tokenizers import Encoding
from torch import Tensor

from robench.data.labels import label_key
from robench.errors import InputError
from robench.models.checkpoints import OWN_TYPE, BlackBox, Checkpoint, class_names
from robench.models.encoding import TextEncoder, TokenSpans, padded
from robench.models.kernels import last_per_token_layer, only_at
from robench.models.loading import length_limit, load_classifier_network, load_tokenizer, place, quietly
from robench.models.runtime import Runtime
from robench.text.words import Fields, Span

# Padding on the right is known to leave these unchanged. Any other type gets batches of equal length.
PADDING_SAFE = (
    *("bert", "roberta", "xlm-roberta", "camembert", "electra", "albert", "distilbert", "mpnet", "modernbert"),
    *("deberta", "deberta-v2", "bart", "gpt2", OWN_TYPE),
)


class Classifier:
    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        labels: list[str],
        runtime: Runtime,
        max_length: int | None = None,
        trainable: bool = False,
    ) -> None:
        if network.config.pad_token_id is None:
            if tokenizer.pad_token is None:
                tokenizer.pad_token = tokenizer.eos_token
            network.config.pad_token_id = tokenizer.pad_token_id
        limit = length_limit(network, tokenizer)
        self.network, self.tokenizer = place(network, runtime, trainable), tokenizer
        self.labels, self.runtime = labels, runtime
        self.encoder = TextEncoder(tokenizer, min(max_length or limit, limit), network.config.pad_token_id)
        self.can_pad = network.config.model_type in PADDING_SAFE
        self._last_layer = last_per_token_layer(network)
        self._word_vectors: dict[str, np.ndarray] = {}

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        first = torch.zeros_like(inputs["input_ids"][:, 0])
        with self.runtime.autocast(), only_at(self._last_layer, first):
            return self.network(**inputs).logits.float()

    def tensors(self, encodings: Sequence[Encoding]) -> dict[str, Tensor]:
        return self.encoder.tensors(encodings, self.runtime.device)

    def _batched(self, encodings: Sequence[Encoding], compute: Callable[[list[int], dict[str, Tensor]], Any]) -> list:
        return self.runtime.in_batches(
            [len(each) for each in encodings],
            lambda batch: compute(batch, self.tensors([encodings[index] for index in batch])),
            self.can_pad,
        )

    @torch.no_grad()
    def logits(self, texts: Sequence[Fields]) -> np.ndarray:
        rows = self._batched(self.encoder.encode(texts), lambda _, inputs: self.forward(inputs).cpu().numpy())
        return _finite(np.array(rows, dtype=float).reshape(len(texts), len(self.labels)))

    def seen(self, texts: Sequence[Fields]) -> list[tuple[int, ...]]:
        """How many characters of each field the model sees."""
        return [self.encoder.seen(*each) for each in zip(texts, self.encoder.encode(texts), strict=True)]

    @contextmanager
    def _embedded_as(self, vectors: Tensor) -> Iterator[None]:
        """Swap the result of the word look-up. The ids still go in, so positions and pooling stay the model's own."""
        with ExitStack() as hooks:
            if self.network.config.is_encoder_decoder:  # the decoder reads the same text, one place to the right
                encoder, decoder = self.network.base_model.encoder, self.network.base_model.decoder
                hooks.enter_context(encoder.embed_tokens.register_forward_hook(lambda *_: vectors))
                hooks.enter_context(
                    decoder.embed_tokens.register_forward_hook(
                        lambda _, __, own: torch.cat([own[:, :1], vectors[:, :-1]], dim=1)
                    )
                )
            else:
                # GPT-2 looks token types up in the same table, after the words.
                pending = [vectors]
                table = self.network.get_input_embeddings()
                hooks.enter_context(table.register_forward_hook(lambda *_: pending.pop() if pending else None))
            yield

    def _gradient(
        self, inputs: dict[str, Tensor], vectors: Tensor, objective: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        with torch.enable_grad(), self._embedded_as(vectors.requires_grad_()):
            logits = self.forward(inputs)
            return torch.autograd.grad(objective(logits).sum(), vectors)[0], logits.detach()

    def _targets(self, targets: Sequence[int]) -> Tensor:
        return torch.tensor(targets, device=self.runtime.device)[:, None]

    def slopes(self, texts: Sequence[Fields], targets: Sequence[int]) -> list["Slope"]:
        """The gradient of each text's logit margin: its target class over the likeliest other."""
        encodings = self.encoder.encode(texts)

        def compute(batch: list[int], inputs: dict[str, Tensor]) -> list[Slope]:
            target = self._targets([targets[index] for index in batch])
            vectors = self.network.get_input_embeddings()(inputs["input_ids"])
            gradients, _ = self._gradient(
                inputs, vectors, lambda logits: logits.gather(1, target)[:, 0] - logits.scatter(1, target, -1e9).amax(1)
            )
            arrays = zip(batch, gradients.cpu().numpy(), vectors.detach().cpu().numpy(), strict=True)
            return [
                Slope(TokenSpans.of(encodings[index]), gradient, own, self._word_vector)
                for index, gradient, own in arrays
            ]

        return self._batched(encodings, compute)

    @cached_property
    def _table(self) -> np.ndarray:
        table = self.network.get_input_embeddings()
        return table(torch.arange(table.num_embeddings, device=self.runtime.device)).detach().cpu().numpy()

    def _word_vector(self, word: str) -> np.ndarray:
        if word not in self._word_vectors:
            self._word_vectors[word] = self._table[self.encoder.pieces(word) or [self.encoder.pad_id]].mean(0)
        return self._word_vectors[word]

    def along_path(
        self, encodings: Sequence[Encoding], targets: Sequence[int], shares: Sequence[float], gradients: bool = True
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Go each share of the way from an all-padding text to the real one, in word-embedding space.

        For each point: the logits, and for each token (embedding - padding) · gradient of the target's probability.
        """
        table = self.network.get_input_embeddings()

        def compute(batch: list[int], inputs: dict[str, Tensor]) -> list[tuple[np.ndarray, np.ndarray]]:
            ids = inputs["input_ids"]
            special = padded([encodings[index].special_tokens_mask for index in batch], 1, ids.device).bool()
            start = table(torch.where(special, ids, self.encoder.pad_id))
            way = table(ids) - start
            points = start + way * torch.tensor([shares[index] for index in batch]).to(way)[:, None, None]
            if gradients:
                target = self._targets([targets[index] for index in batch])
                gradient, logits = self._gradient(inputs, points, lambda logits: logits.softmax(1).gather(1, target))
            else:
                with torch.no_grad(), self._embedded_as(points):
                    gradient, logits = torch.zeros_like(points), self.forward(inputs)
            rows = zip(batch, logits.cpu().numpy(), _finite((gradient * way).sum(-1).cpu().numpy()), strict=True)
            return [(own, scores[: len(encodings[index])]) for index, own, scores in rows]

        return self._batched(encodings, compute)

    def squared_attributions(self, texts: Sequence[Fields], targets: Sequence[int], steps: int) -> list[np.ndarray]:
        """For each token, the squared length of its integrated gradient from zero embeddings (Du et al. 2021)."""
        encodings, (nodes, weights) = self.encoder.encode(texts), np.polynomial.legendre.leggauss(steps)

        def compute(batch: list[int], inputs: dict[str, Tensor]) -> list[np.ndarray]:
            target = self._targets([targets[index] for index in batch])
            vectors = self.network.get_input_embeddings()(inputs["input_ids"])
            total = torch.zeros_like(vectors)
            for node, weight in zip(nodes.tolist(), weights.tolist(), strict=True):
                point = vectors * (node + 1) / 2
                total += weight / 2 * self._gradient(inputs, point, lambda each: each.softmax(1).gather(1, target))[0]
            squares = _finite((total * vectors).square().sum(2).cpu().numpy())
            return [row[: len(encodings[index])] for index, row in zip(batch, squares, strict=True)]

        return self._batched(encodings, compute)

    @torch.no_grad()
    def attention(self, encodings: Sequence[Encoding]) -> list[np.ndarray]:
        """What the first token pays to each token in the last layer, as a mean over the heads."""
        encoder = self.network.base_model
        usual = encoder.config._attn_implementation

        def compute(batch: list[int], inputs: dict[str, Tensor]) -> list[np.ndarray]:
            with self.runtime.autocast():
                paid = self.network(**inputs, output_attentions=True).attentions[-1][:, :, 0].float().mean(1)
            return [row[: len(encodings[index])] for index, row in zip(batch, paid.cpu().numpy(), strict=True)]

        with quietly(), ExitStack() as restore:
            restore.callback(encoder.set_attn_implementation, usual)
            encoder.set_attn_implementation("eager")  # the fused kernels do not give their weights
            return self._batched(encodings, compute)

    def save(self, folder: Path) -> None:
        with quietly():
            self.network.save_pretrained(folder)
            self.tokenizer.save_pretrained(folder)


def open_classifier(checkpoint: Checkpoint, runtime: Runtime) -> Classifier:
    """With the checkpoint's own names for its classes."""
    labels = [label_key(name) for name in class_names(checkpoint)]
    return Classifier(load_classifier_network(checkpoint), load_tokenizer(checkpoint), labels, runtime)


@dataclass(frozen=True)
class Slope:
    """How the margin responds to each word, to first order."""

    tokens: TokenSpans
    gradients: np.ndarray
    vectors: np.ndarray
    word_vector: Callable[[str], np.ndarray]

    def steepness(self, span: Span) -> float:
        return float(np.linalg.norm(self.gradients[self.tokens.inside(span)]))

    def change(self, span: Span, words: Sequence[str]) -> np.ndarray:
        """The estimated change of the margin if each of `words` stood at `span`."""
        pieces = self.tokens.inside(span)
        now = (self.gradients[pieces] * self.vectors[pieces]).sum()
        return np.array([self.word_vector(word) for word in words]) @ self.gradients[pieces].sum(0) - now


class FunctionClassifier:
    """A user's function from texts (strings, or tuples for pairs) to probabilities."""

    BATCH = 64

    def __init__(self, box: BlackBox, labels: list[str]) -> None:
        self._function, self.labels = box.function, labels

    def logits(self, texts: Sequence[Fields]) -> np.ndarray:
        inputs = [fields if len(fields) == 2 else fields[0] for fields in texts]
        parts = [self._call(inputs[start : start + self.BATCH]) for start in range(0, len(inputs), self.BATCH)]
        return np.log(np.concatenate([np.empty((0, len(self.labels))), *parts]).clip(min=1e-300))

    def _call(self, batch: list[Any]) -> np.ndarray:
        answer = np.asarray(self._function(batch), dtype=float)
        fits = answer.shape == (len(batch), len(self.labels))
        if not (fits and (answer >= 0).all() and np.allclose(answer.sum(1), 1, atol=0.02)):
            raise InputError(
                f"The function must return, for each text, {len(self.labels)} probabilities that sum to 1. "
                f"For {len(batch)} texts it returned an array of shape {answer.shape} that does not."
            )
        return answer

    def seen(self, texts: Sequence[Fields]) -> list[tuple[int, ...]]:
        return [tuple(map(len, fields)) for fields in texts]


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError("The model gave NaN or infinity. Use --precision fp32, or a lower training.learning_rate.")
    return values
