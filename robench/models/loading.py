"""Load networks and tokenizers from a checkpoint's folder, with no remote code."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
lazy from peft import PeftModel, get_peft_model_state_dict, load_peft_weights

from robench.errors import InputError, first_line
from robench.models.checkpoints import Checkpoint, head_labels, is_custom, untrained_head
from robench.models.kernels import use_onednn
from robench.models.runtime import PRECISIONS, Runtime

type Network = Any
"""Whatever one of transformers' Auto classes gives, which no type of theirs describes."""
type Tokenizer = Any
LONGEST = 4096
"""Tokens, where neither the tokenizer nor the network sets a limit. Attention takes quadratic memory."""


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


@contextmanager
def loading(checkpoint: Checkpoint) -> Iterator[None]:
    try:
        with quietly():
            yield
    except Exception as error:  # a damaged or foreign checkpoint fails in many libraries
        raise InputError(f"Cannot load {checkpoint.name}: {first_line(error)}") from None


def _pretrained(auto_class: Any, checkpoint: Checkpoint, **options: object) -> Any:
    with loading(checkpoint):
        return auto_class.from_pretrained(checkpoint.folder, trust_remote_code=False, **options)


def load_tokenizer(checkpoint: Checkpoint) -> Tokenizer:
    if checkpoint.tokenizer:
        return load_tokenizer(checkpoint.tokenizer)
    if any(next(checkpoint.folder.glob(name), None) for name in ("tokenizer*.json", "vocab.*", "*.model")):
        tokenizer = _pretrained(transformers.AutoTokenizer, checkpoint)
        # Without its vocabulary, transformers makes a tokenizer of the special tokens alone.
        if len(tokenizer) > len(tokenizer.added_tokens_decoder) + 2:
            return tokenizer
    if checkpoint.base:
        return load_tokenizer(checkpoint.base)
    raise InputError(f"{checkpoint.name} holds no tokenizer. Name its folder or Hub id with --tokenizer.")


def load_network(auto_class: Any, checkpoint: Checkpoint, **options: object) -> tuple[Network, list[str]]:
    """The network in fp32, and the names of the weights that the checkpoint lacks."""
    network, report = _pretrained(auto_class, checkpoint, dtype=torch.float32, output_loading_info=True, **options)
    for module in network.modules():  # the form of the answer, which changes no figure
        if isinstance(module, transformers.PreTrainedModel):
            module.config.return_dict = True
    if (
        auto_class is transformers.AutoModelForSequenceClassification
        and is_custom(checkpoint)
        and report["unexpected_keys"]
    ):
        raise InputError(
            f"{checkpoint.name} is a class of your own, with weights that transformers has no place for "
            f"({min(report['unexpected_keys'])}). From Python, give a function that calls it."
        )
    return network, sorted({*report["missing_keys"], *(each[0] for each in report["mismatched_keys"])})


def _load_adapted(checkpoint: Checkpoint, base: Checkpoint) -> Network:
    """Merged into its base, unless it is a prompt."""
    auto_class, names = transformers.AutoModelForSequenceClassification, naming(head_labels(checkpoint))
    network, missing = load_network(auto_class, base, **names, ignore_mismatched_sizes=True)
    saved = load_peft_weights(str(checkpoint.folder), device="cpu")
    if missing := [name for name in missing if not any(key.endswith("." + name) for key in saved)]:
        raise untrained_head(checkpoint, f"it lacks {', '.join(missing[:3])}")
    table = network.get_input_embeddings()
    table_name = next(name for name, module in network.named_modules() if module is table)
    tables = (
        tensor for key, tensor in saved.items() if key.replace(".base_layer", "").endswith(f"{table_name}.weight")
    )
    rows = next(map(len, tables), None) or max(table.num_embeddings, len(load_tokenizer(checkpoint)))
    with loading(checkpoint), torch.random.fork_rng([]):
        if rows != table.num_embeddings:  # tokens were added
            torch.manual_seed(0)
            network.resize_token_embeddings(rows)
        adapted = PeftModel.from_pretrained(network, checkpoint.folder)
    if unfilled := set(get_peft_model_state_dict(adapted, save_embedding_layers=False)) - set(saved):
        raise InputError(f"The adapter {checkpoint.name} does not fit its base: it lacks {min(unfilled)}.")
    return adapted if adapted.active_peft_config.is_prompt_learning else adapted.merge_and_unload()


def load_classifier_network(checkpoint: Checkpoint) -> Network:
    if checkpoint.base:
        return _load_adapted(checkpoint, checkpoint.base)
    network, missing = load_network(transformers.AutoModelForSequenceClassification, checkpoint)
    if missing:
        raise untrained_head(checkpoint, f"it lacks {', '.join(missing[:3])}")
    return network


def is_adapted(network: Network) -> bool:
    return hasattr(network, "prompt_encoder")


def naming(labels: list[str]) -> dict[str, object]:
    return {"id2label": dict(enumerate(labels)), "label2id": {label: index for index, label in enumerate(labels)}}


def place(network: Network, runtime: Runtime, trainable: bool = False) -> Network:
    network.to(runtime.device).train(trainable).requires_grad_(trainable)
    if trainable and is_adapted(network):  # only the prompt and the head are saved, so only they may learn
        for name, weights in network.named_parameters():
            weights.requires_grad_(bool(re.search(r"^prompt_encoder\.\w+\.embedding|modules_to_save", name)))
    if runtime.uses_onednn:
        use_onednn(network, PRECISIONS[runtime.precision])
    return network


def length_limit(network: Network, tokenizer: Tokenizer) -> int:
    """The tokenizer's own limit, unless the network has fewer positions."""
    config = network.config.get_text_config()
    positions = getattr(config, "max_position_embeddings", 0)
    if getattr(config, "rope_parameters", None) or not getattr(config, "position_biased_input", True):
        # Rotary and relative positions go on past the length that the model was trained at.
        return tokenizer.model_max_length if tokenizer.model_max_length < 1e9 else max(positions, LONGEST)
    if is_adapted(network):
        positions, network = positions - network.active_peft_config.num_virtual_tokens, network.get_base_model()
    # RoBERTa and its kin count positions from just after the padding index.
    padding_index = getattr(getattr(network.base_model, "embeddings", None), "padding_idx", None)
    positions -= 0 if padding_index is None else padding_index + 1
    return min((limit for limit in (positions, tokenizer.model_max_length) if 0 < limit < 1e9), default=LONGEST)
