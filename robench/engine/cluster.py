"""Compute a plan's shards on Dask. Results pass through the store, so a lost worker loses only its current shard."""

import os
import tempfile
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Protocol, TypeVar

from robench import registry
from robench.engine.executor import Executor
from robench.engine.stage import Stage, in_order
from robench.engine.store import KEPT_CHECKPOINTS, Store
from robench.errors import InputError, first_line
from robench.files import PARTIAL_PREFIX, remove, write_text
from robench.hashing import source_version
from robench.notes import note, progress

if TYPE_CHECKING:
    from distributed import Client, Future

    from robench.models.runtime import Runtime

Result = TypeVar("Result", covariant=True)
CONNECT_SECONDS = 15


class Task(Protocol[Result]):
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
    import torch
    from distributed import get_worker

    from robench.models.runtime import Runtime

    if get_worker().state.nthreads != 1:
        raise InputError("A worker runs several tasks at once. Start each with --nthreads 1.")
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


def _runtime(config: WorkerConfig) -> "Runtime":
    return _join(config).executor.runtime


@contextmanager
def _at_work(config: WorkerConfig, plan: bytes) -> Iterator[_Worker]:
    import cloudpickle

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


def _shard(config: WorkerConfig, plan: bytes, key: str, number: int, _after: object) -> int:
    with _at_work(config, plan) as worker:
        executor, before = worker.executor, worker.executor.computed
        executor.retry_on_new_weights(lambda: executor.shards(worker.stages[key], range(number, number + 1)))
        return executor.computed - before


def _finish(config: WorkerConfig, plan: bytes, index: int, _after: object) -> object:
    with _at_work(config, plan) as worker:
        return worker.tasks[index].execute(worker.executor)


def worker_environments(workers: int, gpus: int, visible: str | None) -> list[dict[str, str]]:
    """Each worker sees one GPU. More workers than GPUs share them in turn."""
    names = [name.strip() for name in visible.split(",")][:gpus] if visible else list(map(str, range(gpus)))
    return [{"CUDA_VISIBLE_DEVICES": names[number % gpus]} if gpus else {} for number in range(workers)]


def _start_here(workers: int, device: str, stack: ExitStack) -> "Client":
    import torch
    from distributed import Client, Nanny, Scheduler, Security, SpecCluster

    gpus = torch.cuda.device_count() if device in ("auto", "cuda") else 0
    # A scheduler runs whatever it is sent, so it listens on loopback alone, and only to holders of a throwaway key.
    security, scratch = Security.temporary(), stack.enter_context(tempfile.TemporaryDirectory())
    shared = {"host": "127.0.0.1", "protocol": "tls://", "security": security}
    worker = {"nthreads": 1, "memory_limit": 0, "local_directory": scratch, "dashboard_address": "127.0.0.1:0"}
    nannies = {
        number: {"cls": Nanny, "options": {**shared, **worker, "env": environment, "silence_logs": "ERROR"}}
        for number, environment in enumerate(worker_environments(workers, gpus, os.environ.get("CUDA_VISIBLE_DEVICES")))
    }
    scheduler = {
        "cls": Scheduler,
        "options": {**shared, "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    cluster = stack.enter_context(SpecCluster(nannies, scheduler, security=security, silence_logs="ERROR"))
    return Client(cluster, security=security, set_as_default=False)


class Cluster:
    def __init__(self, client: "Client", config: WorkerConfig) -> None:
        self.client, self.config = client, config
        self.computed = 0
        if not client.nthreads():
            note("Waiting for a worker.")
            client.wait_for_workers(1)
        # `find_spec` is sent by name, so it runs where nothing of robench's could.
        if not client.run_on_scheduler(find_spec, "robench") or not all(client.run(find_spec, "robench").values()):
            raise InputError(
                "The scheduler or a worker has no robench. Install the same one everywhere, and restart it."
            )
        self.runtime: Runtime = client.submit(_runtime, config).result()

    def execute(self, tasks: Sequence[Task[Result]]) -> Iterator[tuple[int, Result | BaseException]]:
        """The index of each task as it ends, with its result or with what stopped it."""
        import cloudpickle
        from distributed import as_completed

        def submit(function: Callable[..., object], *arguments: object, priority: int) -> "Future":
            return self.client.submit(function, self.config, plan, *arguments, pure=False, priority=priority)

        # Earlier tasks go first, so each worker needs only a few trained models at a time.
        kept = KEPT_CHECKPOINTS + 4 * max(len(self.client.nthreads()), 1)
        plan = self.client.submit(bytes, cloudpickle.dumps((tasks, self.runtime.key, kept)), pure=False)
        shards: dict[str, list[Future]] = {}
        ends = {}
        for index, task in enumerate(tasks):
            for stage in (stage for stage in in_order(task.stages) if stage.key not in shards):
                after = [future for parent in stage.parents for future in shards[parent.key]]
                shards[stage.key] = [
                    submit(_shard, stage.key, n, after, priority=-index) for n in range(stage.shard_count)
                ]
            after = [future for stage in task.stages for future in shards[stage.key]]
            ends[submit(_finish, index, after, priority=1)] = index
        futures = [*(future for stage_futures in shards.values() for future in stage_futures), *ends]
        with progress("Shards", len(futures), unit="shard") as bar:
            for future in as_completed(futures, loop=self.client.loop, raise_errors=False):
                bar.update()
                if future in ends:
                    yield ends[future], future.exception() or future.result()
                elif future.status == "finished":
                    self.computed += future.result()


@contextmanager
def connect(workers: int | None, scheduler: str | None, device: str, precision: str, store: Store) -> Iterator[Cluster]:
    if workers is not None and (scheduler or workers < 1):
        raise InputError("Give --workers a number from 1, or give --scheduler, but not both.")
    if not find_spec("distributed") or (workers and not find_spec("cryptography")):
        raise InputError("Dask is not installed. Install robench with its extra: pip install 'robench[dask]'.")
    import dask
    import torch
    from distributed import Client

    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}))
        token = PARTIAL_PREFIX + uuid.uuid4().hex
        write_text(store.root / token, "")
        stack.callback(remove, store.root / token)
        try:
            client = (
                _start_here(workers, device, stack)
                if workers
                else Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach the scheduler {scheduler or ''} ({first_line(error)}).") from None
        files = tuple(registry.loaded_plugins)
        threads = max(torch.get_num_threads() // workers, 1) if workers else None
        config = WorkerConfig(
            store.root, token, source_version(), files, registry.plugin_versions(), device, precision, threads
        )
        yield Cluster(stack.enter_context(client), config)
