"""Classifiers that `transformers` has no class for. They offer the part of its interface that robench uses."""

from pathlib import Path
from typing import Any, NamedTuple

import torch
import transformers
from safetensors.torch import load_model, save_model
from torch import Tensor, nn

from robench.models.checkpoints import OWN_TYPE, Checkpoint, Config
from robench.models.loading import Network, loading
from robench.registry import networks

HIDDEN, FILTERS, WIDTHS, DROPOUT = 300, 200, (3, 4, 5), 0.2
"""Chen and Ji's sizes."""


class Output(NamedTuple):
    logits: Tensor
    attentions: tuple[Tensor, ...] | None = None


class OwnConfig(transformers.PreTrainedConfig):
    """Plain `transformers` refuses this type, and so cannot load a part of such a network and give wrong figures."""

    model_type = OWN_TYPE


class OwnNetwork(nn.Module):
    def __init__(self, labels: list[str], pad_id: int, design: Config) -> None:
        super().__init__()
        self.config = OwnConfig(id2label=dict(enumerate(labels)), pad_token_id=pad_id, design=design)

    def save_pretrained(self, folder: Path) -> None:
        self.config.save_pretrained(folder)
        # cuDNN keeps an LSTM's weights in one block, which safetensors refuses.
        device = next(self.parameters()).device
        save_model(self.cpu(), str(Path(folder) / "model.safetensors"))
        self.to(device)


class FrozenVectors(nn.Module):
    table: Tensor

    def __init__(self, words: int, size: int) -> None:
        super().__init__()
        self.num_embeddings = words
        self.register_buffer("table", torch.zeros(words, size))

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, self.table)


class _VectorInput(nn.Module):
    def __init__(self, words: int, size: int, dropout: float) -> None:
        super().__init__()
        self.vectors, self.dropout = FrozenVectors(words, size), nn.Dropout(dropout)

    def forward(self, input_ids: Tensor) -> Tensor:
        return self.dropout(self.vectors(input_ids))


def _largest(states: Tensor, real: Tensor) -> Tensor:
    """Over the real positions, so that padding changes nothing."""
    return states.masked_fill(~real.bool()[..., None], -torch.inf).amax(1)


def _recur(lstm: nn.LSTM, inputs: Tensor) -> Tensor:
    # cuDNN has no backward pass outside training, and oneDNN's LSTM takes bf16 on few processors.
    with torch.backends.cudnn.flags(enabled=lstm.training), torch.autocast(inputs.device.type, enabled=False):
        return lstm(inputs.float())[0]


class VectorNetwork(OwnNetwork):
    """An LSTM or a CNN over frozen word vectors (Chen and Ji 2022)."""

    def __init__(self, labels: list[str], pad_id: int, kind: str, words: int, size: int) -> None:
        super().__init__(labels, pad_id, {"kind": kind, "words": words, "size": size})
        self.embeddings = _VectorInput(words, size, DROPOUT if kind == "lstm" else 0)
        self.lstm = nn.LSTM(size, HIDDEN, batch_first=True) if kind == "lstm" else None
        self.filters = nn.ModuleList(nn.Linear(size * width, FILTERS) for width in WIDTHS * (kind == "cnn"))
        self.head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(len(self.filters) * FILTERS or HIDDEN, len(labels)))

    @property
    def base_model(self) -> nn.Module:
        return self

    def get_input_embeddings(self) -> nn.Module:
        return self.embeddings.vectors

    def forward(self, input_ids: Tensor, attention_mask: Tensor, **_: object) -> Output:
        vectors = self.embeddings(input_ids) * attention_mask[..., None]
        if self.lstm:
            return Output(self.head(_largest(_recur(self.lstm, vectors).tanh(), attention_mask).tanh()))
        found = []
        for width, layer in zip(WIDTHS, self.filters, strict=True):
            # One window starts at each word, and reads zeros past the end.
            padded, length = nn.functional.pad(vectors, (0, 0, 0, width - 1)), vectors.shape[1]
            windows = torch.cat([padded[:, offset : offset + length] for offset in range(width)], dim=2)
            found.append(_largest(layer(windows).relu(), attention_mask))
        return Output(self.head(torch.cat(found, dim=1)))


class RecurrentHead(OwnNetwork):
    """An encoder followed by a bidirectional LSTM (Du et al. 2021). Its size and the pooling are our choice."""

    def __init__(self, labels: list[str], pad_id: int, encoder: Network) -> None:
        super().__init__(labels, pad_id, {"kind": "bilstm-head", "encoder": settings_of(encoder)})
        self.base_model, size = encoder, encoder.config.hidden_size
        self.config.max_position_embeddings = encoder.config.max_position_embeddings
        self.ahead, self.back = (nn.LSTM(size, HIDDEN // 2, batch_first=True) for _ in range(2))
        self.head = nn.Sequential(nn.Dropout(DROPOUT), nn.Linear(HIDDEN, len(labels)))

    def get_input_embeddings(self) -> nn.Module:
        return self.base_model.get_input_embeddings()

    def forward(self, input_ids: Tensor, attention_mask: Tensor, **options: object) -> Output:
        encoded = self.base_model(input_ids=input_ids, attention_mask=attention_mask, **options)
        states, places = encoded.last_hidden_state, torch.arange(input_ids.shape[1], device=input_ids.device)
        # Each text is reversed by itself, which leaves its padding at the end.
        last = (attention_mask * places).amax(1, keepdim=True)
        order = torch.where(places <= last, last - places, places)
        backwards = states.gather(1, order[..., None].expand_as(states))
        both = (
            (_recur(self.ahead, states), attention_mask),
            (_recur(self.back, backwards), attention_mask.gather(1, order)),
        )
        return Output(self.head(torch.cat([_largest(*each) for each in both], dim=1)), encoded.attentions)


def settings_of(network: Network) -> Config:
    """Its configuration, without the path that it was loaded from."""
    return {key: value for key, value in network.config.to_dict().items() if key != "_name_or_path"}


def build(settings: Config, auto_class: Any = transformers.AutoModelForSequenceClassification) -> Network:
    """An untrained network from `settings_of` one."""
    if settings["model_type"] != OWN_TYPE:
        return auto_class.from_config(transformers.AutoConfig.for_model(**settings), trust_remote_code=False)
    design, names = settings["design"], settings["id2label"]
    labels, pad_id = [names[index] for index in sorted(names, key=int)], settings["pad_token_id"]
    return networks[design["kind"]].function(labels, pad_id, design)


@networks.register("lstm")
@networks.register("cnn")
def _on_vectors(labels: list[str], pad_id: int, design: Config) -> VectorNetwork:
    return VectorNetwork(labels, pad_id, **design)


@networks.register("bilstm-head")
def _with_recurrent_head(labels: list[str], pad_id: int, design: Config) -> RecurrentHead:
    return RecurrentHead(labels, pad_id, build(design["encoder"], transformers.AutoModel))


def load_own_network(checkpoint: Checkpoint) -> Network:
    with loading(checkpoint), torch.random.fork_rng([]):
        network = build(checkpoint.config())
        load_model(network, checkpoint.folder / "model.safetensors")
    return network
