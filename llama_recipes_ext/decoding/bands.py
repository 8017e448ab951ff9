"""Runs of a dense cache's rows that are each read only as far as their own longest sentence reaches."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from llama_recipes_ext.decoding.cache import Cache, StepPlan
from llama_recipes_ext.decoding.steering import Array
from llama_recipes_ext.modeling.attention import Rule

_ALIGNMENT = 8  # of the masks that PyTorch's fused attention takes without a copy
_LEAST_SAVING = 2048  # slots, which take about as long to read as one more band's kernels take to launch


class Band(NamedTuple):
    start: int
    stop: int
    width: int


def bands_of(visible: Array, most: int) -> list[Band]:
    """`visible` is [rows, beams, slots]. The cut that saves most is made first."""
    seen = visible.max(1)
    reach = seen.shape[1] - seen[:, ::-1].argmax(1)
    widths = np.minimum(reach + -reach % _ALIGNMENT, seen.shape[1])
    edges = [0, len(widths)]
    while len(edges) <= most:
        savings = np.concatenate([_savings(part) for part in np.split(widths, edges[1:-1])])
        if savings.max() < _LEAST_SAVING:
            break
        edges = sorted([*edges, int(savings.argmax())])
    return [Band(start, stop, int(widths[start:stop].max())) for start, stop in pairwise(edges)]


def _savings(widths: Array) -> Array:
    """The slots saved by a cut before each row."""
    before, after = np.maximum.accumulate(np.append(0, widths[:-1])), np.maximum.accumulate(widths[::-1])[::-1]
    rows = np.arange(len(widths))
    return len(widths) * after[0] - rows * before - (len(widths) - rows) * after


class BandedPlan:
    def __init__(self, cache: Cache, bands: Sequence[Band], slots: Tensor, visible: Tensor, distances: Tensor) -> None:
        self.sizes = [stop - start for start, stop, _ in bands]
        self.plans = [
            StepPlan(cache, slots[start:stop], visible[start:stop, :, :width], distances[start:stop, :width], start)
            for start, stop, width in bands
        ]

    def attend(self, layer: Any, query: Tensor, key: Tensor, value: Tensor, rule: Rule) -> Tensor:
        parts = zip(self.plans, query.split(self.sizes), key.split(self.sizes), value.split(self.sizes), strict=True)
        return torch.cat([plan.attend(layer, queries, keys, values, rule) for plan, queries, keys, values in parts])
