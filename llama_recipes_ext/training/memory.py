"""Fitting a job to its device from the model's shapes alone, before any weights are downloaded."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling.attention import (
    head_width,
    layer_configs,
    trains_packed,
)
from llama_recipes_ext.modeling.devices.hardware import GIB
from llama_recipes_ext.modeling.head import rows_at_once
from llama_recipes_ext.modeling.loading import decoder_layers
from llama_recipes_ext.training.distributed.ranks import Ranks

_LARGEST_BUDGET = {"cuda": 16384, "cpu": 1024}  # larger batches are no faster
_SEQ2SEQ_CPU_BUDGET = 4096  # these models are narrow, and each token passes through one side only
_SHARDED_BUDGET = 4096  # below this, gathering the weights for each batch costs more than recomputing activations
_USABLE = 0.9  # of the free memory; the rest is lost to fragmentation
_HEAP_PER_BYTE_KEPT = 1.3  # on a CPU, freed temporaries leave holes between the activations

_FLOAT32 = 4  # bytes
_BYTES_A_TRAINED_WEIGHT = 4 * _FLOAT32  # itself, its gradient and the optimizer's two moments
_BYTES_A_LOGIT = 4 * _FLOAT32  # itself, its log-probability, its gradient and one temporary
_BYTES_A_QUANTISED_WEIGHT: dict[str | None, float] = {"4bit": 0.57, "8bit": 1.0}  # 4 bits, and a float32 scale for 64
_KEPT_BY_ATTENTION = 5  # query, key, value, output, and the output's copy in the projection's layout
_KEPT_BY_FEED_FORWARD = 4  # gate, up, the activation and their product
_PROJECTIONS_OF_HIDDEN = 5  # query, key, value, gate and up each keep their own cast of the input
_LAYERS_OF_TEMPORARIES = 3  # a layer's backward pass holds its activations, their gradients and their recomputation
_GATHERED_LAYERS = 3  # the one in use, the one being fetched and the one being released


@dataclass(frozen=True)
class Shape:
    """Parameter counts and widths."""

    parameters: int
    in_layers: int
    layers: int
    hidden: int
    attention: int
    intermediate: int
    normalized: int  # numbers a token that pass through one layer's norms
    vocabulary: int
    packs: bool
    encoder_decoder: bool

    @classmethod
    def of(cls, model: Any) -> "Shape":
        config, layers = layer_configs(model.config)[-1], decoder_layers(model)
        heads = getattr(config, "num_attention_heads", None)
        attention = heads * head_width(model.config) if isinstance(heads, int) and heads else config.hidden_size
        norms = [name for name, _ in layers[0].named_modules() if name.endswith("norm")]
        return cls(
            parameters=sum(weight.numel() for weight in model.parameters()),
            in_layers=sum(weight.numel() for layer in layers for weight in layer.parameters()),
            layers=len(layers),
            hidden=config.hidden_size,
            attention=attention,
            normalized=sum(attention if "." in name else config.hidden_size for name in norms),
            intermediate=_feed_forward_width(config),
            vocabulary=config.vocab_size,
            packs=trains_packed(model.config),
            encoder_decoder=config.is_encoder_decoder,
        )


def _feed_forward_width(config: Any) -> int:
    """Of all the experts that a token passes. Some families state a value for each layer."""

    def widest(*names: str) -> int | None:
        stated = next(filter(None, (getattr(config, name, None) for name in names)), None)
        return max(stated) if isinstance(stated, list | tuple) else stated

    width = widest("moe_intermediate_size", "encoder_ffn_dim", "intermediate_size") or 4 * config.hidden_size
    return width * (widest("num_experts_per_tok") or 1)


@dataclass(frozen=True)
class MemoryPlan:
    shards: int  # ranks that share one copy of the weights
    recompute: bool
    token_budget: int

    def __str__(self) -> str:
        weights = f"weights sharded over {self.shards} ranks" if self.shards > 1 else "weights not sharded"
        return f"{weights}, {self.token_budget:,} tokens a batch{', activation checkpointing' * self.recompute}"


def plan_memory(shape: Shape, settings: FinetuneSettings, ranks: Ranks, dtype: torch.dtype, free: int) -> MemoryPlan:
    """The fastest plan that fits `free` bytes a rank, or an error that names what would fit."""
    if plan := _first_fit(shape, settings, ranks, dtype, free):
        return plan
    needed = min(_least(shape, settings, ranks, dtype, shards) for shards in _shard_choices(shape, settings, ranks))
    place = "GPU" if ranks.device.type == "cuda" else "rank (no GPU was found)"
    raise XConstError(
        f"{settings.model_label} ({shape.parameters / 1e9:.1f}B parameters) does not fit: "
        f"{'LoRA' if settings.use_peft else 'full-weight'} training on {ranks.size} rank(s) needs "
        f"{needed / GIB:.1f} GiB per {place}, and {free / GIB:.1f} GiB is free. "
        f"What would fit: {'; or '.join(_alternatives(shape, settings, ranks, dtype, free))}."
    )


def bytes_per_token(shape: Shape, settings: FinetuneSettings, dtype: torch.dtype, recompute: bool) -> int:
    """What a token keeps for the backward pass, plus one layer's temporaries."""
    attention = _KEPT_BY_ATTENTION * shape.attention
    feed_forward = _KEPT_BY_FEED_FORWARD * shape.intermediate
    if settings.use_peft:  # an adapter keeps its input and that after dropout; down_proj's are counted above
        layer_inputs = 2 * (len(settings.lora_config.target_modules) - 1) * shape.hidden
        norms = shape.normalized  # their inputs, in float32
    else:
        layer_inputs = _PROJECTIONS_OF_HIDDEN * shape.hidden
        norms = 2 * shape.normalized  # and what their own weights multiply
    dropout_mask = shape.intermediate
    layer = (attention + feed_forward + layer_inputs) * dtype.itemsize + norms * _FLOAT32 + dropout_mask
    kept = shape.layers * (shape.hidden * _FLOAT32 if recompute else layer)
    logits = 0 if shape.packs else _BYTES_A_LOGIT * shape.vocabulary
    return kept + _LAYERS_OF_TEMPORARIES * layer + logits


def _taken_per_token(
    shape: Shape, settings: FinetuneSettings, ranks: Ranks, dtype: torch.dtype, recompute: bool
) -> float:
    kept = bytes_per_token(shape, settings, dtype, recompute)
    return kept * _HEAP_PER_BYTE_KEPT if ranks.device.type == "cpu" else kept


def _first_fit(
    shape: Shape, settings: FinetuneSettings, ranks: Ranks, dtype: torch.dtype, free: int
) -> MemoryPlan | None:
    asked = settings.fsdp_config.fsdp_activation_checkpointing
    narrow = shape.encoder_decoder and ranks.device.type == "cpu"
    largest = _SEQ2SEQ_CPU_BUDGET if narrow else _LARGEST_BUDGET[ranks.device.type]
    for shards in _shard_choices(shape, settings, ranks):
        room = _USABLE * free - _fixed_bytes(shape, settings, ranks, dtype, shards)
        for recompute in [False, True] if asked is None else [asked]:
            tokens = int(room / _taken_per_token(shape, settings, ranks, dtype, recompute))
            can_do_better = shards > 1 and asked is None and not recompute and ranks.device.type == "cuda"
            if tokens >= max(2 * settings.context_length, _SHARDED_BUDGET if can_do_better else 0):
                return MemoryPlan(shards, recompute, settings.token_budget or min(tokens, largest))
    return None


def _shard_choices(shape: Shape, settings: FinetuneSettings, ranks: Ranks) -> list[int]:
    strategy = settings.fsdp_config.sharding_strategy
    if strategy == "NO_SHARD" or settings.quantization or settings.fp8:
        return [1]
    if strategy == "HYBRID_SHARD":
        group = settings.fsdp_config.sharding_group_size or ranks.per_node
        if ranks.size % group:
            raise XConstError(f"--fsdp_config.sharding_group_size {group} does not divide the {ranks.size} ranks.")
        return [group]
    return [1, ranks.size] if (settings.use_peft or shape.encoder_decoder) and strategy is None else [ranks.size]


def _fixed_bytes(shape: Shape, settings: FinetuneSettings, ranks: Ranks, dtype: torch.dtype, shards: int) -> float:
    outside = shape.parameters - shape.in_layers
    if settings.use_peft:
        per_weight = _BYTES_A_QUANTISED_WEIGHT.get(settings.quantization) or (2 if settings.fp8 else dtype.itemsize)
        lora = settings.lora_config
        adapters = shape.layers * len(lora.target_modules) * lora.r * (shape.hidden + shape.intermediate)
        frozen = shape.in_layers * per_weight + outside * dtype.itemsize
        stored = frozen / shards + _BYTES_A_TRAINED_WEIGHT * adapters
    else:
        head_gradient = 2 * _FLOAT32 * shape.vocabulary * shape.hidden  # the running sum, and one chunk's part of it
        copies = dtype.itemsize * shape.parameters if shards == 1 and dtype != torch.float32 else 0  # autocast's
        stored = _BYTES_A_TRAINED_WEIGHT * shape.parameters / shards + head_gradient + copies
    keeps_all = settings.fsdp_config.sharding_strategy == "SHARD_GRAD_OP"
    gathered_weights = outside + shape.in_layers / shape.layers * (shape.layers if keeps_all else _GATHERED_LAYERS)
    with_gradients = 1 if settings.use_peft else 3  # a 16-bit weight's gradient is reduced in float32
    gathered = gathered_weights * dtype.itemsize * with_gradients if shards > 1 else 0
    rows = min(rows_at_once(shape.vocabulary, ranks.device), _LARGEST_BUDGET["cuda"])
    return stored + gathered + _BYTES_A_LOGIT * shape.vocabulary * rows


def _least(shape: Shape, settings: FinetuneSettings, ranks: Ranks, dtype: torch.dtype, shards: int) -> float:
    recompute = settings.fsdp_config.fsdp_activation_checkpointing is not False
    one_pair = 2 * settings.context_length * _taken_per_token(shape, settings, ranks, dtype, recompute)
    return (_fixed_bytes(shape, settings, ranks, dtype, shards) + one_pair) / _USABLE


def _alternatives(shape: Shape, settings: FinetuneSettings, ranks: Ranks, dtype: torch.dtype, free: int) -> list[str]:
    automatic = replace(settings, fsdp_config=type(settings.fsdp_config)())
    options = {"the same without --fsdp_config flags": automatic}
    if not settings.architecture:
        options["--use_peft"] = lora = replace(automatic, use_peft=True, fp8=False, dropout=None)
    if not shape.encoder_decoder:
        options["--use_peft --quantization 8bit"] = replace(lora, quantization="8bit")
        options["--use_peft --quantization 4bit"] = replace(lora, quantization="4bit")
    fitting = [name for name, option in options.items() if _first_fit(shape, option, ranks, dtype, free)][:1]
    for gpus, size in ((gpus, size) for gpus in (1, 2, 4, 8, 16, 32, 64) for size in (24, 40, 80)):
        cluster = Ranks(torch.device("cuda"), size=gpus, per_node=gpus)
        if _first_fit(shape, automatic, cluster, torch.bfloat16, (size - 2) * GIB):
            fitting.append(f"{gpus} GPU(s) of {size} GB")
            break
    smaller = "--model_width" if settings.architecture else "--model_name, such as HuggingFaceTB/SmolLM2-135M"
    return [*fitting, f"a smaller {smaller}"]
