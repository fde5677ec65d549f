"""Find a model's files, hash them, and check that they are a classifier, all without loading it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

lazy import torch
lazy from huggingface_hub import constants, snapshot_download
lazy from huggingface_hub.utils import disable_progress_bars
lazy from safetensors import safe_open

from robench.errors import InputError, first_line, listing
from robench.hashing import digest, files_digest
from robench.notes import note

Config = dict[str, Any]
"""A config.json, whose keys differ for each type of model."""
SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.codes", "*.jinja"]
# In order of preference. torch reads a .bin file with its weights-only loader, which runs no code.
WEIGHT_FILES = (["model*.safetensors", "adapter_model.safetensors"], ["pytorch_model*.bin", "adapter_model.bin"])
LONGEST_TIMEOUT_SECONDS = 24 * 3600
OWN_TYPE = "robench"
"""The `model_type` of the networks in `networks.py`."""
ENCODERS = ("bert", "roberta", "xlm-roberta", "camembert", "distilbert", "mpnet", "deberta", "deberta-v2")
"""Types that read a text at its first token, and whose embedding block gives what their layers take."""
_HEAD = re.compile(
    r"(^|\.)(classifier|score|logits_proj|(classifier|classification_head)\.(out_proj|linear_out))\.weight$"
)


@dataclass(frozen=True)
class Checkpoint:
    name: str
    """A Hub id, or the last part of a folder's path."""
    folder: Path
    digest: str
    """Of the weights, configuration and tokenizer in the folder."""
    base: Checkpoint | None = None
    """The model that an adapter sits on."""
    tokenizer: Checkpoint | None = None
    """In place of its own."""

    @property
    def key(self) -> str:
        return digest(self.digest, self.tokenizer) if self.tokenizer else self.digest

    def config(self) -> Config:
        own = self.folder / "config.json"
        return _read_json(own) if own.exists() or not self.base else self.base.config()


@dataclass(frozen=True)
class VectorFile:
    name: str
    path: Path
    key: str


def _read_json(path: Path) -> Config:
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
    names_of_rarer_tokenizers = ("*.spm", "tekken.json", "dict.txt", "emoji.json")
    return sorted(
        {file for name in (*names, *names_of_rarer_tokenizers) for file in folder.glob(name) if file.is_file()}
    ) + _weights(folder)


def download(name: str, with_weights: bool) -> Path:
    # A huge one, set to mean "never", overflows when the Hub client opens a connection.
    constants.HF_HUB_ETAG_TIMEOUT = min(constants.HF_HUB_ETAG_TIMEOUT, LONGEST_TIMEOUT_SECONDS)
    try:
        with disable_progress_bars():
            folder = Path(snapshot_download(name, allow_patterns=SMALL_FILES, ignore_patterns="*/*"))
        for patterns in WEIGHT_FILES:
            if with_weights and not _weights(folder):
                note(f"Downloading {name}")
                snapshot_download(name, allow_patterns=patterns)
    except Exception as error:  # the Hub client and its HTTP library raise many unrelated types
        raise InputError(
            f"{name} is not a folder here, and cannot be had from the Hugging Face Hub ({first_line(error)}). Check "
            "the name; run `hf auth login` for a private model, or `robench fetch` for a machine without internet."
        ) from None
    return folder


def _locate(name: str, with_weights: bool) -> tuple[Path, str]:
    """Its folder, and the name to show."""
    folder = Path(name).expanduser()
    if folder.is_file():
        raise InputError(f"{name} is a file. Give the folder that `save_pretrained` wrote.")
    if folder.is_dir():
        return folder.resolve(), folder.resolve().name
    if name.startswith((".", "/", "~")) or name.count("/") > 1:
        raise InputError(f"There is no model folder {name}.")
    return download(name, with_weights), name


def find_tokenizer(name: str) -> Checkpoint:
    folder, shown = _locate(name, with_weights=False)
    return Checkpoint(shown, folder, files_digest(set(model_files(folder)) - set(_weights(folder))))


def adapters_base(folder: Path) -> Checkpoint | None:
    if not (folder / "adapter_config.json").exists():
        return None
    if not find_spec("peft"):
        raise InputError(f"{folder.name} is an adapter. Run `pip install peft`.")
    name = _read_json(folder / "adapter_config.json").get("base_model_name_or_path")
    if not name or Path(name).resolve() == folder:
        raise InputError(f"Name the base model of {folder.name} in its adapter_config.json (base_model_name_or_path).")
    return find_checkpoint(name)


def find_checkpoint(name: str, tokenizer: str | None = None) -> Checkpoint:
    folder, shown = _locate(name, with_weights=True)
    if not _weights(folder):
        raise InputError(f"{name} holds no weights (model.safetensors). Give the folder that `save_pretrained` wrote.")
    base = adapters_base(folder)
    return Checkpoint(
        shown,
        folder,
        digest(files_digest(model_files(folder)), base),
        base,
        find_tokenizer(tokenizer) if tokenizer else None,
    )


def core_type(config: Config) -> str:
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


def _head_size(checkpoint: Checkpoint) -> int | None:
    """The outputs of the classification head among the checkpoint's own weights, if there is one."""
    rows: dict[str, Sequence[int]] = {}
    for file in _weights(checkpoint.folder):
        if file.suffix == ".safetensors":
            with safe_open(file, "numpy") as tensors:
                rows |= {name: tensors.get_slice(name).get_shape() for name in tensors.keys()}  # noqa: SIM118
        else:
            rows |= {name: tensor.shape for name, tensor in torch.load(file, "meta", weights_only=True).items()}
    return next((shape[0] for name, shape in rows.items() if _HEAD.search(name)), None)


def is_custom(checkpoint: Checkpoint) -> bool:
    """Whether it was saved from a class of the user's own."""
    return not all(
        re.search(r"For[A-Z]|LMHead|Model$", name) for name in checkpoint.config().get("architectures") or []
    )


def head_labels(checkpoint: Checkpoint) -> list[str]:
    """The name of each output, as the checkpoint spells it. Refuses what has no classification head."""
    config = checkpoint.config()
    architecture = (config.get("architectures") or ["ForSequenceClassification"])[0]
    names = config.get("id2label") or {str(index): f"LABEL_{index}" for index in range(config.get("num_labels", 2))}
    is_classifier = "ForSequenceClassification" in architecture
    head_size = _head_size(checkpoint) if checkpoint.base or not is_classifier else None
    if not is_classifier and not head_size:
        raise untrained_head(checkpoint, f"it is a {architecture}")
    if not checkpoint.base and re.search("ForTokenClassification|ForMultipleChoice", architecture):
        raise InputError(f"{checkpoint.name} is a {architecture}. robench needs one class for each text.")
    if head_size and head_size != len(names):
        return [f"LABEL_{index}" for index in range(head_size)]
    return [str(names[index]) for index in sorted(names, key=int)]


def class_names(checkpoint: Checkpoint) -> list[str]:
    """In the model's order. One logit stands for two classes. Refuses what is not a single-label classifier."""
    names, problem = head_labels(checkpoint), checkpoint.config().get("problem_type")
    if problem == "regression":
        raise InputError(
            f"{checkpoint.name} was trained to give a score, not a class (its problem_type is regression)."
        )
    if len(names) == 1:
        return ["LABEL_0", "LABEL_1"] if names == ["LABEL_0"] else [f"not {names[0]}", names[0]]
    if problem == "multi_label_classification":
        raise InputError(
            f"{checkpoint.name} is a multi-label model. Choose one of {listing(names)} with --model-option output=NAME."
        )
    return names


def untrained_head(checkpoint: Checkpoint, evidence: str) -> InputError:
    return InputError(
        f"{checkpoint.name} has no trained classification head ({evidence}). The head would be newly initialised "
        "and its figures random. Give a fine-tuned checkpoint."
    )
