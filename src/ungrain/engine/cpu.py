"""The OpenVINO engine: one stream for each core.

A model that records its ranges runs its inner layers in 8 bits on x86, and the rest in float32. Any other model
runs in bfloat16 where the CPU has it.
"""

import os
import threading
from pathlib import Path

import numpy as np

from ungrain.engine import Engine
from ungrain.errors import ModelError
from ungrain.models import METADATA_KEY, Info

# OpenVINO sends a usage report as it is imported, unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov

# OpenVINO builds its tables of dtypes on first use, under a lock, and lets go of the GIL meanwhile: two threads
# that get there together deadlock. One round trip here builds both tables before any thread needs them.
ov.Tensor(np.zeros(1, ov.Type.f32.to_dtype()), shared_memory=True).data.fill(0)

INPUTS = {"survey": {"image"}, "noise": {"image", "profile"}, "residual": {"image", "strength", "profile"}}


class CpuEngine(Engine):
    def __init__(self, path: Path) -> None:
        self._core = ov.Core()
        try:
            self._graph = self._core.read_model(path.read_bytes())
        except RuntimeError as error:
            raise ModelError(f"{path}: damaged, or not an ONNX model") from error
        key = ["framework", METADATA_KEY]
        info = Info.loads(
            self._graph.get_rt_info(key).astype(str) if self._graph.has_rt_info(key) else None, path
        )
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        super().__init__(info, {name for port in self._graph.outputs for name in port.names}, cores)
        self._compiled: dict[str, ov.CompiledModel] = {}
        self._compiling = {output: threading.Lock() for output in self.outputs}
        self._requests = threading.local()
        self.pool.submit(self._model, "residual")  # compiles on one core while another surveys the photo

    def run(self, output: str, **inputs: np.ndarray) -> np.ndarray:
        requests = vars(self._requests)
        if output not in requests:
            requests[output] = self._model(output).create_infer_request()
        batched = {name: array[None] for name, array in inputs.items()}
        return requests[output].infer(batched, share_inputs=True, share_outputs=True)[0][0]

    def _model(self, output: str) -> ov.CompiledModel:
        with self._compiling[output]:
            if output not in self._compiled:
                self._compiled[output] = self._compile(output)
            return self._compiled[output]

    def _compile(self, output: str) -> ov.CompiledModel:
        """The part of the graph that one output needs, for tiles of any size, with channels last."""
        whole = self._graph.clone()
        inputs = [port.get_node() for port in whole.inputs if port.names & INPUTS[output]]
        steps = ov.preprocess.PrePostProcessor(ov.Model([whole.output(output).get_node()], inputs))
        ends = [steps.input(i) for i, node in enumerate(inputs) if len(node.partial_shape) == 4]
        for end in ends + ([] if output == "survey" else [steps.output()]):
            end.tensor().set_layout(ov.Layout("NHWC"))
            end.model().set_layout(ov.Layout("NCHW"))
        config = {
            "NUM_STREAMS": self.workers,
            "INFERENCE_NUM_THREADS": self.workers,
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": "400",
        }
        eight_bit = any(node.get_type_name() == "FakeQuantize" for node in whole.get_ops())
        precision = {"INFERENCE_PRECISION_HINT": "f32"} if eight_bit else {}
        return self._core.compile_model(steps.build(), "CPU", config | precision)
