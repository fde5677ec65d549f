"""A masked language model that proposes whole words for a gap."""

from collections.abc import Sequence

import regex
import torch
import transformers

from robench.errors import InputError
from robench.models.checkpoints import Checkpoint
from robench.models.encoding import padded, plain_backend
from robench.models.loading import Network, length_limit, load_network, load_tokenizer, place
from robench.models.packed import Encoder
from robench.models.runtime import Runtime
from robench.text.edits import Gap

CONTEXT_TOKENS = 48
"""On each side of the gap."""
_WORD = regex.compile(r"(?![b-zB-HJ-Z]$)\p{L}[\p{L}\p{M}]*")


class MaskedLM:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        tokenizer = load_tokenizer(checkpoint)
        network, missing = load_network(transformers.AutoModelForMaskedLM, checkpoint)
        if missing or tokenizer.mask_token_id is None:
            raise InputError(f"{checkpoint.name} is not a masked language model. Set masked_lm to one.")
        self.network, self.runtime = place(network, runtime), runtime
        self._backend = plain_backend(tokenizer)
        self._mask, self._pad = tokenizer.mask_token_id, tokenizer.pad_token_id
        frame = self._backend.encode("a")
        inner = [index for index, special in enumerate(frame.special_tokens_mask) if not special]
        self._before, self._after = frame.ids[: inner[0]], frame.ids[inner[-1] + 1 :]
        self._context = min(CONTEXT_TOKENS, (length_limit(network, tokenizer) - len(frame)) // 2)
        self._layers = Encoder(network, runtime)
        self._words = self._whole_words()
        self._word_ids = torch.tensor(list(self._words), device=runtime.device)

    def _whole_words(self) -> dict[int, str]:
        """The entries of the vocabulary that are a word by themselves, whatever marks that in this tokenizer."""
        spelt = self._backend.decode_batch([[index] for index in range(self._backend.get_vocab_size())])
        words = {index: word for index, word in enumerate(map(str.strip, spelt)) if _WORD.fullmatch(word)}
        again = self._ids([" " + word for word in words.values()])
        return {index: word for (index, word), ids in zip(words.items(), again, strict=True) if ids == [index]}

    def _ids(self, texts: list[str]) -> list[list[int]]:
        return [each.ids for each in self._backend.encode_batch_fast(texts, add_special_tokens=False)]

    @torch.no_grad()
    def fill(self, gaps: Sequence[Gap]) -> list[list[tuple[str, float]]]:
        """For each gap, the likeliest words with their probabilities, likeliest first."""
        reach = self._context * 12
        lefts = [self._before + ids[-self._context :] for ids in self._ids([g.left[-reach:].rstrip() for g in gaps])]
        rights = [ids[: self._context] + self._after for ids in self._ids([g.right[:reach].rstrip() for g in gaps])]
        sequences = [[*left, self._mask, *right] for left, right in zip(lefts, rights, strict=True)]

        def compute(batch: list[int]) -> list[list[tuple[str, float]]]:
            device = self.runtime.device
            ids = padded([sequences[index] for index in batch], self._pad, device)
            attended = padded([[1] * len(sequences[index]) for index in batch], 0, device)
            masks = torch.tensor([len(lefts[index]) for index in batch], device=device)
            with self.runtime.autocast(), self._layers.reading(attended, masks, _head(self.network)):
                probabilities = self.network(input_ids=ids, attention_mask=attended).logits[:, 0].float().softmax(1)
            most = min(max(gaps[index].words for index in batch), len(self._words))
            best = probabilities[:, self._word_ids].topk(most)
            ranked = zip(batch, probabilities, self._word_ids[best.indices].tolist(), best.values.tolist(), strict=True)
            return [
                self._rank(gaps[index].among, own)[: gaps[index].words]
                if gaps[index].among
                else list(zip(map(self._words.__getitem__, found), values, strict=True))[: gaps[index].words]
                for index, own, found, values in ranked
            ]

        return self.runtime.in_batches([len(each) for each in sequences], compute, is_packed=self._layers.is_packed)

    def _rank(self, words: Sequence[str], probabilities: torch.Tensor) -> list[tuple[str, float]]:
        first_pieces = [(ids or [self._pad])[0] for ids in self._ids([" " + word for word in words])]
        return sorted(zip(words, probabilities[first_pieces].tolist(), strict=True), key=lambda pair: -pair[1])


def _head(network: Network) -> torch.nn.Module:
    return next(child for child in network.children() if child is not network.base_model)
