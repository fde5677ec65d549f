"""An instruction-tuned model on this machine, decoded greedily."""

from collections.abc import Sequence

import numpy as np
import torch

from robench.errors import InputError
from robench.models.chat import Prompt
from robench.models.checkpoints import Checkpoint
from robench.models.encoding import padded
from robench.models.language_model import load_language_model
from robench.models.loading import length_limit, load_tokenizer, quietly
from robench.models.runtime import Runtime

BATCH = 16


class LocalWriter:
    def __init__(self, checkpoint: Checkpoint, runtime: Runtime) -> None:
        self.network, self.runtime = load_language_model(checkpoint, runtime), runtime
        self.tokenizer = load_tokenizer(checkpoint)
        ends = self.network.generation_config.eos_token_id
        self._ends = sorted({*(ends if isinstance(ends, list) else [ends]), self.tokenizer.eos_token_id} - {None})

    def _ids(self, prompt: Prompt) -> list[int]:
        if not self.tokenizer.chat_template:  # as in Flan-T5
            return self.tokenizer("\n".join(prompt.turns))["input_ids"]
        return self.tokenizer.apply_chat_template(prompt.messages, add_generation_prompt=True, return_dict=False)

    @torch.no_grad()
    def write(self, prompts: Sequence[Prompt]) -> list[str]:
        """One reply for each. A reply that was cut off is empty."""
        order = sorted(prompts, key=lambda prompt: prompt.max_tokens)
        replies: dict[Prompt, str] = {}
        for start in range(0, len(order), BATCH):
            batch = order[start : start + BATCH]
            replies.update(zip(batch, self._write_batch(batch), strict=True))
        return [replies[prompt] for prompt in prompts]

    @torch.no_grad()
    def log_likelihoods(self, prompts: Sequence[Prompt], replies: Sequence[str]) -> np.ndarray:
        """For each prompt, that of a reply's opening with each of `replies`."""
        is_seq2seq, device = self.network.config.is_encoder_decoder, self.runtime.device
        space = "" if self.tokenizer.chat_template or is_seq2seq else " "
        endings = [self.tokenizer(space + reply, add_special_tokens=False)["input_ids"] for reply in replies]
        openings = [self._ids(prompt) for prompt in prompts]
        if max(map(len, openings), default=0) + max(map(len, endings)) > length_limit(self.network, self.tokenizer):
            raise InputError("A text with its template is longer than the language model reads. Shorten the texts.")

        def after(stem: tuple[int, ...], wanted: list[int]) -> np.ndarray:
            """Of the wanted tokens at each place of the stem, and at the one after it."""

            def compute(batch: list[int]) -> list[np.ndarray]:
                # A batch has one length, so nothing is padded.
                ids = torch.tensor(
                    [[*openings[index], *(() if is_seq2seq else stem)] for index in batch], device=device
                )
                begun = [[self.network.config.decoder_start_token_id, *stem]] if is_seq2seq else []
                more = (
                    {"decoder_input_ids": ids.new_tensor(begun * len(batch))}
                    if begun
                    else {"logits_to_keep": len(stem) + 1}
                )
                with self.runtime.autocast():
                    logits = self.network(input_ids=ids, use_cache=False, **more).logits[:, -len(stem) - 1 :]
                return list(logits.float().log_softmax(2)[..., wanted].cpu().numpy())

            lengths = [len(ids) for ids in openings]
            return np.reshape(
                self.runtime.in_batches(lengths, compute, list(zip(lengths))), (-1, len(stem) + 1, len(wanted))
            )

        tokens = sorted({token for ending in endings for token in ending})
        by_stem = {stem: after(stem, tokens) for stem in {tuple(ending[:-1]) for ending in endings}}
        places = [(by_stem[tuple(ending[:-1])], list(map(tokens.index, ending))) for ending in endings]
        return np.stack([found[:, range(len(own)), own].sum(axis=1) for found, own in places], axis=1)

    def _write_batch(self, prompts: Sequence[Prompt]) -> list[str]:
        sequences, device = [self._ids(prompt) for prompt in prompts], self.runtime.device
        # A decoder goes on from the last place, so its padding stands on the left.
        ids = padded([each[::-1] for each in sequences], self._ends[0], device).flip(1)
        real = padded([[1] * len(each) for each in sequences], 0, device).flip(1)
        with self.runtime.autocast(), quietly():
            written = self.network.generate(
                input_ids=ids,
                attention_mask=real,
                do_sample=False,
                num_beams=1,
                repetition_penalty=1.0,  # a minimal rewrite repeats nearly everything
                max_new_tokens=max(prompt.max_tokens for prompt in prompts),
                eos_token_id=self._ends,
                pad_token_id=self._ends[0],
            )
        replies = []
        for prompt, row in zip(prompts, written.tolist(), strict=True):
            reply = row[1 if self.network.config.is_encoder_decoder else ids.shape[1] :][: prompt.max_tokens]
            end = next((index for index, token in enumerate(reply) if token in self._ends), 0)
            replies.append(self.tokenizer.decode(reply[:end], skip_special_tokens=True).strip())
        return replies
