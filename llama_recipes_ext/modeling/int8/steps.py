"""The steps of a lean model in 8 bits."""

import numpy as np
import torch
from torch import Tensor

from llama_recipes_ext.modeling.int8 import loops
from llama_recipes_ext.modeling.int8.product import Int8Product
from llama_recipes_ext.modeling.lean.steps import FLOAT_STEPS


def _normed(x: Tensor, gain: Tensor, epsilon: float) -> Tensor:
    rows = np.ascontiguousarray(x.numpy()).reshape(-1, x.shape[-1])
    output = np.empty_like(rows)
    loops.norm(rows, gain.numpy(), epsilon, output)
    return torch.from_numpy(output.reshape(x.shape))


def _gated(both: Tensor) -> Tensor:
    output = np.empty((len(both), both.shape[1] // 2), np.float32)
    loops.gate(both.numpy(), output)
    return torch.from_numpy(output)


INT8_STEPS = FLOAT_STEPS._replace(
    product=Int8Product, between=FLOAT_STEPS.between._replace(normed=_normed, gated=_gated)
)
