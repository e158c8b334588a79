"""The OpenVINO engine: one stream for each core.

A model trained in 8 bits runs those layers in 8 bits and the rest in float32. Any other runs in bfloat16
where the CPU has it.
"""

import os
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path

import numpy as np

from ungrain.engine import Engine, Run, Shape
from ungrain.engine.store import Store
from ungrain.errors import ModelError
from ungrain.models import CELL, METADATA_KEY, Info, locate, shipped

# OpenVINO sends a usage report as it is imported, unless this is set first.
os.environ["OPENVINO_TELEMETRY_OPTOUT"] = "1"

import openvino as ov
import openvino.opset13 as ops

# OpenVINO builds its tables of dtypes on first use, under a lock, and lets go of the GIL meanwhile: two
# threads that get there together deadlock. One round trip here builds them before any thread needs them.
ov.Tensor(np.zeros(1, ov.Type.f32.to_dtype()), shared_memory=True).data.fill(0)

INPUTS = {"survey": {"image"}, "noise": {"image", "profile"}, "residual": {"image", "strength", "profile"}}
KERNELS = 400
"""Enough for a few tile shapes. By default OpenVINO keeps the kernels of hundreds, at 3 MB for each shape."""


@cache
def _core(_process: int) -> ov.Core:
    """One for each process, never freed. Each core swaps in a stack of its own for signals, and back as it
    goes, so freeing several out of order leaves a dead one, and the next signal crashes the process.
    """
    return ov.Core()


class Compiled:
    """A graph that is loaded on first use, and that any thread may run."""

    def __init__(self, load: Callable[[], ov.CompiledModel]) -> None:
        self._load, self._loading, self._thread = load, threading.Lock(), threading.local()
        self._model: ov.CompiledModel | None = None

    def model(self) -> ov.CompiledModel:
        with self._loading:
            if self._model is None:
                self._model = self._load()
            return self._model

    def __call__(self, **inputs: np.ndarray) -> np.ndarray:
        if not hasattr(self._thread, "request"):
            self._thread.request = self.model().create_infer_request()
        batched = {name: array[None] for name, array in inputs.items()}
        return self._thread.request.infer(batched, share_inputs=True, share_outputs=True)[0][0]


class CpuEngine(Engine):
    def __init__(self, path: Path) -> None:
        self._core, data = _core(os.getpid()), path.read_bytes()
        try:
            self._graph = self._core.read_model(data)
        except RuntimeError as error:
            raise ModelError(f"{path}: damaged, or not an ONNX model") from error
        key = ["framework", METADATA_KEY]
        info = Info.loads(
            self._graph.get_rt_info(key).astype(str) if self._graph.has_rt_info(key) else None, path
        )
        cores = os.process_cpu_count() or 1
        super().__init__(info, {name for port in self._graph.outputs for name in port.names}, cores)
        self._config = {
            "NUM_STREAMS": cores,
            "INFERENCE_NUM_THREADS": cores,
            "ENABLE_CPU_PINNING": False,
            "CPU_RUNTIME_CACHE_CAPACITY": str(KERNELS),
            # Given fixed sizes, it would take sums and roundings out of the convolutions, which is slower.
            "SNIPPETS_MODE": "DISABLE",
        }
        # Held to AVX2, OpenVINO would still choose bfloat16, and then find no kernels for it.
        held = "AVX2" in os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
        if held or any(node.get_type_name() == "FakeQuantize" for node in self._graph.get_ops()):
            self._config["INFERENCE_PRECISION_HINT"] = "f32"
        # Only shipped models are cached, so that the cache does not grow with a researcher's runs.
        is_shipped = path in [locate(name).resolve() for name in shipped()]
        self._store = Store(data + self._setting()) if is_shipped else None
        self._any_size = {output: Compiled(partial(self._load, output)) for output in self.outputs}
        self._one_size: tuple[Shape, Compiled] | None = None
        self.prepare("survey")

    def prepare(self, output: str) -> None:
        if output in self.outputs:
            self.pool.submit(self._any_size[output].model)

    def run(self, output: str, **inputs: np.ndarray) -> np.ndarray:
        return self._any_size[output](**inputs)

    def residual_for(self, shape: Shape) -> Run:
        """With sizes known, OpenVINO needs half the memory and an eighth less time. The last is kept."""
        last = self._one_size
        if last is None or last[0] != shape:
            last = self._one_size = shape, Compiled(partial(self._load, "residual", shape))
        return last[1]

    def _setting(self) -> bytes:
        """What a compiled model depends on besides the model, this file included."""
        cpu = [
            self._core.get_property("CPU", name) for name in ("FULL_DEVICE_NAME", "OPTIMIZATION_CAPABILITIES")
        ]
        setting = [ov.__version__, cpu, os.environ.get("ONEDNN_MAX_CPU_ISA")]
        return repr(setting).encode() + Path(__file__).read_bytes()

    def _load(self, output: str, shape: Shape | None = None) -> ov.CompiledModel:
        name = "-".join(map(str, (output, *(shape or ()))))
        if self._store and (stored := self._store.read(name)):
            with suppress(RuntimeError):
                return self._core.import_model(stored, "CPU", self._config)
        compiled = self._compile(output, shape)
        if self._store:
            self._store.write(name, compiled.export_model().getvalue())
        return compiled

    def _compile(self, output: str, shape: Shape | None = None) -> ov.CompiledModel:
        """The part of the graph that one output needs, with channels last, for one tile shape or for any."""
        whole = self._graph.clone()
        if shape:
            whole.reshape({"image": [1, 3, *shape], "strength": [1, 2, *(side // CELL for side in shape)]})
            _replace_row_doublers(whole)
        inputs = [port.get_node() for port in whole.inputs if port.names & INPUTS[output]]
        steps = ov.preprocess.PrePostProcessor(ov.Model([whole.output(output).get_node()], inputs))
        ends = [steps.input(i) for i, node in enumerate(inputs) if len(node.partial_shape) == 4]
        for end in ends + ([] if output == "survey" else [steps.output()]):
            end.tensor().set_layout(ov.Layout("NHWC"))
            end.model().set_layout(ov.Layout("NCHW"))
        return self._core.compile_model(steps.build(), "CPU", self._config)


def _replace_row_doublers(graph: ov.Model) -> None:
    """Turn transposed convolutions that make two rows of each, which load slowly, into plain ones.

    Each row becomes a picture of its own, which padding makes two high. The graph's sizes must be fixed, or
    OpenVINO would carry out the transposes here, which move nothing in memory.
    """
    first, last = [0, 3, 1, 2], [0, 2, 3, 1]  # where the channels go
    for node in graph.get_ops():
        if node.get_type_name() != "ConvolutionBackpropData" or node.get_attributes()["strides"] != [2, 1]:
            continue
        image, kernel = node.input_values()
        _, channels, height, width = image.shape
        rows = ops.reshape(ops.transpose(image, last), [height, 1, width, channels], False)
        upside_down = ops.gather(ops.transpose(kernel, [1, 0, 2, 3]), [1, 0], 2)
        pairs = ops.convolution(ops.transpose(rows, first), upside_down, [1, 1], [1, 0], [1, 0], [1, 1])
        doubled = ops.reshape(ops.transpose(pairs, last), [1, 2 * height, width, -1], False)
        node.output(0).replace(ops.transpose(doubled, first).output(0))
