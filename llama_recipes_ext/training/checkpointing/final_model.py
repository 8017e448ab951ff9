"""The final model, in the form that plain transformers and peft load."""

from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from llama_recipes_ext import files
from llama_recipes_ext.artifacts import runs
from llama_recipes_ext.artifacts.ownership import OutputFolder, Work
from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling.loading import plain_generation_config, save_tokenizer
from llama_recipes_ext.training.distributed.sharding import whole
from llama_recipes_ext.training.stepper import Stepper


def save_model(stepper: Stepper, tokenizer: Any, record: runs.RunRecord) -> None:
    """Every rank must call this together."""
    state = _gather(stepper)
    stepper.ranks.on_main(lambda: _write(stepper, state, tokenizer, record))


def _gather(stepper: Stepper) -> dict[str, torch.Tensor]:
    if stepper.settings.use_peft:
        return {name: weight.detach().cpu() for name, weight in stepper.weights.items()}
    # Stored in the type that the forward pass used, so the saved model is the one that was trained.
    state: dict[str, torch.Tensor] = {}
    gathered: dict[int, torch.Tensor] = {}
    for name, value in stepper.objective.model.state_dict(keep_vars=True).items():
        if id(value) not in gathered:  # tied weights stay one tensor
            full = whole(value.detach())
            dtype = stepper.objective.dtype if full.is_floating_point() else full.dtype
            gathered[id(value)] = full.to("cpu", dtype) if stepper.ranks.is_main else torch.empty(0)
        state[name] = gathered[id(value)]
    return state


def _write(stepper: Stepper, state: dict[str, torch.Tensor], tokenizer: Any, record: runs.RunRecord) -> None:
    output = OutputFolder(stepper.settings.output_dir, Work.RUN)
    model, partial = stepper.objective.model, files.partial_path(output.path / "model")
    files.remove(partial)
    try:
        if stepper.settings.use_peft:
            model.peft_config["default"].base_model_name_or_path = record.base_model
            model.peft_config["default"].revision = record.base_revision
            model.save_pretrained(partial, state_dict=state, save_embedding_layers=False)
        else:
            model.generation_config = plain_generation_config(model, tokenizer, record.prompt_type)
            _write_whole_model(model, state, stepper.objective.dtype, partial)
        save_tokenizer(tokenizer, partial)
        files.share_weights(partial)
        for path in [path for path in partial.iterdir() if path.name != "README.md"]:  # peft's is an empty form
            output.remove(path.name)
            output.publish(path, path.name)
    except (OSError, SafetensorError) as error:
        output.remove(*(path.name for path in runs.model_files(output.path)))
        raise XConstError(
            f"Could not save the model to {output.path}: {error}. Free some space and repeat the command."
        ) from None
    finally:
        files.remove(partial)


def _write_whole_model(model: Any, state: dict[str, Any], dtype: torch.dtype, folder: Path) -> None:
    model.save_pretrained(folder, state_dict=state)
    model.config.dtype = dtype  # save_pretrained records the master weights' type
    model.config.save_pretrained(folder)
