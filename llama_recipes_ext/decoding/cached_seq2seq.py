"""An encoder-decoder model as a `BeamModel`.

The cache has two entries for each decoder layer: the translation's keys, shared among beams as a decoder-only model's
are, and the source's, stored once a sentence. Sources and translations are about as long, so one capacity serves both.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from llama_recipes_ext.decoding.beams import Job
from llama_recipes_ext.decoding.cache import Cache, StepPlan
from llama_recipes_ext.decoding.cached_model import CachedModel
from llama_recipes_ext.decoding.searched_model import round_up
from llama_recipes_ext.decoding.steering import Array
from llama_recipes_ext.modeling import m2m100
from llama_recipes_ext.modeling.attention import Rule, as_bias, attend, varying_shapes


class CachedSeq2Seq(CachedModel):
    def __init__(self, model: Any, dtype: torch.dtype, memory: int, graphs: bool) -> None:
        m2m100.use_planned_layers(model)
        self.depth, self.source_lengths = model.config.decoder_layers, np.zeros(0, np.int64)
        super().__init__(model, dtype, memory, graphs)

    def keep(self, order: Array) -> None:
        self.source_lengths = self.source_lengths[order]
        super().keep(order)

    def _new_cache(self) -> Cache:
        heads = self.model.config.decoder_attention_heads
        return Cache(2 * self.depth, heads, self.model.config.d_model // heads, self.dtype, self.device)

    def _expected(self, job: Job) -> int:
        return len(job.prompt) + 4 * self.slots.beams

    def _used(self) -> int:
        return max(self.slots.used(), int(self.source_lengths[: len(self.slots)].max(initial=0)))

    def _other_inputs(self, multiple: int) -> tuple[Array, ...]:
        lengths = self.source_lengths[: len(self.slots)]
        return (np.arange(round_up(int(lengths.max()), multiple)) < lengths[:, None],)

    def _forward(self, tokens: Tensor, positions: Tensor, *inputs: Tensor) -> Tensor:
        slots, visible, distances, sources = inputs
        plan = _StepWithSource(StepPlan(self.cache, slots, visible, distances), sources, self.dtype)
        with varying_shapes():
            return m2m100.run_stack(self.model.get_decoder(), tokens, positions, plan)

    def _prefill(self, prompts: list[list[int]]) -> Tensor:
        first = len(self.slots)
        source = m2m100.Side(prompts, [list(range(len(prompts)))], self.device)
        self.source_lengths = np.concatenate([self.source_lengths[:first], source.lengths])
        self.slots.add([1] * len(prompts))
        zeros = source.tokens.new_zeros(len(prompts), 1)
        start = zeros + self.model.config.decoder_start_token_id
        step = StepPlan(self.cache, zeros, zeros[:, None] == 0, zeros, first)
        with varying_shapes():
            whole = m2m100.WholeSequences(source, source)
            encoded = m2m100.run_stack(self.model.get_encoder(), source.tokens, source.positions, whole)
            plan = _StepWithSource(step, source.real[0], self.dtype, source)
            return m2m100.run_stack(self.model.get_decoder(), start, zeros, plan, encoded)


class _StepWithSource:
    """A sentence's beams read its stored source as one block of queries. The first step stores it."""

    def __init__(self, step: StepPlan, visible: Tensor, dtype: torch.dtype, new: m2m100.Side | None = None) -> None:
        self.step, self.new = step, new
        self.bias = as_bias(visible, dtype)[:, None, None]

    def attend(self, layer: Any, query: Tensor, key: Tensor, value: Tensor, rule: Rule) -> Tensor:
        if layer.is_causal:
            return self.step.attend(layer, query, key, value, rule)
        layers, rows = self.step.cache.layers, slice(self.step.first, self.step.first + len(query))
        keys, values = layers[len(layers) // 2 + layer.layer_idx][:, rows, :, : self.bias.shape[-1]]
        if self.new:
            keys.copy_(self.new.padded(key)[0])
            values.copy_(self.new.padded(value)[0])
        return attend(query, keys, values, self.bias, rule).transpose(1, 2)
