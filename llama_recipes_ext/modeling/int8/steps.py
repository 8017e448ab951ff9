"""The steps of a lean model in 8 bits."""

import numpy as np
import torch
from torch import Tensor

from llama_recipes_ext.modeling.fused.layer import Between
from llama_recipes_ext.modeling.int8 import loops
from llama_recipes_ext.modeling.int8.product import Int8Product
from llama_recipes_ext.modeling.lean.steps import Steps


def _normed(x: Tensor, gain: Tensor, epsilon: float) -> Tensor:
    rows = np.ascontiguousarray(x.numpy()).reshape(-1, x.shape[-1])
    output = np.empty_like(rows)
    loops.norm(rows, gain.numpy(), epsilon, output)
    return torch.from_numpy(output.reshape(x.shape))


def _rotated(x: Tensor, cos: Tensor, signed_sin: Tensor) -> Tensor:
    loops.rotate(x.numpy(), cos.numpy(), signed_sin.numpy())
    return x


def _gated(both: Tensor) -> Tensor:
    output = np.empty((len(both), both.shape[1] // 2), np.float32)
    loops.gate(both.numpy(), output)
    return torch.from_numpy(output)


INT8_STEPS = Steps(Int8Product, Between(_normed, _rotated, _gated), has_numba=True)
