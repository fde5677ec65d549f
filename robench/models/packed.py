"""The layers of BERT and its kin on a CPU, over the real tokens alone, so that padding costs next to nothing."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from transformers.modeling_outputs import BaseModelOutputWithPastAndCrossAttentions

from robench.models.kernels import Product, last_per_token_layer, near_positions, only_at
from robench.models.loading import Network
from robench.models.runtime import PRECISIONS, Runtime

ROWS_STEP = 16
"""oneDNN compiles and keeps a kernel for each shape, so the number of tokens is rounded up to a multiple of this."""


class _Layer(NamedTuple):
    query_key_value: Product
    attended: Product
    first_norm: nn.Module
    up: Product
    down: Product
    second_norm: nn.Module
    dropouts: tuple[float, float, float]
    """Of the attention weights, and after each half of the layer."""


def _bert_layer(layer: Network, product: Callable[..., Product]) -> _Layer:
    own, after, last = layer.attention.self, layer.attention.output, layer.output
    halves = (
        product(after.dense),
        after.LayerNorm,
        product(layer.intermediate.dense),
        product(last.dense),
        last.LayerNorm,
    )
    return _Layer(product(own.query, own.key, own.value), *halves, (own.dropout.p, after.dropout.p, last.dropout.p))


def _distilbert_layer(layer: Network, product: Callable[..., Product]) -> _Layer:
    own, feed = layer.attention, layer.ffn
    halves = product(own.out_lin), layer.sa_layer_norm, product(feed.lin1), product(feed.lin2), layer.output_layer_norm
    return _Layer(product(own.q_lin, own.k_lin, own.v_lin), *halves, (own.dropout.p, 0, feed.dropout.p))


def dropout(values: Tensor, rate: float) -> Tensor:
    """torch draws a random number for each value, which takes as long as the layer. One of numpy's serves four."""
    if not rate:
        return values
    source = np.random.SFC64(int(torch.randint(2**62, ())))
    kept = source.random_raw(values.numel() // 4 + 1).view(np.uint16)[: values.numel()] >= round(rate * 2**16)
    return values * torch.from_numpy(kept * np.float32(1 / (1 - rate))).view(values.shape)


class Encoder:
    """Runs a network's layers in the fastest way that is known for it."""

    def __init__(self, network: Network, runtime: Runtime) -> None:
        config, self._network, self._last_layer = network.config, network, last_per_token_layer(network)
        is_usual = "gelu" in (getattr(config, "hidden_act", None), getattr(config, "activation", None))
        self.is_packed = bool(self._last_layer) and runtime.device.type == "cpu" and is_usual
        self.is_packed &= not getattr(config, "is_decoder", False) and runtime.precision != "fp16"
        if self.is_packed:
            is_distilbert, self._heads = config.model_type == "distilbert", config.num_attention_heads
            self._stack = network.base_model.transformer if is_distilbert else network.base_model.encoder

            def product(*layers: nn.Module) -> Product:
                return Product(layers, PRECISIONS[runtime.precision], runtime.uses_onednn)

            self._layers = [
                (_distilbert_layer if is_distilbert else _bert_layer)(one, product) for one in self._stack.layer
            ]

    @contextmanager
    def reading(self, mask: Tensor, positions: Tensor | None, head: nn.Module | None = None) -> Iterator[None]:
        """For one pass. With `positions`, the last layer gives each text's state at that place alone."""
        if not self.is_packed:
            with only_at(self._last_layer or head, positions), near_positions(self._network, mask.shape[1]):
                yield
            return
        self._stack.forward = partial(self._forward, mask.bool(), positions)
        try:
            yield
        finally:
            del self._stack.forward

    def _forward(
        self, mask: Tensor, positions: Tensor | None, hidden_states: Tensor, **_: object
    ) -> BaseModelOutputWithPastAndCrossAttentions:
        (texts, length), real = mask.shape, mask.flatten().nonzero()[:, 0]
        real = nn.functional.pad(real, (0, -len(real) % ROWS_STEP))
        rows = (mask.flatten().cumsum(0) - 1).clamp(min=0)  # where each place is among those; padding is masked
        bias = torch.zeros(mask.shape).masked_fill(~mask, -torch.inf)[:, None, None]
        states = hidden_states.flatten(0, 1).index_select(0, real).float()
        with torch.autocast("cpu", enabled=False):
            for layer in self._layers:
                rates = layer.dropouts if self._stack.training else (0, 0, 0)
                projected = layer.query_key_value(states).index_select(0, rows).view(texts, length, 3, self._heads, -1)
                query, key, value = projected.permute(2, 0, 3, 1, 4)
                if is_last := positions is not None and layer is self._layers[-1]:
                    query = query[torch.arange(texts), :, positions, None]
                    states = states[rows.view(texts, length)[torch.arange(texts), positions]]
                attended = _attend(query, key, value, bias, rates[0]).transpose(1, 2).reshape(-1, states.shape[1])
                attended = layer.attended(attended if is_last else attended.index_select(0, real))
                states = layer.first_norm(states + dropout(attended, rates[1]))
                states = layer.second_norm(states + dropout(layer.down(layer.up(states, gelu=True)), rates[2]))
        states = states[:, None] if positions is not None else states.index_select(0, rows).view(texts, length, -1)
        return BaseModelOutputWithPastAndCrossAttentions(last_hidden_state=states)


def _attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor, rate: float) -> Tensor:
    if not rate and not (query.requires_grad and query.dtype == torch.bfloat16):  # whose fused backward pass is slow
        return nn.functional.scaled_dot_product_attention(query.float(), key.float(), value.float(), bias)
    weights = torch.add(bias, query @ key.transpose(2, 3), alpha=query.shape[-1] ** -0.5).softmax(3)
    return dropout(weights, rate).to(value.dtype) @ value
