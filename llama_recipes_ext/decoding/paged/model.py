"""A model with a paged cache: how many sentences it takes, and the attention plans that write and read it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib import import_module
from itertools import chain, islice
from typing import Any

import numpy as np
import torch
from torch import Tensor

from llama_recipes_ext.decoding.beams import Candidates, Job
from llama_recipes_ext.decoding.paged.pages import Pages
from llama_recipes_ext.decoding.searched_model import SearchedModel, round_up
from llama_recipes_ext.decoding.slots import with_width
from llama_recipes_ext.decoding.steering import Array
from llama_recipes_ext.modeling.attention import Plan, Rule, cache_shape, hidden_states
from llama_recipes_ext.modeling.packing import Packing

_FEWEST_PAGES = 2048  # growing costs the graphs
_GRAPHED_WIDTH = 512  # slots beyond a sentence's own cost nothing, so one width serves most steps


class PagedModel(SearchedModel):
    def __init__(self, model: Any, dtype: torch.dtype, memory: int, graphs: bool, kernels: str = "kernel") -> None:
        super().__init__(model, dtype, graphs)
        self.kernels = import_module(f"{__package__}.{kernels}")  # each needs a compiler of its own
        layers, heads, width = cache_shape(model.config)
        self.most_pages = memory // (2 * layers * heads * width * dtype.itemsize)
        # For each layer, [pages, keys and values, heads, width].
        self.layers = [torch.empty(1, 2, heads, width, dtype=dtype, device=self.device) for _ in range(layers)]

    def start(self, beams: int, end_tokens: Sequence[int], most_sentences: int) -> None:
        super().start(beams, end_tokens, most_sentences)
        self.pages = Pages(len(self.layers[0]))

    def admit(self, waiting: Iterator[Job], count: int) -> Candidates | None:
        first, promised = next(waiting), self.pages.promised()
        most = self.most_pages if self.slots else max(self.most_pages, promised + self._expected(first))
        places = min(self.most_sentences - len(self.slots), (most - promised) // self._expected(first))
        if not self._is_worth_a_prefill(places, count):
            return None
        jobs = self._one_prefill(self._within(most - promised, islice(chain([first], waiting), places)))
        expected = list(map(self._expected, jobs))
        if promised + sum(expected) > self.pages.size:
            self._grow(promised + sum(expected) * min(places, count) // len(jobs), most)
        self.pages.add([len(job.prompt) for job in jobs], expected)
        return self._first_candidates(jobs)

    def step(self, parents: Array, tokens: Array) -> Candidates:
        slots = self.slots.extend(parents)
        self._make_room(self.pages.needed_for(slots.max(1) + 1))
        slots = slots[: len(self.slots)]
        self.pages.extend(slots.max(1) + 1)
        width = round_up(self.pages.table.shape[1], _GRAPHED_WIDTH if self._has_graph() else 16)
        positions = self.slots.lengths[:, None] - 1
        written = np.take_along_axis(self.pages.table, slots, axis=1)
        by_slot = (self.pages.table, self.slots.visible, self.slots.positions)
        inputs = [tokens[: len(slots)], positions, written, self.pages.counts]
        return self._stepped([*inputs, *(with_width(each, width) for each in by_slot)], self._rows_of_step())

    def keep(self, order: Array) -> None:
        super().keep(order)
        self.pages.keep(order)

    def _within(self, room: int, jobs: Iterator[Job]) -> Iterator[Job]:
        for job in jobs:
            room -= self._expected(job)
            if room < 0:
                return
            yield job

    def _make_room(self, needed: Array) -> None:
        """Short of memory, the last sentences go."""
        most = max(self.most_pages, self.pages.size, int(needed[0]))
        fitting = int(np.searchsorted(needed, most, side="right"))
        if fitting < len(needed):
            self.keep(np.arange(fitting))
        if needed[fitting - 1] > self.pages.size:
            self._grow(int(needed[fitting - 1]), most)

    def _grow(self, needed: int, most: int) -> None:
        """One layer at a time, so the cache is never in memory twice."""
        size = min(max(needed, 2 * self.pages.size, _FEWEST_PAGES), most)
        if self.graphs:
            self.graphs.forget()
        for index, old in enumerate(self.layers):
            self.layers[index] = old.new_empty(size, *old.shape[1:])
            self.layers[index][: len(old)] = old
        self.pages.grow(size)

    def _forward(self, tokens: Tensor, positions: Tensor, *inputs: Tensor) -> Tensor:
        plan = _Step(self.kernels, self.layers, positions, *inputs)
        return hidden_states(self.model, tokens, positions.expand_as(tokens), plan)

    def _storing(self, packing: Packing, inner: Plan) -> Plan:
        table = self.pages.table[len(self.slots) :]
        rows, pages = torch.from_numpy(np.stack([np.concatenate(packing.rows), table[table > 0]])).to(self.device)
        return _Prefill(self.kernels, self.layers, rows, pages, inner)


@dataclass(frozen=True)
class _Prefill:
    kernels: Any
    layers: list[Tensor]
    rows: Tensor  # of the packing, and the page that each goes to
    pages: Tensor
    inner: Plan

    def attend(self, layer: Any, query: Tensor, key: Tensor, value: Tensor, rule: Rule) -> Tensor:
        self.kernels.store(self.layers[layer.layer_idx], key[0], value[0], self.rows, self.pages)
        return self.inner.attend(layer, query, key, value, rule)


class _Step:
    def __init__(self, kernels: Any, layers: list[Tensor], positions: Tensor, *inputs: Tensor) -> None:
        self.kernels, self.layers, self.positions = kernels, layers, positions
        self.written, self.counts, self.table, visible, self.slot_positions = inputs
        self._visible: dict[int | None, Tensor] = {None: visible}  # by window

    def attend(self, layer: Any, query: Tensor, key: Tensor, value: Tensor, rule: Rule) -> Tensor:
        if rule.window and rule.window not in self._visible:
            is_near = self.positions - self.slot_positions < rule.window
            self._visible[rule.window] = self._visible[None] & is_near[:, None]
        places = (self.written, self.counts, self.table, self._visible[rule.window or None])
        return self.kernels.store_and_attend(self.layers[layer.layer_idx], query, key, value, *places, rule)
