"""From settings to an objective that is ready to train: loaded, adapted, sped up and sharded."""

import re
from collections.abc import Callable
from functools import partial
from typing import Any

import peft
import torch
from peft.tuners.lora import LoraLayer
from torch.utils.checkpoint import checkpoint

from llama_recipes_ext.artifacts.hub import split_revision
from llama_recipes_ext.config.architectures import T5_TYPES
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling import fp8, loading
from llama_recipes_ext.modeling.attention import FAST_ENCODER_DECODER, varying_shapes
from llama_recipes_ext.modeling.kernels import keep_few_kernels, use_fast_kernels
from llama_recipes_ext.training.distributed import sharding
from llama_recipes_ext.training.distributed.ranks import Ranks
from llama_recipes_ext.training.memory import MemoryPlan
from llama_recipes_ext.training.objective.causal import XConstObjective
from llama_recipes_ext.training.objective.dropout import DropoutMasks
from llama_recipes_ext.training.objective.padded_seq2seq import PaddedCrossConstObjective
from llama_recipes_ext.training.objective.seq2seq import CrossConstObjective, Opening
from llama_recipes_ext.training.scratch import scratch_model

# Inductor would fuse a norm's weight gradient only at some numbers of tokens, and compile anew for the others.
_ANY_SIZE: dict[str, Any] = {"triton.mix_order_reduction": False}
_NO_OPENING = Opening()
_OTHER_TOWERS = r".*(vision|visual|audio).*"  # which no text passes


def assemble(
    settings: FinetuneSettings,
    config: Any,
    plan: MemoryPlan,
    ranks: Ranks,
    dtype: torch.dtype,
    opening: Opening = _NO_OPENING,
) -> XConstObjective:
    keep_few_kernels()
    torch.manual_seed(settings.seed)
    model = _load(settings, config, plan, ranks, dtype)
    layers = loading.decoder_layers(model)
    if settings.use_peft:
        model = _with_lora(model, settings)
    for layer in layers[: settings.num_freeze_layers if settings.freeze_layers else 0]:
        layer.requires_grad_(False)
    for layer in layers if settings.fp8 else []:
        fp8.convert_frozen_linears(layer)
    use_fast_kernels(model, ranks.device)
    # In eval mode the model's own dropout, whose masks would depend on the batch layout, is off.
    objective = _objective(model, settings.xconst_alpha, dtype, opening).eval()
    if rate := _dropout_rate(model, settings):
        objective.masks = DropoutMasks(model, rate, settings.seed, ranks.device)
    if plan.shards > 1:
        sharding.shard(objective, settings, ranks, plan.shards)
    return objective


def compile_layers(objective: XConstObjective) -> None:
    """Layers share their code, so one compilation serves them all, at any number of tokens."""
    for layer in loading.decoder_layers(objective.language_model):
        layer.forward = torch.compile(layer.forward, dynamic=True, options=_ANY_SIZE)  # type: ignore[method-assign]
    objective.terms = torch.compile(objective.terms, dynamic=True)


def recompute_activations(objective: XConstObjective) -> None:
    for layer in loading.decoder_layers(objective.language_model):
        same_kernels = partial(_with_varying_shapes, layer.forward)
        layer.forward = partial(checkpoint, same_kernels, use_reentrant=False)  # type: ignore[method-assign]


def _objective(model: Any, alpha: float, dtype: torch.dtype, opening: Opening) -> XConstObjective:
    if model.config.model_type == FAST_ENCODER_DECODER:
        return CrossConstObjective(model, alpha, dtype, opening.forced)
    if model.config.is_encoder_decoder:
        return PaddedCrossConstObjective(model, alpha, dtype, opening)
    return XConstObjective(model, alpha, dtype)


def _with_varying_shapes(forward: Callable[..., Any], *inputs: Any, **named: Any) -> Any:
    """The recomputation runs outside the forward pass's contexts, and must pick the same attention kernel."""
    with varying_shapes():
        return forward(*inputs, **named)


def _dropout_rate(model: Any, settings: FinetuneSettings) -> float:
    if settings.use_peft:
        return model.peft_config["default"].lora_dropout
    if not model.config.is_encoder_decoder:
        return 0.0
    own = model.config.dropout_rate if model.config.model_type in T5_TYPES else model.config.dropout
    return own if settings.dropout is None else settings.dropout


def _load(settings: FinetuneSettings, config: Any, plan: MemoryPlan, ranks: Ranks, dtype: torch.dtype) -> Any:
    stored = dtype if settings.use_peft else torch.float32  # whatever is updated is kept in float32
    if plan.shards > 1 and not ranks.is_main:
        return loading.empty_model(config, stored, settings.trust_remote_code)
    device = torch.device("cpu") if plan.shards > 1 else ranks.device
    if settings.architecture:  # drawn on the CPU, so that every device starts from the same weights
        return scratch_model(config).to(device)
    quantization = loading.quantization_config(settings.quantization, dtype, settings.quantization_config)
    return loading.load_model(settings.model_name, stored, device, settings.trust_remote_code, quantization)


def _with_lora(model: Any, settings: FinetuneSettings) -> Any:
    loading.import_bitsandbytes()
    has_weights = model.device.type != "meta"
    if not settings.from_peft_checkpoint:
        seq2seq = model.config.is_encoder_decoder
        lora: dict[str, Any] = vars(settings.lora_config) | {
            "target_modules": list(settings.lora_targets(model.config))
        }
        if any(re.fullmatch(_OTHER_TOWERS, name) for name, _ in model.named_modules()):
            lora["exclude_modules"] = _OTHER_TOWERS
        task = "SEQ_2_SEQ_LM" if seq2seq else "CAUSAL_LM"
        try:
            adapted: Any = peft.get_peft_model(model, peft.LoraConfig(task_type=task, **lora))
        except ValueError as error:  # as for experts that are stored in one weight
            cause = " ".join(str(error).split())[-200:]
            raise XConstError(
                f"peft cannot adapt {', '.join(lora['target_modules'])} of {settings.model_label}: {cause} "
                "Give other --lora_config.target_modules, such as o_proj."
            ) from None
    elif has_weights:
        adapted = loading.with_adapter(model, settings.from_peft_checkpoint, trainable=True)
    else:
        repository, revision = split_revision(settings.from_peft_checkpoint)
        config = peft.LoraConfig.from_pretrained(repository, revision=revision, inference_mode=False)
        adapted = peft.get_peft_model(model, config)
    if not isinstance(model.get_output_embeddings(), torch.nn.Linear):
        raise XConstError(f"{settings.from_peft_checkpoint} adapts the output head, which training does not support.")
    for module in adapted.modules():
        if isinstance(module, LoraLayer):
            module.cast_input_dtype_enabled = False  # autocast does it, without a float32 copy of the input
    return adapted
