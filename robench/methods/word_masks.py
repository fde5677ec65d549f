"""FLAT's network. It has a module of its own, so that planning a run needs no torch."""

import torch
from torch import Tensor, nn

from robench.models.checkpoints import Config
from robench.models.loading import Network
from robench.models.networks import Output, OwnNetwork, VectorNetwork, build, settings_of
from robench.registry import networks


class MaskedNetwork(OwnNetwork):
    """A classifier behind variational word masks (Chen and Ji 2020), which stay part of it."""

    def __init__(self, inner: Network) -> None:
        labels = [name for _, name in sorted(inner.config.id2label.items())]
        super().__init__(labels, inner.config.pad_token_id, {"kind": "masked", "inner": settings_of(inner)})
        self.inner = inner
        self.config.max_position_embeddings = getattr(inner.config, "max_position_embeddings", 0)
        size = inner.config.design["size"] if isinstance(inner, VectorNetwork) else self.base_model.config.hidden_size
        self.mask = nn.Sequential(nn.Linear(size, 400), nn.Tanh(), nn.Linear(400, 2))
        self.keep_probabilities = torch.empty(0)
        """For each token of the last pass."""

    @property
    def base_model(self) -> Network:
        return self.inner.base_model

    def get_input_embeddings(self) -> nn.Module:
        return self.inner.get_input_embeddings()

    def forward(self, input_ids: Tensor, attention_mask: Tensor, **options: object) -> Output:
        block, is_encoder = self.base_model.embeddings, not isinstance(self.inner, VectorNetwork)
        types = {key: value for key, value in options.items() if key == "token_type_ids" and is_encoder}
        embedded = block(input_ids=input_ids, **types)
        logits = self.mask(embedded).float()
        weights = self.keep_probabilities = logits.softmax(2)[..., 1]
        if self.mask.training:
            weights = nn.functional.gumbel_softmax(logits, hard=True)[..., 1]
            if is_encoder:  # dropped tokens leave the attention too, except the first, which the head reads
                attention_mask = attention_mask * (weights > 0.5)
                attention_mask[:, 0] = 1
        with block.register_forward_hook(lambda *_: embedded * weights[..., None]):
            return self.inner(input_ids=input_ids, attention_mask=attention_mask, **options)


@networks.register("masked")
def _masked(labels: list[str], pad_id: int, design: Config) -> MaskedNetwork:
    network = MaskedNetwork(build(design["inner"]))
    network.config.id2label = dict(enumerate(labels))
    return network
