"""Two speed-ups that keep the chosen precision, and so the results up to rounding."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

if TYPE_CHECKING:
    from transformers import PreTrainedModel as Network


@cache
def onednn_is_faster() -> bool:
    """torch multiplies fp32 matrices with MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it."""
    name = torch.cpu.get_capabilities().get("cpu_name", "") if hasattr(torch.cpu, "get_capabilities") else ""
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
    except (AttributeError, RuntimeError, TypeError):
        return False


def _product(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


class _OneDnnLinear:
    """Stands in for the `forward` of one `nn.Linear`. Frozen weights are packed once."""

    def __init__(self, layer: nn.Linear, dtype: torch.dtype) -> None:
        self.weight, self.dtype = layer.weight, dtype
        self.bias = None if layer.bias is None else layer.bias.to(dtype)

    @cached_property
    def packed(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().to(self.dtype), None)

    @cached_property
    def packed_transpose(self) -> Tensor:
        return torch.ops.mkldnn._reorder_linear_weight(self.weight.detach().to(self.dtype).t().contiguous(), None)

    def __call__(self, inputs: Tensor) -> Tensor:
        inputs = inputs.to(self.dtype)
        if not torch.is_grad_enabled() and not self.weight.requires_grad:
            return _product(inputs, self.packed, self.bias)
        # Reshaped out here, since a view that the function itself made could not be changed in place.
        outputs = _LinearFunction.apply(inputs.reshape(-1, inputs.shape[-1]), self.weight, self.bias, self)
        return outputs.view(*inputs.shape[:-1], -1)


class _LinearFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None, layer: _OneDnnLinear) -> Tensor:
        context.layer = layer
        if not weight.requires_grad:
            return _product(inputs, layer.packed, bias)
        context.save_for_backward(inputs)
        return _product(inputs, weight, bias)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor | None, ...]:
        layer, gradient = context.layer, gradients[0].contiguous()
        if not layer.weight.requires_grad:
            return _product(gradient, layer.packed_transpose), None, None, None
        (inputs,) = context.saved_tensors
        bias_gradient = None if layer.bias is None else gradient.sum(0)
        return _product(gradient, layer.weight.t()), _product(gradient.t(), inputs.t()), bias_gradient, None


def use_onednn(network: nn.Module, dtype: torch.dtype = torch.float32) -> None:
    """In bf16, weights that are trained stay with autocast, which keeps their fp32 copy."""
    for layer in network.modules():
        if type(layer) is nn.Linear and (dtype == torch.float32 or not layer.weight.requires_grad):
            layer.forward = _OneDnnLinear(layer, dtype)  # type: ignore[method-assign,assignment]


_BERT_LIKE = ("bert", "roberta", "xlm-roberta", "camembert", "electra")


def last_per_token_layer(network: "Network") -> nn.Module | None:
    """The first module after the last attention. From there on, no position affects another."""
    if getattr(network.config, "chunk_size_feed_forward", 0) or hasattr(network, "peft_config"):
        return None
    if network.config.model_type in _BERT_LIKE:
        return network.base_model.encoder.layer[-1].attention.output
    if network.config.model_type == "distilbert":
        return network.base_model.transformer.layer[-1].sa_layer_norm
    return None


@contextmanager
def only_at(layer: nn.Module | None, positions: Tensor) -> Iterator[None]:
    """From `layer` on, compute one position of each sequence, since the head reads no other."""
    if layer is None:
        yield
        return
    rows = torch.arange(len(positions), device=positions.device)
    with layer.register_forward_pre_hook(lambda _, inputs: tuple(each[rows, positions, None] for each in inputs)):
        yield
