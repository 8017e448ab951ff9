"""Triton kernels for what lies between a layer's matrix products."""

import triton
import triton.language as tl
from torch import Tensor

_BLOCK = 1024


def rotated(x: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
    """The rotary embedding, in place. `x` is [tokens, heads, width], and the others [..., width] a token."""
    tokens, heads, width = x.shape
    grid = (tokens, triton.cdiv(heads * width // 2, _BLOCK))
    _rotate[grid](x, cos, sin, x.stride(0), HEADS=heads, HALF=width // 2, BLOCK=_BLOCK)
    return x


def gated(both: Tensor) -> Tensor:
    """silu(gate) * up, from [tokens, gate and up]."""
    tokens, width = len(both), both.shape[1] // 2
    output = both.new_empty(tokens, width)
    _gated[tokens, triton.cdiv(width, _BLOCK)](both, output, WIDTH=width, BLOCK=_BLOCK)
    return output


@triton.jit
def _rotate(x, cos, sin, stride, HEADS: tl.constexpr, HALF: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    token = tl.program_id(0).to(tl.int64)
    place = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    real = place < HEADS * HALF
    first = x + token * stride + place // HALF * (2 * HALF) + place % HALF
    angle = token * (2 * HALF) + place % HALF  # both halves have the same angles
    c, s = tl.load(cos + angle).to(tl.float32), tl.load(sin + angle).to(tl.float32)
    a, b = tl.load(first, real).to(tl.float32), tl.load(first + HALF, real).to(tl.float32)
    tl.store(first, a * c - b * s, real)
    tl.store(first + HALF, b * c + a * s, real)


@triton.jit
def _gated(both, output, WIDTH: tl.constexpr, BLOCK: tl.constexpr):  # type: ignore[no-untyped-def]
    token = tl.program_id(0).to(tl.int64)
    place = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    real = place < WIDTH
    gate = tl.load(both + token * (2 * WIDTH) + place, real).to(tl.float32)
    up = tl.load(both + token * (2 * WIDTH) + WIDTH + place, real).to(tl.float32)
    tl.store(output + token * WIDTH + place, gate * tl.sigmoid(gate) * up, real)
