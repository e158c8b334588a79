"""The OpenVINO engine: one stream for each core.

A model trained in 8 bits runs those layers in 8 bits and the rest in float32. Any other runs in bfloat16
where the CPU has it.
"""

import hashlib
import os
import threading
from contextlib import suppress
from pathlib import Path

import numpy as np
import platformdirs

from ungrain.atomic import writing
from ungrain.engine import Engine
from ungrain.errors import ModelError
from ungrain.models import METADATA_KEY, Info, locate, shipped

# OpenVINO sends a usage report as it is imported, unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov

# OpenVINO builds its tables of dtypes on first use, under a lock, and lets go of the GIL meanwhile: two
# threads that get there together deadlock. One round trip here builds them before any thread needs them.
ov.Tensor(np.zeros(1, ov.Type.f32.to_dtype()), shared_memory=True).data.fill(0)

INPUTS = {"survey": {"image"}, "noise": {"image", "profile"}, "residual": {"image", "strength", "profile"}}
KERNELS = 400
"""Enough for a few tile shapes. By default OpenVINO keeps the kernels of hundreds, at 3 MB for each shape."""


class CpuEngine(Engine):
    def __init__(self, path: Path) -> None:
        self._core, data = ov.Core(), path.read_bytes()
        try:
            self._graph = self._core.read_model(data)
        except RuntimeError as error:
            raise ModelError(f"{path}: damaged, or not an ONNX model") from error
        key = ["framework", METADATA_KEY]
        info = Info.loads(
            self._graph.get_rt_info(key).astype(str) if self._graph.has_rt_info(key) else None, path
        )
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        super().__init__(info, {name for port in self._graph.outputs for name in port.names}, cores)
        self._config = {
            "NUM_STREAMS": cores,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": str(KERNELS),
        }
        # Held to AVX2, OpenVINO would still choose bfloat16, and then find no kernels for it.
        held = "AVX2" in os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
        if held or any(node.get_type_name() == "FakeQuantize" for node in self._graph.get_ops()):
            self._config["INFERENCE_PRECISION_HINT"] = "f32"
        # Only shipped models are cached, so that the cache does not grow with a researcher's runs.
        self._cache = (
            self._cache_folder(data) if path in [locate(name).resolve() for name in shipped()] else None
        )
        self._compiled: dict[str, ov.CompiledModel] = {}
        self._compiling = {output: threading.Lock() for output in self.outputs}
        self._requests = threading.local()
        for output in sorted(self.outputs - {"noise"}):  # these compile while the photo is read
            self.pool.submit(self._model, output)

    def run(self, output: str, **inputs: np.ndarray) -> np.ndarray:
        requests = vars(self._requests)
        if output not in requests:
            requests[output] = self._model(output).create_infer_request()
        batched = {name: array[None] for name, array in inputs.items()}
        return requests[output].infer(batched, share_inputs=True, share_outputs=True)[0][0]

    def _model(self, output: str) -> ov.CompiledModel:
        with self._compiling[output]:
            if output not in self._compiled:
                self._compiled[output] = (
                    self._cached(output, self._cache) if self._cache else self._compile(output)
                )
            return self._compiled[output]

    def _cache_folder(self, model: bytes) -> Path:
        """Named after everything that a compiled model depends on, this file included."""
        cpu = [
            self._core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ]
        setting = repr([ov.__version__, cpu, os.environ.get("ONEDNN_MAX_CPU_ISA")]).encode()
        digest = hashlib.sha256(model + setting + Path(__file__).read_bytes())
        return platformdirs.user_cache_path("ungrain", appauthor=False) / digest.hexdigest()[:20]

    def _cached(self, output: str, folder: Path) -> ov.CompiledModel:
        """The cache only saves time, so one that is missing, damaged or read-only is passed over."""
        with suppress(OSError, RuntimeError):
            stored = (folder / output).read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                return self._core.import_model(stored[32:], "CPU", self._config)
        compiled = self._compile(output)
        with suppress(OSError), writing(folder / output) as partial:
            blob = compiled.export_model().getvalue()
            partial.write_bytes(hashlib.sha256(blob).digest() + blob)
        return compiled

    def _compile(self, output: str) -> ov.CompiledModel:
        """The part of the graph that one output needs, for tiles of any size, with channels last."""
        whole = self._graph.clone()
        inputs = [port.get_node() for port in whole.inputs if port.names & INPUTS[output]]
        steps = ov.preprocess.PrePostProcessor(ov.Model([whole.output(output).get_node()], inputs))
        ends = [steps.input(i) for i, node in enumerate(inputs) if len(node.partial_shape) == 4]
        for end in ends + ([] if output == "survey" else [steps.output()]):
            end.tensor().set_layout(ov.Layout("NHWC"))
            end.model().set_layout(ov.Layout("NCHW"))
        return self._core.compile_model(steps.build(), "CPU", self._config)
