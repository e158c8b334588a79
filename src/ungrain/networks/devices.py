"""PyTorch devices by name."""

import torch

from ungrain.errors import InputError


def find_device(name: str) -> torch.device:
    if not getattr(torch, name).is_available():
        raise InputError(f"device {name} is not available to this build of PyTorch on this machine")
    return torch.device(name)
