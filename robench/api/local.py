"""An executor in this process."""

from robench.engine.executor import Executor
from robench.engine.store import Store
from robench.runs.execution import LabelCheck
from robench.stages.inputs import Inputs


def local_executor(device: str, precision: str, checked: Inputs | None = None) -> Executor:
    """With `checked`, the order of its model's labels is checked first."""
    from robench.models.runtime import Runtime

    executor = Executor(Store(), Runtime.choose(device, precision))
    if checked:
        LabelCheck(checked).execute(executor)
    return executor
