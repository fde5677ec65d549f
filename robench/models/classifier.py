"""A sequence classifier: logits, and gradients with respect to its word embeddings."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, count
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from robench.data.labels import columns_by_class, label_key
from robench.errors import InputError
from robench.models.checkpoints import OWN_TYPE, Checkpoint, class_names
from robench.models.encoding import TextEncoder, Tokens, TokenSpans, padded
from robench.models.kernels import last_per_token_layer, only_at
from robench.models.loading import is_adapted, length_limit, load_classifier_network, load_tokenizer, place, quietly
from robench.models.runtime import Runtime
from robench.text.words import Fields, Span

# Padding on the right is known to leave these unchanged. Any other type gets batches of equal length.
PADDING_SAFE = (
    *("bert", "roberta", "xlm-roberta", "camembert", "electra", "albert", "distilbert", "mpnet", "modernbert"),
    *("deberta", "deberta-v2", "bart", "gpt2", OWN_TYPE),
)
SEQUENCE_FIRST = ("xlnet",)


class Classifier:
    def __init__(
        self,
        network: Any,
        tokenizer: Any,
        outputs: Sequence[str],
        runtime: Runtime,
        max_length: int | None = None,
        trainable: bool = False,
    ) -> None:
        """`outputs` has the class of each of the network's logits."""
        limit, self._config = length_limit(network, tokenizer), network.config.get_text_config()
        self.network, self.tokenizer = place(network, runtime, trainable), tokenizer
        self.outputs, self.labels, self.runtime = list(outputs), list(dict.fromkeys(outputs)), runtime
        pad_ids = [getattr(self._config, "pad_token_id", None), tokenizer.pad_token_id, tokenizer.eos_token_id, 0]
        pad_id = next(index for index in pad_ids if index is not None and index >= 0)
        self.encoder = TextEncoder(tokenizer, min(max_length or limit, limit), pad_id)
        self.can_pad = network.config.model_type in PADDING_SAFE and "attention_mask" in tokenizer.model_input_names
        self._last_layer = last_per_token_layer(network)
        self._word_vectors: dict[str, np.ndarray] = {}
        self.table: torch.nn.Module | None = None
        """The word embeddings. A model that hashes characters has none."""
        with suppress(NotImplementedError):
            self.table = network.get_input_embeddings()

    @contextmanager
    def _padding(self, inputs: dict[str, Tensor]) -> Iterator[dict[str, Tensor]]:
        """A decoder reads a text at its last token that is no padding. Without a padding id, lend it one."""
        if getattr(self._config, "pad_token_id", None) is not None:
            yield inputs
            return
        ids, real = inputs["input_ids"], inputs["attention_mask"].bool()
        last_ids = ids.gather(1, real.sum(1, keepdim=True) - 1)[:, 0].tolist()
        self._config.pad_token_id = min(set(range(len(ids) + 1)).difference(last_ids))
        try:
            yield inputs | {"input_ids": torch.where(real, ids, self._config.pad_token_id)}
        finally:
            self._config.pad_token_id = None

    def forward(self, inputs: dict[str, Tensor]) -> Tensor:
        """One logit for each of `labels`."""
        first = torch.zeros_like(inputs["input_ids"][:, 0])
        with self.runtime.autocast(), only_at(self._last_layer, first), self._padding(inputs) as given:
            logits = self.network(**given).logits.float()
        if logits.shape[1] == 1:  # the sigmoid of one logit is the softmax of it and zero
            logits = torch.cat([torch.zeros_like(logits), logits], dim=1)
        if len(self.labels) < len(self.outputs):
            return torch.stack([logits[:, columns].amax(1) for columns in columns_by_class(self.outputs)], dim=1)
        return logits

    def tensors(self, encodings: Sequence[Tokens]) -> dict[str, Tensor]:
        inputs = self.encoder.tensors(encodings, self.runtime.device)
        if (largest := int(inputs["input_ids"].max())) >= getattr(self.table, "num_embeddings", largest + 1):
            raise InputError(
                f"The tokenizer gives the id {largest}, which the model lacks. Give its own with --tokenizer."
            )
        return inputs

    def batch_kinds(self, encodings: Sequence[Tokens]) -> list[tuple[int, int]]:
        """Texts share a batch only if these are equal. BART and its kin want as many end marks in each."""
        end = self.network.config.eos_token_id if self.network.config.is_encoder_decoder else None
        return [
            (0 if self.can_pad else len(tokens), tokens.ids.count(end) if end is not None else 0)
            for tokens in encodings
        ]

    def _batched(self, encodings: Sequence[Tokens], compute: Callable[[list[int], dict[str, Tensor]], Any]) -> list:
        return self.runtime.in_batches(
            [len(each) for each in encodings],
            lambda batch: compute(batch, self.tensors([encodings[index] for index in batch])),
            self.batch_kinds(encodings),
        )

    @torch.no_grad()
    def logits(self, texts: Sequence[Fields]) -> np.ndarray:
        rows = self._batched(self.encoder.encode(texts), lambda _, inputs: self.forward(inputs).cpu().numpy())
        return _finite(np.array(rows, dtype=float).reshape(len(texts), len(self.labels)))

    def seen(self, texts: Sequence[Fields]) -> list[tuple[Span, ...]]:
        """The part of each field that the model sees."""
        return [self.encoder.seen(*each) for each in zip(texts, self.encoder.encode(texts), strict=True)]

    def special_spans(self, fields: Fields) -> list[Span]:
        return self.encoder.special_spans(fields)

    @property
    def has_gradients(self) -> bool:
        return self.table is not None and hasattr(self.table, "num_embeddings")

    def _embedded(self, ids: Tensor) -> Tensor:
        if not self.table or not self.has_gradients:
            raise InputError("This model has no word embeddings to take a gradient by. Use the explainer lime.")
        return self.table(ids)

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
            vectors = self._embedded(inputs["input_ids"])
            gradients, _ = self._gradient(
                inputs, vectors, lambda logits: logits.gather(1, target)[:, 0] - logits.scatter(1, target, -1e9).amax(1)
            )
            arrays = zip(batch, gradients.cpu().numpy(), vectors.detach().cpu().numpy(), strict=True)
            return [Slope(encodings[index].spans, gradient, own, self._vectors_of) for index, gradient, own in arrays]

        return self._batched(encodings, compute)

    @torch.no_grad()
    def _vectors_of(self, words: Sequence[str]) -> np.ndarray:
        """The mean embedding of each word's pieces."""
        if new := [word for word in words if word not in self._word_vectors]:
            pieces = [ids or [self.encoder.pad_id] for ids in self.encoder.pieces(new)]
            vectors = self._embedded(torch.tensor([*chain(*pieces)], device=self.runtime.device)).cpu().numpy()
            means = (part.mean(0) for part in np.split(vectors, np.cumsum([len(ids) for ids in pieces])[:-1]))
            self._word_vectors.update(zip(new, means, strict=True))
        return np.array([self._word_vectors[word] for word in words])

    def along_path(
        self, encodings: Sequence[Tokens], targets: Sequence[int], shares: Sequence[float], gradients: bool = True
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Go each share of the way from an all-padding text to the real one, in word-embedding space.

        For each point: the logits, and for each token (embedding - padding) · gradient of the target's probability.
        """
        table = self._embedded

        def compute(batch: list[int], inputs: dict[str, Tensor]) -> list[tuple[np.ndarray, np.ndarray]]:
            ids = inputs["input_ids"]
            special = padded([(encodings[index].spans.fields < 0).tolist() for index in batch], 1, ids.device).bool()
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
            vectors = self._embedded(inputs["input_ids"])
            total = torch.zeros_like(vectors)
            for node, weight in zip(nodes.tolist(), weights.tolist(), strict=True):
                point = vectors * (node + 1) / 2
                total += weight / 2 * self._gradient(inputs, point, lambda each: each.softmax(1).gather(1, target))[0]
            squares = _finite((total * vectors).square().sum(2).cpu().numpy())
            return [row[: len(encodings[index])] for index, row in zip(batch, squares, strict=True)]

        return self._batched(encodings, compute)

    @torch.no_grad()
    def attention(self, encodings: Sequence[Tokens]) -> list[np.ndarray]:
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
            if is_adapted(self.network):  # for the names of its classes
                self.network.config.save_pretrained(folder)
            if self.tokenizer.is_fast:  # the last call's length is no setting of the user's
                self.tokenizer.backend_tokenizer.no_truncation()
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
    vectors_of: Callable[[Sequence[str]], np.ndarray]

    def steepness(self, span: Span) -> float:
        return float(np.linalg.norm(self.gradients[self.tokens.inside(span)]))

    def change(self, span: Span, words: Sequence[str]) -> np.ndarray:
        """The estimated change of the margin if each of `words` stood at `span`."""
        pieces = self.tokens.inside(span)
        now = (self.gradients[pieces] * self.vectors[pieces]).sum()
        return self.vectors_of(words) @ self.gradients[pieces].sum(0) - now


def _finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError("The model gave NaN or infinity. Use --precision fp32, or a lower training.learning_rate.")
    return values
