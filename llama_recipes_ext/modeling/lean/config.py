"""A model's configuration, where its file states all of it. Any other is left to transformers."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from llama_recipes_ext.modeling.fused.layer import FAMILIES


@dataclass(frozen=True)
class LeanConfig:
    """Under the names that transformers uses."""

    model_type: str
    vocab_size: int
    hidden_size: int
    intermediate_size: int
    num_hidden_layers: int
    num_attention_heads: int
    num_key_value_heads: int
    head_dim: int
    max_position_embeddings: int
    rms_norm_eps: float
    tie_word_embeddings: bool
    rope_theta: float
    sliding_window: int | None
    eos_token_id: Any
    is_encoder_decoder: bool = False

    @classmethod
    def read(cls, folder: Path) -> Self | None:
        stated = json.loads((folder / "config.json").read_bytes())
        if not _is_plain(stated):
            return None
        generation = folder / "generation_config.json"
        ends = (json.loads(generation.read_bytes()) if generation.exists() else stated).get("eos_token_id")
        implied = {"num_key_value_heads": stated["num_attention_heads"]} if stated["model_type"] == "llama" else {}
        if stated["model_type"] != "qwen3":
            implied["head_dim"] = stated["hidden_size"] // stated["num_attention_heads"]
        values = implied | {name: value for name, value in stated.items() if value is not None}
        values |= stated.get("rope_parameters") or {}
        values["sliding_window"] = stated["sliding_window"] if stated["model_type"] == "mistral" else None
        values |= {"eos_token_id": ends, "is_encoder_decoder": False}
        return cls(**{each.name: values[each.name] for each in fields(cls)})

    def get_text_config(self) -> Self:
        return self


def _is_plain(stated: dict[str, Any]) -> bool:
    has_plain_rope = (stated.get("rope_parameters") or {}).get("rope_type", "default") == "default"
    unusual = ("rope_scaling", "use_sliding_window", "quantization_config", "auto_map", "partial_rotary_factor")
    is_known = stated.get("model_type") in FAMILIES and stated.get("hidden_act") == "silu"
    has_one_kind_of_layer = set(stated.get("layer_types") or ()) <= {"full_attention"}
    return is_known and has_plain_rope and has_one_kind_of_layer and not any(map(stated.get, unusual))
