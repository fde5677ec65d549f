"""About how long stages will take, from the text that they pass through the model and a short probe of its speed."""

import time
from collections.abc import Sequence

from robench.data.rows import READ_CHARACTERS
from robench.engine.executor import Executor
from robench.engine.stage import Stage
from robench.stages.inputs import Inputs

PROBE_CHARACTERS = 8000


def estimate_seconds(stages: Sequence[Stage], inputs: Inputs, executor: Executor) -> float:
    work = sum(stage.work for stage in stages)
    return work and work * seconds_a_character(inputs, executor)


def seconds_a_character(inputs: Inputs, executor: Executor) -> float:
    if inputs.model:
        classifier = executor.classifier(inputs.base)
    else:
        from robench.models.gradients import classifier_of

        start = inputs.untrained  # which is as fast as the base model will be
        classifier = classifier_of(*start.network_and_tokenizer(), start.outputs, executor.runtime, start.max_length)
    texts, characters = [], 0
    for example in inputs.sets.drawn[inputs.main].examples:
        if characters < PROBE_CHARACTERS:
            texts.append(tuple(text[:READ_CHARACTERS] for text in example.fields))
            characters += sum(map(len, texts[-1]))
    classifier.logits(texts)  # the first pass also lays out the weights
    started = time.perf_counter()
    classifier.logits(texts)
    return (time.perf_counter() - started) / max(characters, 1)
