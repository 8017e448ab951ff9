"""Triton kernels that write and read a layer's pages, [pages, keys and values, heads, width]."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from llama_recipes_ext.modeling.attention import Rule

TUNING = {"SLOTS": 32, "num_warps": 2, "num_stages": 2}
_FEWEST_ROWS, _MOST_ROWS = 16, 64  # of a product on tensor cores


def store(cache: Tensor, key: Tensor, value: Tensor, rows: Tensor, pages: Tensor) -> None:
    """Token `rows[n]` of `key` and `value`, [heads, tokens, width], goes to `pages[n]`."""
    heads, _, width = key.shape
    sizes = {"HEADS": heads, "WIDTH": width, "BLOCK": 1024}
    grid = (len(rows), triton.cdiv(heads * width, sizes["BLOCK"]))
    _store[grid](cache, key, value, rows, pages, *key.stride()[:2], *value.stride()[:2], **sizes)


def store_and_attend(
    cache: Tensor,
    query: Tensor,  # [sentences, heads, beams, width], like `key` and `value`
    key: Tensor,
    value: Tensor,
    written: Tensor,  # [sentences, beams]: the page of each new token
    counts: Tensor,  # [sentences]: how many of its slots have pages
    table: Tensor,  # [sentences, slots]: the page of each slot
    visible: Tensor,  # [sentences, beams, slots]
    rule: Rule,
) -> Tensor:
    """A sentence's beams, and the heads that share keys, attend as one block, so each live slot is read once."""
    sentences, heads, beams, width = query.shape
    group = heads // key.shape[1]
    output = query.new_empty(sentences, beams, heads, width)
    rows = min(max(triton.next_power_of_2(beams * group), _FEWEST_ROWS), _MOST_ROWS)
    sizes = {"HEADS": key.shape[1], "GROUP": group, "BEAMS": beams, "WIDTH": width, "ROWS": rows}
    sizes["COLUMNS"] = max(triton.next_power_of_2(width), _FEWEST_ROWS)
    tensors = (cache, query, key, value, output, written, counts, table, visible.view(torch.uint8))
    strides = (*query.stride()[:3], *key.stride()[:3], *value.stride()[:3], table.shape[1])
    grid = (key.shape[1], sentences, triton.cdiv(beams * group, rows))
    _store_and_attend[grid](*tensors, *strides, rule.scale, SOFTCAP=rule.softcap, **sizes, **TUNING)
    return output


# fmt: off
@triton.jit
def _store(  # type: ignore[no-untyped-def]
    cache, key, value, rows, pages, key_head, key_token, value_head, value_token,
    HEADS: tl.constexpr, WIDTH: tl.constexpr, BLOCK: tl.constexpr,
):
    row = tl.load(rows + tl.program_id(0))
    place = tl.program_id(1) * BLOCK + tl.arange(0, BLOCK)
    real = place < HEADS * WIDTH
    head, column = place // WIDTH, place % WIDTH
    page = cache + tl.load(pages + tl.program_id(0)) * (2 * HEADS * WIDTH) + place
    tl.store(page, tl.load(key + row * key_token + head * key_head + column, real), real)
    tl.store(page + HEADS * WIDTH, tl.load(value + row * value_token + head * value_head + column, real), real)


@triton.jit
def _store_and_attend(  # type: ignore[no-untyped-def]
    cache, query, key, value, output, written, counts, table, visible,
    query_sentence, query_head, query_beam, key_sentence, key_head, key_beam, value_sentence, value_head, value_beam,
    slots, scale, SOFTCAP: tl.constexpr,
    HEADS: tl.constexpr, GROUP: tl.constexpr, BEAMS: tl.constexpr, WIDTH: tl.constexpr,
    ROWS: tl.constexpr, COLUMNS: tl.constexpr, SLOTS: tl.constexpr,
):
    # fmt: on
    head, sentence = tl.program_id(0), tl.program_id(1).to(tl.int64)
    row = tl.program_id(2) * ROWS + tl.arange(0, ROWS)
    beam, own_head = row // GROUP, head * GROUP + row % GROUP
    column = tl.arange(0, COLUMNS)[None, :]
    real = (beam < BEAMS)[:, None] & (column < WIDTH)
    keys = cache + head * WIDTH + column
    values = keys + HEADS * WIDTH

    # Each row's own token is stored, and starts its softmax, so that no row is ever without a weight.
    query += sentence * query_sentence
    q = tl.load(query + (own_head * query_head + beam * query_beam)[:, None] + column, real, 0)
    k = tl.load(key + (sentence * key_sentence + head * key_head + beam * key_beam)[:, None] + column, real, 0)
    v = tl.load(value + (sentence * value_sentence + head * value_head + beam * value_beam)[:, None] + column, real, 0)
    own_page = tl.load(written + sentence * BEAMS + beam, beam < BEAMS, 0)
    own_offset = own_page.to(tl.int64)[:, None] * (2 * HEADS * WIDTH)
    stores = real & (row % GROUP == 0)[:, None]
    tl.store(keys + own_offset, k, stores)
    tl.store(values + own_offset, v, stores)
    largest = _capped(tl.sum(q.to(tl.float32) * k.to(tl.float32), 1) * scale, SOFTCAP)
    weight = tl.full([ROWS], 1.0, tl.float32)
    total = v.to(tl.float32)

    count = tl.load(counts + sentence)
    for start in range(0, count, SLOTS):
        slot = start + tl.arange(0, SLOTS)
        page = tl.load(table + sentence * slots + slot, slot < count, 0)
        flags = visible + (sentence * BEAMS + beam)[:, None] * slots + slot[None, :]
        seen = tl.load(flags, (beam < BEAMS)[:, None] & (slot < count)[None, :], 0) != 0
        seen &= page[None, :] != own_page[:, None]
        live = (tl.max(seen.to(tl.int32), 0) > 0)[:, None] & (column < WIDTH)
        offset = page.to(tl.int64)[:, None] * (2 * HEADS * WIDTH)
        scores = tl.dot(q, tl.trans(tl.load(keys + offset, live, 0)), input_precision="ieee")
        scores = tl.where(seen, _capped(scores * scale, SOFTCAP), -float("inf"))
        new_largest = tl.maximum(largest, tl.max(scores, 1))
        shrink = tl.exp(largest - new_largest)
        weights = tl.exp(scores - new_largest[:, None])
        weight = weight * shrink + tl.sum(weights, 1)
        total = tl.dot(weights.to(q.dtype), tl.load(values + offset, live, 0), total * shrink[:, None], "ieee")
        largest = new_largest

    place = ((sentence * BEAMS + beam) * (HEADS * GROUP) + own_head)[:, None] * WIDTH + column
    tl.store(output + place, (total / weight[:, None]).to(q.dtype), real)


@triton.jit
def _capped(scores, SOFTCAP: tl.constexpr):  # type: ignore[no-untyped-def]
    if SOFTCAP is not None:
        scores = SOFTCAP * (2 * tl.sigmoid(2 * scores / SOFTCAP) - 1)  # tanh
    return scores
