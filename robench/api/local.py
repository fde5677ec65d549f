"""An executor in this process, and workers on this machine."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

lazy import torch

from robench import registry
from robench.engine.executor import Executor
from robench.engine.pool import Pool, worker_count
from robench.engine.stage import Stage, in_order
from robench.engine.store import Store
from robench.engine.worker import configured
from robench.runs.execution import LabelCheck
from robench.stages.inputs import Inputs
lazy from robench.models.runtime import Runtime


def local_executor(device: str, precision: str, checked: Inputs | None = None, due: Sequence[Stage] = ()) -> Executor:
    """With `checked`, its model is told what is `due`, and then the order of its labels is checked."""
    executor = Executor(Store(), Runtime.choose(device, precision))
    if checked and (source := checked.model):
        asking = [stage for stage in in_order(due) if stage.texts_for(source)]
        source.plan_for(
            sum(stage.texts_for(source) * (1 - executor.stored_shards(stage) / stage.shard_count) for stage in asking)
        )
        LabelCheck(checked).execute(executor)
    return executor


WORTH_WORKERS = 2_000_000
"""Characters through the model. Less takes no longer than starting workers does."""


@contextmanager
def local_pool(executor: Executor, stages: Sequence[Stage], runs: int) -> Iterator[Pool | None]:
    """None where one process does as well, or where a plugin exists in this one alone."""
    threads, runtime = torch.get_num_threads(), executor.runtime
    workers = worker_count(threads, runs) if runtime.device.type == "cpu" and registry.plugins_can_be_loaded() else 1
    if workers == 1 or sum(stage.work for stage in stages) < WORTH_WORKERS:
        yield None
        return
    with configured(executor.store, "cpu", runtime.precision, threads // workers) as config:
        yield Pool(executor, config, workers)
