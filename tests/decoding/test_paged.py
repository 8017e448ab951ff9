"""The paged cache and the Triton kernels, against plain PyTorch and `generate`. Without a GPU they are interpreted."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext.decoding import searched_model
from llama_recipes_ext.decoding.beams import Job
from llama_recipes_ext.decoding.decoder import Decoder
from llama_recipes_ext.decoding.paged.pages import Pages
from llama_recipes_ext.modeling.attention import Rule
from llama_recipes_ext.modeling.devices.hardware import usable_gpus
from tests.decoding.test_search import ENDS, decoded, generated, random_jobs
from tests.support import needs_gpu, tiny_model

pytest.importorskip("triton")
# Triton either compiles its kernels or interprets them, for the whole process.
DEVICE = [pytest.param("cuda", marks=needs_gpu) if usable_gpus() else pytest.param("cpu", marks=pytest.mark.gpu_twin)]


@pytest.fixture
def paged():
    def decoder(model, memory=2**24):
        return Decoder(model, ENDS, torch.float32, memory, graphs=model.device.type == "cuda", triton=True)

    return decoder


@pytest.mark.parametrize("device", DEVICE)
@pytest.mark.parametrize(
    ("heads", "key_heads", "beams", "width", "softcap"),
    [(2, 2, 5, 128, None), (7, 1, 12, 20, None), (2, 1, 1, 256, 2.0)],
)
def test_attention_over_pages_equals_softmax_and_reads_no_dead_slot(device, heads, key_heads, beams, width, softcap):
    from llama_recipes_ext.decoding.paged.kernel import store_and_attend

    torch.manual_seed(0)
    dtype, tolerance = (torch.bfloat16, 0.02) if device == "cuda" else (torch.float32, 1e-5)
    counts, table = torch.tensor([70, 33]), torch.randperm(160).view(2, 80)
    visible = (torch.rand(2, beams, 80) < 0.3) & (torch.arange(80) < counts[:, None, None])
    visible[:, :, :beams] = torch.eye(beams, dtype=torch.bool)
    cache = torch.randn(160, 2, key_heads, width).to(dtype)
    query, key, value = (torch.randn(2, beams, n, width).to(dtype).transpose(1, 2) for n in (heads, *[key_heads] * 2))
    written = table[:, :beams].contiguous()
    stored = cache.double()
    stored[written] = torch.stack([key, value], 1).permute(0, 3, 1, 2, 4).double()
    keys, values = stored[table].repeat_interleave(heads // key_heads, 3).unbind(2)
    scores = torch.einsum("shbw,snhw->shbn", query.double(), keys) * 0.2
    scores = torch.tanh(scores / softcap) * softcap if softcap else scores
    expected = torch.einsum("shbn,snhw->sbhw", scores.masked_fill(~visible[:, None], -torch.inf).softmax(-1), values)

    cache[table[~visible.any(1)]] = torch.nan
    cache, *inputs = (x.to(device) for x in (cache, query, key, value, written, counts.int(), table.int(), visible))
    output = store_and_attend(cache, *inputs, Rule(0.2, None, softcap))
    torch.testing.assert_close(output.cpu().double(), expected, atol=tolerance, rtol=tolerance)
    assert cache.cpu()[written].double().equal(stored[written])


@pytest.mark.parametrize("device", DEVICE)
@pytest.mark.parametrize("family", ["llama", "mistral", "qwen2", "qwen3", "gemma2"])
def test_fused_layers_and_pages_equal_generate(paged, family, device):
    biases = {"attention_bias": True, "mlp_bias": True} if family == "llama" else {}
    model, jobs = tiny_model(family, tie_word_embeddings=False, **biases), random_jobs(3, longest=6)
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight) * (weight.dim() == 1)  # they start as zeros and ones
    expected = generated(model.to(device), jobs, 3)
    assert decoded(paged(model), jobs, 3, batch_size=2) == expected


@pytest.mark.parametrize("device", DEVICE)
def test_sentences_that_outgrow_the_pages_start_again_and_change_nothing(paged, device, monkeypatch):
    model, prefills = tiny_model(num_hidden_layers=1, num_key_value_heads=1).to(device), []
    jobs = [Job([0, 70 + number], 24, exact=True) for number in range(2)]
    expected, prefill = generated(model, jobs, 1), searched_model.SearchedModel._prefill
    monkeypatch.setattr(
        searched_model.SearchedModel,
        "_prefill",
        lambda self, prompts: prefills.extend(prompts) or prefill(self, prompts),
    )
    assert decoded(paged(model, memory=128 * 20), jobs, 1) == expected
    assert len(prefills) > len(jobs)


@given(st.lists(st.tuples(st.sampled_from(["add", "extend", "keep"]), st.integers(0, 2**16)), max_size=30))
def test_no_page_is_shared_or_lost(actions):
    pages = Pages(4000)
    pages.add([3], [3])
    for action, seed in actions:
        draw, before = np.random.default_rng(seed), [row[row > 0].tolist() for row in pages.table]
        if action == "add":
            pages.add(draw.integers(1, 9, 2), [9, 9])
        elif action == "extend":
            pages.extend(pages.counts + draw.integers(-1, 3, len(before)))
        else:
            order = draw.permutation(len(before))[: max(len(before) - 2, 1)]
            pages.keep(order)
            before = [before[row] for row in order]
        assert [row[: len(own)].tolist() for row, own in zip(pages.table, before, strict=False)] == before
        assert (pages.table > 0).sum(1).tolist() == pages.counts.tolist()
        assert sorted([*pages.table[pages.table > 0], *pages._free]) == list(range(1, 4000))
