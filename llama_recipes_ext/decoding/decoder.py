"""Decoding jobs with any model, within the memory that its device has."""

import logging
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count
from typing import Any

import torch

from llama_recipes_ext.decoding.beams import Hypothesis, Job
from llama_recipes_ext.decoding.cached_model import CachedModel
from llama_recipes_ext.decoding.cached_seq2seq import CachedSeq2Seq
from llama_recipes_ext.decoding.paged.model import PagedModel
from llama_recipes_ext.decoding.search import beam_search
from llama_recipes_ext.decoding.searched_model import SearchedModel
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling import attention
from llama_recipes_ext.modeling.devices.hardware import GIB, free_memory
from llama_recipes_ext.modeling.lean.model import LeanModel

logger = logging.getLogger(__name__)
MOST_BEAMS = {"cpu": 160, "cuda": 2048}  # larger batches are no faster
_MOST_BEAMS_IN_GENERATE = 80


def cache_memory(device: torch.device) -> int:
    """What the cache may take, leaving room for one prefill and one block of logits."""
    free = free_memory(device)
    return max(int(0.9 * free) - 3 * GIB // 2, free // 4) if device.type == "cuda" else min(free // 3, 4 * GIB)


class Decoder:
    def __init__(
        self, model: Any, end_tokens: Sequence[int], dtype: torch.dtype, memory: int, graphs: bool, triton: bool = False
    ) -> None:
        """With `triton` the model's layers are rewritten, and can no longer train."""
        self.model, self.config, self.end_tokens = model, model.config, end_tokens
        self.dtype, self.memory = dtype, memory
        self.graphs = graphs and model.config.model_type not in attention.MIXTURES_OF_EXPERTS  # routing varies by step
        self.cached: SearchedModel | None = None
        # A search on a CPU calls this between its steps. It may call `decode`, which then has a cache of its own.
        self.between_steps: Callable[[], None] | None = None
        self._spare: SearchedModel | None = None
        self.fast = attention.has_fast_search(model.config)
        self._kind = _prepared(model, triton) if self.fast else None

    @torch.no_grad()
    def decode(
        self, jobs: Sequence[Job], beam_size: int, batch_size: int | None, more: Callable[[], Sequence[Job]] = tuple
    ) -> Iterator[tuple[int, Hypothesis]]:
        """Yields each job's number and result as it finishes. The batch size never changes a result.

        Jobs that `more` supplies on the way join the batch, under the next numbers.
        """

        def latecomers() -> Sequence[Job]:
            for job in (new := more()):
                numbers[next(places)] = number = next(later)
                left[number] = job
            return new

        left, later = dict(enumerate(jobs)), count(len(jobs))
        beams = MOST_BEAMS[self.model.device.type] if self.fast else _MOST_BEAMS_IN_GENERATE
        batch_size = batch_size or max(beams // beam_size, 1)
        while left:
            numbers, places = dict(enumerate(left)), count(len(left))
            try:
                for index, hypothesis in self._search(list(left.values()), beam_size, batch_size, latecomers):
                    del left[numbers[index]]
                    yield numbers.pop(index), hypothesis
            except torch.OutOfMemoryError:
                if batch_size == 1:
                    raise XConstError(
                        "Out of memory on a single sentence. Lower --beam_size or give --quantization 4bit."
                    ) from None
                self.cached, self.memory, batch_size = None, self.memory // 2, min(batch_size, len(left) + 1) // 2
                logger.warning(f"Out of memory; going on with {batch_size} sentences at a time.")

    def release(self) -> None:
        self.cached = self._spare = None

    def _search(
        self, jobs: list[Job], beam_size: int, batch_size: int, more: Callable[[], Sequence[Job]]
    ) -> Iterator[tuple[int, Hypothesis]]:
        if self._kind is None:
            from llama_recipes_ext.decoding.with_generate import generate_search

            return generate_search(self.model, jobs, beam_size, self.end_tokens, batch_size)
        self.cached = self.cached or self._kind(self.model, self.dtype, self.memory, self.graphs)
        self.cached.start(beam_size, self.end_tokens, batch_size)
        return beam_search(self.cached, jobs, beam_size, self.end_tokens, more, self._pause)

    def _pause(self) -> None:
        """Not on a GPU, where a full step is hardly slower than a small one, and one cache takes all the memory."""
        work = self.between_steps
        if work is None or self.model.device.type != "cpu":
            return
        self.cached, self._spare, self.between_steps = self._spare, self.cached, None
        try:
            work()
        finally:
            self.cached, self._spare, self.between_steps = self._spare, self.cached, work


def _prepared(model: Any, triton: bool) -> Callable[[Any, torch.dtype, int, bool], SearchedModel]:
    """Gives the model the layers that it will decode with, and returns the kind of cache that goes with them."""
    if model.config.is_encoder_decoder:
        return CachedSeq2Seq
    if isinstance(model, LeanModel):
        return partial(PagedModel, kernels="cpu_kernel") if model.steps.has_numba else CachedModel
    attention.use_planned_attention(model)
    if not triton:
        return CachedModel
    from llama_recipes_ext.modeling.fused.on_gpu import fuse_layers

    fuse_layers(model)
    return PagedModel
