"""Linear layers for inference on a CPU, with their weights in oneDNN's own layout: in floating point, or in 8 bits."""

import math
from functools import cache

import torch
from torch import Tensor, nn

from llama_recipes_ext.modeling import torch_internals
from llama_recipes_ext.modeling.kernels import linear, packed_if_possible

_LARGEST = 127
_BLOCK = 64  # channels that are mixed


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


class Int8Product(Product):
    """Weights have a scale for each output, and inputs one for each row, so a row's result depends on no other.

    A few input channels are far larger than the rest, which one scale would round away. So both factors are first
    rotated by the same Hadamard blocks. That leaves their product as it is, and spreads those channels out.
    """

    def __init__(self, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> None:
        super().__init__(weight, dtype)
        self.block = math.gcd(weight.shape[1], _BLOCK)
        self.mixer = packed_if_possible(_hadamard(self.block).to(dtype))
        self.bias = None if bias is None else bias.to(dtype, copy=True)
        parts = [_quantized(part, self.block) for part in weight.split(2**19 // weight.shape[1] + 1)]
        whole, scales = (torch.cat(each) for each in zip(*parts, strict=True))
        self.scales = scales[:, 0] / (_LARGEST * self.block)
        self.zeros = torch.zeros(len(whole), dtype=torch.int64)
        self.packed = torch_internals.onednn_packed_int8(whole) if has_int8_kernel() else whole

    def forward(self, x: Tensor) -> Tensor:
        output, row_scales = self._unscaled(x)
        output *= row_scales
        return (output if self.bias is None else output.add_(self.bias)).view(*x.shape[:-1], -1)

    def add_to(self, rows: Tensor, x: Tensor) -> None:
        rows.addcmul_(*self._unscaled(x))
        if self.bias is not None:
            rows += self.bias

    def _unscaled(self, x: Tensor) -> tuple[Tensor, Tensor]:
        mixed = linear(x.reshape(-1, self.block), self.mixer).view(-1, x.shape[-1])
        largest = mixed.abs().amax(1, keepdim=True).clamp_(min=1e-20)
        # Casting cuts a fraction off, so half a step is added to the unsigned bytes' middle.
        shifted = torch.addcdiv(_MIDDLE, mixed.float(), largest.float(), value=_LARGEST)
        if has_int8_kernel():
            unsigned = shifted.to(torch.int16).to(torch.uint8)
            return torch_internals.onednn_linear_int8(unsigned, self.packed, self.scales, self.zeros, x.dtype), largest
        signed = shifted.floor_().sub_(_LARGEST + 1)
        parts = [linear(signed, part.float()) for part in self.packed.split(2**19 // x.shape[-1] + 1)]
        return torch.cat(parts, dim=1).mul_(self.scales).to(x.dtype), largest


_MIDDLE = torch.tensor(_LARGEST + 1.5)


def quantize_linears(model: nn.Module, dtype: torch.dtype) -> None:
    for parent in list(model.modules()):
        for name, child in list(parent.named_children()):
            if type(child) is nn.Linear:
                setattr(parent, name, Int8Product(child.weight, child.bias, dtype))


@cache
def has_int8_kernel() -> bool:
    """Without VNNI instructions, oneDNN adds pairs of products in 16 bits, which the largest numbers overflow."""
    x, weight = torch.full((4, 64), 255, dtype=torch.uint8), torch.full((64, 64), _LARGEST, dtype=torch.int8)
    try:
        packed, zeros = torch_internals.onednn_packed_int8(weight), torch.zeros(64, dtype=torch.int64)
        output = torch_internals.onednn_linear_int8(x, packed, torch.ones(64), zeros, torch.float32)
    except (AttributeError, RuntimeError):
        return False
    return torch.backends.cpu.get_cpu_capability().startswith("AVX") and bool((output == 64 * _LARGEST**2).all())


def _quantized(weight: Tensor, block: int) -> tuple[Tensor, Tensor]:
    mixed = linear(weight.float().reshape(-1, block), _hadamard(block)).view(weight.shape)
    scales = mixed.abs().amax(1, keepdim=True).clamp_(min=1e-20) / _LARGEST
    return mixed.div_(scales).round_().to(torch.int8), scales


@cache
def _hadamard(size: int) -> Tensor:
    """Of ones and minus ones, which any type holds exactly. Its square is `size` times the identity."""
    return torch.ones(1, 1) if size == 1 else torch.kron(torch.tensor([[1.0, 1.0], [1.0, -1.0]]), _hadamard(size // 2))
