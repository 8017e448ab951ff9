"""Both views of several pairs, as the tensors of one forward pass."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from llama_recipes_ext.data.tokens.encoders import EncodedPair
from llama_recipes_ext.modeling.attention import Plan
from llama_recipes_ext.modeling.packed_attention import PaddedPlan, VarlenPlan
from llama_recipes_ext.modeling.packing import Packing, pack
from llama_recipes_ext.training.objective.dropout import prefix_keys


@dataclass(frozen=True)
class PackedBatch:
    tokens: Tensor  # [1, rows], or [sequences, length] for a model without the fast path
    positions: Tensor  # [1, rows]
    plan: Plan | None
    dropout_keys: Tensor  # [rows]
    target_rows: Tensor  # [views, target tokens]: the rows that predict each target token
    labels: Tensor  # [target tokens]
    kl_scale: float = 1.0  # above 1 in a step with other texts, whose tokens count for CE but not for KL


def is_ce_only(pair: EncodedPair) -> bool:
    """An instruction or a monolingual text."""
    return not pair.copy_prompt_ids


def view_tokens(pair: EncodedPair, with_copy: bool) -> int:
    """The most rows that a pair adds to a batch."""
    return sum(len(prompt) + len(pair.target_ids) - 1 for prompt in _prompts(pair, with_copy))


def make_batch(
    pairs: Sequence[EncodedPair],
    with_copy: bool,
    plan_kind: type[PaddedPlan] | type[VarlenPlan] | None,
    device: torch.device,
    dropout_seed: int = 0,
) -> PackedBatch:
    views = [(prompt, pair.target_ids) for pair in pairs for prompt in _prompts(pair, with_copy)]
    sequences = [prompt + target[:-1] for prompt, target in views]  # the end token predicts nothing
    packing = pack(sequences) if plan_kind else _padded(sequences)
    predicting = [rows[len(prompt) - 1 :] for rows, (prompt, _) in zip(packing.rows, views, strict=True)]
    count = 1 + with_copy
    target_rows = [[row for rows in predicting[view::count] for row in rows] for view in range(count)]
    return PackedBatch(
        tokens=torch.tensor(packing.tokens, device=device).view(1 if plan_kind else len(sequences), -1),
        positions=torch.tensor([packing.positions], device=device),
        plan=plan_kind(packing, device) if plan_kind else None,
        dropout_keys=torch.tensor(prefix_keys(packing, dropout_seed), device=device),
        target_rows=torch.tensor(target_rows, device=device),
        labels=torch.tensor([token for pair in pairs for token in pair.target_ids], device=device),
    )


def _prompts(pair: EncodedPair, with_copy: bool) -> list[list[int]]:
    return [pair.prompt_ids, pair.copy_prompt_ids] if with_copy else [pair.prompt_ids]


def _padded(sequences: list[list[int]]) -> Packing:
    """One sequence a line, padded on the right, where a causal model never looks."""
    length = max(map(len, sequences))
    tokens = [token for sequence in sequences for token in sequence + sequence[-1:] * (length - len(sequence))]
    positions = list(range(length)) * len(sequences)
    parents = [row - 1 if position else -1 for row, position in enumerate(positions)]
    rows = [list(range(line * length, line * length + len(sequence))) for line, sequence in enumerate(sequences)]
    return Packing(tokens, positions, parents, rows)
