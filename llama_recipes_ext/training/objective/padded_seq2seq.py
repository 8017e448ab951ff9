"""CrossConST through a model's own forward pass, for encoder-decoder families without the fast path."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from llama_recipes_ext.data.tokens.encoders import EncodedPair
from llama_recipes_ext.training.batching.batch import PackedBatch
from llama_recipes_ext.training.objective.causal import XConstObjective
from llama_recipes_ext.training.objective.dropout import sequence_keys
from llama_recipes_ext.training.objective.seq2seq import Opening, both_views


@dataclass(frozen=True, kw_only=True)
class PaddedBatch(PackedBatch):
    """The inherited tensors are the decoder's. Each has a line for each view of each pair."""

    source: Tensor
    source_mask: Tensor
    source_keys: Tensor


class PaddedCrossConstObjective(XConstObjective):
    def __init__(self, model: Any, alpha: float, dtype: torch.dtype, opening: Opening) -> None:
        super().__init__(model, alpha, dtype)
        self.opening = opening

    def target_tokens(self, pairs: Sequence[EncodedPair]) -> int:
        return super().target_tokens(pairs) - self.opening.forced * len(pairs)

    def batch(self, pairs: Sequence[EncodedPair], dropout_seed: int = 0) -> PaddedBatch:
        device, forced = next(self.parameters()).device, self.opening.forced
        start = [] if self.opening.replaces_start else [self.model.config.decoder_start_token_id]
        sources, targets = both_views(pairs, start, self.alpha > 0)
        texts = [[dropout_seed, *ids, *more] for ids, more in zip(sources, targets, strict=True)]
        (source, source_mask), (target, real) = _padded(sources, device), _padded(targets, device)
        positions = torch.arange(target.shape[1], device=device)[None]
        predicts = real & (positions >= len(start) + forced - 1)
        keys = [sequence_keys(texts, np.full(len(texts), side.shape[1])) for side in (source, target)]
        return PaddedBatch(
            tokens=target,
            positions=positions,
            plan=None,
            dropout_keys=torch.tensor(keys[1], device=device),
            target_rows=predicts.flatten().nonzero().view(len(sources) // len(pairs), -1),
            labels=torch.tensor([token for pair in pairs for token in pair.target_ids[forced:]], device=device),
            source=source,
            source_mask=source_mask,
            source_keys=torch.tensor(keys[0], device=device),
        )

    def target_states(self, batch: PackedBatch) -> tuple[Tensor, None]:
        assert isinstance(batch, PaddedBatch)
        if self.masks:
            self.masks.source_keys = batch.source_keys
        inputs = {"input_ids": batch.source, "attention_mask": batch.source_mask, "decoder_input_ids": batch.tokens}
        with self.precision(batch.tokens.device):
            logits = self.language_model(**inputs, use_cache=False).logits
        return logits.flatten(0, 1)[batch.target_rows], None


def _padded(sequences: list[list[int]], device: torch.device) -> tuple[Tensor, Tensor]:
    """The tokens, and which of them are real."""
    tokens = pad_sequence([torch.tensor(ids) for ids in sequences], batch_first=True, padding_value=-1).to(device)
    return tokens.clamp(min=0), tokens >= 0
