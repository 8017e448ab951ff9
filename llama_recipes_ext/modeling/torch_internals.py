"""Every call to a part of torch that is not public."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch import Tensor

_ONE_BY_ONE = ([1, 1], [0, 0], [1, 1], 1)  # stride, padding, dilation and groups


def cpu_has_bfloat16() -> bool:
    return torch.backends.cpu.get_cpu_capability() == "AVX512" and torch.cpu._is_avx512_bf16_supported()


def onednn_packed(weight: Tensor, rows: int) -> Tensor:
    """The weight in the layout that suits products with about so many rows."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, rows)


def onednn_linear(x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise.default(x, weight, bias, "none", [], "")


def onednn_packed_int8(weight: Tensor) -> Tensor:
    return torch.ops.onednn.qlinear_prepack(weight, [64, weight.shape[1]])


def onednn_linear_int8(x: Tensor, weight: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    """`x` holds unsigned bytes, of which 128 stands for zero."""
    product = torch.ops.onednn.qlinear_pointwise.default
    return product(x, 1.0, 128, weight, scales, zeros, None, 1.0, 0, torch.float32, "none", [], "")


def onednn_filters_int8(weight: Tensor) -> Tensor:
    """The weight as a 1x1 convolution's."""
    filters, shape = weight[:, :, None, None], [1, weight.shape[1], 1, 64]
    return torch.ops.onednn.qconv_prepack(filters, torch.ones(len(weight)), 1.0, 128, *_ONE_BY_ONE, shape)


def onednn_convolution_int8(x: Tensor, filters: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    """What `onednn_linear_int8` gives, with each row as a pixel."""
    convolve, image = torch.ops.onednn.qconv_pointwise.default, x[None, None].permute(0, 3, 1, 2)
    output = convolve(
        image, 1.0, 128, filters, scales, zeros, None, *_ONE_BY_ONE, 1.0, 0, torch.float32, "none", [], ""
    )
    return output[0, :, 0].T.contiguous()


def fp8_product(x: Tensor, x_scale: Tensor, weight: Tensor, weight_scale: Tensor, fast: bool) -> Tensor:
    return torch._scaled_mm(x, weight.T, x_scale, weight_scale.T, out_dtype=torch.bfloat16, use_fast_accum=fast)


def scale_all(tensors: list[Tensor], factor: float) -> None:
    torch._foreach_mul_(tensors, factor)


def eager_if_compiling_fails() -> AbstractContextManager[Any]:
    return torch._dynamo.config.patch(suppress_errors=True)


def release_process_groups(mesh: Any) -> None:
    """torch's caches keep a device mesh for ever, and newer releases let the mesh keep its groups."""
    getattr(mesh, "_pg_registry", {}).clear()
