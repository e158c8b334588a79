"""Engines run a model file on one tile at a time: OpenVINO on the CPU, PyTorch on a GPU."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, lru_cache, partial
from pathlib import Path
from threading import Lock

import numpy as np

from ungrain.errors import InputError, needs_extra
from ungrain.models import Info, locate

Shape = tuple[int, int]
Run = Callable[..., np.ndarray]


class Engine:
    """One loaded model. All callers share its threads, so memory stays bounded however many they are."""

    def __init__(self, info: Info, outputs: set[str], workers: int) -> None:
        self.info, self.outputs, self.workers = info, outputs, workers
        self.pool = ThreadPoolExecutor(workers, "ungrain")

    def prepare(self, output: str) -> None:
        """Begin in the background what `run` would do on its first call."""

    def run(self, output: str, **inputs: np.ndarray) -> np.ndarray:
        """One output that `ungrain.models` lists. Pictures are HxWxC float32, with no batch axis.

        The result may be the engine's own buffer, valid until this thread's next call.
        """
        raise NotImplementedError

    def residual_for(self, shape: Shape) -> Run:
        """`run` for the residual of many tiles of one height and width, which may repay a slower start."""
        return partial(self.run, "residual")


_loading = Lock()


def load_engine(model: str | Path, device: str) -> Engine:
    if device not in ("cpu", "cuda", "mps"):
        raise InputError(f"device must be cpu, cuda or mps, not {device!r}")
    path = locate(model).resolve()
    with _loading:
        return _loader(os.getpid())(path, device, path.stat().st_mtime_ns)


@cache
def _loader(_process: int) -> Callable[[Path, str, int], Engine]:
    """A forked process inherits engines but not their threads, so it must neither use nor free them."""
    return lru_cache(maxsize=4)(_load)


def _load(path: Path, device: str, _modified: int) -> Engine:
    """The time is part of the cache's key, so that a rewritten file is loaded afresh."""
    if device == "cpu":
        from ungrain.engine.cpu import CpuEngine

        return CpuEngine(path)
    with needs_extra("train", f"device {device}"):
        from ungrain.engine.gpu import TorchEngine

    return TorchEngine(path, device)
