"""How work is shared among GPUs, and what their caches read and restart."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import gpu_counts
from llama_recipes_ext.decoding import bands, cached_model
from llama_recipes_ext.languages.codes import Direction
from llama_recipes_ext.translator.pool import shares_of
from llama_recipes_ext.translator.requests import Request
from tests.decoding.test_search import decoded, decoder_for, generated, random_jobs
from tests.support import tiny_model


def requests_of(sizes):
    return [Request("x" * size, Direction("de", "en")) for size in sizes]


@given(st.lists(st.integers(0, 3000), max_size=60), st.integers(2, 8))
def test_shares_hold_every_request_once_and_longest_first(sizes, devices):
    shares = shares_of(requests_of(sizes), devices)
    order = [index for share in shares for index in share]
    assert sorted(order) == list(range(len(sizes)))
    assert [sizes[index] for index in order] == sorted(sizes, reverse=True)
    assert all(shares) and len(shares) <= devices


def test_equal_requests_are_shared_evenly():
    assert [len(share) for share in shares_of(requests_of([50] * 9000), 3)] == [1500] * 6


@pytest.mark.parametrize(("kind", "most_read"), [(gpu_counts.Dense, 1.9), (gpu_counts.Paged, 1.3)])
def test_gpus_read_and_restart_little_and_finish_together(kind, most_read):
    draw = random.Random(0)
    sizes = [round(draw.lognormvariate(2.7, 0.5)) + 1 for _ in range(1500)]
    jobs = [gpu_counts.Sentence([1] * (20 + n), 32 + 3 * n, length=round(n * draw.uniform(0.7, 1.5))) for n in sizes]
    counts = gpu_counts.simulate(kind, requests_of([4 * n for n in sizes]), jobs, 2)
    assert 1 <= sum(each.read for each in counts) / sum(each.live for each in counts) <= most_read
    assert sum(each.restarts for each in counts) < 0.01 * len(jobs)
    assert counts[0].seconds == pytest.approx(counts[1].seconds, rel=0.2)


@pytest.mark.parametrize("family", ["llama", "gemma3_text"])
def test_reading_rows_in_bands_changes_nothing(family, monkeypatch):
    def recorded(*arguments):
        found.append(bands.bands_of(*arguments))
        return found[-1]

    found, model, jobs = [], tiny_model(family, tie_word_embeddings=False), random_jobs(12)
    monkeypatch.setattr(cached_model, "bands_of", recorded)
    monkeypatch.setattr(cached_model, "_BEAMS_FOR_A_BAND", 6)
    monkeypatch.setattr(bands, "_LEAST_SAVING", 1)
    assert decoded(decoder_for(model), jobs, 3, batch_size=8) == generated(model, jobs, 3)
    assert max(map(len, found)) >= 3
