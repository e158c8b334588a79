"""Remove real camera noise from photographs."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ungrain.errors import UngrainError

if TYPE_CHECKING:
    from ungrain.denoiser import denoise, estimate_noise
    from ungrain.files import denoise_file

__all__ = ["UngrainError", "denoise", "denoise_file", "estimate_noise"]

_HOMES = {"denoise": "denoiser", "estimate_noise": "denoiser", "denoise_file": "files"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that each command loads only the libraries that it needs."""
    if name not in _HOMES:
        raise AttributeError(f"module 'ungrain' has no attribute {name!r}")
    return getattr(import_module(f"ungrain.{_HOMES[name]}"), name)
