"""What a lean model computes with, and those steps in plain floating point."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from llama_recipes_ext.modeling.fused.layer import Between, normed
from llama_recipes_ext.modeling.products import FloatProduct, Product


class Steps(NamedTuple):
    product: Callable[[Tensor, Tensor | None, torch.dtype], Product]  # from a weight and a bias
    between: Between
    has_numba: bool = False  # which the paged cache needs on a CPU


def _rotated(x: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    halves = x.view(*x.shape[:2], 2, -1)
    return halves.flip(2).mul_(signed_sin).addcmul_(halves, cos).view(x.shape)


def _gated(both: Tensor) -> Tensor:
    gate, up = both.chunk(2, dim=1)
    return functional.silu(gate).mul_(up)


FLOAT_STEPS = Steps(FloatProduct, Between(normed, _rotated, _gated))
