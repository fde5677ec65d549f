"""Compute stages in this process, on demand, skipping every shard that is stored."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robench.files import atomically, remove
from robench.hashing import digest, files_digest
from robench.models.checkpoints import BlackBox, Checkpoint, model_files
from robench.notes import note, progress
from robench.pipeline.graph import Model, Stage, in_order
from robench.pipeline.store import KEPT_CHECKPOINTS, Shard, Store

if TYPE_CHECKING:
    from robench.models.classifier import Classifier
    from robench.models.runtime import Runtime


class WeightsChanged(Exception):
    """Training a pruned checkpoint again gave other weights, so what was measured on the old ones is dropped."""


class Executor:
    def __init__(self, store: Store, runtime: "Runtime") -> None:
        self.store, self.runtime = store, runtime
        self.computed = 0
        """Shards that were not found in the store."""
        self.advance: Callable[[], Any] = lambda: None
        self._results: dict[str, Shard] = {}
        self._classifier: tuple[str, Any] | None = None
        self._helpers: dict[tuple[Any, str], Any] = {}
        self._untimed_seconds = 0.0

    def result(self, stage: Stage) -> Shard:
        if stage.key not in self._results:
            shards = [self.store.read(stage.key, number) for number in range(len(stage.shards))]
            whole = [shard for shard in shards if shard] if all(shards) else self._compute(stage, shards)
            items = [item for shard in whole for item in shard.items]
            self._results[stage.key] = Shard(items, sum(shard.seconds for shard in whole))
        return self._results[stage.key]

    def items(self, stage: Stage) -> list[Any]:
        return self.result(stage).items

    def _compute(self, stage: Stage, stored: list[Shard | None]) -> list[Shard]:
        for parent in stage.parents():
            self.result(parent)
        note(stage.title)
        ancestors = [each.key for each in in_order(stage.parents())]
        done = sum(rows.stop - rows.start for rows, shard in zip(stage.shards, stored, strict=True) if shard)
        shards, outer_advance = [], self.advance
        with progress("  ", stage.rows, done) as bar:
            for number, (rows, shard) in enumerate(zip(stage.shards, stored, strict=True)):
                if not shard:
                    self.advance, goal = bar.update, bar.n + rows.stop - rows.start
                    started = time.perf_counter() - self._untimed_seconds
                    items = stage.function(self, stage, rows, **stage.arguments)
                    shard = Shard(items, time.perf_counter() - self._untimed_seconds - started)
                    self.store.write(stage.key, number, shard, ancestors)
                    self.computed += 1
                    bar.update(goal - bar.n)
                shards.append(shard)
        self.advance = outer_advance
        return shards

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Loading is no part of a stage's time."""
        before, started = self._untimed_seconds, time.perf_counter()
        yield
        self._untimed_seconds = before + time.perf_counter() - started

    def classifier(self, model: Model) -> Any:
        if not self._classifier or self._classifier[0] != model.key:
            with self.untimed():
                from robench.models.classifier import Classifier, FunctionClassifier

                if isinstance(model.weights, BlackBox):
                    return FunctionClassifier(model.weights, model.labels)
                network, tokenizer = self.open(model)
                self._classifier = (
                    model.key,
                    Classifier(network, tokenizer, model.labels, self.runtime, model.max_length),
                )
        return self._classifier[1]

    def open(self, model: Model) -> tuple[Any, Any]:
        """Its network and its tokenizer."""
        from robench.models.loading import load_classifier_network, load_tokenizer

        assert not isinstance(model.weights, BlackBox)
        checkpoint = self.checkpoint(model.weights)
        self._classifier = None  # two large models may not fit
        return load_classifier_network(checkpoint), load_tokenizer(checkpoint)

    def helper(self, kind: Any, checkpoint: Checkpoint | None) -> Any:
        """A model other than the victim, loaded once."""
        if checkpoint and (kind, checkpoint.key) not in self._helpers:
            with self.untimed():
                self._helpers[kind, checkpoint.key] = kind(checkpoint, self.runtime)
        return self._helpers[kind, checkpoint.key] if checkpoint else None

    def _folder(self, stage: Stage) -> Path:
        return self.store.path("bases" if stage.kind == "train_base" else "checkpoints", stage.key)

    def keep(self, stage: Stage, classifier: "Classifier") -> str:
        """Store a trained model in place of the one used longest ago. Returns the digest of its files."""
        with self.untimed():
            self.store.prune("checkpoints", keep=KEPT_CHECKPOINTS - (stage.kind != "train_base"))
            with atomically(self._folder(stage)) as partial:
                classifier.save(partial)
                remove(self._folder(stage))
            return files_digest(model_files(self._folder(stage)))

    def checkpoint(self, weights: Checkpoint | Stage) -> Checkpoint:
        if isinstance(weights, Checkpoint):
            return weights
        (expected,), folder = self.items(weights), self._folder(weights)
        if files_digest(model_files(folder)) != expected["weights_digest"]:
            note("The checkpoint is no longer stored, and is trained again.")
            (shard,) = self._compute(weights, [None])
            if shard.items[0]["weights_digest"] != expected["weights_digest"]:
                self.store.forget_descendants(weights.key)
                self._results.clear()
                raise WeightsChanged
        os.utime(folder)
        return Checkpoint(weights.title, folder, digest(expected["weights_digest"]))
