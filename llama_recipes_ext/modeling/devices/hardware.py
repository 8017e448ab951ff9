"""Which device and number type to use, and how much memory is there."""

import ctypes
import gc
import logging
import platform
from functools import cache
from typing import Any

import psutil
import torch

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling.devices.cgroups import cgroup_room
from llama_recipes_ext.modeling.devices.gpu_support import gpu_problem
from llama_recipes_ext.modeling.torch_internals import cpu_has_bfloat16

logger = logging.getLogger(__name__)
GIB = 2**30
# Gemma's and Qwen2's activations are known to pass float16's largest number.
_FLOAT16_FAMILIES = ("llama", "mistral", "qwen3", "m2m_100")


def usable_gpus() -> list[str]:
    """Those that this build of torch can run on. torch's own count asks the driver alone."""
    problems = _problems()
    for problem in filter(None, problems.values()):
        _warn_once(f"A GPU is left unused: {problem}")
    return [name for name, problem in problems.items() if not problem]


def pick_device(name: str | None = None) -> torch.device:
    name = (name or next(iter(usable_gpus()), "cpu")).lower()
    if name == "cpu":
        return torch.device(name)
    name, problems = "cuda:0" if name == "cuda" else name, _problems()
    if name not in problems:
        raise XConstError(f"There is no device {name}. This machine has: {', '.join(['cpu', *problems])}.")
    if problems[name]:
        raise XConstError(f"Cannot use {name}: {problems[name]}")
    return torch.device(name)


def has_bfloat16(device: torch.device) -> bool:
    """In hardware, where it is faster than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and cpu_has_bfloat16()


def pick_dtype(device: torch.device, named: str | None = None, may_use_float16: bool = False) -> torch.dtype:
    """By default bfloat16 where the hardware has it. A GPU without it, such as a T4, is fast only in float16."""
    is_gpu = device.type == "cuda"
    if named == "bfloat16" and is_gpu and not has_bfloat16(device):
        raise XConstError(f"{torch.cuda.get_device_name(device)} has no bfloat16; leave the precision at its default.")
    if named:
        return getattr(torch, named)
    if has_bfloat16(device):
        return torch.bfloat16
    has_float16 = is_gpu and torch.cuda.get_device_capability(device)[0] >= 7
    return torch.float16 if has_float16 and may_use_float16 else torch.float32


def suits_float16(config: Any) -> bool:
    return config.model_type in _FLOAT16_FAMILIES


def free_memory(device: torch.device) -> int:
    """Bytes that this process may still take, under a container's or a job's limit or a cap set on the GPU too."""
    if device.type == "cuda":
        free, total = torch.cuda.mem_get_info(device)
        cap = int(total * torch.cuda.get_per_process_memory_fraction(device))
        return min(free + torch.cuda.memory_reserved(device), cap) - torch.cuda.memory_allocated(device)
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)  # or what `keep_freed_memory` kept of an earlier model would count as taken
    return min([psutil.virtual_memory().available, *cgroup_room()])


def release_memory() -> None:
    """Of models that are no longer used, since the next one plans by the memory that is free."""
    gc.collect()
    torch.cuda.empty_cache()
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)  # its heap would keep over half as much as a trained model took


def keep_freed_memory() -> None:
    """glibc hands large blocks straight back to the kernel, and faulting them in again takes a fifth of a step."""
    if _has_glibc():
        trim_threshold, most_mappings = -1, -4  # from malloc.h
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(trim_threshold, 2**31 - 1)
        mallopt(most_mappings, 0)


def _problems() -> dict[str, str | None]:
    return {f"cuda:{index}": gpu_problem(index) for index in range(torch.cuda.device_count())}


@cache
def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)
