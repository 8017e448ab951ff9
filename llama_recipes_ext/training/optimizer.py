"""The optimizer and its learning rate."""

import math
from collections.abc import Iterable

import torch
from torch import Tensor

from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.training.batching.steps import StepOrder

_LONGEST_DEFAULT_WARMUP = 10_000


def make_optimizer(weights: Iterable[Tensor], settings: FinetuneSettings) -> torch.optim.Optimizer:
    # From scratch, gradients change size quickly, so the second moment gets the Transformer's shorter memory.
    betas = (0.9, 0.98 if settings.architecture else 0.999)
    if settings.optimizer_name == "radam":
        return torch.optim.RAdam(weights, betas=betas, weight_decay=settings.weight_decay, decoupled_weight_decay=True)
    return torch.optim.AdamW(weights, betas=betas, weight_decay=settings.weight_decay, fused=True)


def learning_rate(settings: FinetuneSettings, order: StepOrder, step: int) -> float:
    warmup = settings.warmup_steps
    if warmup is None:
        warmup = 0 if settings.schedule_name == "constant" else min(order.steps // 10, _LONGEST_DEFAULT_WARMUP)
    rise = step / max(warmup, 1)
    left = (order.steps + 1 - step) / max(order.steps - warmup, 1)
    falls = {
        "constant": 1.0,
        "linear": left,
        "cosine": (1 - math.cos(math.pi * min(left, 1))) / 2,
        "inverse_sqrt": rise**-0.5,
    }
    factor = min(rise, falls[settings.schedule_name])
    return settings.learning_rate * settings.gamma ** order.epoch(step) * factor
