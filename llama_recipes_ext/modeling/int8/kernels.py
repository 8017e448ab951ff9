"""The fastest exact product of bytes that this processor has."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import torch
from torch import Tensor

from llama_recipes_ext.modeling import torch_internals
from llama_recipes_ext.modeling.int8.loops import LARGEST, MIDDLE
from llama_recipes_ext.modeling.kernels import linear

_AT_ONCE = 2**19  # weights that are in float32 at a time


class Kernel(NamedTuple):
    largest_weight: int
    pack: Callable[[Tensor], Tensor]
    # Takes unsigned rows, packed weights, and their scales and zeros.
    multiply: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def in_parts(weight: Tensor) -> Sequence[Tensor]:
    return weight.split(_AT_ONCE // weight.shape[1] + 1)


def _in_floats(x: Tensor, weight: Tensor, scales: Tensor, zeros: Tensor) -> Tensor:
    signed = x.float().sub_(MIDDLE)
    return torch.cat([linear(signed, part.float()) for part in in_parts(weight)], dim=1).mul_(scales)


WITH_VNNI = Kernel(LARGEST, torch_internals.onednn_packed_int8, torch_internals.onednn_linear_int8)
# AVX2 adds pairs of products in 16 bits, which larger weights would overflow. Its matrix product would also
# rearrange the weights at every call, which a convolution does only once.
WITH_AVX2 = Kernel(64, torch_internals.onednn_filters_int8, torch_internals.onednn_convolution_int8)
IN_FLOATS = Kernel(LARGEST, lambda weight: weight, _in_floats)


@cache
def best_kernel() -> Kernel:
    has_avx = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return next(filter(_is_exact, (WITH_VNNI, WITH_AVX2) if has_avx else ()), IN_FLOATS)


def _is_exact(kernel: Kernel) -> bool:
    x = torch.full((4, 64), MIDDLE + LARGEST, dtype=torch.uint8)
    weight = torch.full((64, 64), kernel.largest_weight, dtype=torch.int8)
    try:
        output = kernel.multiply(x, kernel.pack(weight), torch.ones(64), torch.zeros(64, dtype=torch.int64))
    except (AttributeError, RuntimeError):
        return False
    return bool((output == 64 * LARGEST * kernel.largest_weight).all())
