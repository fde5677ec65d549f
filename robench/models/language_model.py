"""A left-to-right language model that says how fluent an edit is."""

from collections.abc import Sequence

import numpy as np
import torch
import transformers

from robench.errors import InputError
from robench.models.checkpoints import Checkpoint
from robench.models.encoding import padded, plain_backend
from robench.models.loading import Network, length_limit, load_network, load_tokenizer, place
from robench.models.runtime import Runtime


def load_language_model(checkpoint: Checkpoint, runtime: Runtime) -> Network:
    is_seq2seq = checkpoint.config().get("is_encoder_decoder")
    auto_class = transformers.AutoModelForSeq2SeqLM if is_seq2seq else transformers.AutoModelForCausalLM
    network, missing = load_network(auto_class, checkpoint)
    if missing:
        raise InputError(f"{checkpoint.name} is not a language model that writes text: it lacks {missing[0]}.")
    return place(network, runtime)


class FluencyModel:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        tokenizer = load_tokenizer(checkpoint)
        self._start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        if self._start is None or not any(map(_is_causal, checkpoint.config().get("architectures") or [])):
            raise InputError(f"{checkpoint.name} is not a left-to-right language model. Set fluency_lm to one.")
        self.network, self.runtime = load_language_model(checkpoint, runtime), runtime
        self._backend, self._limit = plain_backend(tokenizer), length_limit(self.network, tokenizer)

    def log_perplexity_ratios(self, edits: Sequence[Sequence[tuple[str, str]]]) -> list[float | None]:
        """For each edit's passages, before and after: the rise in surprisal a token. None for an empty text."""
        found = self._surprisals([text for passages in edits for pair in passages for text in pair]).reshape(-1, 2, 2)
        sums = [part.sum(axis=0) for part in np.split(found, np.cumsum([len(each) for each in edits])[:-1])]
        return [float(np.diff(each[:, 0] / each[:, 1])[0]) if each[:, 1].all() else None for each in sums]

    @torch.no_grad()
    def _surprisals(self, texts: Sequence[str]) -> np.ndarray:
        """For each text: its negative log-likelihood, and its number of tokens."""
        encodings = self._backend.encode_batch_fast(list(texts), add_special_tokens=False)
        sequences = [[self._start, *each.ids][: self._limit] for each in encodings]

        def compute(batch: list[int]) -> list[tuple[float, int]]:
            ids = padded([sequences[index] for index in batch], self._start, self.runtime.device)
            real = padded([[1] * len(sequences[index]) for index in batch], 0, self.runtime.device)
            with self.runtime.autocast():
                logits = self.network(input_ids=ids, attention_mask=real, use_cache=False).logits[:, :-1].float()
            each_token = logits.logsumexp(2) - logits.gather(2, ids[:, 1:, None])[..., 0]
            return list(zip((each_token * real[:, 1:]).sum(1).tolist(), real[:, 1:].sum(1).tolist(), strict=True))

        return np.array(self.runtime.in_batches([len(each) for each in sequences], compute)).reshape(-1, 2)


def _is_causal(architecture: str) -> bool:
    return architecture.endswith(("ForCausalLM", "LMHeadModel"))
