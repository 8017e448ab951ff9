"""Compiled loops over rows of float32. In PyTorch each is many operators, which together outlast the products."""

import os
from typing import Any

import numpy as np
import torch

os.environ.setdefault("NUMBA_NUM_THREADS", str(torch.get_num_threads()))  # it would take every core

import numba

Rows = Any  # a numpy array
LARGEST = 127
MIDDLE = 128  # the unsigned byte that stands for zero
f32 = np.float32
# Sums may be reordered, but a number that is not one must stay so: the search reports it.
_ANY_ORDER = {"reassoc", "contract", "arcp", "nsz"}
compiled = numba.njit(cache=True, parallel=True, fastmath=_ANY_ORDER, error_model="numpy")
inlined = numba.njit(fastmath=_ANY_ORDER, error_model="numpy", inline="always")
_MIXING_STAGES = 3


def mixed_channels(width: int) -> int:
    """How many channels `quantize` adds up in each. It grows a product of two rows by that factor."""
    return 4**_MIXING_STAGES if width % 4 == 0 else 1


@inlined
def exp(x: Any) -> Any:
    """To six digits, as a power of two and a polynomial. Unlike the C library's, it runs on whole vectors."""
    twos = min(max(x * f32(1.4426950409), f32(-126)), f32(126))
    whole = np.floor(twos + f32(0.5))
    rest = (twos - whole) * f32(0.6931471806)
    series = f32(1) + rest * (
        f32(1) + rest * (f32(1 / 2) + rest * (f32(1 / 6) + rest * (f32(1 / 24) + rest / f32(120))))
    )
    return series * np.int32(np.int32(whole + f32(127)) << 23).view(f32)


@inlined
def _mix(x: Rows, output: Rows) -> None:
    """One stage of a Hadamard transform: each four channels, a quarter of the row apart, become four neighbours."""
    quarter = len(x) // 4
    a, b, c, d = x[:quarter], x[quarter:], x[2 * quarter :], x[3 * quarter :]
    for i in range(quarter):
        output[4 * i] = (a[i] + b[i]) + (c[i] + d[i])
        output[4 * i + 1] = (a[i] - b[i]) + (c[i] - d[i])
        output[4 * i + 2] = (a[i] + b[i]) - (c[i] + d[i])
        output[4 * i + 3] = (a[i] - b[i]) - (c[i] - d[i])


@compiled
def quantize(x: Rows, largest: int, output: Rows, scales: Rows) -> None:
    """Mixes each row's channels, and rounds them to unsigned bytes, at most `largest` away from the middle."""
    width = x.shape[1]
    for row in numba.prange(len(x)):
        mixed, spare = np.empty(width, f32), np.empty(width, f32)
        if width % 4:
            mixed[:] = x[row]
        else:
            _mix(x[row], mixed)
            _mix(mixed, spare)
            _mix(spare, mixed)
        # Without their signs, floats are ordered as their bits are, and the largest of integers is found faster.
        bits, most = mixed.view(np.int32), np.int32(1 << 24)
        for i in range(width):
            most = max(most, np.int32(bits[i] & 0x7FFFFFFF))
        scales[row, 0] = scale = np.int32(most).view(f32) / f32(largest)
        own, inverse = output[row], f32(1) / scale
        for i in range(width):
            own[i] = np.int32(mixed[i] * inverse + f32(MIDDLE + 0.5))


@compiled
def norm(x: Rows, gain: Rows, epsilon: float, output: Rows) -> None:
    for row in numba.prange(len(x)):
        own, result, squares = x[row], output[row], f32(0)
        for i in range(len(own)):
            squares += own[i] * own[i]
        factor = f32(1 / np.sqrt(squares / len(own) + epsilon))
        for i in range(len(own)):
            result[i] = own[i] * factor * gain[i]


@compiled
def gate(both: Rows, output: Rows) -> None:
    """silu(gate) * up."""
    width = output.shape[1]
    for row in numba.prange(len(both)):
        own, up, result = both[row], both[row, width:], output[row]
        for i in range(width):
            result[i] = own[i] * up[i] / (f32(1) + exp(-own[i]))


@compiled
def rotate(x: Rows, cos: Rows, signed_sin: Rows) -> None:
    """The rotary embedding of [tokens, heads, width], in place."""
    half = x.shape[2] // 2
    for token in numba.prange(len(x)):
        for head in range(x.shape[1]):
            for i in range(half):
                c, s = cos[token, 0, 0, i], signed_sin[token, 0, 1, i]
                a, b = x[token, head, i], x[token, head, half + i]
                x[token, head, i], x[token, head, half + i] = a * c - b * s, b * c + a * s
