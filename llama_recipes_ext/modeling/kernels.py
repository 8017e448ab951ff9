"""Faster library kernels behind the stock modules. Results change by rounding only."""

import os
from functools import cache
from types import MethodType
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from llama_recipes_ext.modeling.devices.hardware import keep_freed_memory
from llama_recipes_ext.modeling.torch_internals import cpu_has_bfloat16, onednn_linear, onednn_packed

_PLAIN_NORMS = ("LlamaRMSNorm", "MistralRMSNorm", "Qwen2RMSNorm", "Qwen3RMSNorm")
_KERNELS_KEPT = 64  # enough for all the shapes of a layer, so that the other layers reuse its kernels


def use_fast_kernels(model: nn.Module, device: torch.device) -> None:
    if device.type == "cpu":
        keep_freed_memory()
    for module in model.modules():
        if device.type == "cpu" and type(module) is nn.Linear:
            module.forward = MethodType(_linear_forward, module)  # type: ignore[method-assign]
        elif device.type == "cuda" and type(module).__name__ in _PLAIN_NORMS:
            module.forward = MethodType(fused_norm_forward, module)  # type: ignore[method-assign]


def keep_few_kernels() -> None:
    """oneDNN and torch each keep a kernel for their last 1,024 shapes, and every training batch brings new ones.

    Strewn over the heap, those add gigabytes to a long run. The limits are read at a process's first product.
    """
    for cache_size in ("ONEDNN_PRIMITIVE_CACHE_CAPACITY", "LRU_CACHE_CAPACITY"):
        os.environ.setdefault(cache_size, str(_KERNELS_KEPT))


def prepack_weights(model: nn.Module) -> None:
    """Store weights in oneDNN's own layout, which doubles the speed of small batches. For inference only."""
    for module in model.modules():
        if type(module) is nn.Linear and _suits_onednn(module.weight):
            packed = packed_if_possible(module.weight.detach())
            del module.weight
            module.weight = packed  # type: ignore[assignment]


def packed_if_possible(weight: Tensor) -> Tensor:
    """For `linear` alone."""
    return onednn_packed(weight, rows=64) if _suits_onednn(weight) else weight


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`x @ weight.T + bias`, outside autograd.

    PyTorch gives float32 products to MKL, which leaves AVX-512 unused on AMD processors. oneDNN uses it.
    """
    if weight.is_mkldnn or (x.dtype == weight.dtype == torch.float32 and _suits_onednn(x)):
        return onednn_linear(x, weight, bias)
    return functional.linear(x, weight, bias)


def fused_norm_forward(norm: Any, x: Tensor) -> Tensor:
    with torch.autocast(x.device.type, enabled=False):
        return functional.rms_norm(x, norm.weight.shape, norm.weight.to(x.dtype), norm.variance_epsilon)


@cache
def _has_onednn() -> bool:
    return torch.backends.mkldnn.is_available() and torch.backends.cpu.get_cpu_capability().startswith("AVX")


def _suits_onednn(x: Tensor) -> bool:
    if not x.is_cpu or torch.compiler.is_compiling():
        return False
    if x.dtype != torch.float32 and not (x.dtype == torch.bfloat16 and cpu_has_bfloat16()):
        return False
    return _has_onednn() and not torch.is_autocast_enabled("cpu")


def _linear_forward(module: nn.Linear, x: Tensor) -> Tensor:
    if not torch.is_grad_enabled():
        return linear(x, module.weight, module.bias)
    if x.dtype == torch.float32 and _suits_onednn(x):
        return _Linear.apply(x, module.weight, module.bias)
    return functional.linear(x, module.weight, module.bias)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(x if ctx.needs_input_grad[1] else None, weight)
        return linear(x, weight, bias).detach()  # a view could not be changed in place, as some models do

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        for_x, for_weight, for_bias = ctx.needs_input_grad
        rows = gradient.flatten(0, -2)
        return (
            linear(gradient, weight.T) if for_x else None,
            linear(rows.T, x.flatten(0, -2).T) if for_weight else None,
            rows.sum(0) if for_bias else None,
        )
