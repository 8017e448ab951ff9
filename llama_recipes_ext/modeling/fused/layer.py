"""A Llama-like layer in few kernels: projections that share an input are one product, and residuals join theirs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor
from torch.nn import functional

from llama_recipes_ext.modeling.attention import Plan, Rule

FAMILIES = ("llama", "mistral", "qwen2", "qwen3")


class Projection(Protocol):
    def forward(self, x: Tensor) -> Tensor: ...

    def add_to(self, rows: Tensor, x: Tensor) -> None: ...


class Between(NamedTuple):
    """What lies between the products."""

    normed: Callable[[Tensor, Tensor, float], Tensor]  # with a gain and an epsilon
    rotated: Callable[[Tensor, Tensor, Tensor], Tensor]  # [tokens, heads, width], by cosines and sines
    gated: Callable[[Tensor], Tensor]


def normed(x: Tensor, gain: Tensor, epsilon: float) -> Tensor:
    return functional.rms_norm(x, gain.shape, gain, epsilon)


@dataclass(frozen=True)
class FusedLayer:
    layer_idx: int
    heads: int
    key_heads: int
    rule: Rule
    epsilon: float
    norms: tuple[Tensor, Tensor]  # before attention, and after it
    head_norms: tuple[Tensor, Tensor] | None  # of queries and keys
    qkv: Projection
    out: Projection
    gate_and_up: Projection
    down: Projection
    between: Between

    def __call__(self, hidden: Tensor, *, position_embeddings: tuple[Tensor, Tensor], plan: Plan, **_: Any) -> Tensor:
        """Overwrites `hidden`, [batch, tokens, hidden]."""
        rows = hidden.view(-1, hidden.shape[2])
        qkv = self.qkv.forward(self._normed(rows, self.norms[0])).view(len(rows), self.heads + 2 * self.key_heads, -1)
        query_and_key, value = qkv.split_with_sizes([self.heads + self.key_heads, self.key_heads], 1)
        if self.head_norms:
            parts = query_and_key.split_with_sizes([self.heads, self.key_heads], 1)
            query_and_key = torch.cat(list(map(self._normed, parts, self.head_norms)), dim=1)
        query_and_key = self.between.rotated(query_and_key, *position_embeddings)
        by_head = (*hidden.shape[:2], -1, qkv.shape[2])
        query, key = query_and_key.view(by_head).transpose(1, 2).split_with_sizes([self.heads, self.key_heads], 1)
        attended = plan.attend(self, query, key, value.view(by_head).transpose(1, 2), self.rule)  # type: ignore[arg-type]
        self.out.add_to(rows, attended.reshape(len(rows), -1))
        self.down.add_to(rows, self.between.gated(self.gate_and_up.forward(self._normed(rows, self.norms[1]))))
        return hidden

    def _normed(self, x: Tensor, weight: Tensor) -> Tensor:
        return self.between.normed(x, weight, self.epsilon)
