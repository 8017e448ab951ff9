"""The decoder and its head, with as much of a transformers model's interface as the search uses."""

from types import SimpleNamespace
from typing import Any, Self

import torch
from torch import Tensor

from llama_recipes_ext.modeling.attention import Plan, Rule
from llama_recipes_ext.modeling.fused.layer import FusedLayer
from llama_recipes_ext.modeling.lean.config import LeanConfig
from llama_recipes_ext.modeling.lean.steps import Steps
from llama_recipes_ext.modeling.lean.weights import Weights
from llama_recipes_ext.modeling.products import Product

_EMBEDDINGS, _HEAD = "model.embed_tokens.weight", "lm_head.weight"


class LeanModel:
    device = torch.device("cpu")

    def __init__(self, config: LeanConfig, weights: Weights, dtype: torch.dtype, steps: Steps) -> None:
        self.config, self.generation_config, self.dtype = config, config, dtype
        self._weights, self.steps = weights, steps
        table = (config.vocab_size, config.hidden_size)
        is_tied = config.tie_word_embeddings and _HEAD not in weights
        self.lm_head = steps.product(weights.mapped(_EMBEDDINGS if is_tied else _HEAD, *table), None, dtype)
        self.layers = [self._layer(index) for index in range(config.num_hidden_layers)]
        self.norm = self._gain("model.norm", config.hidden_size)
        self.embeddings = weights.mapped(_EMBEDDINGS, *table)
        self._frequencies = 1 / config.rope_theta ** (torch.arange(0, config.head_dim, 2).float() / config.head_dim)
        weights.check_all_merged()

    def get_decoder(self) -> Self:
        return self

    def __call__(self, input_ids: Tensor, position_ids: Tensor, plan: Plan, **_: Any) -> Any:
        hidden = self.embeddings[input_ids].to(self.dtype)
        angles = position_ids.reshape(-1, 1, 1, 1) * self._frequencies
        cos, sin = angles.cos().to(self.dtype), angles.sin().to(self.dtype)
        rotation = (cos, torch.cat([-sin, sin], dim=2))
        for layer in self.layers:
            layer(hidden, position_embeddings=rotation, plan=plan)
        states = self.steps.between.normed(hidden, self.norm, self.config.rms_norm_eps)
        return SimpleNamespace(last_hidden_state=states)

    def _layer(self, index: int) -> FusedLayer:
        def product(inputs: int, group: str, **outputs: int) -> Product:
            named = {f"{layer}.{group}.{name}_proj": size for name, size in outputs.items()}
            return self.steps.product(*self._weights.joined(named, inputs), self.dtype)

        config, layer = self.config, f"model.layers.{index}"
        hidden, inner, width = config.hidden_size, config.intermediate_size, config.head_dim
        queries, keys = config.num_attention_heads * width, config.num_key_value_heads * width
        head_norms = None
        if config.model_type == "qwen3":
            head_norms = (
                self._gain(f"{layer}.self_attn.q_norm", width),
                self._gain(f"{layer}.self_attn.k_norm", width),
            )
        return FusedLayer(
            index,
            config.num_attention_heads,
            config.num_key_value_heads,
            Rule(width**-0.5, config.sliding_window, None),
            config.rms_norm_eps,
            (self._gain(f"{layer}.input_layernorm", hidden), self._gain(f"{layer}.post_attention_layernorm", hidden)),
            head_norms,
            product(hidden, "self_attn", q=queries, k=keys, v=keys),
            product(queries, "self_attn", o=hidden),
            product(hidden, "mlp", gate=inner, up=inner),
            product(inner, "mlp", down=hidden),
            self.steps.between,
        )

    def _gain(self, module: str, size: int) -> Tensor:
        return self._weights.mapped(f"{module}.weight", size).to(self.dtype, copy=True)
