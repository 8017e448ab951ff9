"""The output head, applied to a few rows at a time so that logits never fill the memory."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from llama_recipes_ext.modeling.kernels import linear
from llama_recipes_ext.modeling.products import Product

_LOGITS_AT_ONCE = {"cpu": 2**23, "cuda": 2**26}


@dataclass(frozen=True)
class Head:
    weight: Tensor  # [vocabulary, hidden]
    softcap: float | None
    product: Product | None = None  # which then holds the real weight
    scale: float = 1

    @classmethod
    def of(cls, model: Any, dtype: torch.dtype) -> "Head":
        weight = model.lm_head.weight
        product = model.lm_head if isinstance(model.lm_head, Product) else None
        config = model.config.get_text_config()
        softcap = getattr(config, "final_logit_softcapping", None)
        scale = getattr(config, "logit_scale", 1) / getattr(config, "logits_scaling", 1)  # Cohere's, and Granite's
        return cls(weight if weight.dtype == dtype else weight.to(dtype), softcap, product, scale)

    def logits(self, hidden: Tensor) -> Tensor:
        logits = (self.product(hidden) if self.product else linear(hidden.to(self.weight.dtype), self.weight)).float()
        if self.scale != 1:
            logits *= self.scale
        return logits.div_(self.softcap).tanh_().mul_(self.softcap) if self.softcap else logits


def rows_at_once(vocabulary: int, device: torch.device) -> int:
    return max(_LOGITS_AT_ONCE[device.type] // vocabulary, 64)
