"""Families beyond those that every test takes. `python -m tests.families` walks through all that transformers has."""

import copy

import pytest
import torch
import transformers

from llama_recipes_ext import Translator, XConstError
from llama_recipes_ext.modeling import attention
from llama_recipes_ext.training.objective.causal import XConstObjective
from tests.decoding.test_search import decoded, decoder_for, generated, random_jobs
from tests.families import tiny_family, walked
from tests.support import DEVICES, FAMILIES, refusal, tiny_tokenizer, weights
from tests.training.test_objective import distance, gradient, plain_loss, random_pairs

PACKED = [*(name for name in attention.FAST_MODEL_TYPES if name not in FAMILIES), "gemma4", "mistral3"]
# So that leaving one of them out would show.
UNUSUAL = {
    "granite": {"logits_scaling": 3.0, "attention_multiplier": 0.4},
    "gemma4_text": {
        "num_hidden_layers": 4,
        "layer_types": ["sliding_attention", "full_attention"] * 2,
        "num_kv_shared_layers": 2,
    },
    "gemma4": {"final_logit_softcapping": 2.0},
    "phi3": {"sliding_window": 9},
    "mixtral": {"sliding_window": 9},
}


def tiny(family, device):
    return tiny_family(family, tie_word_embeddings=False, **UNUSUAL.get(family, {})).to(device)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", PACKED)
def test_packed_loss_and_gradients_equal_the_plain_equations(family, device):
    reference, pairs = tiny(family, device), random_pairs(2)
    loss = plain_loss(reference, pairs, 0.7)[0]
    expected = gradient(reference, loss)
    for dtype, tolerance in [(torch.float32, 5e-5), (torch.bfloat16, 0.3)][: 2 if device == "cuda" else 1]:
        objective = XConstObjective(copy.deepcopy(reference), 0.7, dtype)
        ours = objective(objective.batch(pairs)).loss
        assert objective.packs and ours.item() == pytest.approx(loss.item(), rel=tolerance / 10)
        assert distance(gradient(objective, ours), expected) < tolerance


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", PACKED)
def test_search_equals_generate(family, device):
    model, jobs = tiny(family, device), random_jobs(3)
    decoder = decoder_for(model)
    assert decoder.fast != family.startswith("gemma4")
    assert decoded(decoder, jobs, 3) == generated(model, jobs, 3)


@pytest.mark.parametrize("family", ["gemma4", "mistral3"])
def test_a_model_with_a_vision_tower_adapts_its_language_model_and_translates(family, tmp_path):
    assert 0 < walked(tiny_family(family), tmp_path, use_peft=True)["ce"] < 20
    assert all("language_model" in name for name in weights(tmp_path / "run"))


@pytest.mark.parametrize("family", ["gemma3n_text", "modernbert-decoder"])
def test_a_family_with_unusual_layers_trains_and_translates(family, tmp_path):
    assert 0 < walked(tiny_family(family), tmp_path)["ce"] < 100


def test_a_family_without_beam_search_is_told_what_to_do(tmp_path):
    with pytest.raises(XConstError, match=r"cannot decode this rwkv model: .* Try --beam_size 1"):
        walked(tiny_family("rwkv"), tmp_path)
    translator = Translator.load(tmp_path / "run")
    assert len(translator.translate(["Ja."], "de", "en", beam_size=1, max_new_tokens=2, guard=False)) == 1


def test_lora_on_experts_that_peft_cannot_adapt_is_refused(tmp_path):
    with pytest.raises(XConstError, match=r"peft cannot adapt down_proj of .* Give other --lora_config.target_modules"):
        walked(tiny_family("qwen2_moe"), tmp_path, use_peft=True)


def test_a_model_that_writes_no_text_is_refused_in_one_line(tmp_path, capsys):
    transformers.ViTConfig().save_pretrained(tmp_path)
    tiny_tokenizer().save_pretrained(tmp_path)
    (tmp_path / "in.txt").write_text("Ja.\n")
    error = refusal(capsys, "translate", model=tmp_path, src="de", tgt="en", input=tmp_path / "in.txt")
    assert error.splitlines()[-1].endswith("is a vit model, which does not write text from text.")
