"""Compute stages in this process, on demand, skipping every shard that is stored."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

from robench.errors import InputError
from robench.hashing import digest
from robench.models.checkpoints import BlackBox, Checkpoint, adapters_base
from robench.notes import note, progress
from robench.pipeline.graph import Model, Stage, in_order
from robench.pipeline.store import KEPT_CHECKPOINTS, Shard, Store, is_whole, touch

if TYPE_CHECKING:
    from robench.models.classifier import Classifier
    from robench.models.runtime import Runtime

Result = TypeVar("Result")


class WeightsChanged(Exception):
    """Training a pruned checkpoint again gave other weights, so what was measured on the old ones no longer counts."""


def _section(training: Stage) -> str:
    return "bases" if training.kind == "train_base" else "checkpoints"


def address(stage: Stage, trained: Callable[[Stage], Shard | None]) -> str | None:
    """Where a stage is stored, or None while a model that it needs is not.

    Training need not give the same weights twice, so their digests count too. Processes that share a store
    then cannot mix what they measured on different ones.
    """
    results = [trained(each) for each in in_order(stage.parents()) if each.kind in ("train", "train_base")]
    if not all(results):
        return None
    return digest(stage.key, [result.items[0]["weights_digest"] for result in results if result])


def stored_shards(store: Store, stage: Stage) -> int:
    @cache
    def trained(training: Stage) -> Shard | None:
        place = address(training, trained)
        return store.read(place, 0) if place else None

    place = address(stage, trained)
    return sum(store.has(place, number) for number in range(stage.shard_count)) if place else 0


class Executor:
    def __init__(self, store: Store, runtime: "Runtime", kept_checkpoints: int = KEPT_CHECKPOINTS) -> None:
        self.store, self.runtime, self.kept_checkpoints = store, runtime, kept_checkpoints
        self.computed = 0
        """Shards that were not found in the store."""
        self.advance: Callable[[], Any] = lambda: None
        self._results: dict[str, Shard] = {}
        self._failures: dict[str, Exception] = {}
        self._classifier: tuple[str, Any] | None = None
        self._helpers: dict[tuple[Any, str], Any] = {}
        self._untimed_seconds = 0.0

    def settled(self, work: Callable[[], Result]) -> Result:
        """Do some work that reads stages, and do it again if a model turns out to have other weights."""
        while True:
            try:
                return work()
            except WeightsChanged:
                note("It came out with other weights (another device or thread count), so it is measured again.")
                self.forget()

    def forget(self) -> None:
        """Read results from the store again. Models stay loaded."""
        self._results.clear()

    def _address(self, stage: Stage) -> str:
        return str(address(stage, self.result))

    def result(self, stage: Stage) -> Shard:
        if stage.key in self._failures:  # the runs that share a stage need not each fail in it
            raise self._failures[stage.key]
        if stage.key not in self._results:
            try:
                shards = self.shards(stage, range(stage.shard_count))
            except Exception as error:
                if not isinstance(error, WeightsChanged):
                    self._failures[stage.key] = error
                raise
            items = [item for shard in shards for item in shard.items]
            self._results[stage.key] = Shard(items, sum(shard.seconds for shard in shards))
        return self._results[stage.key]

    def items(self, stage: Stage) -> list[Any]:
        return self.result(stage).items

    def shards(self, stage: Stage, numbers: range) -> list[Shard]:
        place = self._address(stage)
        sizes = {number: len(range(stage.rows)[stage.shard(number)]) for number in numbers}
        found = {number: shard for number in numbers if (shard := self.store.read(place, number))}
        if len(found) < len(numbers):
            for parent in stage.parents():
                self.result(parent)
            note(stage.title)
            outer_advance = self.advance
            with progress("  ", sum(sizes.values()), sum(map(sizes.__getitem__, found))) as bar:
                for number in (number for number in numbers if number not in found):
                    self.advance, goal = bar.update, bar.n + sizes[number]
                    found[number] = self._compute(stage, place, number)
                    bar.update(goal - bar.n)
            self.advance = outer_advance
        return [found[number] for number in numbers]

    def _compute(self, stage: Stage, place: str, number: int) -> Shard:
        started = time.perf_counter() - self._untimed_seconds
        items = stage.function(self, stage, stage.shard(number), **stage.arguments)
        shard = Shard(items, time.perf_counter() - self._untimed_seconds - started)
        self.store.write(place, number, shard)
        self.computed += 1
        return shard

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Loading is no part of a stage's time."""
        before, started = self._untimed_seconds, time.perf_counter()
        yield
        self._untimed_seconds = before + time.perf_counter() - started

    def classifier(self, model: Model) -> Any:
        weights = self.items(model.weights)[0]["weights_digest"] if isinstance(model.weights, Stage) else ""
        if not self._classifier or self._classifier[0] != model.key + weights:
            with self.untimed():
                from robench.models.classifier import Classifier
                from robench.models.function import FunctionClassifier

                if isinstance(model.weights, BlackBox):
                    return FunctionClassifier(model.weights, model.outputs)
                network, tokenizer = self.open(model)
                loaded = Classifier(network, tokenizer, model.outputs, self.runtime, model.max_length)
                self._classifier = (model.key + weights, loaded)
        return self._classifier[1]

    def open(self, model: Model) -> tuple[Any, Any]:
        """Its network and its tokenizer."""
        from robench.models.loading import load_classifier_network, load_tokenizer

        assert not isinstance(model.weights, BlackBox)
        self._classifier = None  # two large models may not fit
        while True:  # another process may prune the folder while it is read
            checkpoint = self.checkpoint(model.weights)
            try:
                parts = load_classifier_network(checkpoint), load_tokenizer(checkpoint)
            except InputError:
                if checkpoint.folder.exists() or checkpoint is model.weights:
                    raise
            else:
                if checkpoint.folder.exists():
                    return parts

    def helper(self, kind: Any, checkpoint: Checkpoint | None) -> Any:
        """A model other than the victim, loaded once."""
        if checkpoint and (kind, checkpoint.key) not in self._helpers:
            with self.untimed():
                self._helpers[kind, checkpoint.key] = kind(checkpoint, self.runtime)
        return self._helpers[kind, checkpoint.key] if checkpoint else None

    def keep(self, stage: Stage, classifier: "Classifier") -> str:
        """Store a trained model under the digest of its files, in place of the one used longest ago."""
        with self.untimed():
            self.store.prune("checkpoints", keep=self.kept_checkpoints - (stage.kind != "train_base"))
            return self.store.add(_section(stage), classifier.save).name

    def checkpoint(self, weights: Checkpoint | Stage) -> Checkpoint:
        if isinstance(weights, Checkpoint):
            return weights
        expected = self.items(weights)[0]["weights_digest"]
        if not is_whole(folder := self.store.path(_section(weights), expected)):
            note(f"The checkpoint is no longer stored whole. {weights.title}, again")
            if self._compute(weights, self._address(weights), 0).items[0]["weights_digest"] != expected:
                raise WeightsChanged
        touch(folder)
        return Checkpoint(weights.title, folder, digest(expected), adapters_base(folder))
