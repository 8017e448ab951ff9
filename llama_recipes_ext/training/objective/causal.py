"""The XConST objective as a module around a language model."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from llama_recipes_ext.data.tokens.encoders import EncodedPair
from llama_recipes_ext.modeling import attention
from llama_recipes_ext.modeling.head import Head
from llama_recipes_ext.modeling.packed_attention import plan_kind
from llama_recipes_ext.training.batching.batch import PackedBatch, is_ce_only, make_batch
from llama_recipes_ext.training.objective import loss
from llama_recipes_ext.training.objective.dropout import DropoutMasks
from llama_recipes_ext.training.objective.loss import Losses


class XConstObjective(nn.Module):
    """CE(source view) + alpha * KL(source view || copy view), with gradients through both views.

    FSDP wraps this module rather than the model, because the loss reads the head's weight directly.
    """

    def __init__(self, model: Any, alpha: float, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.model, self.alpha, self.dtype = model, alpha, dtype
        self.masks: DropoutMasks | None = None
        self.terms: loss.Terms = loss.terms
        self.packs = attention.has_fast_path(model.config)
        if self.packs:
            attention.use_planned_attention(self.language_model)

    @property
    def language_model(self) -> Any:
        """The transformers model, with any adapters inside it."""
        return self.model.get_base_model() if hasattr(self.model, "get_base_model") else self.model

    def has_copy_view(self, pair: EncodedPair) -> bool:
        return self.alpha > 0 and not is_ce_only(pair)

    def target_tokens(self, pairs: Sequence[EncodedPair]) -> int:
        return sum(len(pair.target_ids) for pair in pairs)

    def batch(self, pairs: Sequence[EncodedPair], dropout_seed: int = 0) -> PackedBatch:
        """Of translation pairs or of other texts, never both."""
        device = next(self.parameters()).device
        kind = plan_kind(self.model.config, device, self.dtype) if self.packs else None
        return make_batch(pairs, self.has_copy_view(pairs[0]), kind, device, dropout_seed)

    def forward(self, batch: PackedBatch) -> Losses:
        """Means over the batch's target tokens."""
        if self.masks:
            self.masks.keys = batch.dropout_keys if torch.is_grad_enabled() else None
        sums = loss.summed_loss(*self.target_states(batch), batch.labels, self.alpha * batch.kl_scale, self.terms)
        return Losses(**{name: total / len(batch.labels) for name, total in sums._asdict().items()})

    def target_states(self, batch: PackedBatch) -> tuple[Tensor, Head | None]:
        """Hidden states [views, target tokens, hidden] and their head; or logits, without the fast path."""
        model = self.language_model
        with self.precision(batch.tokens.device):
            if batch.plan is None:
                mask = torch.ones_like(batch.tokens)
                logits = model(input_ids=batch.tokens, attention_mask=mask, use_cache=False).logits
                return logits.flatten(0, 1)[batch.target_rows], None
            states = attention.hidden_states(model, batch.tokens, batch.positions, batch.plan)
        return states[0][batch.target_rows], Head.of(model, self.dtype)

    def precision(self, device: torch.device) -> torch.autocast:
        mixed = self.dtype != torch.float32
        return torch.autocast(device.type, self.dtype if mixed else None, enabled=mixed)
