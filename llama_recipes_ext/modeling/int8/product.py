"""A linear layer in 8 bits."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn

from llama_recipes_ext.modeling.int8 import loops
from llama_recipes_ext.modeling.kernels import linear
from llama_recipes_ext.modeling.products import Product
from llama_recipes_ext.modeling.torch_internals import onednn_linear_int8, onednn_packed_int8

_AT_ONCE = 2**19  # weights that are in float32 at a time
_LARGEST_IN_16_BITS = 64  # two such weights, each times a byte of 255, add up to under 2**15


class Int8Product(Product):
    """Weights have a scale for each output, and inputs one for each row, so a row's result depends on no other.

    A few input channels are far larger than the rest, which one scale would round away. So both factors first get
    the same Hadamard transform. That leaves their product as it is, and spreads those channels out.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype = torch.float32) -> None:
        super().__init__(weight, dtype)
        self.bias = None if bias is None else bias.to(torch.float32, copy=True)
        parts = [_quantized(part.float(), largest_weight()) for part in weight.split(_AT_ONCE // weight.shape[1] + 1)]
        unsigned, scales = (torch.cat(each) for each in zip(*parts, strict=True))
        signed = unsigned.bitwise_xor_(loops.MIDDLE).view(torch.int8)
        self.scales = scales[:, 0] / loops.mixed_channels(weight.shape[1])
        self.zeros = torch.zeros(len(signed), dtype=torch.int64)
        self.packed = onednn_packed_int8(signed) if has_int8_kernel() else signed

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
        if has_int8_kernel():
            return onednn_linear_int8(unsigned, self.packed, self.scales, self.zeros), scales
        signed = unsigned.float().sub_(loops.MIDDLE)
        parts = [linear(signed, part.float()) for part in self.packed.split(_AT_ONCE // x.shape[1] + 1)]
        return torch.cat(parts, dim=1).mul_(self.scales), scales


def quantize_linears(model: nn.Module, dtype: torch.dtype) -> None:
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, Int8Product(child.weight, child.bias, dtype))


@cache
def largest_weight() -> int:
    """Without VNNI instructions, oneDNN adds pairs of products in 16 bits. Then weights get one bit less."""
    return next(filter(_kernel_is_exact, (loops.LARGEST, _LARGEST_IN_16_BITS)), loops.LARGEST)


@cache
def has_int8_kernel() -> bool:
    return _kernel_is_exact(largest_weight())


def _kernel_is_exact(largest: int) -> bool:
    if not torch.backends.cpu.get_cpu_capability().startswith("AVX"):
        return False
    x, weight = torch.full((4, 64), 255, dtype=torch.uint8), torch.full((64, 64), largest, dtype=torch.int8)
    try:
        output = onednn_linear_int8(x, onednn_packed_int8(weight), torch.ones(64), torch.zeros(64, dtype=torch.int64))
    except (AttributeError, RuntimeError):
        return False
    return bool((output == 64 * loops.LARGEST * largest).all())


def _quantized(x: Tensor, largest: int) -> tuple[Tensor, Tensor]:
    unsigned, scales = np.empty(x.shape, np.uint8), np.empty((len(x), 1), np.float32)
    loops.quantize(np.ascontiguousarray(x.numpy(force=True)), largest, unsigned, scales)
    return torch.from_numpy(unsigned), torch.from_numpy(scales)
