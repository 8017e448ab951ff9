"""What a transformers model needs to be a `BeamModel`, whichever way its cache is laid out."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from llama_recipes_ext.decoding.beams import Candidates, Job, force
from llama_recipes_ext.decoding.candidates import choices_for, top_candidates
from llama_recipes_ext.decoding.graphs import Graphs
from llama_recipes_ext.decoding.slots import Slots
from llama_recipes_ext.decoding.steering import Array
from llama_recipes_ext.modeling.attention import Plan, hidden_states
from llama_recipes_ext.modeling.head import Head
from llama_recipes_ext.modeling.packed_attention import plan_kind
from llama_recipes_ext.modeling.packing import Packing, pack

_PREFILL_TOKENS = {"cpu": 1024, "cuda": 4096}
_MOST_BEAMS_IN_A_GRAPH = 640  # beyond this the GPU, not the launching, sets the pace
_BEAMS_BETWEEN_GRAPHS = 64


class SearchedModel:
    def __init__(self, model: Any, dtype: torch.dtype, graphs: bool) -> None:
        self.model, self.dtype, self.device = model, dtype, model.device
        self.head = Head.of(model, dtype)
        self.graphs = Graphs(self.device) if graphs else None

    def start(self, beams: int, end_tokens: Sequence[int], most_sentences: int) -> None:
        """Begin a search. The cache's memory, and the graphs on it, stay."""
        self.slots, self.most_sentences = Slots(beams), most_sentences
        self.end_tokens = torch.tensor(end_tokens, dtype=torch.int64, device=self.device)
        self._jobs: list[Job] = []  # by sentence

    def admit(self, waiting: Iterator[Job], count: int) -> Candidates | None:
        raise NotImplementedError

    def step(self, parents: Array, tokens: Array) -> Candidates:
        raise NotImplementedError

    def keep(self, order: Array) -> None:
        self._jobs = [self._jobs[row] for row in order.tolist()]
        self.slots.keep(order)

    def _forward(self, tokens: Tensor, positions: Tensor, *inputs: Tensor) -> Tensor:
        raise NotImplementedError

    def _storing(self, packing: Packing, inner: Plan) -> Plan:
        """`inner`, which also stores the prompts after the sentences held."""
        raise NotImplementedError

    def _expected(self, job: Job) -> int:
        """The slots that its beams will probably fill."""
        return len(job.prompt) + min(job.budget, len(job.prompt)) + 4 * self.slots.beams

    def _is_worth_a_prefill(self, places: int, count: int) -> bool:
        """One sentence would waste a pass over the weights, so places are filled several at a time."""
        return places >= min(max((len(self.slots) + places) // 8, 1), count)

    def _one_prefill(self, jobs: Iterator[Job]) -> list[Job]:
        taken: list[Job] = []
        tokens = 0
        for job in jobs:
            tokens += len(job.prompt)
            if taken and tokens > _PREFILL_TOKENS[self.device.type]:
                break
            taken.append(job)
        return taken

    def _has_graph(self) -> bool:
        return self.graphs is not None and len(self.slots) * self.slots.beams <= _MOST_BEAMS_IN_A_GRAPH

    def _rows_of_step(self) -> int:
        """Graphs exist for a few sizes only."""
        held, beams = len(self.slots), self.slots.beams
        if held == 1 or not self._has_graph():
            return held
        return round_up(held * beams, _BEAMS_BETWEEN_GRAPHS) // beams

    def _stepped(self, inputs: list[Array], rows: int) -> Candidates:
        """`inputs` are those of `_forward`, with a row for each sentence. Rows of zeros are added up to `rows`."""
        tensors = [torch.from_numpy(_with_rows(array, rows)).to(self.device) for array in inputs]
        states = self.graphs(self._forward, *tensors) if self.graphs and self._has_graph() else self._forward(*tensors)
        return self._top(states[: len(self.slots)], self._jobs[: len(self.slots)])

    def _prefill(self, prompts: list[list[int]]) -> Tensor:
        """Stores the prompts after the sentences held. Returns the states that predict their first tokens."""
        packing = pack(prompts)
        inner = plan_kind(self.model.config, self.device, self.dtype)(packing, self.device)
        tokens, positions = torch.from_numpy(np.array([[packing.tokens], [packing.positions]])).to(self.device)
        last = torch.tensor([rows[-1] for rows in packing.rows], device=self.device)
        states = hidden_states(self.model, tokens, positions, self._storing(packing, inner))
        self.slots.add([len(prompt) for prompt in prompts])
        return states[0, last, None]

    def _first_candidates(self, jobs: list[Job]) -> Candidates:
        self._jobs[len(self.slots) :] = jobs
        first = self._top(self._prefill([job.prompt for job in jobs]), jobs)
        force(first, jobs)
        return Candidates(*(part.repeat(self.slots.beams, axis=1) for part in first))

    def _top(self, states: Tensor, jobs: list[Job]) -> Candidates:
        onward, watched = choices_for(jobs, self.slots.beams, self.device)
        return top_candidates(self.head, states, onward, self.end_tokens, self.slots.beams, watched)


def round_up(number: int, multiple: int) -> int:
    return -(-number // multiple) * multiple


def _with_rows(array: Array, rows: int) -> Array:
    return np.concatenate([array, np.zeros((rows - len(array), *array.shape[1:]), array.dtype)])
