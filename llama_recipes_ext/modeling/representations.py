"""A prompt as one vector: the last layer's output at its last token."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from tqdm import tqdm

from llama_recipes_ext.modeling import attention
from llama_recipes_ext.modeling.lean.model import LeanModel
from llama_recipes_ext.modeling.packed_attention import plan_kind
from llama_recipes_ext.modeling.packing import pack

Prompts = Sequence[Sequence[int]]
BATCH_TOKENS = {"cpu": 2048, "cuda": 8192}


@torch.no_grad()
def last_token_states(model: Any, prompts: Prompts, dtype: torch.dtype) -> Tensor:
    """[prompts, hidden] in float32. For an encoder-decoder model, it is the encoder's last layer."""
    fast = attention.has_fast_path(model.config)
    if fast and not isinstance(model, LeanModel):
        attention.use_planned_attention(model)
    order = sorted(range(len(prompts)), key=lambda index: -len(prompts[index]))
    states = []
    with tqdm(total=len(prompts), desc="representing", unit="prompt", leave=False, disable=None) as progress:
        for batch in _batches([prompts[index] for index in order], BATCH_TOKENS[model.device.type]):
            states.append((_packed(model, batch, dtype) if fast else _padded(model, batch)).float().cpu())
            progress.update(len(batch))
    return torch.cat(states)[torch.tensor(order).argsort()]


def _batches(longest_first: Prompts, tokens: int) -> Iterator[Prompts]:
    start = 0
    while start < len(longest_first):
        size = max(tokens // len(longest_first[start]), 1)
        yield longest_first[start : start + size]
        start += size


def _packed(model: Any, prompts: Prompts, dtype: torch.dtype) -> Tensor:
    packing = pack(prompts)
    plan = plan_kind(model.config, model.device, dtype)(packing, model.device)
    tokens, positions = (torch.tensor([row], device=model.device) for row in (packing.tokens, packing.positions))
    return attention.hidden_states(model, tokens, positions, plan)[0, [rows[-1] for rows in packing.rows]]


def _padded(model: Any, prompts: Prompts) -> Tensor:
    lengths = torch.tensor([len(prompt) for prompt in prompts], device=model.device)
    tokens = pad_sequence([torch.tensor(prompt) for prompt in prompts], batch_first=True).to(model.device)
    mask = torch.arange(tokens.shape[1], device=model.device) < lengths[:, None]
    stack = model.get_encoder() if model.config.is_encoder_decoder else model.base_model
    return stack(input_ids=tokens, attention_mask=mask.long()).last_hidden_state[range(len(prompts)), lengths - 1]
