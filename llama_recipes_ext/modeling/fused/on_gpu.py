"""Putting fused layers, with Triton's kernels, in the place of a transformers model's own."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from llama_recipes_ext.modeling.attention import Rule
from llama_recipes_ext.modeling.fused.kernels import gated, rotated
from llama_recipes_ext.modeling.fused.layer import FAMILIES, Between, FusedLayer, normed


def fuse_layers(model: Any) -> None:
    """Other families, quantised weights and adapters that are not merged keep their own layers."""
    config = model.config
    if config.model_type not in FAMILIES or config.hidden_act != "silu":
        return
    layers = model.get_decoder().layers
    if all(type(module) is nn.Linear for name, module in layers.named_modules() if name.endswith("_proj")):
        for layer in layers:
            layer.forward = _fused(layer, config)


def _fused(layer: Any, config: Any) -> FusedLayer:
    attention, mlp = layer.self_attn, layer.mlp
    window = getattr(attention, "sliding_window", getattr(config, "sliding_window", None))
    return FusedLayer(
        attention.layer_idx,
        config.num_attention_heads,
        config.num_key_value_heads,
        Rule(attention.scaling, window, None),
        config.rms_norm_eps,
        (layer.input_layernorm.weight, layer.post_attention_layernorm.weight),
        (attention.q_norm.weight, attention.k_norm.weight) if hasattr(attention, "q_norm") else None,
        _Joined(attention.q_proj, attention.k_proj, attention.v_proj),
        _Joined(attention.o_proj),
        _Joined(mlp.gate_proj, mlp.up_proj),
        _Joined(mlp.down_proj),
        Between(normed, rotated, gated),
    )


class _Joined:
    def __init__(self, *linears: Any) -> None:
        """The modules' weights become views of the joined one, so it takes no more memory."""
        self.weight = torch.cat([linear.weight.data for linear in linears])
        self.bias = None if linears[0].bias is None else torch.cat([linear.bias.data for linear in linears])
        for linear, part in zip(linears, self.weight.split([each.out_features for each in linears]), strict=True):
            linear.weight.data = part

    def forward(self, x: Tensor) -> Tensor:
        return functional.linear(x, self.weight, self.bias)

    def add_to(self, rows: Tensor, x: Tensor) -> None:
        rows.addmm_(x, self.weight.T)
        if self.bias is not None:
            rows += self.bias
