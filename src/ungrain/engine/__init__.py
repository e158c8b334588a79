"""Engines run a model file on one tile at a time: OpenVINO on the CPU, PyTorch on a GPU."""

import os
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from threading import Lock

import numpy as np

from ungrain.errors import InputError, needs_extra
from ungrain.models import Info, locate


class Engine:
    """One loaded model. All callers share its threads, so memory stays bounded however many they are."""

    def __init__(self, info: Info, outputs: set[str], workers: int) -> None:
        self.info, self.outputs, self.workers = info, outputs, workers
        self.pool = ThreadPoolExecutor(workers, "ungrain")

    def run(self, output: str, **inputs: np.ndarray) -> np.ndarray:
        """One output that `ungrain.models` lists. Pictures are HxWxC float32, with no batch axis.

        The result may be the engine's own buffer, valid until this thread's next call.
        """
        raise NotImplementedError


_loading = Lock()


def load_engine(model: str | Path, device: str) -> Engine:
    if device not in ("cpu", "cuda", "mps"):
        raise InputError(f"device must be cpu, cuda or mps, not {device!r}")
    path = locate(model).resolve()
    with _loading:
        return _load(path, device, path.stat().st_mtime_ns, os.getpid())


@lru_cache(maxsize=4)
def _load(path: Path, device: str, _modified: int, _process: int) -> Engine:
    """A rewritten file is loaded afresh, and so is any in a forked process, which inherits no threads."""
    if device == "cpu":
        from ungrain.engine.cpu import CpuEngine

        return CpuEngine(path)
    with needs_extra("train", f"device {device}"):
        from ungrain.engine.gpu import TorchEngine

    return TorchEngine(path, device)
