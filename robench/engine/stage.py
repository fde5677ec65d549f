"""A stage is a step whose result is stored. Its key is made of all its fields, and of its own code."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cache, cached_property
from pathlib import Path
from typing import (
    TYPE_CHECKING,
    ClassVar,
    NamedTuple,
    Protocol,
    dataclass_transform,
    get_args,
    get_origin,
)

from pydantic import TypeAdapter

from robench.hashing import code_digest, code_version, digest
from robench.models.backends import ModelSource
from robench.registry import plugin_version

if TYPE_CHECKING:
    from robench.engine.executor import Given

Seed = tuple[int | str | None, ...] | str | None
"""The name of a random stream."""

MODEL_CODE = ["models/__init__.py", "models/backends.py", "models/network_classifier.py", "models/gradients.py"]
MODEL_CODE += ["models/encoding.py", "models/loading.py", "models/checkpoints.py", "models/networks.py"]
MODEL_CODE += ["models/kernels.py", "models/runtime.py", "models/function.py", "text/words.py"]
MODEL_CODE += ["models/packed.py", "data/labels.py", "data/table.py", "text/spelling.py", "text/edits.py"]
MODEL_CODE += ["models/source.py"]
"""What decides a classifier's answers."""


@dataclass_transform(frozen_default=True, kw_only_default=True, eq_default=False)
class _Fields:
    """Makes each subclass a frozen dataclass, so that no input can be left out of a key."""

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        dataclass(frozen=True, eq=False, kw_only=True)(cls)


class Stage[Item](_Fields):
    """Its fields are its inputs, and those that are stages are its parents."""

    title: str
    """For people. It alone is no part of the key."""

    code: ClassVar[Sequence[str]] = MODEL_CODE
    """Patterns of the files, beside its own, whose code decides its result."""
    shard_rows: ClassVar[int] = 100
    """Shards are fixed and batches never cross them, so a resumed stage gives what an unbroken one does."""

    def compute(self, given: Given, shard: slice) -> Sequence[Item]:
        raise NotImplementedError

    @property
    def size(self) -> int:
        """The rows that it goes through. A stage without any is computed in one piece."""
        return 0

    def texts_for(self, source: ModelSource) -> float:
        """About how many it asks that model about."""
        return 0

    @property
    def work(self) -> float:
        """About how many characters it passes through a classifier. Only estimates of time go by it."""
        return 0

    def ids(self, results: Results) -> Sequence[str]:
        """Of those rows. A stored shard is served only under the ids that it was computed for."""
        return ()

    @property
    def kind(self) -> str:
        return type(self).__name__.lower()

    @cached_property
    def key(self) -> str:
        inputs = {field.name: getattr(self, field.name) for field in fields(self) if field.name != "title"}
        return digest(self.version(), inputs, self.size, self.shard_rows)

    @property
    def shard_count(self) -> int:
        return max(math.ceil(self.size / self.shard_rows), 1)

    def shard(self, number: int) -> slice:
        return slice(number * self.shard_rows, min((number + 1) * self.shard_rows, self.size))

    @cached_property
    def parents(self) -> list[Stage]:
        return list(_stages_in([getattr(self, field.name) for field in fields(self)]))

    @classmethod
    @cache
    def items_type(cls) -> TypeAdapter[list[Item]]:
        declared = (base for owner in cls.__mro__ for base in getattr(owner, "__orig_bases__", ()))
        item = next((get_args(base)[0] for base in declared if issubclass(get_origin(base), Stage)), object)
        return TypeAdapter(list[item])  # type: ignore[valid-type]

    @classmethod
    @cache
    def version(cls) -> str:
        methods = [member for owner in cls.__mro__ for member in vars(owner).values() if hasattr(member, "__code__")]
        # What `dataclass` and `typing` add is in no file of ours or of a plugin's.
        written = [method for method in methods if not method.__name__.startswith("__")]
        versions = {plugin_version(method) or code_digest(Path(method.__code__.co_filename)) for method in written}
        return digest(cls.__name__, sorted(versions), code_version("hashing.py", *cls.code))


def _stages_in(value: object) -> Iterator[Stage]:
    if isinstance(value, Stage):
        yield value
    elif isinstance(value, Model):
        yield from _stages_in(value.weights)
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _stages_in(item)


class Results(Protocol):
    def __getitem__[Item](self, stage: Stage[Item]) -> list[Item]: ...


class Trained(NamedTuple):
    weights_digest: str
    edits: int
    """The distinct ones that training reached."""


class Training(Stage[Trained]):
    """A stage that stores a model."""

    is_base: bool = False
    """Base models are kept, while only the last few of the others are."""

    @property
    def kind(self) -> str:
        return "train_base" if self.is_base else "train"

    @property
    def model(self) -> Model:
        raise NotImplementedError


@dataclass(frozen=True)
class Model:
    """A classifier that exists, or that a stage will train."""

    weights: ModelSource | Training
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
            for parent in stage.parents:
                visit(parent)
            ordered[stage.key] = stage

    for stage in stages:
        visit(stage)
    return list(ordered.values())
