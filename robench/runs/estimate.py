"""About how long stages will take, from the text that they pass through the model and a short probe of its speed."""

import time
from collections.abc import Sequence

from robench.data.rows import READ_CHARACTERS
from robench.engine.executor import Executor
from robench.engine.stage import Stage
from robench.stages.inputs import Inputs
from robench.stages.train import Train

PROBE_CHARACTERS = 8000


def estimate_seconds(stages: Sequence[Stage], inputs: Inputs, executor: Executor) -> float:
    if not (work := sum(stage.work for stage in stages)):
        return 0
    if inputs.model:
        classifier = executor.classifier(inputs.base)
    else:
        assert isinstance(inputs.base.weights, Train)
        classifier = inputs.base.weights.untrained_classifier(executor.runtime)
    texts, characters = [], 0
    for example in inputs.sets.drawn[inputs.main].examples:
        if characters < PROBE_CHARACTERS:
            texts.append(tuple(text[:READ_CHARACTERS] for text in example.fields))
            characters += sum(map(len, texts[-1]))
    classifier.logits(texts)  # the first pass also lays out the weights
    started = time.perf_counter()
    classifier.logits(texts)
    return (time.perf_counter() - started) * work / max(characters, 1)
