"""A Llama-like layer in nine kernels: projections that share an input are one product, and residuals join theirs."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from llama_recipes_ext.modeling.attention import Plan, Rule
from llama_recipes_ext.modeling.fused.kernels import gated, rotate

_FAMILIES = ("llama", "mistral", "qwen2", "qwen3")


def fuse_layers(model: Any) -> None:
    """Other families, quantised weights and adapters that are not merged keep their own layers."""
    config = model.config
    if config.model_type not in _FAMILIES or config.hidden_act != "silu":
        return
    layers = model.get_decoder().layers
    if all(type(module) is nn.Linear for name, module in layers.named_modules() if name.endswith("_proj")):
        for layer in layers:
            layer.forward = _FusedLayer(layer, getattr(config, "sliding_window", None))


class _FusedLayer:
    def __init__(self, layer: Any, window: int | None) -> None:
        self.attention, self.down = layer.self_attn, layer.mlp.down_proj
        self.first_norm, self.second_norm = layer.input_layernorm, layer.post_attention_layernorm
        self.qkv = _joined(self.attention.q_proj, self.attention.k_proj, self.attention.v_proj)
        self.gate_and_up = _joined(layer.mlp.gate_proj, layer.mlp.up_proj)
        self.heads = self.attention.config.num_attention_heads
        self.key_heads = self.attention.config.num_key_value_heads
        self.rule = Rule(self.attention.scaling, getattr(self.attention, "sliding_window", window), None)

    def __call__(self, hidden: Tensor, *, position_embeddings: tuple[Tensor, Tensor], plan: Plan, **_: Any) -> Tensor:
        """Overwrites `hidden`, [batch, tokens, hidden]."""
        rows = hidden.view(-1, hidden.shape[2])
        cos, sin = (each.flatten(0, 1) for each in position_embeddings)
        qkv = self._rotated(functional.linear(_normed(self.first_norm, rows), *self.qkv), cos, sin)
        by_head = qkv.unflatten(0, hidden.shape[:2]).transpose(1, 2)
        query, key, value = by_head.split([self.heads, self.key_heads, self.key_heads], dim=1)
        attended = plan.attend(self.attention, query, key, value, self.rule)
        _add_product(rows, attended.reshape(len(rows), -1), self.attention.o_proj)
        _add_product(rows, gated(functional.linear(_normed(self.second_norm, rows), *self.gate_and_up)), self.down)
        return hidden

    def _rotated(self, qkv: Tensor, cos: Tensor, sin: Tensor) -> Tensor:
        qkv = qkv.view(len(qkv), self.heads + 2 * self.key_heads, -1)
        query_and_key = qkv[:, : -self.key_heads]
        if hasattr(self.attention, "q_norm"):
            query, key = query_and_key.split([self.heads, self.key_heads], dim=1)
            query.copy_(_normed(self.attention.q_norm, query))
            key.copy_(_normed(self.attention.k_norm, key))
        rotate(query_and_key, cos, sin)
        return qkv


def _joined(*linears: Any) -> tuple[Tensor, Tensor | None]:
    """The modules' weights become views of the joined one, so it takes no more memory."""
    weight = torch.cat([linear.weight.data for linear in linears])
    for linear, part in zip(linears, weight.split([linear.out_features for linear in linears]), strict=True):
        linear.weight.data = part
    return weight, None if linears[0].bias is None else torch.cat([linear.bias.data for linear in linears])


def _normed(norm: Any, x: Tensor) -> Tensor:
    return functional.rms_norm(x, x.shape[-1:], norm.weight, norm.variance_epsilon)


def _add_product(rows: Tensor, x: Tensor, linear: Any) -> None:
    rows.addmm_(x, linear.weight.T)
    if linear.bias is not None:
        rows += linear.bias
