"""PyTorch devices by name."""

from contextlib import AbstractContextManager

import torch

from ungrain.errors import InputError


def find_device(name: str) -> torch.device:
    if not getattr(torch, name).is_available():
        raise InputError(f"device {name} is not available to this build of PyTorch on this machine")
    return torch.device(name)


def true_float32(*, tune: bool = False) -> AbstractContextManager[None]:
    """CUDA's float32 convolutions keep only 10 bits by default, fewer than a 16-bit photo has.

    ``tune`` times each way to do a convolution, which pays where the same sizes come many times.
    """
    return torch.backends.cudnn.flags(enabled=True, benchmark=tune, allow_tf32=False)
