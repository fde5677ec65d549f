"""About how long stages will take, from the text that they pass through each model and short probes of speed."""

import time
from collections.abc import Mapping, Sequence

lazy import torch

from robench.data.rows import READ_CHARACTERS
from robench.engine.executor import Executor
from robench.engine.stage import Stage
from robench.models.checkpoints import Checkpoint
from robench.stages.generate import Generate
from robench.stages.inputs import Inputs
from robench.stages.judge import Verdicts
lazy from robench.models.gradients import classifier_of
lazy from robench.models.kernels import Product

PROBE_CHARACTERS = 8000
CHARACTERS_A_TOKEN = 4
MATRIX_SHARE = 0.6
"""Of a pass's time, what its matrix products take."""
HELPER_PASSES = {"masked_lm": 40, "judge": 4, "fluency_lm": 2}
"""For each row. Any other helper takes ten."""


def estimate_seconds(stages: Sequence[Stage], inputs: Inputs, executor: Executor) -> float:
    work, operations = sum(stage.work for stage in stages), sum(map(_helper_operations, stages))
    seconds = work and work * seconds_a_character(inputs, executor)
    return seconds + (operations and operations / _operations_a_second(executor) / MATRIX_SHARE)


def _operations_a_token(helper: Checkpoint) -> int:
    """Two for each weight in a transformer's layers. It is not loaded, which would take longer than all else here."""
    config = helper.config()
    depth = config.get("num_hidden_layers") or config.get("n_layers") or config.get("n_layer") or 0
    width = config.get("hidden_size") or config.get("dim") or config.get("n_embd") or 0
    return 24 * depth * width**2


def _helper_operations(stage: Stage) -> float:
    """A judge or a masked LM can cost far more than a small classifier does."""
    helpers: Mapping[str, Checkpoint | None]
    if isinstance(stage, Verdicts):
        helpers = {"judge": stage.judge.model, "fluency_lm": stage.judge.fluency_lm}
    elif isinstance(stage, Generate):
        helpers = stage.generator.models
    else:
        return 0
    tokens = stage.size * stage.rows.usual_length / CHARACTERS_A_TOKEN
    return tokens * sum(HELPER_PASSES.get(role, 10) * _operations_a_token(one) for role, one in helpers.items() if one)


def _operations_a_second(executor: Executor) -> float:
    runtime, width = executor.runtime, 768
    layer = torch.nn.Linear(width, width, device=runtime.device).requires_grad_(False)
    product = Product([layer], torch.float32, runtime.uses_onednn)
    inputs = torch.ones(runtime.batch_tokens, width, device=runtime.device)
    seconds = []
    for _ in range(5):
        started = time.perf_counter()
        product(inputs)[0, 0].item()  # waits for the device
        seconds.append(time.perf_counter() - started)
    return 2 * runtime.batch_tokens * width**2 / min(seconds)


def seconds_a_character(inputs: Inputs, executor: Executor) -> float:
    if inputs.model:
        classifier = executor.classifier(inputs.base)
    else:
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
