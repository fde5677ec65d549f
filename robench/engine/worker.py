"""What a worker process does. Results pass through the store, so a lost worker loses only its current shard."""

import os
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

lazy import cloudpickle
lazy import torch

from robench import registry
from robench.engine.executor import Executor
from robench.engine.stage import Stage, in_order
from robench.engine.store import KEPT_CHECKPOINTS, Store
from robench.errors import InputError
from robench.files import PARTIAL_PREFIX, remove, write_text
from robench.hashing import source_version
lazy from robench.models.runtime import Runtime


class Task[Result](Protocol):
    """Stages, and what is made of them once they are stored."""

    @property
    def stages(self) -> Sequence[Stage]: ...

    def execute(self, executor: Executor) -> Result: ...


@dataclass(frozen=True)
class WorkerConfig:
    """What a worker must have, if its results are to be those of this process."""

    root: Path
    token: str
    source: str
    plugin_files: tuple[Path, ...]
    plugins: dict[str, str]
    device: str
    precision: str
    threads: int | None


@dataclass
class _Worker:
    """What one worker process keeps between tasks."""

    executor: Executor
    plan: bytes = b""
    tasks: Sequence[Task[object]] = ()
    stages: dict[str, Stage] = field(default_factory=dict)


_workers: dict[str, _Worker] = {}


def _join(config: WorkerConfig) -> _Worker:
    if config.token in _workers:
        return _workers[config.token]
    if not (config.root / config.token).exists():
        raise InputError(f"A worker cannot see the store {config.root}. Set ROBENCH_CACHE to a folder that all share.")
    if source_version() != config.source:
        raise InputError("A worker has another version of robench. Install the same one everywhere, and restart it.")
    for path in config.plugin_files:
        registry.load_plugin(path)
    if registry.plugin_versions() != config.plugins:
        raise InputError(
            "A worker has other plugins, or older ones. Put them in a shared file, and restart the workers."
        )
    if config.threads:
        torch.set_num_threads(config.threads)
    _workers.clear()
    _workers[config.token] = _Worker(Executor(Store(config.root), Runtime.choose(config.device, config.precision)))
    return _workers[config.token]


def runtime_of(config: WorkerConfig) -> Runtime:
    return _join(config).executor.runtime


@contextmanager
def _at_work(config: WorkerConfig, plan: bytes) -> Iterator[_Worker]:
    worker = _join(config)
    if worker.plan != plan:
        tasks, runtime_key, worker.executor.kept_checkpoints = cloudpickle.loads(plan)
        if worker.executor.runtime.key != runtime_key:
            raise InputError("The workers differ in their device, or in their versions of torch or transformers.")
        worker.plan = plan
        worker.tasks = tasks
        worker.stages = {stage.key: stage for task in tasks for stage in in_order(task.stages)}
    worker.executor.forget()
    with Path(os.devnull).open("w") as nowhere, redirect_stderr(nowhere):  # the client shows the progress
        yield worker


def compute_shard(config: WorkerConfig, plan: bytes, key: str, number: int, _after: object = None) -> int:
    with _at_work(config, plan) as worker:
        executor, before = worker.executor, worker.executor.computed
        executor.retry_on_new_weights(lambda: executor.shards(worker.stages[key], range(number, number + 1)))
        return executor.computed - before


def finish_task(config: WorkerConfig, plan: bytes, index: int, _after: object = None) -> object:
    with _at_work(config, plan) as worker:
        return worker.tasks[index].execute(worker.executor)


@contextmanager
def configured(store: Store, device: str, precision: str, threads: int | None) -> Iterator[WorkerConfig]:
    token = PARTIAL_PREFIX + uuid.uuid4().hex
    write_text(store.root / token, "")
    plugins = tuple(registry.loaded_plugins), registry.plugin_versions()
    try:
        yield WorkerConfig(store.root, token, source_version(), *plugins, device, precision, threads)
    finally:
        remove(store.root / token)


def pickled_plan(tasks: Sequence[Task[object]], runtime: Runtime, workers: int) -> bytes:
    # Earlier tasks go first, so each worker needs only a few trained models at a time.
    return cloudpickle.dumps((tasks, runtime.key, KEPT_CHECKPOINTS + 4 * max(workers, 1)))
