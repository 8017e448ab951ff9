"""Dropout that depends on the seed, the step and the text alone.

Ordinary dropout draws in batch order, so its masks would change with micro-batching and the number of ranks.
Here a token's mask is a stretch of one random pool, at a place hashed from the text around the token.
"""

import re
from hashlib import shake_128
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn

from llama_recipes_ext.modeling.packing import Packing

_POOL = 2**22
_PRIME = 2**61 - 1
_READS_SOURCE = re.compile(r"(^|\.)encoder\.|\.encoder_attn\.[kv]_proj|\.EncDecAttention\.[kv]$")


def prefix_keys(packing: Packing, seed: int) -> list[int]:
    keys: list[int] = []
    for parent, token in zip(packing.parents, packing.tokens, strict=True):
        mixed = ((keys[parent] if parent >= 0 else seed) + 1) * 0x9E3779B97F4A7C15 + token
        keys.append(mixed * mixed % _PRIME)
    return keys


def sequence_keys(texts: list[list[int]], lengths: NDArray[Any]) -> NDArray[np.int64]:
    """So many keys for each text, hashed from the whole of it."""
    streams = (shake_128(str(text).encode()).digest(4 * int(size)) for text, size in zip(texts, lengths, strict=True))
    return np.frombuffer(b"".join(streams), "<u4").astype(np.int64)


class DropoutMasks:
    """Drops the input of a model's adapters; or, in an encoder-decoder without any, all that joins the residual stream.

    `keys` holds the current batch's keys, or None to turn dropout off. `source_keys` holds those of the encoder.
    """

    def __init__(self, model: Any, rate: float, seed: int, device: torch.device) -> None:
        self.rate = rate
        self.keys: Tensor | None = None
        self.source_keys: Tensor | None = None
        self.at_input: dict[nn.Module, nn.Module] = {}
        self._generator = torch.Generator().manual_seed(seed)
        adapted = {name: module for name, module in model.named_modules() if isinstance(module, LoraLayer)}
        widest = max(layer.in_features or 0 for layer in adapted.values()) if adapted else model.config.d_model
        self.pool = (torch.rand(_POOL + widest, generator=self._generator) >= rate).to(device, torch.uint8)
        for name, layer in adapted.items():
            layer.lora_dropout["default"] = self._site(name)
        if not adapted:
            self._drop_residuals(model)

    def _drop_residuals(self, model: nn.Module) -> None:
        for name, module in model.named_modules():
            if name.endswith((".out_proj", ".fc2", "Attention.o", ".wo")):
                module.register_forward_hook(self._site(name).on_output)
            elif name.endswith((".encoder", ".decoder")):
                self.at_input[module] = self._site(f"{name}.embed_tokens")

    def _site(self, name: str) -> "_KeyedDropout":
        shift = torch.randint(_POOL, (1,), generator=self._generator).to(self.pool.device)
        return _KeyedDropout(self, shift, bool(_READS_SOURCE.search(name)))


class _KeyedDropout(nn.Module):
    def __init__(self, masks: DropoutMasks, shift: Tensor, reads_source: bool) -> None:
        super().__init__()
        self.masks, self.shift, self.reads_source = masks, shift, reads_source

    def forward(self, x: Tensor) -> Tensor:
        masks, rate, width = self.masks, self.masks.rate, x.shape[-1]
        keys = masks.source_keys if self.reads_source else masks.keys
        if keys is None or masks.keys is None:
            return x
        if keys.numel() * width != x.numel():  # an expert, which sees only some tokens
            return nn.functional.dropout(x, rate)
        kept = masks.pool.unfold(0, width, 1).index_select(0, (keys + self.shift) % _POOL)
        return x * kept.view(x.shape) / (1 - rate)

    def on_output(self, module: nn.Module, inputs: object, output: Tensor) -> Tensor:
        return self(output)
