"""Where training runs: one device, or several processes under ``torchrun``."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from ungrain.networks.devices import find_device


@dataclass(frozen=True)
class Team:
    """This process's place among those that train one model. Each draws its own batches."""

    device: torch.device
    rank: int = 0
    size: int = 1

    @property
    def native_bfloat16(self) -> bool:
        if self.device.type == "cuda":
            return torch.cuda.is_bf16_supported(including_emulation=False)
        return self.device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()

    @property
    def loader_workers(self) -> int:
        """On a CPU the network needs every core. A GPU needs all the others to keep it fed."""
        local = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
        return 0 if self.device.type == "cpu" else max(1, (os.cpu_count() or 2) // local - 1)

    def average(self, tensors: list[Tensor]) -> None:
        """Replace each tensor by its mean over the team, in one message."""
        if self.size > 1:
            joined = torch.cat([tensor.flatten() for tensor in tensors]) / self.size
            distributed.all_reduce(joined)
            for tensor, part in zip(tensors, joined.split([t.numel() for t in tensors]), strict=True):
                tensor.copy_(part.view(tensor.shape))


@contextmanager
def join_team(name: str) -> Iterator[Team]:
    device = find_device(name)
    if not distributed.is_available() or not distributed.is_torchelastic_launched():
        yield Team(device)
        return
    if name == "cuda":
        device = torch.device(name, int(os.environ["LOCAL_RANK"]))
        torch.cuda.set_device(device)
    distributed.init_process_group("nccl" if name == "cuda" else "gloo")
    try:
        yield Team(device, distributed.get_rank(), distributed.get_world_size())
    finally:
        distributed.destroy_process_group()
