"""Find a model's files, hash them, and check that they are a classifier, all without loading it."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from robench.errors import InputError, first_line
from robench.hashing import digest, files_digest
from robench.notes import note

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.codes", "*.jinja"]
# In order of preference. torch reads a .bin file with its weights-only loader, which runs no code.
WEIGHT_FILES = (["model*.safetensors", "adapter_model.safetensors"], ["pytorch_model*.bin", "adapter_model.bin"])
OWN_TYPE = "robench"
"""The `model_type` of the networks in `networks.py`."""
ENCODERS = ("bert", "roberta", "xlm-roberta", "camembert", "distilbert", "mpnet", "deberta", "deberta-v2")
"""Types that read a text at its first token, and whose embedding block gives what their layers take."""


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """A Hub id, or the last part of a folder's path."""
    folder: Path
    key: str
    """A digest of weights, configuration and tokenizer."""
    base: "Checkpoint | None" = None
    """The model that an adapter sits on."""

    def config(self) -> dict[str, Any]:
        own = self.folder / "config.json"
        return _read_json(own) if own.exists() or not self.base else self.base.config()


@dataclass(frozen=True)
class VectorFile:
    name: str
    path: Path
    key: str


@dataclass(frozen=True)
class BlackBox:
    """A function from texts to class probabilities. Nothing can hash it, so its key is new each time."""

    name: str
    function: Callable[[list[Any]], Any]
    labels: list[str]
    key: str


def _read_json(path: Path) -> dict[str, Any]:
    try:
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {first_line(error)}") from None


def _weights(folder: Path) -> list[Path]:
    found = ([file for pattern in patterns for file in folder.glob(pattern)] for patterns in WEIGHT_FILES)
    files = next(filter(None, found), [])
    shards = re.search(r"-of-(\d+)\.", files[0].name) if files else None
    return [] if shards and len(files) < int(shards[1]) else files  # a download that was cut short


def model_files(folder: Path) -> list[Path]:
    # Trainers leave logs and results beside the model, and users their data; neither is part of it.
    names = ("*config.json", "*token*", "*vocab*", "merges.txt", "*.model", "*.codes", "*.index.json", "*.jinja")
    return sorted({file for name in names for file in folder.glob(name) if file.is_file()}) + _weights(folder)


def download(name: str, cache: Path | None = None) -> Path:
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils import disable_progress_bars

    try:
        with disable_progress_bars():
            folder = Path(snapshot_download(name, allow_patterns=SMALL_FILES, ignore_patterns="*/*", cache_dir=cache))
        for patterns in WEIGHT_FILES:
            if not _weights(folder):
                note(f"Downloading {name}")
                snapshot_download(name, allow_patterns=patterns, cache_dir=cache)
    except Exception as error:  # the Hub client and its HTTP library raise many unrelated types
        raise InputError(
            f"{name} is not a folder here, and cannot be had from the Hugging Face Hub ({first_line(error)}). Check "
            "the name; run `hf auth login` for a private model, or `robench fetch` for a machine without internet."
        ) from None
    return folder


def find_checkpoint(name: str) -> Checkpoint:
    folder = Path(name).expanduser()
    if folder.is_file():
        raise InputError(f"{name} is a file. Give the folder that `save_pretrained` wrote.")
    if folder.is_dir():
        folder, shown = folder.resolve(), folder.resolve().name
    elif name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise InputError(f"There is no model folder {name}.")
    else:
        folder, shown = download(name), name
    if not _weights(folder):
        raise InputError(f"{name} holds no weights (model.safetensors). Give the folder that `save_pretrained` wrote.")
    base = None
    if (folder / "adapter_config.json").exists():
        base_name = _read_json(folder / "adapter_config.json").get("base_model_name_or_path")
        if not base_name or Path(base_name).resolve() == folder:
            raise InputError(f"Name the base model of {name} in its adapter_config.json (base_model_name_or_path).")
        base = find_checkpoint(base_name)
    return Checkpoint(shown, folder, digest(files_digest(model_files(folder)), base), base)


def core_type(config: dict[str, Any]) -> str:
    """The type of the network at the heart of a configuration: one of `transformers`, or lstm or cnn."""
    if config.get("model_type") != OWN_TYPE:
        return str(config.get("model_type"))
    design = config.get("design", {})
    inner = design.get("inner") or design.get("encoder")
    return core_type(inner) if inner else str(design.get("kind"))


def share_weights(first: Checkpoint, second: Checkpoint) -> bool:
    """Whether one is a copy of the other, or an adapter on it."""
    if first.base or second.base:
        return share_weights(first.base or first, second.base or second)
    sides = _weights(first.folder), _weights(second.folder)
    sizes = [sorted(file.stat().st_size for file in files) for files in sides]
    return sizes[0] == sizes[1] and files_digest(sides[0]) == files_digest(sides[1])


def _adapter_classes(checkpoint: Checkpoint) -> int | None:
    """The size of the head that an adapter carries, if it has one."""
    import torch
    from safetensors.torch import load_file

    file = _weights(checkpoint.folder)[0]
    tensors = load_file(file) if file.suffix == ".safetensors" else torch.load(file, "cpu", weights_only=True)
    ends = (".classifier.weight", ".out_proj.weight", ".score.weight")
    heads = [tensor for name, tensor in tensors.items() if name.endswith(ends) and "lora_" not in name]
    return len(heads[0]) if heads else None


def class_names(checkpoint: Checkpoint) -> list[str]:
    """The classes as the checkpoint spells them, in its order. Refuses what is not a single-label classifier."""
    config = checkpoint.config()
    architectures = config.get("architectures") or ["ForSequenceClassification"]
    is_classifier = any("ForSequenceClassification" in name for name in architectures)
    names = config.get("id2label") or {str(index): f"LABEL_{index}" for index in range(config.get("num_labels", 2))}
    head_size = _adapter_classes(checkpoint) if checkpoint.base else None
    if not is_classifier and not head_size:
        raise untrained_head(checkpoint, f"it is a {architectures[0]}")
    if head_size and head_size != len(names):
        names = {str(index): f"LABEL_{index}" for index in range(head_size)}
    if config.get("problem_type") == "multi_label_classification":
        raise InputError(f"{checkpoint.name} is a multi-label model. robench needs one class for each text.")
    if config.get("problem_type") == "regression" or len(names) < 2:
        raise InputError(f"{checkpoint.name} gives a score, not a class. robench needs two or more classes.")
    return [str(names[index]) for index in sorted(names, key=int)]


def untrained_head(checkpoint: Checkpoint, evidence: str) -> InputError:
    return InputError(
        f"{checkpoint.name} has no trained classification head ({evidence}). The head would be newly initialised "
        "and its figures random. Give a fine-tuned checkpoint."
    )
