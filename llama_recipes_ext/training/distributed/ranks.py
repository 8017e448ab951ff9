"""The processes of one job, and the few things that they must agree on."""

import gc
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from llama_recipes_ext.errors import XConstError
from llama_recipes_ext.modeling.devices.hardware import usable_gpus
from llama_recipes_ext.modeling.torch_internals import release_process_groups

_PATIENCE = timedelta(hours=2)  # the other ranks wait this long while the first downloads a model


@dataclass(frozen=True)
class Ranks:
    device: torch.device
    rank: int = 0
    size: int = 1
    per_node: int = 1
    meshes: list[Any] = field(default_factory=list, compare=False)  # those that sharding has made

    @property
    def is_main(self) -> bool:
        return self.rank == 0

    def reduce(self, values: Sequence[float], op: Any = dist.ReduceOp.SUM) -> list[float]:
        if self.size == 1:
            return list(values)
        tensor = torch.tensor(values, dtype=torch.float64, device=self.device)
        dist.all_reduce(tensor, op)
        return tensor.tolist()

    def least(self, value: int) -> int:
        return int(self.reduce([value], dist.ReduceOp.MIN)[0])

    def wait(self) -> None:
        self.reduce([0])

    def on_main[T](self, work: Callable[[], T]) -> T:
        """Run `work` on the first rank. Every rank gets its result, or its error."""
        if self.size == 1:
            return work()
        outcome: list[Any] = [None]
        if self.is_main:
            try:
                outcome = [work()]
            except (XConstError, OSError) as error:
                outcome = [XConstError(str(error))]
        dist.broadcast_object_list(outcome, src=0, device=self.device)
        if isinstance(outcome[0], XConstError):
            raise outcome[0]
        return outcome[0]


@contextmanager
def join() -> Iterator[Ranks]:
    """Under torchrun, always one model trained together; otherwise a job of one."""
    rank, local_rank = (int(os.environ.get(name, 0)) for name in ("RANK", "LOCAL_RANK"))
    size, per_node = (int(os.environ.get(name, 1)) for name in ("WORLD_SIZE", "LOCAL_WORLD_SIZE"))
    usable = usable_gpus()
    gpus = len(usable)
    if 0 < gpus < per_node:
        raise XConstError(f"{per_node} ranks were started on a node with {gpus} GPUs. Give --nproc_per_node {gpus}.")
    device = torch.device(usable[local_rank] if gpus else "cpu")
    if gpus:
        torch.cuda.set_device(device)
    opens_group = size > 1 and not dist.is_initialized()  # a caller may run several jobs in its own group
    if opens_group:
        dist.init_process_group("nccl" if gpus else "gloo", timeout=_PATIENCE, device_id=device if gpus else None)
    ranks = Ranks(device, rank, size, per_node)
    yield ranks
    # Not after an error: NCCL would wait for the other ranks, whereas exiting lets torchrun end them.
    if opens_group:
        dist.destroy_process_group()
        # A group's threads end only with its last reference. One that is still freeing a tensor while Python exits
        # aborts the process. So the caller has let go of its sharded model by now, and the meshes let go here.
        for mesh in ranks.meshes:
            release_process_groups(mesh)
        gc.collect()
