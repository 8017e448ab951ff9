"""Schedules, micro-batches and memory plans."""

import os

import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext import XConstError
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.tokens.encoders import EncodedPair
from llama_recipes_ext.modeling import loading
from llama_recipes_ext.training import memory
from llama_recipes_ext.training.assembly import assemble
from llama_recipes_ext.training.batching.batch import view_tokens
from llama_recipes_ext.training.batching.steps import StepOrder, micro_batches
from llama_recipes_ext.training.distributed.ranks import Ranks
from tests.support import finish, launch, save_tiny

LLAMA_2 = {
    7: {"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32, "num_attention_heads": 32},
    13: {"hidden_size": 5120, "intermediate_size": 13824, "num_hidden_layers": 40, "num_attention_heads": 40},
}


@given(st.integers(1, 40), st.integers(1, 9), st.integers(0, 9))
def test_every_pair_trains_once_an_epoch(pairs, per_step, seed):
    schedule = StepOrder(pairs, per_step, epochs=2, max_steps=0, seed=seed)
    seen = [index for step in range(1, schedule.steps + 1) for index in schedule.members(step)]
    assert sorted(seen[:pairs]) == sorted(seen[pairs:]) == list(range(pairs))


def test_the_order_is_mixed_and_differs_by_epoch_and_seed():
    orders = [StepOrder(1000, 1000, 2, 0, seed).members(step) for seed in (0, 1) for step in (1, 2)]
    correlations = torch.corrcoef(torch.tensor([range(1000), *orders], dtype=torch.float64))
    assert (correlations - torch.eye(5)).abs().max() < 0.15


@given(st.lists(st.integers(1, 30), min_size=1, max_size=25), st.integers(1, 5), st.integers(1, 200), st.booleans())
def test_micro_batches_cover_a_step_within_the_budget(lengths, ranks, budget, lockstep):
    pairs = [EncodedPair([number] * length, [0], [1]) for number, length in enumerate(lengths)]
    shares = [micro_batches(pairs, True, rank, ranks, budget, lockstep) for rank in range(ranks)]
    parts = [part for share in shares for part in share]
    assert sorted(pair.prompt_ids[0] for part in parts for pair in part) == list(range(len(pairs)))
    assert all(len(part) < 2 or sum(view_tokens(pair, True) for pair in part) <= budget for part in parts)
    assert all(shares) and (not lockstep or len(set(map(len, shares))) == 1)


def plan(billions, gpus, gigabytes, **settings):
    shape = memory.Shape.of(loading.empty_model(transformers.LlamaConfig(**LLAMA_2[billions]), torch.bfloat16))
    ranks = Ranks(torch.device("cuda"), size=gpus, per_node=gpus)
    return memory.plan_memory(shape, FinetuneSettings(**settings), ranks, torch.bfloat16, gigabytes * 10**9 - 2**29)


def test_plans_for_the_papers_models():
    assert plan(7, 1, 24, use_peft=True).shards == plan(13, 1, 40, use_peft=True).shards == 1
    roomy = plan(7, 8, 80, use_peft=True)
    assert (roomy.shards, roomy.recompute) == (1, False) and roomy.token_budget > 6000
    assert plan(13, 4, 24, use_peft=True).shards == 4
    assert plan(7, 8, 40).shards == plan(13, 8, 80).shards == 8


def test_a_cpu_recomputes_where_the_heaps_holes_would_not_fit():
    """SmolLM2-1.7B's process grows by 7.0 MB a token beside 6.9 GB of weights, so 1,024 tokens need over 14 GB."""
    sizes = {"hidden_size": 2048, "intermediate_size": 8192, "num_hidden_layers": 24, "vocab_size": 49152}
    shape = memory.Shape.of(
        loading.empty_model(transformers.LlamaConfig(**sizes, tie_word_embeddings=True), torch.float32)
    )
    job = (shape, FinetuneSettings(use_peft=True), Ranks(torch.device("cpu")), torch.float32)
    assert memory.plan_memory(*job, 14 * 10**9).recompute
    assert not memory.plan_memory(*job, 16 * 10**9).recompute


def test_a_job_that_cannot_fit_names_what_would():
    with pytest.raises(XConstError, match=r"does not fit.*What would fit: --use_peft; or 2 GPU\(s\) of 80 GB"):
        plan(7, 1, 80)
    with pytest.raises(XConstError, match="What would fit: --use_peft --quantization 4bit"):
        plan(13, 1, 16, use_peft=True)


@pytest.mark.parametrize("family", ["llama", "qwen3", "gemma2", "gemma3_text"])
@pytest.mark.parametrize("use_peft", [True, False])
def test_the_estimate_covers_what_autograd_really_keeps(tmp_path, family, use_peft):
    sizes = {"hidden_size": 128, "intermediate_size": 344, "head_dim": 32, "num_key_value_heads": 4}
    layers = {"num_hidden_layers": 24, "layer_types": None, "attn_logit_softcapping": None, "sliding_window": 512}
    settings = FinetuneSettings(model_name=str(save_tiny(tmp_path, family, **sizes, **layers)), use_peft=use_peft)
    objective = assemble(settings, None, memory.MemoryPlan(1, False, 0), Ranks(torch.device("cpu")), torch.bfloat16)

    def kept_bytes(count):
        kept = {}

        def note(tensor):
            kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
            return tensor

        pairs = [EncodedPair([2 + number] * 20, [99 + number] * 20, [1] * 21) for number in range(count)]
        with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
            losses = objective(objective.batch(pairs))
        assert losses.loss.isfinite()
        return sum(kept.values())

    measured = (kept_bytes(2) - kept_bytes(1)) / 80
    estimate = memory.bytes_per_token(memory.Shape.of(objective.language_model), settings, torch.bfloat16, False)
    assert measured < estimate < 1.6 * measured


GROWTH_OVER_NEW_LENGTHS = """
import sys, psutil, torch
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.data.tokens.encoders import EncodedPair
from llama_recipes_ext.training.assembly import assemble
from llama_recipes_ext.training.distributed.ranks import Ranks
from llama_recipes_ext.training.memory import MemoryPlan

settings = FinetuneSettings(model_name=sys.argv[1], use_peft=True)
objective = assemble(settings, None, MemoryPlan(1, False, 0), Ranks(torch.device("cpu")), torch.float32)
sizes = []
for length in range(30, 10, -1):
    objective(objective.batch([EncodedPair([2] * length, [3], [1] * length)])).loss.backward()
    sizes.append(psutil.Process().memory_info().rss)
assert sizes[-1] - sizes[10] < 30e6, sizes
"""


def test_memory_does_not_grow_with_each_new_batch_length(base_model, monkeypatch):
    for name in [name for name in os.environ if name.endswith("_CACHE_CAPACITY")]:  # set by an earlier test's training
        monkeypatch.delenv(name)
    finish(launch(0, GROWTH_OVER_NEW_LENGTHS, str(base_model), script="-c"))
