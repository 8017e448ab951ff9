"""Every causal family of transformers as a tiny model. `python -m tests.families [FAMILY ...]` walks through them.

Each must train a step and translate, or be refused in one line. The walk takes minutes, so pytest takes a few families.
"""

import contextlib
import io
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

import torch
import transformers
from transformers.models.auto import modeling_auto

from llama_recipes_ext import Translator, XConstError
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.workflows.finetune.run import train
from tests.support import SAMPLE, VOCABULARY, metrics, tiny_tokenizer, write_corpus

WITH_VISION = ["mistral3", "qwen3_vl"]
SIZES = {
    64: "hidden_size d_model n_embd dim embedding_size emb_dim word_embed_proj_dim lru_width attention_hidden_size",
    96: "intermediate_size ffn_dim decoder_ffn_dim encoder_ffn_dim d_ff dff n_inner ffn_hidden_size "
    "intermediate_size_mlp",
    32: "moe_intermediate_size shared_expert_intermediate_size shared_intermediate_size expert_ffn_hidden_size "
    "image_size",
    16: "head_dim kv_channels q_lora_rank kv_lora_rank v_head_dim qk_head_dim hidden_size_per_layer_input patch_size",
    9: "sliding_window",
    8: "qk_rope_head_dim qk_nope_head_dim rotary_dim",
    4: "num_attention_heads n_head n_heads num_heads decoder_attention_heads encoder_attention_heads attention_heads "
    "num_key_value_heads num_experts num_local_experts n_routed_experts moe_num_experts",
    2: "num_hidden_layers n_layer n_layers num_layers decoder_layers encoder_layers depth num_experts_per_tok moe_k"
    " num_experts_per_token",
    1: "n_shared_experts n_group topk_group first_k_dense_replace eos_token_id",
    0: "bos_token_id pad_token_id num_kv_shared_layers",
    VOCABULARY: "vocab_size vocab_size_per_layer_input max_position_embeddings n_positions max_seq_len",
}
SMALL = {name: size for size, names in SIZES.items() for name in names.split()}


UNSTATED = ("head_dim", "num_key_value_heads", "num_experts_per_tok", "n_routed_experts", "n_shared_experts")
MAMBA = {"mamba_n_heads": 8, "mamba_d_head": 16, "mamba_d_state": 8, "mamba_chunk_size": 8}
# What a family needs besides, to be a whole model at this size.
SPECIAL = {
    "bamba": MAMBA | {"attn_layer_indices": [1]},
    "granitemoehybrid": MAMBA | {"layer_types": ["mamba", "attention"]},
    "jamba": {"attn_layer_period": 2, "attn_layer_offset": 1},
    "lfm2_moe": {"layer_types": ["conv", "full_attention"]},
    "mamba2": {"num_heads": 8, "state_size": 8, "chunk_size": 8},
    "mimo_v2_flash": {"num_key_value_heads": 2},
    "recurrent_gemma": {"block_types": ["recurrent", "attention"]},
    "xlnet": {"d_head": 16},
}


def shrunk(stated):
    layers = next((stated[name] for name in SIZES[2].split()[:5] if stated.get(name)), None)
    small = {}
    for name, value in stated.items():
        if name == "per_layer_config":
            continue
        if isinstance(value, dict):
            value = shrunk(value)
        elif name in SMALL and (isinstance(value, int) or name in UNSTATED or (value and name.endswith("token_id"))):
            value = SMALL[name]
        elif isinstance(value, list) and len(value) == layers:  # the first kind of layer, and another
            value = [value[0], next((kind for kind in value if kind != value[0]), value[0])]
        small[name] = value
    return small | ({"head_dim": 8} if small.keys() >= {"head_dim", "qk_rope_head_dim"} else {})


def tiny_family(family, **changes):
    kind = transformers.CONFIG_MAPPING[family]
    stated = shrunk(kind().to_dict())
    text = stated.get("text_config") or stated
    text.update({"initializer_range": 0.1} | SPECIAL.get(family, {}) | changes)
    if "is_decoder" in text:
        text.update(is_decoder=True, is_encoder_decoder=False)
    config = kind.from_dict(stated)
    auto = transformers.AutoModelForImageTextToText if family in WITH_VISION else transformers.AutoModelForCausalLM
    with torch.device("meta"):
        assert auto.from_config(config).num_parameters() < 5e7, "it is still large"
    torch.manual_seed(0)
    return auto.from_config(config, attn_implementation="eager").eval()


def walked(model, folder, **options):
    """The first step's figures, after the run has translated. Raises XConstError for a refusal."""
    model.save_pretrained(folder / "model")
    tiny_tokenizer().save_pretrained(folder / "model")
    rows = [{"en": row["en"][:12], "de": row["de"][:12]} for row in SAMPLE[:2]]
    inputs = {"model_name": str(folder / "model"), "data_path": str(write_corpus(folder / "pairs.tsv", rows))}
    brief = {"pairs_per_step": 4, "max_train_step": 1, "run_validation": False, "context_length": 64}
    train(FinetuneSettings(**inputs, **brief, **options, prompt_type="t-dec", output_dir=folder / "run"))
    translator = Translator.load(folder / "run")
    texts = translator.translate(["Ja.", "Nein, danke."], "de", "en", beam_size=2, max_new_tokens=3, guard=False)
    assert len(texts) == 2
    return metrics(folder / "run")[0]


def outcome(family):
    with tempfile.TemporaryDirectory() as folder:
        try:  # what transformers cannot do by itself says nothing about XConST
            model = tiny_family(family)
            model.save_pretrained(folder)
            plain = type(model).from_pretrained(folder)
            plain.generate(torch.tensor([[5, 6, 7]]), max_new_tokens=2, use_cache=True)
        except Exception as error:
            return "not built", f"{type(error).__name__}: {str(error)[:80]!r}"
        try:
            return "works", f"ce {walked(model, Path(folder))['ce']:.2f}"
        except XConstError as error:
            return "refused" if "\n" not in str(error) and len(str(error)) < 500 else "FAILED", str(error)[:300]
        except Exception:
            return "FAILED", traceback.format_exc(-2)[-600:]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    counts = Counter()
    for family in sys.argv[1:] or [*modeling_auto.MODEL_FOR_CAUSAL_LM_MAPPING_NAMES, *WITH_VISION]:
        with contextlib.redirect_stderr(io.StringIO()):
            verdict, detail = outcome(family)
        counts[verdict] += 1
        print(f"{family:<28}{verdict:<11}{detail}", flush=True)
    print(dict(counts))
    sys.exit(counts["FAILED"] > 0)
