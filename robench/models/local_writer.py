"""An instruction-tuned model on this machine, decoded greedily."""

from collections.abc import Sequence

import torch

from robench.models.chat import Prompt
from robench.models.checkpoints import Checkpoint
from robench.models.encoding import padded
from robench.models.language_model import load_language_model
from robench.models.loading import load_tokenizer, quietly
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
