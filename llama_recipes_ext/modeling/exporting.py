"""A model with its adapter merged in, saved for transformers or converted for CTranslate2."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from llama_recipes_ext import files
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.export import ExportSettings
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling import loading

TRANSFORMERS_CONFIG = "transformers_config.json"  # in a CTranslate2 folder, whose config.json is CTranslate2's


def write_model(source: ModelSource, tokenizer: Any, settings: ExportSettings, folder: Path) -> None:
    model = _merged(source, settings)
    model.generation_config = loading.plain_generation_config(model, tokenizer, source.prompt_type)
    if settings.format == "ctranslate2":
        _convert(model, tokenizer, source, settings, folder)
    else:
        _save(model.to(getattr(torch, settings.quantization)) if settings.quantization else model, folder)
    loading.save_tokenizer(tokenizer, folder)


def _merged(source: ModelSource, settings: ExportSettings) -> Any:
    config = loading.read_config(source.weights, settings.trust_remote_code)
    if getattr(config, "quantization_config", None):
        raise XConstError(f"{source.weights} is stored quantised. Export needs its unquantised weights.")
    # A 16-bit type would round much of an adapter's update away.
    dtype = torch.float32 if source.base or settings.format == "ctranslate2" else config.dtype or torch.float32
    model = loading.load_model(source.weights, dtype, torch.device("cpu"), settings.trust_remote_code)
    return loading.with_adapter(model, source.name).merge_and_unload() if source.base else model


def _save(model: Any, folder: Path) -> None:
    try:
        model.save_pretrained(folder)
    except SafetensorError as error:
        raise XConstError(f"Could not write the export: {error}") from None
    files.share_weights(folder)


def _convert(model: Any, tokenizer: Any, source: ModelSource, settings: ExportSettings, folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    class FromMemory(TransformersConverter):
        def load_model(self, *_: Any, **__: Any) -> Any:
            return model

        def load_tokenizer(self, *_: Any, **__: Any) -> Any:
            return tokenizer

    config = model.config.to_json_string()  # now, because the converter adds keys of its own
    model.config.tokenizer_class = type(tokenizer).__name__  # by which it tells mBART-25 from mBART-50
    if model.config.model_type == "mbart":
        model.config.normalize_before = True  # which it reads, and transformers no longer writes
    converter = FromMemory(str((source.base or source).folder), trust_remote_code=settings.trust_remote_code)
    try:
        converter.convert(str(folder), quantization=settings.quantization)
    except (ValueError, NotImplementedError) as error:
        raise XConstError(f"CTranslate2 cannot convert {source.name}: {error}") from None
    (folder / TRANSFORMERS_CONFIG).write_text(config, encoding="utf-8")
    model.generation_config.save_pretrained(folder)
