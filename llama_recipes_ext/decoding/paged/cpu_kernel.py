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
            pages, weights = np.empty(counts[sentence], np.int64), np.empty(counts[sentence], f32)
            own, total = np.empty(width, f32), np.empty(width, f32)
            for beam in range(beams):
                seen = 0
                for slot in range(counts[sentence]):
                    pages[seen] = table[sentence, slot]
                    seen += visible[sentence, beam, slot]
                for member in range(head * group, (head + 1) * group):
                    for i in range(width):
                        own[i], total[i] = query[sentence, member, beam, i] * f32(scale), 0
                    largest, mass = f32(-3e38), f32(0)
                    for n in range(seen):
                        page, score = np.uint64(pages[n]), f32(0)
                        for i in range(width):
                            score += own[i] * _widened(cache[page, 0, head, i])
                        weights[n], largest = score, max(largest, score)
                    for n in range(seen):
                        weights[n] = exp(weights[n] - largest)
                        mass += weights[n]
                    for n in range(seen):
                        page, weight = np.uint64(pages[n]), weights[n]
                        for i in range(width):
                            total[i] += weight * _widened(cache[page, 1, head, i])
                    for i in range(width):
                        output[sentence, beam, member, i] = total[i] / mass

    return kernel
