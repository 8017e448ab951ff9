"""The functions of `kernel.py` for a CPU, from float32 tokens to pages of bfloat16."""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from llama_recipes_ext.modeling.attention import Rule
from llama_recipes_ext.modeling.int8.loops import compiled, exp, f32, inlined, numba

_HEADS_AT_ONCE = 8  # neighbours in a page. Read one by one, each would wait for the memory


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
    """With the width as a constant, the innermost loops are a few vector instructions."""

    @compiled
    def kernel(cache, query, key, value, written, counts, table, visible, scale, output):  # type: ignore[no-untyped-def]
        sentences, key_heads, beams = key.shape[:3]
        group, parts = query.shape[1] // key_heads, -(-key_heads // _HEADS_AT_ONCE)
        for task in numba.prange(sentences * parts):
            sentence, first = task // parts, task % parts * _HEADS_AT_ONCE
            heads, count = min(_HEADS_AT_ONCE, key_heads - first), counts[sentence]
            for beam in range(beams):
                page = cache[written[sentence, beam]]
                for head in range(first, first + heads):
                    for i in range(width):
                        page[0, head, i] = _narrowed(key[sentence, head, beam, i])
                        page[1, head, i] = _narrowed(value[sentence, head, beam, i])
            fetched = np.empty((2, heads, count, width), f32)
            for slot in range(count):
                for side in range(2):
                    stored = cache[table[sentence, slot], side, first:]
                    for head in range(heads):
                        for i in range(width):
                            fetched[side, head, slot, i] = _widened(stored[head, i])
            seen, weights, own = np.empty((beams, count), np.uint64), np.empty(count, f32), np.empty(width, f32)
            lengths = np.empty(beams, np.int64)
            for beam in range(beams):
                lengths[beam] = 0
                for slot in range(count):
                    seen[beam, lengths[beam]] = slot
                    lengths[beam] += visible[sentence, beam, slot]
            for member in range(first * group, (first + heads) * group):
                keys, values = fetched[0, member // group - first], fetched[1, member // group - first]
                for beam in range(beams):
                    for i in range(width):
                        own[i] = query[sentence, member, beam, i] * f32(scale)
                    _attend(
                        own, keys, values, seen[beam, : lengths[beam]], weights, output[sentence, beam, member], width
                    )

    return kernel
