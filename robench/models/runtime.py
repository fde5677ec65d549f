"""The device, the precision, and batches sized by tokens."""

import platform
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.metadata import version

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from robench.errors import InputError, unknown
from robench.models.kernels import has_bf16, onednn_is_faster
from robench.notes import note

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
LIBRARIES = ("robench", "torch", "transformers", "tokenizers", "datasets", "nltk", "numpy", "scipy")
CPU_BATCH_TOKENS, GPU_BATCH_TOKENS = 1024, 16384
# On a CPU one more batch costs about as much as this many tokens, so a batch ends before it holds more padding.
CPU_BATCH_OVERHEAD, PACKED_OVERHEAD = 48, 400
# Not cuDNN's, which builds a plan for each new shape. Nearly every batch here has one.
CUDA_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


@dataclass
class Runtime:
    device: torch.device
    precision: str
    batch_tokens: int

    @classmethod
    def choose(cls, device: str = "auto", precision: str = "fp32") -> Runtime:
        if precision not in PRECISIONS:
            raise unknown("precision", precision, PRECISIONS)
        present = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
        present += ["mps"] * torch.backends.mps.is_available() + ["cpu"]
        name = {"auto": present[0], "cuda": "cuda:0"}.get(device, device)
        if name not in present:
            raise InputError(f"There is no device {device!r} here. Use --device with one of: {', '.join(present)}.")
        return cls(torch.device(name), precision, CPU_BATCH_TOKENS if name == "cpu" else GPU_BATCH_TOKENS)

    @cached_property
    def key(self) -> list[str]:
        return [self.device.type, self.precision, *map(version, ("torch", "transformers", "tokenizers"))]

    @property
    def characters_at_once(self) -> int:
        """Of the rows whose searches run together."""
        return 6 * (CPU_BATCH_TOKENS if self.device.type == "cpu" else GPU_BATCH_TOKENS)

    @property
    def uses_onednn(self) -> bool:
        return self.device.type == "cpu" and self.precision != "fp16" and onednn_is_faster()

    def mixed(self) -> Runtime:
        """In bf16 in place of fp32, where the device is faster so."""
        is_faster = has_bf16() if self.device.type == "cpu" else False
        is_faster |= self.device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return replace(self, precision="bf16") if is_faster and self.precision == "fp32" else self

    def describe(self) -> dict[str, object]:
        is_cuda = self.device.type == "cuda"
        return {
            "device": torch.cuda.get_device_name(self.device) if is_cuda else self.device.type,
            "precision": self.precision,
            "kernels": "oneDNN" if self.uses_onednn else "default",
            "threads": torch.get_num_threads(),
            "batch_tokens": self.batch_tokens,
            "python": platform.python_version(),
            "libraries": {name: version(name) for name in LIBRARIES},
        }

    @contextmanager
    def autocast(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self.precision != "fp32":
                stack.enter_context(torch.autocast(self.device.type, PRECISIONS[self.precision]))
                if self.device.type == "cpu" and torch.is_grad_enabled():  # the fused backward pass is slow there
                    stack.enter_context(sdpa_kernel(SDPBackend.MATH))
                if self.device.type == "cuda":
                    stack.enter_context(sdpa_kernel(CUDA_ATTENTION))
            yield

    def batches(
        self,
        lengths: Sequence[int],
        kinds: Sequence[tuple[int, ...]] = (),
        overhead: int = CPU_BATCH_OVERHEAD,
        times: int = 1,
    ) -> list[list[int]]:
        """Indices, longest first, cut so that each batch fits the token budget, holds little padding and one kind."""
        allowance = overhead if self.device.type == "cpu" else self.batch_tokens
        kinds = kinds or [()] * len(lengths)
        batches: list[list[int]] = []
        width = padded = 0
        for index in sorted(range(len(lengths)), key=lambda index: (kinds[index], lengths[index]), reverse=True):
            padded += width - lengths[index]
            is_new = not batches or kinds[index] != kinds[batches[-1][0]]
            if is_new or (len(batches[-1]) + 1) * width > times * self.batch_tokens or padded > allowance:
                batches.append([])
                width, padded = lengths[index], 0
            batches[-1].append(index)
        return batches

    def in_batches[Answer](
        self,
        lengths: Sequence[int],
        compute: Callable[[list[int]], Sequence[Answer]],
        kinds: Sequence[tuple[int, ...]] = (),
        is_packed: bool = False,
    ) -> list[Answer]:
        """Compute an answer for each item, in the items' order."""

        def attempt() -> list[Answer]:
            answers: dict[int, Answer] = {}
            for batch in self.batches(lengths, kinds, PACKED_OVERHEAD if is_packed else CPU_BATCH_OVERHEAD):
                answers.update(zip(batch, compute(batch), strict=True))
            return [answers[index] for index in range(len(lengths))]

        return self.shrinking(attempt, max(lengths, default=0))

    def shrinking[Answer](self, attempt: Callable[[], Answer], longest: int) -> Answer:
        """Try again with half the token budget for as long as the device runs out of memory."""
        while True:
            try:
                return attempt()
            except RuntimeError as error:
                if not isinstance(error, torch.OutOfMemoryError) and "out of memory" not in str(error):
                    raise
            if self.batch_tokens <= longest:
                raise InputError(
                    "The device ran out of memory on a single text. Lower max_length, or use --precision bf16 or "
                    "--device cpu."
                )
            self.batch_tokens //= 2
            note(f"Out of memory. Going on with batches of {self.batch_tokens} tokens.")
            if self.device.type == "cuda":
                torch.cuda.empty_cache()
