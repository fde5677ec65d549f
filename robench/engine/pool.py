"""Compute a plan's shards in processes of this machine. On a CPU, that is faster than one with all the threads."""

import time
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait

import psutil
lazy from loky import ProcessPoolExecutor

from robench.engine.executor import Executor
from robench.engine.stage import Stage, in_order
from robench.engine.worker import Task, WorkerConfig, compute_shard, finish_task, pickled_plan
from robench.notes import note

WORKER_BYTES = 4 * 2**30


def worker_count(threads: int, runs: int) -> int:
    return max(min(threads, runs, psutil.virtual_memory().available // WORKER_BYTES), 1)


class _Clock:
    """The time left, once enough of the work is done to tell."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self.started, self.total, self.done = time.monotonic(), sum(stage.work for stage in stages), 0.0

    def __str__(self) -> str:
        if self.done <= self.total / 10:
            return ""
        seconds = (time.monotonic() - self.started) * (self.total - self.done) / self.done
        return f". About {max(round(seconds / 60), 1):,} min left in all"


class Pool:
    def __init__(self, executor: Executor, config: WorkerConfig, workers: int) -> None:
        self.executor, self.config, self.workers, self.computed = executor, config, workers, 0

    def execute[Result](self, tasks: Sequence[Task[Result]]) -> Iterator[tuple[int, Result | BaseException]]:
        """The index of each task as it ends, with its result or with what stopped it."""
        plan, stages = (
            pickled_plan(tasks, self.executor.runtime, self.workers),
            in_order(s for t in tasks for s in t.stages),
        )
        due = [(stage, number) for stage in stages for number in range(stage.shard_count)]
        left, total = Counter(stage.key for stage, _ in due), len(due)
        clock = _Clock([stage for stage in stages if self.executor.stored_shards(stage) < stage.shard_count])
        failures: dict[str, BaseException] = {}
        running: dict[Future, Stage | int] = {}
        unfinished = dict(enumerate(in_order(task.stages) for task in tasks))
        threads = {
            name: str(self.config.threads) for name in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "RAYON_NUM_THREADS")
        }
        pool = ProcessPoolExecutor(self.workers, env=threads | {"TOKENIZERS_PARALLELISM": "false"})
        try:
            while unfinished or running:
                for index, needed in list(unfinished.items()):
                    if failure := next((failures[stage.key] for stage in needed if stage.key in failures), None):
                        del unfinished[index]
                        yield index, failure
                    elif not any(left[stage.key] for stage in needed):
                        del unfinished[index]
                        running[pool.submit(finish_task, self.config, plan, index)] = index
                wanted = {stage.key for needed in unfinished.values() for stage in needed}
                ready = [
                    job for job in due if job[0].key in wanted and not any(left[one.key] for one in job[0].parents)
                ]
                for stage, number in ready[: max(self.workers - len(running), 0)]:
                    due.remove((stage, number))
                    if not number:
                        note(f"[{total - len(due)}/{total}] {stage.title}{clock}")
                    running[pool.submit(compute_shard, self.config, plan, stage.key, number)] = stage
                with warnings.catch_warnings():  # loky replaces a worker that has grown, which is as it should be
                    warnings.filterwarnings("ignore", module="loky")
                    done = wait(running, return_when=FIRST_COMPLETED).done
                for future in done:
                    job, error = running.pop(future), future.exception()
                    if isinstance(job, int):
                        yield job, error or future.result()
                    elif error:
                        failures[job.key] = error
                    else:
                        left[job.key] -= 1
                        clock.done += job.work / job.shard_count * future.result()
                        self.computed += future.result()
        finally:
            pool.shutdown(kill_workers=bool(running))
