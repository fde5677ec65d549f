"""Text to tokens, by one truncation rule for prediction, attack, attribution and training."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from operator import eq

import numpy as np
import torch
from tokenizers import Encoding, Tokenizer
lazy from transformers import PreTrainedTokenizerBase

from robench.errors import InputError
from robench.models import TokenSpans
from robench.text import spelling
from robench.text.edits import Edit, apply, locate
from robench.text.words import Fields, Span, token_spans, whole

# A text with more characters than this for each token that the model reads is shortened before it is encoded.
CHARACTERS_PER_TOKEN = 24


@dataclass
class Tokens:
    """One text or pair, as the tokenizer encodes it."""

    inputs: dict[str, list[int]]
    locate: Callable[[], TokenSpans]

    @property
    def ids(self) -> list[int]:
        return self.inputs["input_ids"]

    @cached_property
    def spans(self) -> TokenSpans:
        return self.locate()

    def __len__(self) -> int:
        return len(self.ids)


def plain_backend(tokenizer: PreTrainedTokenizerBase) -> Tokenizer:
    """A copy that reads `[MASK]` or `</s>` in a text as text, and neither pads nor truncates."""
    if not tokenizer.is_fast:
        raise InputError(f"{tokenizer.name_or_path} has a slow tokenizer, which only a classifier may have.")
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
    """Gives what `tokenizer(text, truncation=True)` gives, with all of the tokenizer's own settings."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase, max_length: int, pad_id: int) -> None:
        self.tokenizer, self.max_length, self.pad_id = tokenizer, max_length, pad_id
        self._keeps_end = tokenizer.truncation_side == "left"
        specials = {token.content for token in tokenizer.added_tokens_decoder.values() if token.special}
        longest_first = sorted(specials.union(tokenizer.all_special_tokens), key=len, reverse=True)
        self._special = re.compile("|".join(map(re.escape, longest_first)) or "(?!)")
        vocabulary = tokenizer.init_kwargs.get(spelling.SETTING)
        self._spell_check = None if vocabulary is None else spelling.SpellCheck(vocabulary, tokenizer.get_vocab())

    def _mends(self, fields: Fields) -> list[Edit]:
        if not self._spell_check:
            return []
        reach, special = self.max_length * CHARACTERS_PER_TOKEN, self.special_spans(fields)
        mends = []
        for field, text in enumerate(fields):
            first = max(len(text) - reach, 0) if self._keeps_end else 0
            found = self._spell_check.edits(text[first : first + reach], field)
            mends += [edit._replace(start=edit.start + first, end=edit.end + first) for edit in found]
        return [edit for edit in mends if not any(map(edit.span.overlaps, special))]

    def encode(self, texts: Sequence[Fields]) -> list[Tokens]:
        if not self._spell_check:
            return self._encode(texts)
        mends = [self._mends(fields) for fields in texts]
        encoded = self._encode([apply(*pair) for pair in zip(texts, mends, strict=True)])
        return [
            Tokens(tokens.inputs, partial(_before_mends, tokens, edits)) if edits else tokens
            for tokens, edits in zip(encoded, mends, strict=True)
        ]

    def _encode(self, texts: Sequence[Fields]) -> list[Tokens]:
        if not texts:
            return []
        windows = [self._windows(fields) for fields in texts]
        parts = [
            [text[start:end] for text, (_, start, end) in zip(*row, strict=True)]
            for row in zip(texts, windows, strict=True)
        ]
        batch = self.tokenizer(
            [tuple(fields) if len(fields) == 2 else fields[0] for fields in parts],
            truncation=True,
            max_length=self.max_length,
            verbose=False,
        )
        encoded = []
        for index, fields in enumerate(texts):
            inputs = {name: rows[index] for name, rows in batch.items()}
            if not inputs["input_ids"]:  # GPT-2 adds no token of its own, and a network needs one
                inputs = {name: [1] if name == "attention_mask" else [0] for name in inputs} | {
                    "input_ids": [self.pad_id]
                }
                encoded.append(Tokens(inputs, lambda: TokenSpans(*np.array([[-1], [0], [0]]))))
            elif batch.encodings:
                encoded.append(Tokens(inputs, partial(_offsets, batch.encodings[index], windows[index])))
            else:
                encoded.append(Tokens(inputs, partial(self._counted_offsets, fields)))
        return encoded

    def _windows(self, fields: Fields) -> tuple[Span, ...]:
        """Parts that give the same tokens as the whole fields. What overflows a long pair takes quadratic memory."""
        if max(map(len, fields)) <= self.max_length * CHARACTERS_PER_TOKEN or not self.tokenizer.is_fast:
            return whole(fields)
        encodings = self.tokenizer(list(fields), add_special_tokens=False, verbose=False).encodings
        windows = []
        for window, encoding in zip(whole(fields), encodings, strict=True):
            # The longer field of a pair stays the longer, since that decides which loses the last token.
            kept = self.max_length * (2 + (len(encoding) == max(map(len, encodings))))
            if len(encoding) > kept:
                start, end = encoding.offsets[-kept if self._keeps_end else kept]
                window = window._replace(start=start) if self._keeps_end else window._replace(end=end)
            windows.append(window)
        return tuple(windows)

    def _counted_offsets(self, fields: Fields) -> TokenSpans:
        """A slow tokenizer gives no offsets. A word gets the tokens by which it lengthens the text before it."""
        options = {"truncation": True, "max_length": self.max_length, "return_special_tokens_mask": True}
        encoded = self.tokenizer([fields if len(fields) == 2 else fields[0]], **options, verbose=False)
        step = -1 if self._keeps_end else 1
        places = np.flatnonzero(np.array(encoded["special_tokens_mask"][0]) == 0)[::step]
        ids, spans = np.array(encoded["input_ids"][0]), np.tile([-1, 0, 0], (len(encoded["input_ids"][0]), 1))
        for field, text in list(enumerate(fields))[::step]:
            kept, done = len([*takewhile(bool, map(eq, self._ids(text)[::step], ids[places], strict=False))]), 0
            for start, end in token_spans(text)[::step]:
                if done >= kept:
                    break
                count = min(len(self._ids(text[start:] if self._keeps_end else text[:end])), kept)
                spans[places[done:count]], done = (field, start, end), max(count, done)
            places = places[kept:]
        return TokenSpans(*spans.T)

    def _ids(self, text: str) -> list[int]:
        return self.tokenizer(text, add_special_tokens=False, verbose=False)["input_ids"]

    def seen(self, fields: Fields, tokens: Tokens) -> tuple[Span, ...]:
        """The part of each field that the model sees."""
        if len(tokens) < self.max_length:
            return whole(fields)
        spans, seen = tokens.spans, []
        for field, text in enumerate(fields):
            start = int(spans.starts[spans.fields == field].min(initial=len(text))) if self._keeps_end else 0
            end = len(text) if self._keeps_end else int(spans.ends[spans.fields == field].max(initial=0))
            seen.append(Span(field, start if text[:start].strip() else 0, end if text[end:].strip() else len(text)))
        return tuple(seen)

    def special_spans(self, fields: Fields) -> list[Span]:
        """Where the tokenizer's special tokens stand in a text, such as a user's entity markers."""
        return [
            Span(field, *match.span()) for field, text in enumerate(fields) for match in self._special.finditer(text)
        ]

    def pieces(self, words: Sequence[str]) -> list[list[int]]:
        mended = [" " + apply((word,), self._mends((word,)))[0] for word in words]
        return self.tokenizer(mended, add_special_tokens=False, verbose=False)["input_ids"]

    def tensors(self, encoded: Sequence[Tokens], device: torch.device) -> dict[str, torch.Tensor]:
        inputs = {
            name: padded([tokens.inputs[name] for tokens in encoded], self.pad_id if name == "input_ids" else 0, device)
            for name in encoded[0].inputs
        }
        if "attention_mask" not in inputs:
            inputs["attention_mask"] = padded([[1] * len(tokens) for tokens in encoded], 0, device)
        return inputs


def _before_mends(tokens: Tokens, mends: list[Edit]) -> TokenSpans:
    """Each piece of a mended word stands for the whole of what was typed."""
    fields, starts, ends = tokens.spans
    old_starts, old_ends = starts.copy(), ends.copy()
    for edit in mends:
        now = locate(edit.span, tuple(mends))
        later, inside = (fields == edit.field) & (starts >= now.end), tokens.spans.inside(now)
        old_starts[later], old_ends[later] = starts[later] + edit.end - now.end, ends[later] + edit.end - now.end
        old_starts[inside], old_ends[inside] = edit.start, edit.end
    return TokenSpans(fields, old_starts, old_ends)


def _offsets(encoding: Encoding, windows: Sequence[Span]) -> TokenSpans:
    fields = np.array([-1 if field is None else field for field in encoding.sequence_ids], dtype=int)
    shifts = np.array([*(window.start for window in windows), 0])[fields]
    return TokenSpans(fields, *(np.array(encoding.offsets, dtype=int).reshape(-1, 2).T + shifts))
