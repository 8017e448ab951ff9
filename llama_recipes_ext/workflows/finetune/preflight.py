"""What a finetune command can learn of its model, and refuse, before any weights are fetched."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import torch

from llama_recipes_ext.artifacts import runs, sentence_hashes
from llama_recipes_ext.artifacts.model_source import ModelSource
from llama_recipes_ext.config.architectures import PAPER_VOCABULARY, T5_TYPES
from llama_recipes_ext.config.training import FinetuneSettings
from llama_recipes_ext.errors import XConstError, did_you_mean, require
from llama_recipes_ext.modeling import fp8, loading
from llama_recipes_ext.modeling.attention import FAST_ENCODER_DECODER
from llama_recipes_ext.modeling.devices import hardware
from llama_recipes_ext.modeling.devices.hardware import GIB
from llama_recipes_ext.modeling.limits import context_limit
from llama_recipes_ext.training import memory
from llama_recipes_ext.training.distributed.ranks import Ranks
from llama_recipes_ext.training.scratch import scratch_config


@dataclass(frozen=True)
class Preflight:
    base: ModelSource | None  # None from scratch
    start: ModelSource | None  # what training continues from: the base, or an adapter on it
    config: Any
    shape: memory.Shape
    dtype: torch.dtype
    plan: memory.MemoryPlan

    @property
    def sources(self) -> list[ModelSource]:
        return [source for source in (self.base, self.start) if source]

    def pinned(self, settings: FinetuneSettings) -> FinetuneSettings:
        """With the names that load exactly these models."""
        if not self.base or not self.start:
            return settings
        adapter = self.start.name if settings.from_peft_checkpoint else ""
        return replace(settings, model_name=self.base.name, from_peft_checkpoint=adapter)


def preflight(settings: FinetuneSettings, ranks: Ranks) -> Preflight:
    _check_extras(settings, ranks.device)
    base = start = None
    if architecture := settings.from_scratch:  # at its largest, since the vocabulary is yet to be trained
        config = scratch_config(architecture, settings.vocab_size or PAPER_VOCABULARY, settings.context_length)
    else:
        base, start = _sources(settings)
        config = loading.load_config(base.name, settings.trust_remote_code)
    _check_kind(settings, config)
    dtype = _precision(settings, config, ranks.device)
    empty = loading.empty_model(config, dtype, settings.trust_remote_code)
    _check_against_model(settings, empty)
    free = hardware.free_memory(ranks.device) // (ranks.per_node if ranks.device.type == "cpu" else 1)
    shape = memory.Shape.of(empty)
    plan = memory.plan_memory(shape, settings, ranks, dtype, ranks.least(free))
    ranks.on_main(lambda: _check_host(settings, shape, plan, dtype))
    if start:
        sentence_hashes.read(start.folder)  # needed only at the end, when damage would cost the most
    return Preflight(base, start, config, shape, dtype, plan)


def _precision(settings: FinetuneSettings, config: Any, device: torch.device) -> torch.dtype:
    may_use_float16 = bool(settings.quantization) and hardware.suits_float16(config)
    best = hardware.pick_dtype(device, None, may_use_float16)
    if settings.mixed_precision is None or (settings.mixed_precision and best != torch.float32):
        return best
    return hardware.pick_dtype(device, "bfloat16" if settings.mixed_precision else "float32")


def _check_extras(settings: FinetuneSettings, device: torch.device) -> None:
    if settings.use_tensorboard:
        require("tensorboard", "--use_tensorboard", extra="tracking")
    if settings.use_wandb:
        require("wandb", "--use_wandb", extra="tracking")
    if settings.quantization:
        require("bitsandbytes", "--quantization", extra="quantization")
    if settings.fp8:
        fp8.check_device(device)


def _check_host(settings: FinetuneSettings, shape: memory.Shape, plan: memory.MemoryPlan, dtype: torch.dtype) -> None:
    loaded = shape.parameters * (dtype.itemsize if settings.use_peft else 4) if plan.shards > 1 else 0
    if loaded > (free := hardware.free_memory(torch.device("cpu"))):
        raise XConstError(
            f"The first rank loads the whole model before sharding it. That takes {loaded / GIB:.1f} GiB of host "
            f"memory, and {free / GIB:.1f} GiB is free. Ask for more memory, or give --use_peft."
        )
    folder = settings.output_dir.absolute()
    saved = 0 if settings.use_peft or runs.model_files(folder) else shape.parameters * dtype.itemsize
    if saved > (free := shutil.disk_usage(next(path for path in [folder, *folder.parents] if path.exists())).free):
        raise XConstError(
            f"The trained model takes {saved / GIB:.1f} GiB, and the disk of {folder} has {free / GIB:.1f} GiB free. "
            "Give another --output_dir, or --use_peft."
        )


def _sources(settings: FinetuneSettings) -> tuple[ModelSource, ModelSource]:
    base = ModelSource.find(_as_the_run_began(settings))
    if base.base:
        raise XConstError(
            f"{settings.model_name} is an adapter. To train it further, give "
            f"--model_name {base.base.name} --use_peft --from_peft_checkpoint {settings.model_name}."
        )
    if not settings.from_peft_checkpoint:
        return base, base
    if not ModelSource.is_adapter(settings.from_peft_checkpoint):
        raise XConstError(
            f"--from_peft_checkpoint {settings.from_peft_checkpoint} is a whole model; give it as --model_name."
        )
    start = ModelSource.find(settings.from_peft_checkpoint, settings.model_name)
    return start.base or base, start


def _as_the_run_began(settings: FinetuneSettings) -> str:
    """A run stays with its commit of a hub model, whatever has been pushed since."""
    with suppress(XConstError):
        run = runs.RunRecord.of(settings.output_dir)
        is_kept = run and not (run.finished and settings.overwrite)
        if run and is_kept and run.base_revision and run.base_model == settings.model_name:
            return f"{run.base_model}@{run.base_revision}"
    return settings.model_name


def _check_kind(settings: FinetuneSettings, config: Any) -> None:
    if not config.is_encoder_decoder:
        if settings.dropout is not None:
            raise XConstError(f"--dropout is for encoder-decoder models, and {settings.model_label} is decoder-only.")
        return
    if config.model_type not in (FAST_ENCODER_DECODER, "mbart", "marian", *T5_TYPES):
        raise XConstError(
            f"{settings.model_label} is a {config.model_type} model. The encoder-decoder models that XConST trains are "
            "NLLB, M2M100, mBART, Marian, T5 and those of --architecture."
        )
    for name in ("instruction_path", "monolingual_path", "quantization", "fp8", "compile"):
        if getattr(settings, name):
            raise XConstError(f"--{name} is for decoder-only models, and {settings.model_label} is an encoder-decoder.")


def _check_against_model(settings: FinetuneSettings, empty_model: Any) -> None:
    if settings.context_length > (limit := context_limit(empty_model.config) or settings.context_length):
        raise XConstError(f"{settings.model_name} has only {limit} positions. Give --context_length {limit}.")
    layers = loading.decoder_layers(empty_model)
    if settings.freeze_layers and settings.num_freeze_layers >= len(layers):
        raise XConstError(f"--num_freeze_layers must be less than the model's {len(layers)} layers.")
    if not settings.use_peft or settings.from_peft_checkpoint:
        return
    paths = {name for layer in layers for name, weight in layer.named_parameters() if weight.ndim == 2}
    known = sorted({path.split(".")[-2] for path in paths if "." in path})
    for name in settings.lora_targets(empty_model.config):
        if name.rpartition(".")[2] not in known:
            raise XConstError(
                f"--lora_config.target_modules: the layers of {settings.model_name} have no {name}, "
                f"but {', '.join(known)}.{did_you_mean(name, known)}"
            )
