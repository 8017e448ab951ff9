"""The model that opens without transformers, and our 8 bits, against transformers, peft and plain PyTorch."""

import json
import os
import subprocess
import sys

import numpy as np
import peft
import pytest
import torch
import transformers
from hypothesis import given
from hypothesis import strategies as st

from llama_recipes_ext import Translator
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.data.tokens.encoders import TextEncoder
from llama_recipes_ext.decoding.decoder import Decoder
from llama_recipes_ext.decoding.paged.cpu_kernel import store_and_attend
from llama_recipes_ext.modeling.attention import Rule
from llama_recipes_ext.modeling.int8 import kernels, product
from llama_recipes_ext.modeling.lean.model import LeanModel
from llama_recipes_ext.modeling.lean.opening import SavedTokenizer, lean_model
from llama_recipes_ext.modeling.lean.steps import FLOAT_STEPS
from tests.decoding.test_search import ENDS, decoded, generated, random_jobs
from tests.support import ROOT, SAMPLE, save_tiny, tiny_model, tiny_tokenizer

PLAIN = {
    "llama": {"attention_bias": True, "mlp_bias": True},
    "mistral": {},
    "qwen2": {"use_sliding_window": False},
    "qwen3": {},
}
GERMAN = [row["de"] for row in SAMPLE[:12]]


def saved(folder, family, **options):
    model = tiny_model(family, **PLAIN[family])
    for weight in model.parameters():
        weight.data += 0.2 * torch.randn_like(weight) * (weight.dim() == 1)  # they start as zeros and ones
    model.save_pretrained(folder, **options)
    tiny_tokenizer().save_pretrained(folder)
    return model


def lean(folder):
    return lean_model(ModelSource.find(folder), torch.float32, FLOAT_STEPS)


def assert_equals_generate(ours, reference):
    jobs = random_jobs(4, longest=14)
    assert decoded(Decoder(ours, ENDS, torch.float32, 2**26, False), jobs, 3) == generated(reference, jobs, 3)


@pytest.mark.parametrize("family", PLAIN)
def test_a_lean_model_equals_generate(tmp_path, family):
    reference = saved(tmp_path, family, max_shard_size="100KB")
    assert_equals_generate(lean(tmp_path), reference)


@pytest.mark.parametrize(
    ("options", "is_lean"),
    [({}, True), ({"use_rslora": True}, False), ({"use_dora": True}, False), ({"modules_to_save": ["norm"]}, False)],
)
def test_a_plain_adapter_is_merged_as_peft_does_and_any_other_is_left_to_it(tmp_path, options, is_lean):
    saved(tmp_path / "base", "qwen3")
    base = transformers.AutoModelForCausalLM.from_pretrained(tmp_path / "base")
    config = peft.LoraConfig(r=4, target_modules=["k_proj", "down_proj"], init_lora_weights=False, **options)
    adapted = peft.get_peft_model(base, config)
    adapted.save_pretrained(tmp_path / "adapter")
    model = Translator.load(tmp_path / "adapter", device="cpu").backend.decoder.model
    assert isinstance(model, LeanModel) == is_lean
    assert_equals_generate(model, adapted.merge_and_unload())


@pytest.mark.parametrize(
    "change",
    [
        {"rope_parameters": {"rope_type": "linear", "factor": 2.0, "rope_theta": 1e4}},
        {"hidden_act": "gelu"},
        {"intermediate_size": 32},
        {"rms_norm_eps": None},
    ],
)
def test_what_a_configuration_leaves_in_doubt_is_left_to_transformers(tmp_path, change):
    saved(tmp_path, "llama")
    config = tmp_path / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    assert lean(tmp_path) is None


@pytest.mark.parametrize("kind", ["bytes", "llama"])
def test_a_saved_tokenizer_encodes_as_transformers_does(tmp_path, request, kind):
    if kind == "llama":
        folder = request.getfixturevalue("real_data") / "llama2-tokenizer"
    (transformers.AutoTokenizer.from_pretrained(folder) if kind == "llama" else tiny_tokenizer()).save_pretrained(
        tmp_path
    )
    ours, theirs = (
        TextEncoder(SavedTokenizer(tmp_path)),
        TextEncoder(transformers.AutoTokenizer.from_pretrained(tmp_path)),
    )
    texts = [*GERMAN, " <s> 世界\t🙂"]
    assert (ours.start_ids, ours.end_id, ours.unknown_id) == (theirs.start_ids, theirs.end_id, theirs.unknown_id)
    assert ours.sentences(texts) == theirs.sentences(texts)


def test_a_run_translates_in_the_processors_own_type_without_importing_transformers(trained_run):
    code = (
        "import sys, torch; from llama_recipes_ext import Translator; it = Translator.load(sys.argv[1], device='cpu');"
        "it.translate(['Hallo <b>Welt</b>.'], 'de', 'en');"
        "print(it.backend.decoder.dtype == torch.bfloat16, torch.cpu._is_avx512_bf16_supported(), *sys.modules)"
    )
    environment = {name: value for name, value in os.environ.items() if name != "ATEN_CPU_CAPABILITY"}
    printed = subprocess.check_output([sys.executable, "-c", code, trained_run], env=environment, cwd=ROOT, text=True)
    in_bfloat16, has_bfloat16, *modules = printed.split()
    assert in_bfloat16 == has_bfloat16 and not {"transformers", "peft"} & set(modules)


needs_avx = pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="needs AVX2")


@given(st.integers(1, 9), st.sampled_from([7, 20, 64, 576]), st.integers(1, 70), st.integers(0, 99))
def test_an_8_bit_product_is_close_and_each_row_is_its_own(rows, inputs, outputs, seed):
    torch.manual_seed(seed)
    weight, bias, x = torch.randn(outputs, inputs), torch.randn(outputs), torch.randn(rows, inputs)
    layer = product.Int8Product(weight, bias)
    found = layer(x)
    assert (found - torch.addmm(bias, x, weight.T)).abs().max() < 0.08 * inputs**0.5
    assert found[-1:].equal(layer(x[-1:]))


def test_an_outlier_channel_does_not_round_the_others_away():
    torch.manual_seed(0)
    weight, x = torch.randn(64, 512), torch.randn(8, 512)
    weight[:, 3], x[:, 3] = 0, 100
    step = x.abs().amax(1, keepdim=True) / 127
    exact, plain = x @ weight.T, (x / step).round() * step @ weight.T
    assert (product.Int8Product(weight, None)(x) - exact).norm() < (plain - exact).norm() / 2


def test_a_processor_without_the_instructions_gets_the_same_numbers(monkeypatch):
    torch.manual_seed(0)
    weight, x = torch.randn(40, 64), torch.cat([torch.randn(3, 64), torch.zeros(1, 64)])
    expected = product.Int8Product(weight, None)(x)
    in_floats = kernels.IN_FLOATS._replace(largest_weight=kernels.best_kernel().largest_weight)
    monkeypatch.setattr(product, "best_kernel", lambda: in_floats)
    torch.testing.assert_close(product.Int8Product(weight, None)(x), expected)


@pytest.mark.parametrize("kernel", [kernels.best_kernel(), pytest.param(kernels.WITH_AVX2, marks=needs_avx)])
@given(st.integers(1, 40), st.sampled_from([1, 7, 20, 64, 576]), st.integers(1, 70))
def test_a_kernel_gives_the_product_of_its_integers(kernel, rows, inputs, outputs):
    torch.manual_seed(rows)
    x, scales = torch.randint(1, 256, (rows, inputs), dtype=torch.uint8), torch.rand(outputs)
    weight = torch.randint(-kernel.largest_weight, kernel.largest_weight + 1, (outputs, inputs), dtype=torch.int8)
    for each in (kernel, kernels.IN_FLOATS):
        found = each.multiply(x, each.pack(weight), scales, torch.zeros(outputs, dtype=torch.int64))
        torch.testing.assert_close(found, (x.long() - 128) @ weight.long().T * scales)


@needs_avx
def test_the_largest_numbers_do_not_overflow_without_vnni():
    code = """
import torch
from llama_recipes_ext.modeling.int8 import kernels, product
x = torch.zeros(2, 64)
x[:, 0] = torch.tensor([1, -1])  # mixing makes every channel as large as can be
print(kernels.best_kernel() is kernels.WITH_AVX2, *product.Int8Product(x, None)(x).flatten().tolist())
"""
    environment = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, cwd=ROOT, text=True)
    is_chosen, *products = printed.split()
    assert is_chosen == "True" and list(map(float, products)) == pytest.approx([1, -1, -1, 1])


def test_attention_over_pages_equals_softmax():
    torch.manual_seed(0)
    heads, key_heads, beams, width = 22, 11, 3, 16
    counts, table = torch.tensor([70, 33], dtype=torch.int32), torch.randperm(160, dtype=torch.int32).view(2, 80)
    visible = (torch.rand(2, beams, 80) < 0.3) & (torch.arange(80) < counts[:, None, None])
    visible[:, :, :beams] = torch.eye(beams, dtype=torch.bool)
    cache = torch.randn(160, 2, key_heads, width).bfloat16()
    qkv = torch.randn(2, beams, heads + 2 * key_heads, width).bfloat16().float().transpose(1, 2)
    query, key, value = qkv.split([heads, key_heads, key_heads], 1)
    written, stored = table[:, :beams].contiguous(), cache.float()
    stored[written] = torch.stack([key, value], 1).permute(0, 3, 1, 2, 4)
    keys, values = stored[table].repeat_interleave(2, 3).unbind(2)
    scores = torch.einsum("shbw,snhw->shbn", query, keys).masked_fill(~visible[:, None], -torch.inf)
    expected = torch.einsum("shbn,snhw->sbhw", (scores * 0.3).softmax(-1), values)
    output = store_and_attend(cache, query, key, value, written, counts, table, visible, Rule(0.3, None, None))
    torch.testing.assert_close(output, expected, atol=1e-4, rtol=1e-4)


def test_8_bits_give_nearly_the_scores_of_float32_and_obey_constraints(trained_run):
    exact, small = (Translator.load(trained_run, device="cpu", quantization=bits) for bits in (None, "8bit"))
    expected, found = (each.translations(GERMAN, "de", "en", guard=False, max_new_tokens=6) for each in (exact, small))
    assert isinstance(small.backend.decoder.model.lm_head, product.Int8Product)
    assert np.abs([a.score - b.score for a, b in zip(expected, found, strict=True)]).mean() < 0.03
    assert "%(name)s" in small.translate(["Hallo %(name)s, wie geht es?"], "de", "en")[0]


@pytest.mark.parametrize("family", ["gemma2", "gpt_neox"])
def test_other_families_take_8_bits_too(tmp_path, family):
    exact, small = (
        Translator.load(save_tiny(tmp_path, family), device="cpu", quantization=bits) for bits in (None, "8bit")
    )
    expected, found = (each.translate(GERMAN, "de", "en", beam_size=1, max_new_tokens=1) for each in (exact, small))
    assert not any(type(module) is torch.nn.Linear for module in small.backend.decoder.model.modules())
    assert sum(a == b for a, b in zip(expected, found, strict=True)) >= 9
