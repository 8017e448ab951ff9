"""What decoding WMT22 with a 7B model would read and restart on 80 GB GPUs, counted without one.

The scheduler, the caches' managers and the pool's shares are the real ones. Only the forward pass is not: it reorders
beams at random, and ends each translation at its reference's length.

python -m benchmarks.gpu_counts --tokenizer llama2-tokenizer/
"""

import argparse
from collections.abc import Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from transformers import AutoConfig, AutoTokenizer

from benchmarks.models import SHAPES
from benchmarks.workloads import lines_of
from llama_recipes_ext import prompts
from llama_recipes_ext.decoding.beams import Candidates, Job
from llama_recipes_ext.decoding.cached_model import CachedModel
from llama_recipes_ext.decoding.decoder import MOST_BEAMS
from llama_recipes_ext.decoding.paged.model import PagedModel
from llama_recipes_ext.decoding.search import beam_search
from llama_recipes_ext.decoding.searched_model import SearchedModel
from llama_recipes_ext.decoding.steering import Array
from llama_recipes_ext.translator.pool import shares_of
from llama_recipes_ext.translator.requests import Request

BEAMS, END = 5, 0
CACHE_BYTES = 62 * 10**9  # what `cache_memory` leaves of an 80 GB card that holds the weights
# An H100's seconds, at 620 TFLOP/s and 2.8 TB/s. They weigh steps against reads, and are no forecast.
_PER_PASS, _PER_TOKEN, _PER_SLOT = 13.5e9 / 2.8e12, 13.5e9 / 620e12, 2**19 / 2.8e12


@dataclass(frozen=True)
class Sentence(Job):
    length: int = 0  # of its translation


@dataclass
class Counts:
    """Of one GPU."""

    read: int = 0
    live: int = 0
    restarts: int = 0
    steps: int = 0
    seconds: float = 0


class _Counted(SearchedModel):
    def begin(self, counts: Counts) -> None:
        self.start(BEAMS, [END], MOST_BEAMS["cuda"] // BEAMS)
        self.counts, self.chance = counts, np.random.default_rng(0)
        self.device, self.graphs = torch.device("cuda"), SimpleNamespace(forget=tuple)  # type: ignore[assignment]

    def step(self, parents: Array, tokens: Array) -> Candidates:
        candidates = super().step(parents, tokens)
        self.counts.restarts += len(parents) - len(candidates.tokens)
        return candidates

    def _read(self, inputs: list[Array], rows: int) -> int:
        raise NotImplementedError

    def _stepped(self, inputs: list[Array], rows: int) -> Candidates:
        read = self._read(inputs, rows)
        self.counts.read += read
        self.counts.live += int(self.slots.visible.any(1).sum())
        self.counts.steps += 1
        self.counts.seconds += max(_PER_PASS, rows * BEAMS * _PER_TOKEN) + read * _PER_SLOT
        jobs: list[Any] = self._jobs[: len(self.slots)]
        return self._guesses(self.slots.lengths >= [len(job.prompt) + job.length for job in jobs])

    def _first_candidates(self, jobs: list[Job]) -> Candidates:
        self._jobs[len(self.slots) :] = jobs
        self.slots.add(lengths := [len(job.prompt) for job in jobs])
        self.counts.seconds += max(_PER_PASS, sum(lengths) * _PER_TOKEN)
        return self._guesses(np.zeros(len(jobs), bool))

    def _guesses(self, ending: Array) -> Candidates:
        """Each choice is about e**-2 as likely as the one before it, so beams part a few tokens back."""
        shape = (len(ending), BEAMS, BEAMS + 1)
        logits = -2 * self.chance.standard_exponential(shape, np.float32).cumsum(2)
        log_probs = logits - np.log(np.exp(logits).sum(2, keepdims=True))
        log_probs[ending, :, 1:] = -np.inf
        log_probs[:, :, 0] *= ~ending[:, None]
        tokens = np.ones(shape, np.int64)
        tokens[ending, :, 0] = END
        return Candidates(log_probs, tokens)


class Dense(_Counted, CachedModel):
    def begin(self, counts: Counts) -> None:
        super().begin(counts)
        self.cache.layers.clear()

    def _read(self, inputs: list[Array], rows: int) -> int:
        return sum((band.stop - band.start) * band.width for band in self.bands) or rows * inputs[3].shape[2]


class Paged(_Counted, PagedModel):
    def __init__(self, model: Any, dtype: torch.dtype, memory: int, graphs: bool) -> None:
        super().__init__(model, dtype, memory, graphs, kernels="pages")  # none is called, so Triton is not needed

    def _read(self, inputs: list[Array], rows: int) -> int:
        """The kernel masks the loads of slots that no beam sees."""
        return int(inputs[5].any(1).sum())


def simulate(
    kind: type[Dense | Paged], requests: Sequence[Request], jobs: Sequence[Job], gpus: int, memory: int = CACHE_BYTES
) -> list[Counts]:
    """Each share goes to the GPU that is free first."""
    head = SimpleNamespace(weight=torch.empty(0))
    model = SimpleNamespace(
        config=AutoConfig.for_model(**SHAPES["llama-7b"]), lm_head=head, device=torch.device("meta")
    )
    counts = [Counts() for _ in range(gpus)]
    for share in shares_of(requests, gpus) if gpus > 1 else [list(range(len(jobs)))]:
        cache = kind(model, torch.bfloat16, memory, graphs=False)
        cache.begin(min(counts, key=lambda each: each.seconds))
        assert len(dict(beam_search(cache, [jobs[index] for index in share], BEAMS, [END]))) == len(share)
    return counts


def workload(testset: str, tokenizer_name: str) -> tuple[list[Request], list[Job]]:
    lines, template = lines_of(testset), prompts.decoding_template("gpt-mt")
    texts = [(prompts.fill(template.prompt, line.direction, line.source), *line[1:]) for line in lines]
    tokens = map(AutoTokenizer.from_pretrained(tokenizer_name), map(list, zip(*texts, strict=True)))
    return [Request(line.source, line.direction) for line in lines], [
        Sentence(prompt, 32 + 8 * len(source), length=len(reference))
        for prompt, source, reference in zip(*(each.input_ids for each in tokens), strict=True)
    ]


def summary(counts: Sequence[Counts], sentences: int) -> str:
    read, live, restarts, steps, _ = np.sum([list(vars(each).values()) for each in counts], axis=0)
    seconds = [each.seconds for each in counts]
    return (
        f"read {read / live:.2f}x the live slots, restarted {restarts / sentences:.2%}, {steps:,.0f} steps, "
        f"modelled finish {min(seconds):.1f}-{max(seconds):.1f} s"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokenizer", required=True, help="Llama 2's tokenizer")
    parser.add_argument("--testset", default="wmt22", help="a name or a folder")
    flags = parser.parse_args()
    requests, jobs = workload(flags.testset, flags.tokenizer)
    for kind in (Dense, Paged):
        for gpus in (1, 8):
            print(f"{kind.__name__}, {gpus} GPU(s): {summary(simulate(kind, requests, jobs, gpus), len(jobs))}")


if __name__ == "__main__":
    main()
