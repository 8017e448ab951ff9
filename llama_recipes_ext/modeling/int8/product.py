"""A linear layer in 8 bits."""

import numpy as np
import torch
from torch import Tensor, nn

from llama_recipes_ext.modeling.int8 import loops
from llama_recipes_ext.modeling.int8.kernels import best_kernel, in_parts
from llama_recipes_ext.modeling.products import Product


class Int8Product(Product):
    """Weights have a scale for each output, and inputs one for each row, so a row's result depends on no other.

    A few input channels are far larger than the rest, which one scale would round away. So both factors first get
    the same Hadamard transform. That leaves their product as it is, and spreads those channels out.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(weight, dtype)
        self.bias = None if bias is None else bias.to(torch.float32, copy=True)
        self.kernel = best_kernel()
        parts = [_quantized(part.float(), self.kernel.largest_weight) for part in in_parts(weight)]
        unsigned, scales = (torch.cat(each) for each in zip(*parts, strict=True))
        signed = unsigned.bitwise_xor_(loops.MIDDLE).view(torch.int8)
        self.scales = scales[:, 0] / loops.mixed_channels(weight.shape[1])
        self.zeros = torch.zeros(len(signed), dtype=torch.int64)
        self.packed = self.kernel.pack(signed)

    def forward(self, x: Tensor) -> Tensor:
        if x.dim() != 2 or x.dtype != torch.float32:
            return self.forward(x.reshape(-1, x.shape[-1]).float()).view(*x.shape[:-1], -1).to(x.dtype)
        output, row_scales = self._unscaled(x)
        output.mul_(row_scales)
        return output if self.bias is None else output.add_(self.bias)

    def add_to(self, rows: Tensor, x: Tensor) -> None:
        rows.addcmul_(*self._unscaled(x))
        if self.bias is not None:
            rows += self.bias

    def _unscaled(self, x: Tensor) -> tuple[Tensor, Tensor]:
        unsigned, scales = _quantized(x, loops.LARGEST)
        return self.kernel.multiply(unsigned, self.packed, self.scales, self.zeros), scales


def quantize_linears(model: nn.Module, dtype: torch.dtype) -> None:
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, Int8Product(child.weight, child.bias, dtype))


def _quantized(x: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    unsigned, scales = np.empty(x.shape, np.uint8), np.empty((len(x), 1), np.float32)
    loops.quantize(np.ascontiguousarray(x.numpy(force=True)), largest, unsigned, scales)
    return torch.from_numpy(unsigned), torch.from_numpy(scales)
