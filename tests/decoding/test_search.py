"""Our beam search against transformers' `generate`, one sentence at a time."""

import copy
import random

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.decoding import cached_model, candidates, searched_model
from llama_recipes_ext.decoding.beams import Job
from llama_recipes_ext.decoding.decoder import Decoder
from llama_recipes_ext.decoding.slots import Slots
from llama_recipes_ext.modeling import kernels
from llama_recipes_ext.modeling.devices.triton_support import has_triton
from tests.support import DEVICES, FAMILIES, VOCABULARY, needs_gpu, tiny_model

ENDS = list(range(1, 60))  # many, so that a random model ends at all sorts of lengths


def random_jobs(count=9, seed=0, longest=25):
    draw = random.Random(seed)
    prompts = [[0, 70, *draw.choices(range(60, VOCABULARY), k=draw.randint(1, 20))] for _ in range(count)]
    return [Job(prompt, draw.randint(1, longest)) for prompt in prompts]


def generated(model, jobs, beam_size, ends=ENDS):
    results = []
    for job in jobs:
        prompt = torch.tensor([job.prompt], device=model.device)
        lengths = {"max_new_tokens": job.budget, "min_new_tokens": job.least}
        output = model.generate(
            prompt, attention_mask=torch.ones_like(prompt), num_beams=beam_size, eos_token_id=ends, **lengths
        )
        tokens = output[0, len(job.prompt) :].tolist()
        results.append((tokens[:-1], True) if tokens[-1] in ends else (tokens, False))
    return results


def decoder_for(model, memory=2**28, ends=ENDS, dtype=torch.float32):
    model = copy.deepcopy(model).to(dtype)
    kernels.use_fast_kernels(model, model.device)
    kernels.prepack_weights(model)
    return Decoder(model, ends, dtype, memory, model.device.type == "cuda", has_triton(model.device))


def decoded(decoder, jobs, beam_size, batch_size=None):
    results = dict(decoder.decode(jobs, beam_size, batch_size))
    return [(results[number].tokens, results[number].ended) for number in range(len(jobs))]


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("beam_size", [1, 4])
@pytest.mark.parametrize("family", FAMILIES)
def test_equals_generate_at_any_batch_size(family, beam_size, device):
    model, jobs = tiny_model(family, tie_word_embeddings=False).to(device), random_jobs()
    expected, decoder = generated(model, jobs, beam_size), decoder_for(model)
    assert {ended for _, ended in expected} == {True, False}
    for batch_size in (1, 4, None):
        assert decoded(decoder, jobs, beam_size, batch_size) == expected


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", ["mistral", "gpt_neox"])
def test_a_cache_that_must_grow_and_evict_changes_nothing(family, device):
    model = tiny_model(family).to(device)
    jobs = [Job(job.prompt, job.budget + 40, exact=True) for job in random_jobs(6, longest=60)]
    decoder = decoder_for(model, memory=512 * 260)  # four sentences at first, then two, then one
    assert decoded(decoder, jobs, 3) == generated(model, jobs, 3)


@pytest.mark.parametrize("beam_size", [1, 3])
@pytest.mark.parametrize("family", ["llama", "gpt_neox"])
def test_a_job_that_may_not_be_empty_equals_generate_with_a_least_length(family, beam_size):
    model, ends = tiny_model(family, tie_word_embeddings=False), list(range(1, 300))
    free = random_jobs(12)
    jobs = [Job(job.prompt, job.budget, may_be_empty=False) for job in free]
    decoder = decoder_for(model, ends=ends)
    assert ([], True) in decoded(decoder, free, beam_size)
    assert decoded(decoder, jobs, beam_size) == generated(model, jobs, beam_size, ends)


@pytest.mark.parametrize("device", DEVICES)
def test_float16_picks_tokens_that_float32_finds_best(device):
    model = tiny_model(tie_word_embeddings=False).to(device)
    jobs = [Job(job.prompt, 12, exact=True) for job in random_jobs(4)]
    for job, (tokens, _) in zip(jobs, decoded(decoder_for(model, ends=[1], dtype=torch.float16), jobs, 1), strict=True):
        logits = model(torch.tensor([job.prompt + tokens], device=device)).logits[0, len(job.prompt) - 1 : -1]
        logits[:, 1] = -torch.inf
        assert (logits.amax(1) - logits[range(12), tokens]).max() < 0.02


def test_rows_padded_to_a_graphs_size_change_nothing(monkeypatch):
    class Replayed:
        def __init__(self, device):
            self.forget = lambda: None

        def __call__(self, step, *inputs):
            shapes.add(tuple(inputs[3].shape))
            return step(*inputs)

    shapes, model, jobs = set(), tiny_model("gemma3_text", tie_word_embeddings=False), random_jobs(20)
    monkeypatch.setattr(searched_model, "Graphs", Replayed)
    decoder = decoder_for(model)
    decoder.graphs = True
    assert decoded(decoder, jobs, 3, batch_size=16) == generated(model, jobs, 3)
    assert {rows for rows, _, _ in shapes} <= {1, 16}
    assert {length for _, _, length in shapes} == {64}


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=needs_gpu)])
@pytest.mark.parametrize("family", [name for name in FAMILIES if name != "gpt_neox"])
def test_graphed_bfloat16_steps_pick_tokens_that_float32_finds_best(family, device):
    model = tiny_model(family, tie_word_embeddings=False).to(device)
    jobs = [Job(job.prompt, 20, exact=True) for job in random_jobs()]
    decoder = decoder_for(model, ends=[1], dtype=torch.bfloat16)
    for job, (tokens, _) in zip(jobs, decoded(decoder, jobs, 1), strict=True):
        logits = model(torch.tensor([job.prompt + tokens], device=device)).logits[0, len(job.prompt) - 1 : -1]
        logits[:, 1] = -torch.inf
        assert (logits.amax(1) - logits[range(20), tokens]).max() < 0.15
    assert decoder.cached.graphs.working and decoder.cached.graphs.captured


def test_running_out_of_memory_lowers_the_batch_and_loses_nothing(monkeypatch, caplog):
    model, jobs, step = tiny_model(tie_word_embeddings=False), random_jobs(12), cached_model.CachedModel.step

    def cramped(self, parents, tokens):
        if len(tokens) > 3 and self.slots.lengths.max() > 24:
            raise torch.OutOfMemoryError
        return step(self, parents, tokens)

    monkeypatch.setattr(cached_model.CachedModel, "step", cramped)
    assert decoded(decoder_for(model), jobs, 2) == generated(model, jobs, 2)
    assert "Out of memory" in caplog.text


@given(st.integers(1, 5), st.lists(st.lists(st.integers(0, 2), min_size=3, max_size=3), max_size=30))
def test_each_beam_sees_exactly_its_own_history(prompt_length, reorderings):
    slots, stored = Slots(3), {slot: ("prompt", slot) for slot in range(prompt_length)}
    slots.add([prompt_length])
    histories = [list(stored.values())] * 3
    for step, parents in enumerate(reorderings):
        written = slots.extend(np.array([parents]))[0]
        histories = [[*histories[parent], (step, beam)] for beam, parent in enumerate(parents)]
        stored |= {slot: (step, beam) for beam, slot in enumerate(written)}
        for beam, history in enumerate(histories):
            seen = sorted(np.flatnonzero(slots.visible[0, beam]), key=lambda slot: slots.positions[0, slot])
            assert [stored[slot] for slot in seen] == history


@given(st.sampled_from([11, 96, 128, 1000, 1280]), st.integers(1, 7), st.integers(0, 99))
def test_blockwise_ranking_equals_topk(vocabulary, count, seed):
    logits = torch.randn(3, vocabulary, generator=torch.Generator().manual_seed(seed))
    ends, log_probs = torch.tensor([0, 1, 2, 3]), logits.log_softmax(-1)
    onward, endings = log_probs[:, 4:].topk(count), log_probs[:, :4].topk(2)
    expected = torch.cat([onward.values, endings.values], 1), torch.cat([onward.indices + 4, endings.indices], 1)
    torch.testing.assert_close(candidates._top(logits, count, ends, 2), expected)
