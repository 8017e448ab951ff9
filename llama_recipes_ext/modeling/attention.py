"""The one attention function that transformers calls. The plan passed with each forward pass does the work."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Protocol

import torch
from torch import Tensor, nn
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

NAME = "xconst"
MIXTURES_OF_EXPERTS = ("mixtral", "qwen3_moe")
# Their layers differ in width and share keys, which our cache does not hold. So they pack, and decode with `generate`.
PACKED_ONLY = ("gemma4_text",)
FAST_MODEL_TYPES = (
    *("llama", "mistral", "ministral", "ministral3", "qwen2", "qwen3", "gemma", "gemma2", "gemma3_text"),
    *("apertus", "cohere", "cohere2", "exaone4", "glm4", "granite", "olmo2", "olmo3", "phi3", "smollm3"),
    *MIXTURES_OF_EXPERTS,
    *PACKED_ONLY,
)
_BESIDE_A_VISION_TOWER = ("gemma3", "gemma4", "mistral3")
FAST_ENCODER_DECODER = "m2m_100"  # also NLLB's architecture, and that of models trained from scratch


@dataclass(frozen=True)
class Rule:
    """How one layer turns queries and keys into weights."""

    scale: float
    window: int | None
    softcap: float | None


class Plan(Protocol):
    def attend(self, layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, rule: Rule) -> Tensor:
        """[batch, heads, tokens, width] each, to [batch, tokens, heads, width]."""


def has_fast_path(config: Any) -> bool:
    config = config.get_text_config() if config.model_type in _BESIDE_A_VISION_TOWER else config
    rope = str(getattr(config, "rope_parameters", ""))
    # These rope variants change with the longest sequence of a batch, so packing would alter the result.
    length_dependent = "'dynamic'" in rope or "'longrope'" in rope
    bidirectional = getattr(config, "use_bidirectional_attention", False) not in (False, None, "vision")
    return config.model_type in FAST_MODEL_TYPES and not length_dependent and not bidirectional


def trains_packed(config: Any) -> bool:
    return has_fast_path(config) or config.model_type == FAST_ENCODER_DECODER


def has_fast_search(config: Any) -> bool:
    return trains_packed(config) and config.get_text_config().model_type not in PACKED_ONLY


def layer_configs(config: Any) -> list[Any]:
    """Where layers differ, transformers refuses to give one value for all of them."""
    config = config.get_text_config()
    return list(config.per_layer_config) if getattr(config, "is_heterogeneous", False) else [config]


def head_width(config: Any) -> int:
    """The widest layer's."""
    stated = [getattr(each, name, None) for each in layer_configs(config) for name in ("head_dim", "global_head_dim")]
    text = config.get_text_config()
    return max(filter(None, stated), default=0) or text.hidden_size // text.num_attention_heads


def cache_shape(config: Any) -> tuple[int, int, int]:
    """Layers, heads with keys, and their width."""
    config = config.get_text_config()
    return config.num_hidden_layers, config.num_key_value_heads, head_width(config)


def use_planned_attention(model: Any) -> None:
    from transformers import AttentionInterface

    AttentionInterface.register(NAME, _planned_attention)
    model.get_decoder().set_attn_implementation(NAME)


def varying_shapes() -> AbstractContextManager[object]:
    """Leaves cuDNN's attention out, because it plans anew for every shape."""
    return sdpa_kernel([SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH])


def hidden_states(model: Any, tokens: Tensor, positions: Tensor, plan: Plan) -> Tensor:
    """The last layer's output, [batch, tokens, hidden]."""
    with varying_shapes():
        output = model.get_decoder()(input_ids=tokens, position_ids=positions, use_cache=False, plan=plan)
    return output.last_hidden_state


def attend(query: Tensor, key: Tensor, value: Tensor, bias: Tensor | None, rule: Rule) -> Tensor:
    """Attention with an additive mask, or a causal one when there is none."""
    # On short bfloat16 sequences, the CPU's fused kernel takes several times as long as plain products.
    plain_is_faster = query.is_cpu and query.dtype == torch.bfloat16 and key.shape[2] <= 256
    if rule.softcap is None and not plain_is_faster:
        return scaled_dot_product_attention(query, key, value, bias, is_causal=bias is None, scale=rule.scale)
    scores = query @ key.mT * rule.scale
    if rule.softcap:
        scores = torch.tanh(scores / rule.softcap) * rule.softcap
    scores += scores.new_full(scores.shape[-2:], -torch.inf).triu(1) if bias is None else bias
    return scores.softmax(-1, dtype=torch.float32).to(value.dtype) @ value


def as_bias(visible: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, torch.finfo(dtype).min / 2)


def _planned_attention(
    layer: nn.Module, query: Tensor, key: Tensor, value: Tensor, mask: None, *, plan: Plan, scaling: float, **rest: Any
) -> tuple[Tensor, None]:
    rule = Rule(scaling, rest.get("sliding_window"), rest.get("softcap"))
    # Under autocast the rotary embedding leaves queries and keys in float32.
    return plan.attend(layer, query.to(value.dtype), key.to(value.dtype), value, rule), None
