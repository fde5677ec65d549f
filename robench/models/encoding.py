"""Text to tokens, by one truncation rule for prediction, attack, attribution and training."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer

from robench.text.words import Fields, Span

# No ordinary text has this many characters a token, and cutting first keeps a query's cost bounded.
CHARACTERS_PER_TOKEN = 24


class TokenSpans(NamedTuple):
    """Where each token stands. The field of a special token is -1."""

    fields: np.ndarray
    starts: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, encoding: Encoding) -> "TokenSpans":
        fields = np.array([-1 if field is None else field for field in encoding.sequence_ids], dtype=int)
        return cls(fields, *np.array(encoding.offsets, dtype=int).reshape(-1, 2).T)

    def inside(self, span: Span) -> np.ndarray:
        return np.flatnonzero((self.fields == span.field) & (self.starts < span.end) & (self.ends > span.start))

    def pool(self, token_scores: np.ndarray, spans: Sequence[Span]) -> np.ndarray:
        """Sum the scores of each span's pieces. A span that the model did not see gets NaN."""
        pieces = map(self.inside, spans)
        return np.array([token_scores[each].sum() if len(each) else np.nan for each in pieces])


def plain_backend(tokenizer: Any) -> Tokenizer:
    """A copy that reads `[MASK]` or `</s>` in a text as text, and neither pads nor truncates."""
    backend = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    backend.encode_special_tokens = True
    backend.no_padding()
    backend.no_truncation()
    return backend


def padded(rows: Sequence[Sequence[int]], filler: int, device: torch.device) -> torch.Tensor:
    array = np.full((len(rows), max(map(len, rows))), filler, dtype=np.int64)
    for index, row in enumerate(rows):
        array[index, : len(row)] = row
    return torch.from_numpy(array).to(device)


class TextEncoder:
    """Past `max_length` tokens, the longer field loses tokens from its end."""

    def __init__(self, tokenizer: Any, max_length: int, pad_id: int) -> None:
        self.max_length, self.pad_id = max_length, pad_id
        self._with_types = "token_type_ids" in tokenizer.model_input_names
        self._backend, self._words = plain_backend(tokenizer), plain_backend(tokenizer)
        self._backend.enable_truncation(max_length, strategy="longest_first")
        self._most_characters = max_length * CHARACTERS_PER_TOKEN

    def encode(self, texts: Sequence[Fields]) -> list[Encoding]:
        cut = [tuple(text[: self._most_characters] for text in fields) for fields in texts]
        encodings = self._backend.encode_batch([fields if len(fields) == 2 else fields[0] for fields in cut])
        for encoding in encodings:
            if not len(encoding):  # GPT-2 adds no token of its own, and a network needs one
                encoding.pad(1, pad_id=self.pad_id)
        return encodings

    def seen(self, fields: Fields, encoding: Encoding) -> tuple[int, ...]:
        """How many characters of each field the model sees."""
        if len(encoding) < self.max_length:
            return tuple(min(len(text), self._most_characters) for text in fields)
        spans = TokenSpans.of(encoding)
        ends = [int(spans.ends[spans.fields == field].max(initial=0)) for field in range(len(fields))]
        return tuple(end if text[end:].strip() else len(text) for text, end in zip(fields, ends, strict=True))

    def pieces(self, word: str) -> list[int]:
        return self._words.encode(" " + word, add_special_tokens=False).ids

    def tensors(self, encodings: Sequence[Encoding], device: torch.device) -> dict[str, torch.Tensor]:
        inputs = {
            "input_ids": padded([each.ids for each in encodings], self.pad_id, device),
            "attention_mask": padded([[1] * len(each) for each in encodings], 0, device),
        }
        if self._with_types:
            inputs["token_type_ids"] = padded([each.type_ids for each in encodings], 0, device)
        return inputs
