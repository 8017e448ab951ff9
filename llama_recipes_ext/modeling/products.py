"""Linear layers for inference on a CPU, with their weights in oneDNN's own layout."""

import torch
from torch import Tensor, nn

from llama_recipes_ext.modeling.kernels import linear, packed_if_possible


class Product(nn.Module):
    """`weight` has only the shape and type of the real one."""

    def __init__(self, weight: Tensor, dtype: torch.dtype) -> None:
        super().__init__()
        self.weight = torch.empty(weight.shape, dtype=dtype, device="meta")

    def add_to(self, rows: Tensor, x: Tensor) -> None:
        rows += self.forward(x)


class FloatProduct(Product):
    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__(weight, dtype)
        self.packed = packed_if_possible(weight.to(dtype))
        self.bias = None if bias is None else bias.to(dtype, copy=True)

    def forward(self, x: Tensor) -> Tensor:
        return linear(x, self.packed, self.bias)
