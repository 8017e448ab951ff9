"""A model whose cache has one row of equal length for each sentence, which PyTorch's own attention reads."""

from collections.abc import Iterator
from itertools import chain, islice, takewhile
from typing import Any

import numpy as np
import torch
from torch import Tensor

from llama_recipes_ext.decoding.bands import Band, BandedPlan, bands_of
from llama_recipes_ext.decoding.beams import Candidates, Job
from llama_recipes_ext.decoding.cache import Cache, PrefillPlan, StepPlan
from llama_recipes_ext.decoding.searched_model import SearchedModel, round_up
from llama_recipes_ext.decoding.steering import Array
from llama_recipes_ext.modeling.attention import Plan, cache_shape, hidden_states
from llama_recipes_ext.modeling.packing import Packing

_BLOCK = 64  # capacities and graphed lengths are multiples of this
_WAVE = 4  # a full batch thins out to one part in so many before it is filled again
_LEAST_WAVE = 128  # sentences. A smaller batch is bound by reading the weights, so it is kept full
_BEAMS_FOR_A_BAND = 500  # whose products last long enough to hide the launching of its kernels


class CachedModel(SearchedModel):
    def __init__(self, model: Any, dtype: torch.dtype, memory: int, graphs: bool) -> None:
        super().__init__(model, dtype, graphs)
        self.cache = self._new_cache()
        self.most_slots = memory // self.cache.bytes_per_slot
        self.bands: list[Band] = []  # of the last step. With none, all rows are read alike
        self._is_filling = True  # nothing has stepped since the last admission

    def admit(self, waiting: Iterator[Job], count: int) -> Candidates | None:
        first, held = next(waiting), len(self.slots)
        if self._waits_for_next_wave(count):
            return None
        self._plan_for(first, held + count)
        places = min(self.cache.rows, self.most_sentences) - held
        if not self._is_worth_a_prefill(places, count):
            return None
        fitting = takewhile(lambda job: len(job.prompt) <= self.cache.capacity, chain([first], waiting))
        jobs = self._one_prefill(islice(fitting, places))
        self._is_filling = bool(jobs)
        return self._first_candidates(jobs) if jobs else None

    def step(self, parents: Array, tokens: Array) -> Candidates:
        slots, self._is_filling = self.slots.extend(parents), False
        used = self.slots.used()
        if used > self.cache.capacity:
            capacity = round_up(used * 5 // 4, _BLOCK)
            self._resize(min(self.cache.rows, self._rows_that_fit(capacity)), capacity)
        held = len(self.slots)
        multiple = _BLOCK if self._has_graph() else 16
        if self.device.type == "cpu" and self.dtype == torch.bfloat16 and self.cache.capacity <= 2 * used:
            multiple = self.cache.capacity  # oneDNN reads whole rows where they lie, but copies parts of rows first
        self.slots.resize(round_up(used, multiple))
        self.bands = self._bands()
        positions = self.slots.lengths[:, None] - 1
        inputs = [tokens[:held], positions, slots[:held], self.slots.visible, positions - self.slots.positions]
        # Rows added to reach a graph's size write to parts of the cache that no sentence holds.
        return self._stepped([*inputs, *self._other_inputs(multiple)], min(self._rows_of_step(), self.cache.rows))

    def keep(self, order: Array) -> None:
        super().keep(order)
        self.cache.keep(order, self._used())

    def _new_cache(self) -> Cache:
        return Cache(*cache_shape(self.model.config), self.dtype, self.device)

    def _used(self) -> int:
        return self.slots.used()

    def _other_inputs(self, multiple: int) -> tuple[Array, ...]:
        """What else `_forward` takes: a row for each sentence, with a width that is a `multiple`."""
        return ()

    def _forward(self, tokens: Tensor, positions: Tensor, *inputs: Tensor) -> Tensor:
        slots, visible, distances = inputs
        plan: Plan = StepPlan(self.cache, slots, visible, distances)
        if self.bands:
            plan = BandedPlan(self.cache, self.bands, slots, visible, distances)
        return hidden_states(self.model, tokens, positions.expand_as(tokens), plan)

    def _storing(self, packing: Packing, inner: Plan) -> Plan:
        return PrefillPlan(self.cache, packing, len(self.slots), inner)

    def _waits_for_next_wave(self, count: int) -> bool:
        """Sentences that start together stay about equally long. Only graphs make a thin batch's steps cheap."""
        held = len(self.slots)
        if self.device.type != "cuda" or not self.graphs or self._is_filling or not held:
            return False
        most = min(self.most_sentences, self._rows_that_fit(self.cache.capacity))
        return held + count > most and held > most // _WAVE and most >= _LEAST_WAVE

    def _bands(self) -> list[Band]:
        """A graph has one shape, and a small batch has too little to gain."""
        most = len(self.slots) * self.slots.beams // _BEAMS_FOR_A_BAND
        if most < 2 or self._has_graph():
            return []
        return bands_of(self.slots.visible, most)

    def _plan_for(self, job: Job, sentences: int) -> None:
        """Reshape the cache when `job` needs longer rows, or when shorter ones would hold many more sentences."""
        expected = self._expected(job)
        if self.device.type == "cuda":
            expected += expected // 2  # among hundreds some run long, and making room for one restarts dozens
        capacity = round_up(max(expected, self._used() * 9 // 8), _BLOCK)
        rows = min(sentences, self.most_sentences, self._rows_that_fit(capacity))
        if rows > len(self.slots) and (expected > self.cache.capacity or rows > 1.25 * self.cache.rows):
            self._resize(rows, capacity)

    def _rows_that_fit(self, capacity: int) -> int:
        return max(self.most_slots // capacity, 1)

    def _resize(self, rows: int, capacity: int) -> None:
        if self.graphs:
            self.graphs.forget()
        self.slots.keep(np.arange(min(rows, len(self.slots))))
        self.cache.resize(rows, capacity, len(self.slots))
