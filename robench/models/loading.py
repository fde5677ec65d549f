"""Load networks and tokenizers from a checkpoint's folder, with no remote code."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from safetensors.torch import load_model

from robench.errors import InputError, first_line
from robench.models.checkpoints import OWN_TYPE, Checkpoint, class_names, untrained_head
from robench.models.kernels import use_onednn
from robench.models.networks import build
from robench.models.runtime import PRECISIONS, Runtime

DEFAULT_LENGTH = 512


@contextmanager
def quietly() -> Iterator[None]:
    """Hide the loading report and bars: what matters in them becomes an error here."""
    logging = transformers.logging
    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()


def _pretrained(auto_class: Any, checkpoint: Checkpoint, **options: Any) -> Any:
    try:
        with quietly():
            return auto_class.from_pretrained(checkpoint.folder, trust_remote_code=False, **options)
    except Exception as error:  # a damaged or foreign checkpoint fails in many libraries
        raise InputError(f"Cannot load {checkpoint.name}: {first_line(error)}") from None


def load_tokenizer(checkpoint: Checkpoint) -> Any:
    if not any(next(checkpoint.folder.glob(name), None) for name in ("tokenizer.json", "vocab.*", "*.model")):
        if checkpoint.base:
            return load_tokenizer(checkpoint.base)
        raise InputError(f"{checkpoint.name} holds no tokenizer. Save it there with `tokenizer.save_pretrained`.")
    tokenizer = _pretrained(transformers.AutoTokenizer, checkpoint)
    if not hasattr(tokenizer, "backend_tokenizer"):
        raise InputError(f"The tokenizer of {checkpoint.name} gives no character offsets. robench needs a fast one.")
    return tokenizer


def load_network(auto_class: Any, checkpoint: Checkpoint, **options: Any) -> tuple[Any, list[str]]:
    """The network in fp32, and the names of the weights that the checkpoint lacks."""
    network, report = _pretrained(auto_class, checkpoint, dtype=torch.float32, output_loading_info=True, **options)
    return network, sorted({*report["missing_keys"], *(each[0] for each in report["mismatched_keys"])})


def _load_own_network(checkpoint: Checkpoint) -> Any:
    try:
        with quietly(), torch.random.fork_rng([]):
            network = build(checkpoint.config())
        load_model(network, checkpoint.folder / "model.safetensors")
    except Exception as error:  # as in `_pretrained`
        raise InputError(f"Cannot load {checkpoint.name}: {first_line(error)}") from None
    return network


def load_classifier_network(checkpoint: Checkpoint) -> Any:
    if checkpoint.config().get("model_type") == OWN_TYPE:
        return _load_own_network(checkpoint)
    auto_class = transformers.AutoModelForSequenceClassification
    if checkpoint.base:
        from peft import PeftModel, get_peft_model_state_dict, load_peft_weights

        names = class_names(checkpoint)
        network, missing = load_network(auto_class, checkpoint.base, **naming(names), ignore_mismatched_sizes=True)
        saved = load_peft_weights(str(checkpoint.folder), device="cpu")
        missing = [name for name in missing if f"base_model.model.{name}" not in saved]
        if not missing:
            adapted = PeftModel.from_pretrained(network, checkpoint.folder)
            if unfilled := set(get_peft_model_state_dict(adapted, save_embedding_layers=False)) - set(saved):
                raise InputError(f"The adapter {checkpoint.name} does not fit its base: it lacks {min(unfilled)}.")
            network = adapted.merge_and_unload()
    else:
        network, missing = load_network(auto_class, checkpoint)
    if missing:
        raise untrained_head(checkpoint, f"it lacks {', '.join(missing[:3])}")
    return network


def naming(labels: list[str]) -> dict[str, Any]:
    return {"id2label": dict(enumerate(labels)), "label2id": {label: index for index, label in enumerate(labels)}}


def place(network: Any, runtime: Runtime, trainable: bool = False) -> Any:
    network.to(runtime.device).train(trainable).requires_grad_(trainable)
    if runtime.uses_onednn:
        use_onednn(network, PRECISIONS[runtime.precision])
    return network


def length_limit(network: Any, tokenizer: Any) -> int:
    positions = getattr(network.config, "max_position_embeddings", 0)
    # RoBERTa and its kin count positions from just after the padding index.
    padding_index = getattr(getattr(network.base_model, "embeddings", None), "padding_idx", None)
    positions -= 0 if padding_index is None else padding_index + 1
    return min((limit for limit in (positions, tokenizer.model_max_length) if 0 < limit < 1e9), default=DEFAULT_LENGTH)
