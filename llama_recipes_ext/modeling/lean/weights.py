"""A model's tensors, read one at a time, with a plain LoRA adapter added in."""

import json
import re
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from llama_recipes_ext.artifacts import runs

_LORA_FACTOR = re.compile(r"base_model\.model\.(model\.layers\.\d+\.\w+\.\w+_proj)\.lora_([AB])\.weight")
# Any other setting that is on may change what merging means.
_PLAIN_LORA = {
    *("r", "lora_alpha", "lora_dropout", "target_modules", "bias", "init_lora_weights", "inference_mode", "peft_type"),
    *("task_type", "base_model_name_or_path", "revision", "peft_version", "megatron_core", "qalora_group_size"),
    "auto_mapping",
}


class Unusual(Exception):
    """Files that only transformers or peft can make sense of, or explain."""


class Weights:
    def __init__(self, folder: Path, adapter: Path | None) -> None:
        index = folder / "model.safetensors.index.json"
        is_sharded = index.exists() and not (folder / "model.safetensors").exists()
        names = set(json.loads(index.read_bytes())["weight_map"].values()) if is_sharded else {"model.safetensors"}
        self._files: dict[str, Path] = {}
        for path in (folder / name for name in names):
            with safe_open(path, "pt") as opened:
                self._files |= dict.fromkeys(opened.keys(), path)
        self._scale, self._factors = _lora(adapter) if adapter else (0.0, {})

    def __contains__(self, name: str) -> bool:
        return name in self._files

    def mapped(self, name: str, *shape: int) -> Tensor:
        """As it is stored. The pages that are read stay in memory only while the tensor lives."""
        with safe_open(self._files[name], "pt") as opened:
            tensor: Tensor = opened.get_tensor(name)
        if tensor.shape != shape:
            raise Unusual(name)
        return tensor

    def joined(self, outputs: dict[str, int], inputs: int) -> tuple[Tensor, Tensor | None]:
        """The weights and biases of these linear layers, as those of one."""
        weights = [self._merged(module, size, inputs) for module, size in outputs.items()]
        biases = [self.mapped(f"{module}.bias", size) for module, size in outputs.items() if f"{module}.bias" in self]
        return torch.cat(weights) if len(weights) > 1 else weights[0], torch.cat(biases) if biases else None

    def check_all_merged(self) -> None:
        if self._factors:
            raise Unusual(min(self._factors))

    def _merged(self, module: str, *shape: int) -> Tensor:
        weight = self.mapped(f"{module}.weight", *shape)
        factors = self._factors.pop(module, None)
        return weight.float().addmm(factors["B"], factors["A"], alpha=self._scale) if factors else weight


def _lora(folder: Path) -> tuple[float, dict[str, dict[str, Tensor]]]:
    config: dict[str, Any] = json.loads((folder / runs.ADAPTER_CONFIG).read_bytes())
    is_plain = config["peft_type"] == "LORA" and config.get("init_lora_weights", True) in (True, False, "gaussian")
    if not is_plain or any(value for name, value in config.items() if name not in _PLAIN_LORA):
        raise Unusual(runs.ADAPTER_CONFIG)
    factors: dict[str, dict[str, Tensor]] = {}
    for name, tensor in load_file(folder / "adapter_model.safetensors").items():
        found = _LORA_FACTOR.fullmatch(name)
        if found is None or tensor.shape[found[2] == "B"] != config["r"]:
            raise Unusual(name)
        factors.setdefault(found[1], {})[found[2]] = tensor.float()
    return config["lora_alpha"] / config["r"], factors
