"""Compute a plan's shards on Dask. Results pass through the store, so a lost worker loses only its current shard."""

import os
import tempfile
import uuid
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robench import registry
from robench.config.record import Record
from robench.errors import InputError, first_line
from robench.files import PARTIAL_PREFIX, remove, write_text
from robench.hashing import digest, files_digest
from robench.notes import note, progress
from robench.pipeline.executor import Executor
from robench.pipeline.graph import Stage, in_order
from robench.pipeline.plan import Planner, Run
from robench.pipeline.records import carry_out, check_labels
from robench.pipeline.store import KEPT_CHECKPOINTS, Store

if TYPE_CHECKING:
    from robench.models.runtime import Runtime

Work = Sequence[tuple[Planner, Run]]
CONNECT_SECONDS = 15


def _source_digest() -> str:
    return files_digest(Path(registry.__file__).parent.rglob("*.py"))


def _plugins() -> list[tuple[str, str, str]]:
    kinds = [kind for kind in vars(registry).values() if isinstance(kind, registry.Registry)]
    return sorted(
        (kind.kind, name, each.version) for kind in kinds for name, each in kind.all().items() if each.is_plugin
    )


@dataclass(frozen=True)
class Terms:
    """What a worker must have, if its results are to be those of this process."""

    root: Path
    token: str
    source: str
    plugin_files: tuple[Path, ...]
    plugins: str
    device: str
    precision: str
    threads: int | None


@dataclass
class _Worker:
    """What one worker process keeps between tasks."""

    executor: Executor
    work: Work = ()
    stages: dict[str, Stage] = field(default_factory=dict)


_workers: dict[str, _Worker] = {}


def _join(terms: Terms) -> _Worker:
    if terms.token in _workers:
        return _workers[terms.token]
    import torch
    from distributed import get_worker

    from robench.models.runtime import Runtime

    if get_worker().state.nthreads != 1:
        raise InputError("A worker runs several tasks at once. Start each with --nthreads 1.")
    if not (terms.root / terms.token).exists():
        raise InputError(f"A worker cannot see the store {terms.root}. Set ROBENCH_CACHE to a folder that all share.")
    if _source_digest() != terms.source:
        raise InputError("A worker has another version of robench. Install the same one everywhere, and restart it.")
    for path in terms.plugin_files:
        registry.load_plugin(path)
    if digest(_plugins()) != terms.plugins:
        raise InputError(
            "A worker has other plugins, or older ones. Put them in a shared file, and restart the workers."
        )
    if terms.threads:
        torch.set_num_threads(terms.threads)
    _workers.clear()
    _workers[terms.token] = _Worker(Executor(Store(terms.root), Runtime.choose(terms.device, terms.precision)))
    return _workers[terms.token]


def _runtime(terms: Terms) -> "Runtime":
    return _join(terms).executor.runtime


@contextmanager
def _at_work(terms: Terms, plan: bytes) -> Iterator[_Worker]:
    import cloudpickle

    worker = _join(terms)
    if not worker.work:
        work, worker.executor.kept_checkpoints = cloudpickle.loads(plan)
        if worker.executor.runtime.key != work[0][0].inputs.runtime.key:
            raise InputError("The workers differ in their device, or in their versions of torch or transformers.")
        worker.work, worker.stages = work, {each.key: each for _, run in work for each in in_order(run.stages)}
    worker.executor.forget()
    with Path(os.devnull).open("w") as nowhere, redirect_stderr(nowhere):  # the client shows the progress
        yield worker


def _check(terms: Terms, plan: bytes, index: int) -> int:
    with _at_work(terms, plan) as worker:
        before = worker.executor.computed
        check_labels(worker.executor, worker.work[index][0])
        return worker.executor.computed - before


def _shard(terms: Terms, plan: bytes, key: str, number: int, _after: Any) -> int:
    with _at_work(terms, plan) as worker:
        executor, before = worker.executor, worker.executor.computed
        executor.settled(lambda: executor.shards(worker.stages[key], range(number, number + 1)))
        return executor.computed - before


def _record(terms: Terms, plan: bytes, index: int, _after: Any) -> Record:
    with _at_work(terms, plan) as worker:
        return carry_out(worker.executor, *worker.work[index])


def worker_environments(workers: int, gpus: int, visible: str | None) -> list[dict[str, str]]:
    """Each worker sees one GPU. More workers than GPUs share them in turn."""
    names = [name.strip() for name in visible.split(",")][:gpus] if visible else list(map(str, range(gpus)))
    return [{"CUDA_VISIBLE_DEVICES": names[number % gpus]} if gpus else {} for number in range(workers)]


def _start_here(workers: int, device: str, stack: ExitStack) -> Any:
    import torch
    from distributed import Client, Nanny, Scheduler, Security, SpecCluster

    gpus = torch.cuda.device_count() if device in ("auto", "cuda") else 0
    # A scheduler runs whatever it is sent, so it listens on loopback alone, and only to holders of a throwaway key.
    security, scratch = Security.temporary(), stack.enter_context(tempfile.TemporaryDirectory())
    shared = {"host": "127.0.0.1", "protocol": "tls://", "security": security}
    own = {"nthreads": 1, "memory_limit": 0, "local_directory": scratch, "dashboard_address": "127.0.0.1:0"}
    nannies = {
        number: {"cls": Nanny, "options": {**shared, **own, "env": environment, "silence_logs": "ERROR"}}
        for number, environment in enumerate(worker_environments(workers, gpus, os.environ.get("CUDA_VISIBLE_DEVICES")))
    }
    scheduler = {
        "cls": Scheduler,
        "options": {**shared, "port": 0, "dashboard": False, "dashboard_address": "127.0.0.1:0"},
    }
    cluster = stack.enter_context(SpecCluster(nannies, scheduler, security=security, silence_logs="ERROR"))
    return Client(cluster, security=security, set_as_default=False)


class Cluster:
    def __init__(self, client: Any, terms: Terms) -> None:
        self.client, self.terms = client, terms
        self.computed = 0
        if not client.nthreads():
            note("Waiting for a worker.")
            client.wait_for_workers(1)
        # `find_spec` is sent by name, so it runs where nothing of robench's could.
        if not client.run_on_scheduler(find_spec, "robench") or not all(client.run(find_spec, "robench").values()):
            raise InputError(
                "The scheduler or a worker has no robench. Install the same one everywhere, and restart it."
            )
        self.runtime: Runtime = client.submit(_runtime, terms).result()

    def records(self, work: Work) -> Iterator[tuple[int, Record | BaseException]]:
        """The index of each run as it ends, with its record or with what stopped it."""
        import cloudpickle
        from distributed import as_completed

        def submit(function: Any, *arguments: Any, priority: int = 0) -> Any:
            return self.client.submit(function, self.terms, plan, *arguments, pure=False, priority=priority)

        # Earlier runs go first, so each worker needs only a few trained models at a time.
        kept = KEPT_CHECKPOINTS + 4 * max(len(self.client.nthreads()), 1)
        plan = self.client.submit(bytes, cloudpickle.dumps((work, kept)), pure=False)
        one_run_each = {planner: index for index, (planner, _) in enumerate(work)}
        self.computed += sum(self.client.gather([submit(_check, index) for index in one_run_each.values()]))
        shards: dict[str, list[Any]] = {}
        ends = {}
        for index, (_, run) in enumerate(work):
            for stage in (stage for stage in in_order(run.stages) if stage.key not in shards):
                after = [future for parent in stage.parents() for future in shards[parent.key]]
                shards[stage.key] = [
                    submit(_shard, stage.key, n, after, priority=-index) for n in range(stage.shard_count)
                ]
            after = [future for stage in run.stages for future in shards[stage.key]]
            ends[submit(_record, index, after, priority=1)] = index
        futures = [*(future for own in shards.values() for future in own), *ends]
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
        terms = Terms(store.root, token, _source_digest(), files, digest(_plugins()), device, precision, threads)
        yield Cluster(stack.enter_context(client), terms)
