"""The same objective on an encoder-decoder model, where it is CrossConST: the copy view encodes y instead of x."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor

from llama_recipes_ext.data.tokens.encoders import EncodedPair
from llama_recipes_ext.modeling import attention, m2m100
from llama_recipes_ext.modeling.head import Head
from llama_recipes_ext.modeling.m2m100 import Side, WholeSequences
from llama_recipes_ext.training.batching.batch import PackedBatch
from llama_recipes_ext.training.objective.causal import XConstObjective
from llama_recipes_ext.training.objective.dropout import sequence_keys

_LEAST_FILL = 0.7  # a sentence joins a block if it is at least this long, against the block's longest


class Opening(NamedTuple):
    """The tokens that open every target without being predicted: one, its language, or none."""

    forced: int = 0
    replaces_start: bool = False


@dataclass(frozen=True, kw_only=True)
class Seq2SeqBatch(PackedBatch):
    """The inherited tensors are the decoder's."""

    source: Side
    source_keys: Tensor


class CrossConstObjective(XConstObjective):
    """For M2M100's architecture. `forced` is an `Opening`'s."""

    def __init__(self, model: Any, alpha: float, dtype: torch.dtype = torch.float32, forced: int = 0) -> None:
        super().__init__(model, alpha, dtype)
        self.forced = forced
        m2m100.use_planned_layers(self.language_model)

    def target_tokens(self, pairs: Sequence[EncodedPair]) -> int:
        return super().target_tokens(pairs) - self.forced * len(pairs)

    def batch(self, pairs: Sequence[EncodedPair], dropout_seed: int = 0) -> Seq2SeqBatch:
        start, device = self.model.config.decoder_start_token_id, next(self.parameters()).device
        sources, targets = both_views(pairs, [start], self.alpha > 0)
        blocks = _like_lengths([max(map(len, both)) for both in zip(sources, targets, strict=True)])
        source, target = Side(sources, blocks, device), Side(targets, blocks, device)
        texts = [[dropout_seed, *ids, *more] for ids, more in zip(sources, targets, strict=True)]
        return Seq2SeqBatch(
            tokens=target.tokens,
            positions=target.positions,
            plan=WholeSequences(source, target),
            dropout_keys=torch.tensor(sequence_keys(texts, target.lengths), device=device),
            target_rows=(target.positions[0] >= self.forced).nonzero().view(len(sources) // len(pairs), -1),
            labels=torch.tensor([token for pair in pairs for token in pair.target_ids[self.forced :]], device=device),
            source=source,
            source_keys=torch.tensor(sequence_keys(texts, source.lengths), device=device),
        )

    def target_states(self, batch: PackedBatch) -> tuple[Tensor, Head]:
        assert isinstance(batch, Seq2SeqBatch) and batch.plan
        model, source = self.language_model, batch.source
        encoder, decoder = model.get_encoder(), model.get_decoder()
        if self.masks:
            self.masks.source_keys = batch.source_keys
        drops = self.masks.at_input if self.masks else {}
        with self.precision(batch.tokens.device), attention.varying_shapes():
            encoded = m2m100.run_stack(encoder, source.tokens, source.positions, batch.plan, drop=drops.get(encoder))
            states = m2m100.run_stack(decoder, batch.tokens, batch.positions, batch.plan, encoded, drops.get(decoder))
        return states[0][batch.target_rows], Head.of(model, self.dtype)


def both_views(
    pairs: Sequence[EncodedPair], start: list[int], with_copy: bool
) -> tuple[list[list[int]], list[list[int]]]:
    """The encoder's inputs and the decoder's: every source view, and then every copy view."""
    sources = [pair.prompt_ids for pair in pairs] + [pair.copy_prompt_ids for pair in pairs if with_copy]
    return sources, [[*start, *pair.target_ids[:-1]] for pair in pairs] * (1 + with_copy)


def _like_lengths(lengths: list[int]) -> list[list[int]]:
    blocks: list[list[int]] = []
    for number in sorted(range(len(lengths)), key=lambda number: -lengths[number]):
        if not blocks or lengths[number] < _LEAST_FILL * lengths[blocks[-1][0]]:
            blocks.append([])
        blocks[-1].append(number)
    return blocks
