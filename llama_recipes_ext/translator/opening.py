"""From a model's files to a model that decodes, in the quickest form that they and the device allow."""

import math
from typing import Any, NamedTuple

import torch

from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.training import QuantizationSettings
from llama_recipes_ext.config.translation import LoadSettings
from llama_recipes_ext.errors import require
from llama_recipes_ext.modeling import kernels
from llama_recipes_ext.modeling.attention import has_fast_path
from llama_recipes_ext.modeling.devices import hardware
from llama_recipes_ext.modeling.lean.opening import SavedTokenizer, lean_model
from llama_recipes_ext.modeling.lean.steps import FLOAT_STEPS

_LEAST_CACHE = 2**28


class Opened(NamedTuple):
    model: Any
    tokenizer: Any
    dtype: torch.dtype
    most_cache: float = math.inf  # bytes


def is_own_int8(settings: LoadSettings, device: torch.device) -> bool:
    """On a GPU, 8 bits are bitsandbytes'."""
    return device.type == "cpu" and settings.quantization == "8bit"


def open_model(source: ModelSource, settings: LoadSettings, device: torch.device) -> Opened:
    own_int8 = is_own_int8(settings, device)
    dtype, model = hardware.pick_dtype(device, settings.dtype), None
    if own_int8:
        require("numba", "--quantization 8bit", extra="quantization")
        from llama_recipes_ext.modeling.int8.steps import INT8_STEPS

        dtype, model = torch.bfloat16, lean_model(source, torch.float32, INT8_STEPS)  # the type is the cache's
    elif device.type == "cpu" and not settings.quantization and not source.takes_adapters:
        model = lean_model(source, dtype, FLOAT_STEPS)
    if model is None:
        return _through_transformers(source, settings, device, own_int8)
    hardware.keep_freed_memory()
    # Whoever asks for 8 bits is short of memory, and larger batches gain little.
    most_cache = max(model.size // 4, _LEAST_CACHE) if own_int8 else math.inf
    return Opened(model, SavedTokenizer.of(source) or _tokenizer(source, settings), dtype, most_cache)


def _through_transformers(source: ModelSource, settings: LoadSettings, device: torch.device, own_int8: bool) -> Opened:
    from llama_recipes_ext.modeling import loading

    config = loading.load_config(source.weights, settings.trust_remote_code)
    dtype = hardware.pick_dtype(device, settings.dtype, hardware.suits_float16(config))
    tokenizer = _tokenizer(source, settings)
    quantization = loading.quantization_config(
        None if own_int8 else settings.quantization, dtype, QuantizationSettings()
    )
    stored = torch.bfloat16 if own_int8 else dtype
    model = loading.load_model(source.weights, stored, device, settings.trust_remote_code, quantization)
    if source.base:
        adapted = loading.with_adapter(model, source.name)
        # Merging into quantised weights would round the update away.
        model = adapted.get_base_model() if quantization else adapted.merge_and_unload()
    model.eval().requires_grad_(False)
    if own_int8:
        from llama_recipes_ext.modeling.int8.product import quantize_linears

        quantize_linears(model, dtype)
        for weight in model.parameters():
            weight.data = weight.data.to(dtype)
    kernels.use_fast_kernels(model, device)
    # Other families may compute with a layer's weight themselves.
    if not quantization and (has_fast_path(config) or config.is_encoder_decoder):
        kernels.prepack_weights(model)
    return Opened(model, tokenizer, dtype)


def _tokenizer(source: ModelSource, settings: LoadSettings) -> Any:
    from llama_recipes_ext.modeling import loading

    return loading.load_tokenizer(source.tokenizer, settings.trust_remote_code)
