"""The functions of `kernel.py` for a CPU, from float32 tokens to pages of bfloat16."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from llama_recipes_ext.modeling.attention import Rule
from llama_recipes_ext.modeling.int8.loops import compiled, exp, f32, inlined, numba


def store(cache: Tensor, key: Tensor, value: Tensor, rows: Tensor, pages: Tensor) -> None:
    for side, new in enumerate((key, value)):
        cache[:, side].index_copy_(0, pages, new.transpose(0, 1).index_select(0, rows).to(cache.dtype))


def store_and_attend(cache: Tensor, query: Tensor, key: Tensor, value: Tensor, *places: Any) -> Tensor:
    """`places` end with the rule, which may have no softcap."""
    *tables, rule = places
    assert isinstance(rule, Rule) and rule.softcap is None
    sentences, heads, beams, width = query.shape
    output = np.empty((sentences, beams, heads, width), f32)
    arrays = (each.numpy() for each in (cache.view(torch.uint16), query, key, value, *tables))
    _kernel(width)(*arrays, rule.scale, output)
    return torch.from_numpy(output)


@inlined
def _widened(bits: Any) -> Any:
    return np.uint32(np.uint32(bits) << 16).view(f32)


@inlined
def _narrowed(x: Any) -> Any:
    return np.uint16((f32(x).view(np.uint32) + 0x8000) >> 16)


@inlined
def _attend(query: Any, keys: Any, values: Any, seen: Any, weights: Any, output: Any, width: int) -> None:
    largest, mass = f32(-3e38), f32(0)
    for n in range(len(seen)):
        slot, score = seen[n], f32(0)
        for i in range(width):
            score += query[i] * keys[slot, i]
        weights[n], largest = score, max(largest, score)
    for n in range(len(seen)):
        weights[n] = exp(weights[n] - largest)
        mass += weights[n]
    for i in range(width):
        output[i] = 0
    for n in range(len(seen)):
        slot, weight = seen[n], weights[n] / mass
        for i in range(width):
            output[i] += weight * values[slot, i]


@cache
def _kernel(width: int) -> Any:
    """With the width as a constant, a head lives in registers."""

    @compiled
    def kernel(cache, query, key, value, written, counts, table, visible, scale, output):  # type: ignore[no-untyped-def]
        sentences, key_heads, beams = key.shape[:3]
        group = query.shape[1] // key_heads
        for task in numba.prange(sentences * key_heads):
            sentence, head = task // key_heads, task % key_heads
            for beam in range(beams):
                for i in range(width):
                    cache[written[sentence, beam], 0, head, i] = _narrowed(key[sentence, head, beam, i])
                    cache[written[sentence, beam], 1, head, i] = _narrowed(value[sentence, head, beam, i])
            # Fetched in one sweep, in which the reads from memory overlap.
            count = counts[sentence]
            keys, values = np.empty((count, width), f32), np.empty((count, width), f32)
            for slot in range(count):
                page = np.uint64(table[sentence, slot])
                for i in range(width):
                    keys[slot, i] = _widened(cache[page, 0, head, i])
                for i in range(width):
                    values[slot, i] = _widened(cache[page, 1, head, i])
            seen, weights, own = np.empty(count, np.uint64), np.empty(count, f32), np.empty(width, f32)
            for beam in range(beams):
                length = 0
                for slot in range(count):
                    seen[length] = slot
                    length += visible[sentence, beam, slot]
                for member in range(head * group, (head + 1) * group):
                    for i in range(width):
                        own[i] = query[sentence, member, beam, i] * f32(scale)
                    _attend(own, keys, values, seen[:length], weights, output[sentence, beam, member], width)

    return kernel
