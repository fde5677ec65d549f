"""Compute a plan's shards on Dask."""

import os
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib import import_module
from importlib.util import find_spec

lazy import dask
lazy import torch
lazy from distributed import Client, Future, Nanny, Scheduler, Security, SpecCluster, as_completed

from robench.engine.stage import in_order
from robench.engine.store import Store
from robench.engine.worker import (
    Task,
    WorkerConfig,
    compute_shard,
    configured,
    finish_task,
    pickled_plan,
    runtime_of,
)
from robench.errors import InputError, first_line
from robench.notes import note, progress
lazy from robench.models.runtime import Runtime

CONNECT_SECONDS = 15


def worker_environments(workers: int, gpus: int, visible: str | None) -> list[dict[str, str]]:
    """Each worker sees one GPU. More workers than GPUs share them in turn."""
    names = [name.strip() for name in visible.split(",")][:gpus] if visible else list(map(str, range(gpus)))
    return [{"CUDA_VISIBLE_DEVICES": names[number % gpus]} if gpus else {} for number in range(workers)]


def _start_here(workers: int, device: str, stack: ExitStack) -> Client:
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
    def __init__(self, client: Client, config: WorkerConfig) -> None:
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
        if set(client.nthreads().values()) != {1}:
            raise InputError("A worker runs several tasks at once. Start each with --nthreads 1.")
        self.runtime: Runtime = client.submit(runtime_of, config).result()

    def execute[Result](self, tasks: Sequence[Task[Result]]) -> Iterator[tuple[int, Result | BaseException]]:
        """The index of each task as it ends, with its result or with what stopped it."""

        def submit(function: Callable[..., object], *arguments: object, priority: int) -> Future:
            return self.client.submit(function, self.config, plan, *arguments, pure=False, priority=priority)

        plan = self.client.submit(bytes, pickled_plan(tasks, self.runtime, len(self.client.nthreads())), pure=False)
        shards: dict[str, list[Future]] = {}
        ends = {}
        for index, task in enumerate(tasks):
            for stage in (stage for stage in in_order(task.stages) if stage.key not in shards):
                after = [future for parent in stage.parents for future in shards[parent.key]]
                shards[stage.key] = [
                    submit(compute_shard, stage.key, n, after, priority=-index) for n in range(stage.shard_count)
                ]
            after = [future for stage in task.stages for future in shards[stage.key]]
            ends[submit(finish_task, index, after, priority=1)] = index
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
    import_module("distributed")  # it adds its defaults to dask's settings, and must do so before ours are set
    with ExitStack() as stack:
        stack.enter_context(dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}))
        threads = max(torch.get_num_threads() // workers, 1) if workers else None
        config = stack.enter_context(configured(store, device, precision, threads))
        try:
            client = (
                _start_here(workers, device, stack)
                if workers
                else Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach the scheduler {scheduler or ''} ({first_line(error)}).") from None
        yield Cluster(stack.enter_context(client), config)
