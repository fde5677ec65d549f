"""A stage is a function and its arguments. Its key is made of everything that can change its result."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from robench.hashing import digest, files_digest
from robench.models.checkpoints import BlackBox, Checkpoint

_PACKAGE = Path(__file__).parents[1]
_ALWAYS = ("pipeline/stages.py", "pipeline/executor.py", "models/*.py", "text/*.py", "hashing.py")
_CODE = {
    "predict": (),
    "transfer": (),
    "sample": ("samplers/*.py",),
    "generate": ("generators/**/*.py", "explainers/*.py"),
    "study": ("pipeline/studies.py", "explainers/*.py"),
    "judge": ("judges/*.py",),
    "explain": ("explainers/*.py", "metrics/agreement.py"),
    **dict.fromkeys(("train", "train_base"), ("pipeline/training.py", "trainers/*.py")),
    **dict.fromkeys(("attribute", "degrees", "bias"), ("pipeline/training.py", "metrics/shortcuts.py")),
}


@cache
def code_version(*kinds: str) -> str:
    """A digest of the source that computes these kinds of stage, or all kinds."""
    patterns = [*_ALWAYS, *(pattern for kind in kinds or _CODE for pattern in _CODE[kind])]
    return files_digest({file for pattern in patterns for file in _PACKAGE.glob(pattern)})


@dataclass(frozen=True, eq=False)
class Stage:
    title: str
    function: Callable[..., list[Any]]
    arguments: dict[str, Any]
    context: Any
    """What else the result depends on, such as the precision."""
    rows: int = 0
    shard_rows: int = 1
    """Shards are fixed and batches never cross them, so a resumed stage gives what an unbroken one does."""

    @property
    def kind(self) -> str:
        return self.function.__name__

    @cached_property
    def key(self) -> str:
        return digest(self.kind, code_version(self.kind), self.arguments, self.context, self.rows, self.shard_rows)

    @property
    def shard_count(self) -> int:
        return max(math.ceil(self.rows / self.shard_rows), 1)

    def shard(self, number: int) -> slice:
        return slice(number * self.shard_rows, min((number + 1) * self.shard_rows, self.rows))

    def parents(self) -> Iterator["Stage"]:
        for argument in self.arguments.values():
            several = argument.values() if isinstance(argument, dict) else argument
            for item in several if isinstance(argument, list | dict) else [argument]:
                item = item.weights if isinstance(item, Model) else item
                if isinstance(item, Stage):
                    yield item


@dataclass(frozen=True)
class Model:
    """A classifier that exists, or that a stage will train."""

    weights: Checkpoint | BlackBox | Stage
    outputs: list[str]
    """The class of each of its logits."""
    max_length: int | None

    @property
    def labels(self) -> list[str]:
        return list(dict.fromkeys(self.outputs))

    @property
    def key(self) -> str:
        return digest(self.weights, self.outputs, self.max_length)


def in_order(stages: Iterable[Stage]) -> list[Stage]:
    """These stages and all that they need, parents first, equal ones once."""
    ordered: dict[str, Stage] = {}

    def visit(stage: Stage) -> None:
        if stage.key not in ordered:
            for parent in stage.parents():
                visit(parent)
            ordered[stage.key] = stage

    for stage in stages:
        visit(stage)
    return list(ordered.values())
