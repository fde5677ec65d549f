"""Compute stages in this process, parents first, skipping every shard that is stored."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import cast

from robench.engine.stage import Model, Stage, Trained, Training, in_order
from robench.engine.store import KEPT_CHECKPOINTS, Shard, Store, is_whole, touch
from robench.errors import InputError
from robench.hashing import digest
from robench.memory import release_memory
from robench.models import Classifier
from robench.models.backends import ModelSource, saved_model
from robench.models.checkpoints import Checkpoint, adapters_base
from robench.notes import note, progress
lazy from robench.models.network_classifier import NetworkClassifier
lazy from robench.models.runtime import Runtime


class WeightsChanged(Exception):
    """Training a pruned checkpoint again gave other weights, so what was measured on the old ones no longer counts."""


def _section(training: Training) -> str:
    return "bases" if training.is_base else "checkpoints"


class Executor:
    def __init__(self, store: Store, runtime: Runtime, kept_checkpoints: int = KEPT_CHECKPOINTS) -> None:
        self.store, self.runtime, self.kept_checkpoints = store, runtime, kept_checkpoints
        self.computed = 0
        """Shards that were not found in the store."""
        self._results: dict[str, Shard] = {}
        self._failures: dict[str, Exception] = {}
        self._classifier: dict[str, Classifier] = {}
        self._helpers: dict[tuple[object, str], object] = {}
        self._untimed_seconds = 0.0
        self._last_kind: type[Stage] | None = None

    def retry_on_new_weights[Result](self, work: Callable[[], Result]) -> Result:
        while True:
            try:
                return work()
            except WeightsChanged:
                note("It came out with other weights (another device or thread count), so it is measured again.")
                self.forget()

    def forget(self) -> None:
        """Read results from the store again. Models stay loaded."""
        self._results.clear()

    def _address(self, stage: Stage, weights_of: Callable[[Training], str | None]) -> str | None:
        """Where a stage is stored, or None while a model that it needs is not.

        Training need not give the same weights twice, so their digests count too. Processes that share a store
        then cannot mix what they measured on different ones.
        """
        weights = [weights_of(parent) for parent in in_order(stage.parents) if isinstance(parent, Training)]
        return digest(stage.key, self.runtime.key, weights) if all(weights) else None

    def _weights(self, training: Training) -> str:
        return self[training][0].weights_digest

    def stored_shards(self, stage: Stage) -> int:
        @cache
        def stored_weights(training: Training) -> str | None:
            address = self._address(training, stored_weights)
            shard = self.store.read(address, 0, ()) if address else None
            return Trained(*shard.items[0]).weights_digest if shard else None

        address = self._address(stage, stored_weights)
        return sum(self.store.has(address, number) for number in range(stage.shard_count)) if address else 0

    def __getitem__[Item](self, stage: Stage[Item]) -> list[Item]:
        return self._result(stage).items

    def seconds(self, stage: Stage) -> float:
        return self._result(stage).seconds

    def _result(self, stage: Stage) -> Shard:
        if stage.key in self._failures:  # the runs that share a stage need not each fail in it
            raise self._failures[stage.key]
        if stage.key not in self._results:
            try:
                shards = self.shards(stage, range(stage.shard_count))
            except Exception as error:
                if not isinstance(error, WeightsChanged):
                    self._failures[stage.key] = error
                raise
            items = stage.items_type().validate_python([item for shard in shards for item in shard.items])
            self._results[stage.key] = Shard(items, sum(shard.seconds for shard in shards))
        return self._results[stage.key]

    def shards(self, stage: Stage, numbers: range) -> list[Shard]:
        address, ids = str(self._address(stage, self._weights)), stage.ids(self)
        found = {
            number: shard for number in numbers if (shard := self.store.read(address, number, ids[stage.shard(number)]))
        }
        if len(found) < len(numbers):
            for parent in stage.parents:
                self._result(parent)
            note(stage.title)
            sizes = {number: len(range(stage.size)[stage.shard(number)]) for number in numbers}
            with progress("  ", sum(sizes.values()), sum(sizes[number] for number in found)) as bar:
                for number in (number for number in numbers if number not in found):
                    goal = bar.n + sizes[number]
                    found[number] = self._compute(stage, number, bar.update)
                    bar.update(goal - bar.n)
        return [found[number] for number in numbers]

    def _compute(self, stage: Stage, number: int, advance: Callable[[], object] = lambda: None) -> Shard:
        if type(stage) is not self._last_kind:  # the next kind of stage has other helpers
            self._helpers.clear()
        self._last_kind = type(stage)
        release_memory()
        started, rows = time.perf_counter() - self._untimed_seconds, stage.shard(number)
        items = list(stage.compute(Given(self, stage, advance), rows))
        shard = Shard(items, time.perf_counter() - self._untimed_seconds - started)
        self.store.write(str(self._address(stage, self._weights)), number, stage.ids(self)[rows], shard)
        self.computed += 1
        return shard

    @contextmanager
    def untimed(self) -> Iterator[None]:
        """Loading is no part of a stage's time."""
        before, started = self._untimed_seconds, time.perf_counter()
        yield
        self._untimed_seconds = before + time.perf_counter() - started

    def checkpoint(self, training: Training) -> Checkpoint:
        """Trained again if the store has let it go."""
        expected = self._weights(training)
        if not is_whole(folder := self.store.path(_section(training), expected)):
            note(f"The checkpoint is no longer stored whole. {training.title}, again")
            if self._compute(training, 0).items[0].weights_digest != expected:
                raise WeightsChanged
        touch(folder)
        return Checkpoint(training.title, folder, digest(expected), adapters_base(folder))

    def load[Result](self, model: Model, load: Callable[[ModelSource], Result]) -> Result:
        self._classifier.clear()  # two large models may not fit
        with self.untimed():
            while isinstance(model.weights, Training):  # another process may prune the folder while it is read
                checkpoint = self.checkpoint(model.weights)
                try:
                    loaded = load(saved_model(checkpoint))
                except InputError:
                    if checkpoint.folder.exists():
                        raise
                else:
                    if checkpoint.folder.exists():
                        return loaded
            return load(model.weights)

    def classifier(self, model: Model) -> Classifier:
        key = model.key + (self._weights(model.weights) if isinstance(model.weights, Training) else "")
        if key not in self._classifier:
            self._classifier[key] = self.load(
                model, lambda source: source.open(self.runtime, model.outputs, model.max_length)
            )
        return self._classifier[key]

    def helper[Result](self, load: Callable[[Checkpoint, Runtime], Result], checkpoint: Checkpoint) -> Result:
        if (load, checkpoint.key) not in self._helpers:
            with self.untimed():
                self._helpers[load, checkpoint.key] = load(checkpoint, self.runtime)
        return cast(Result, self._helpers[load, checkpoint.key])

    def keep(self, training: Training, classifier: NetworkClassifier) -> str:
        """Store a trained model under the digest of its files, in place of the one used longest ago."""
        with self.untimed():
            self.store.prune("checkpoints", keep=self.kept_checkpoints - (not training.is_base))
            return self.store.add(_section(training), classifier.save).name


class Given:
    """What a stage computes with. It can read only the results that its key covers."""

    def __init__(self, executor: Executor, stage: Stage, advance: Callable[[], object]) -> None:
        self._executor, self._ancestors = executor, {ancestor.key for ancestor in in_order(stage.parents)}
        self.runtime, self.untimed, self.keep = executor.runtime, executor.untimed, executor.keep
        self.classifier, self.load, self.helper = executor.classifier, executor.load, executor.helper
        self.advance = advance
        """Moves the progress bar by one row."""

    def __getitem__[Item](self, parent: Stage[Item]) -> list[Item]:
        if parent.key not in self._ancestors:
            raise LookupError(f"{parent.title!r} is no input of this stage. Make it a field.")
        return self._executor[parent]
