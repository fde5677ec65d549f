"""A torch network with its tokenizer, as a classifier."""

import marshal
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from hashlib import blake2b
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from robench.data.labels import columns_by_class
from robench.errors import InputError
from robench.models import TokenSpans
from robench.models.checkpoints import OWN_TYPE
from robench.models.encoding import TextEncoder, Tokens
from robench.models.kernels import has_bf16, roughly
from robench.models.loading import Network, Tokenizer, is_adapted, length_limit, place, quietly
from robench.models.packed import Encoder
from robench.models.runtime import Runtime
from robench.text.words import Fields, Span

# Padding on the right is known to leave these unchanged. Any other type gets batches of equal length.
PADDING_SAFE = (
    *("bert", "roberta", "xlm-roberta", "camembert", "electra", "albert", "distilbert", "mpnet", "modernbert"),
    *("deberta", "deberta-v2", "bart", "gpt2", OWN_TYPE),
)
CLOSE_ERRORS, CLOSE_SHARE = 4, 0.04
"""A call is close within so many times the largest error of bf16 that was seen, or this share of the largest gap."""


def _key(tokens: Tokens) -> bytes:
    return blake2b(marshal.dumps(list(tokens.inputs.values()), 2), digest_size=16).digest()


class NetworkClassifier:
    def __init__(
        self,
        network: Network,
        tokenizer: Tokenizer,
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
        self.layers = Encoder(network, runtime)
        self.table = embedding_table(network)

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
        with (
            self.runtime.autocast(),
            self.layers.reading(inputs["attention_mask"], first),
            self._padding(inputs) as given,
        ):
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

    def _batched[Answer](
        self, encodings: Sequence[Tokens], compute: Callable[[list[int], dict[str, Tensor]], Sequence[Answer]]
    ) -> list[Answer]:
        return self.runtime.in_batches(
            [len(each) for each in encodings],
            lambda batch: compute(batch, self.tensors([encodings[index] for index in batch])),
            self.batch_kinds(encodings),
            self.layers.is_packed,
        )

    def logits(self, texts: Sequence[Fields]) -> np.ndarray:
        return self._logits(self.encoder.encode(texts))

    @torch.no_grad()
    def _logits(self, encodings: Sequence[Tokens]) -> np.ndarray:
        rows = self._batched(encodings, lambda _, inputs: list(self.forward(inputs).cpu().numpy()))
        return finite(np.array(rows, dtype=float).reshape(len(encodings), len(self.labels)))

    def roughly(self) -> AbstractContextManager[None]:
        return roughly(self.runtime.uses_onednn)

    def scorer(self, first: Sequence[Fields]) -> Callable[[Sequence[Fields]], np.ndarray]:
        encodings = self.encoder.encode(first)
        known = dict(zip(map(_key, encodings), exact := self._logits(encodings), strict=True))
        tolerance = 0.0
        if self.runtime.uses_onednn and self.runtime.precision == "fp32" and has_bf16() and first:
            with roughly():
                error = np.ptp(self._logits(encodings[:16]) - exact[:16], axis=1).max()
            tolerance = max(CLOSE_ERRORS * error, CLOSE_SHARE * np.ptp(exact, axis=1).max())

        def logits(texts: Sequence[Fields]) -> np.ndarray:
            encodings = self.encoder.encode(texts)
            keys = list(map(_key, encodings))
            new = {key: tokens for key, tokens in zip(keys, encodings, strict=True) if key not in known}
            with roughly(bool(tolerance)):
                known.update(zip(new, self._logits(list(new.values())), strict=True))
            close = [key for key in new if np.ptp(np.sort(known[key])[-2:]) < tolerance]
            with roughly(False):
                known.update(zip(close, self._logits([new[key] for key in close]), strict=True))
            return np.array([known[key] for key in keys]).reshape(len(texts), len(self.labels))

        return logits

    def seen(self, texts: Sequence[Fields]) -> list[tuple[Span, ...]]:
        """The part of each field that the model sees."""
        return [self.encoder.seen(*each) for each in zip(texts, self.encoder.encode(texts), strict=True)]

    def special_spans(self, fields: Fields) -> list[Span]:
        return self.encoder.special_spans(fields)

    @torch.no_grad()
    def attention(self, texts: Sequence[Fields]) -> list[tuple[TokenSpans, np.ndarray]]:
        encodings = self.encoder.encode(texts)
        encoder = self.network.base_model
        usual = encoder.config._attn_implementation

        def compute(batch: list[int], inputs: dict[str, Tensor]) -> list[np.ndarray]:
            with self.runtime.autocast():
                paid = self.network(**inputs, output_attentions=True).attentions[-1][:, :, 0].float().mean(1)
            return [row[: len(encodings[index])] for index, row in zip(batch, paid.cpu().numpy(), strict=True)]

        with quietly(), ExitStack() as restore:
            restore.callback(encoder.set_attn_implementation, usual)
            encoder.set_attn_implementation("eager")  # the fused kernels do not give their weights
            return list(zip((tokens.spans for tokens in encodings), self._batched(encodings, compute), strict=True))

    def save(self, folder: Path) -> None:
        with quietly():
            self.network.save_pretrained(folder)
            if is_adapted(self.network):  # for the names of its classes
                self.network.config.save_pretrained(folder)
            if self.tokenizer.is_fast:  # the last call's length is no setting of the user's
                self.tokenizer.backend_tokenizer.no_truncation()
            self.tokenizer.save_pretrained(folder)


def embedding_table(network: Network) -> torch.nn.Embedding | None:
    """A model that hashes characters has none."""
    with suppress(NotImplementedError):
        if hasattr(table := network.get_input_embeddings(), "num_embeddings"):
            return table
    return None


def finite(values: np.ndarray) -> np.ndarray:
    if not np.isfinite(values).all():
        raise InputError("The model gave NaN or infinity. Use --precision fp32, or a lower training.learning_rate.")
    return values
