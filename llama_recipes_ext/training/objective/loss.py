"""CE + alpha * KL, summed over target tokens, with the output head folded in.

Each chunk of rows is projected, scored and differentiated in one go, so no logits outlive their chunk.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from llama_recipes_ext.modeling.head import Head, rows_at_once
from llama_recipes_ext.modeling.kernels import linear


class Losses(NamedTuple):
    loss: Tensor
    ce: Tensor
    kl: Tensor


class ChunkTerms(NamedTuple):
    ce: Tensor
    kl: Tensor
    gradient: Tensor  # of the loss, by the logits


Terms = Callable[[Tensor, Tensor, Tensor, float | None], ChunkTerms]


def terms(logits: Tensor, labels: Tensor, alpha: Tensor, softcap: float | None) -> ChunkTerms:
    """CE, KL(source || copy) and the gradient of CE + alpha * KL, for float32 logits [views, rows, vocabulary]."""
    log_probs = logits.log_softmax(-1)
    ce = -log_probs[0].gather(1, labels[:, None]).sum()
    gradient = log_probs.exp()
    kl = torch.zeros_like(ce)
    if len(logits) == 2:
        p, q = gradient[0], gradient[1]
        pointwise = log_probs[0].sub_(log_probs[1]).mul_(p)
        row_kl = pointwise.sum(-1, keepdim=True)
        kl = row_kl.sum()
        q.sub_(p).mul_(alpha)
        p.mul_(1 - alpha * row_kl).add_(pointwise.mul_(alpha))
    gradient[0].scatter_add_(1, labels[:, None], gradient.new_full((len(labels), 1), -1.0))
    if softcap:
        gradient.mul_(1 - (logits / softcap).square())
    return ChunkTerms(ce, kl, gradient)


def summed_loss(states: Tensor, head: Head | None, labels: Tensor, alpha: float, chunk_terms: Terms = terms) -> Losses:
    """For hidden states [views, rows, hidden]; or for logits, when there is no head."""
    weight = head.weight if head else None
    # A tensor, so that compiled code is not tied to one value.
    kl_weight = torch.full((), alpha, dtype=torch.float32, device=states.device)
    return Losses(*_FusedLoss.apply(states, weight, head, labels, kl_weight, chunk_terms))


class _FusedLoss(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor | None, head: Head | None, labels: Tensor, alpha: Tensor, score: Terms
    ) -> tuple[Tensor, Tensor, Tensor]:
        for_states = torch.empty_like(states) if states.requires_grad else None
        trains_head = weight is not None and weight.requires_grad and states.requires_grad
        for_weight = torch.zeros_like(weight, dtype=torch.float32) if weight is not None and trains_head else None
        ce, kl = torch.zeros(2, device=states.device)
        size = rows_at_once(states.shape[-1] if weight is None else len(weight), states.device) // len(states)
        for rows in (slice(start, start + size) for start in range(0, len(labels), size)):
            chunk = states[:, rows].contiguous()
            logits = head.logits(chunk) if head else chunk.float()
            found = score(logits, labels[rows], alpha, head.softcap if head else None)
            ce = ce + found.ce
            kl = kl + found.kl
            if for_states is None:
                continue
            if head and head.scale != 1:
                found.gradient.mul_(head.scale)
            gradient = found.gradient.to(states.dtype if weight is None else weight.dtype)
            for_states[:, rows] = gradient if weight is None else linear(gradient, weight.T)
            if for_weight is not None:
                for_weight += gradient.flatten(0, 1).T @ chunk.flatten(0, 1).to(gradient.dtype)
        ctx.save_for_backward(for_states, for_weight)
        ctx.mark_non_differentiable(ce, kl)
        return ce + alpha * kl, ce, kl

    @staticmethod
    def backward(ctx: Any, scale: Tensor, *_: Tensor) -> tuple[Tensor | None, ...]:
        return *(None if saved is None else saved * scale for saved in ctx.saved_tensors), None, None, None, None
