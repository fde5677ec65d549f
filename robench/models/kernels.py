"""Faster matrix products on a CPU, and a last layer that computes only what its head reads."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
lazy from transformers import PreTrainedModel as Network


@cache
def onednn_is_faster() -> bool:
    """torch multiplies fp32 matrices with MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it."""
    name = torch.cpu.get_capabilities().get("cpu_name", "")
    suits = "AMD" in name and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return suits and os.environ.get("ROBENCH_ONEDNN") != "0" and onednn_works()


def onednn_works() -> bool:
    """Its operations are private to torch, so another version may lack them or mean something else by them."""
    weight, inputs = torch.arange(12.0).reshape(3, 4), torch.arange(8.0).reshape(2, 4)
    try:
        packed = torch.ops.mkldnn._reorder_linear_weight(weight, None)
        return all(
            torch.equal(_product(inputs, each, weight[:, 0].clone()), inputs @ weight.T + weight[:, 0])
            for each in (weight, packed)
        )
    except AttributeError, RuntimeError, TypeError:
        return False


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


_is_rough = ContextVar("is_rough", default=False)


@cache
def has_bf16() -> bool:
    return onednn_is_faster() and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def roughly(is_wanted: bool = True) -> Iterator[None]:
    """Frozen layers multiply in bf16, where that is faster. For proposing and ranking, and not for what is reported."""
    before = _is_rough.set(is_wanted and has_bf16())
    try:
        yield
    finally:
        _is_rough.reset(before)


class Product:
    """Linear layers on one input, as one matrix product. Frozen weights are laid out for oneDNN once."""

    def __init__(self, layers: Sequence[nn.Module], dtype: torch.dtype, onednn: bool) -> None:
        self.layers, self._dtype, self._onednn = layers, dtype, onednn
        self._frozen: dict[tuple[torch.dtype, bool], tuple[Tensor, Tensor | None]] = {}
        self.is_frozen = not any(weights.requires_grad for layer in layers for weights in layer.parameters())

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if _is_rough.get() and self.is_frozen and self._onednn else self._dtype

    def _weights(self, dtype: torch.dtype) -> tuple[Tensor, Tensor | None]:
        layers: Sequence[Any] = self.layers
        weights = [layer.weight if isinstance(layer, nn.Linear) else layer.weight.t() for layer in layers]  # as GPT-2's
        biases = [layer.bias for layer in layers if layer.bias is not None]
        weight = torch.cat([part.to(dtype) for part in weights]) if weights[1:] else weights[0].to(dtype)
        return weight, torch.cat(biases).to(dtype) if biases else None

    def frozen(self, dtype: torch.dtype, transposed: bool = False) -> tuple[Tensor, Tensor | None]:
        if (dtype, transposed) not in self._frozen:
            weight, bias = self._weights(dtype)
            weight = (weight.t() if transposed else weight).contiguous()
            laid_out = torch.ops.mkldnn._reorder_linear_weight(weight, None) if self._onednn else weight
            self._frozen[dtype, transposed] = laid_out, None if transposed else bias
        return self._frozen[dtype, transposed]

    def __call__(self, inputs: Tensor, gelu: bool = False) -> Tensor:
        """For rows of inputs."""
        inputs, needs_gradient = inputs.to(self.dtype), torch.is_grad_enabled() and inputs.requires_grad
        if self._onednn and self.is_frozen and not needs_gradient:
            name, algorithm = ("gelu", "none") if gelu else ("none", "")
            return torch.ops.mkldnn._linear_pointwise(inputs, *self.frozen(inputs.dtype), name, [], algorithm)
        weights = self.frozen(inputs.dtype) if self.is_frozen else self._weights(inputs.dtype)
        if not self._onednn or (inputs.dtype != torch.float32 and not self.is_frozen):
            outputs = nn.functional.linear(inputs, *weights)
        elif self.is_frozen:
            outputs = _FrozenProduct.apply(inputs, self)
        else:
            outputs = _TrainedProduct.apply(inputs, *weights)
        return nn.functional.gelu(outputs) if gelu else outputs


class _FrozenProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, product: Product) -> Tensor:
        context.product = product
        return _product(inputs, *product.frozen(inputs.dtype))

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, None]:
        return _product(gradients[0].contiguous(), *context.product.frozen(gradients[0].dtype, transposed=True)), None


class _TrainedProduct(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        context.save_for_backward(inputs, weight)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), gradient = context.saved_tensors, gradients[0].contiguous()
        bias_gradient = gradient.sum(0) if context.needs_input_grad[2] else None
        return _product(gradient, weight.t()), _product(gradient.t(), inputs.t()), bias_gradient


def use_onednn(network: nn.Module, dtype: torch.dtype = torch.float32) -> None:
    """In bf16, weights that are trained stay with autocast. So does a head, whose few logits need all their digits."""

    def forward(product: Product, inputs: Tensor) -> Tensor:
        # Reshaped out here, since a view that an autograd function made could not be changed in place.
        return product(inputs.reshape(-1, inputs.shape[-1])).to(dtype).view(*inputs.shape[:-1], -1)

    for layer in network.modules():
        if (type(layer) is nn.Linear and layer.out_features > 16) or type(layer).__name__ == "Conv1D":
            product = Product([layer], dtype, onednn=True)
            if dtype == torch.float32 or product.is_frozen:
                layer.forward = partial(forward, product)


_BERT_LIKE = ("bert", "roberta", "xlm-roberta", "camembert", "electra")


def last_per_token_layer(network: Network) -> nn.Module | None:
    """The first module after the last attention. From there on, no position affects another."""
    if getattr(network.config, "chunk_size_feed_forward", 0) or hasattr(network, "peft_config"):
        return None
    if network.config.model_type in _BERT_LIKE:
        return network.base_model.encoder.layer[-1].attention.output
    if network.config.model_type == "distilbert":
        return network.base_model.transformer.layer[-1].sa_layer_norm
    return None


@contextmanager
def only_at(layer: nn.Module | None, positions: Tensor | None) -> Iterator[None]:
    """From `layer` on, compute one position of each sequence, since the head reads no other."""
    if layer is None or positions is None:
        yield
        return
    rows = torch.arange(len(positions), device=positions.device)
    with layer.register_forward_pre_hook(lambda _, inputs: tuple(each[rows, positions, None] for each in inputs)):
        yield


@contextmanager
def near_positions(network: Network, length: int) -> Iterator[None]:
    """DeBERTa attends to all its 512 relative positions in every layer. Give it only those that a batch can have."""
    encoder = network.base_model.encoder if network.config.model_type == "deberta-v2" else None
    reach = -(-length // 16) * 16
    if not encoder or not getattr(encoder, "relative_attention", False) or hasattr(network, "peft_config"):
        yield
        return
    attentions = [layer.attention.self for layer in encoder.layer]
    span, embeddings = attentions[0].pos_ebd_size, encoder.get_rel_embedding
    reach = reach if 2 * reach <= span else span  # further out, positions share buckets
    encoder.get_rel_embedding = lambda: embeddings()[span - reach : span + reach]
    try:
        for attention in attentions:
            attention.pos_ebd_size = reach
        yield
    finally:
        del encoder.get_rel_embedding
        for attention in attentions:
            attention.pos_ebd_size = span
