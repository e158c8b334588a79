"""Networks to ONNX model files and back. The file's float weights are the master copy."""

import io
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from google.protobuf.message import DecodeError
from onnx.reference import ReferenceEvaluator
from pydantic import TypeAdapter, ValidationError
from torch import Tensor, nn

from ungrain.atomic import writing
from ungrain.errors import ModelError
from ungrain.models import ALIGN, CELL, METADATA_KEY, Info
from ungrain.networks import Network, NetworkConfig, build

OUTPUTS = ("residual", "noise", "survey")


class _Exported(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, *inputs: Tensor) -> tuple[Tensor, ...]:
        output = self.network(*inputs)
        return tuple(tensor for name in OUTPUTS if (tensor := getattr(output, name)) is not None)


@torch.no_grad()
def example(network: Network, height: int, width: int) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """Inputs, and the outputs that PyTorch gives for them."""
    generator = torch.Generator().manual_seed(0)
    inputs = {
        "image": 0.4 + 0.1 * torch.rand(1, 3, height, width, generator=generator),
        "strength": 0.5 + torch.rand(1, 2, height // CELL, width // CELL, generator=generator),
    }
    output = network(**inputs)
    if output.survey is not None:
        inputs["profile"] = output.survey
    return inputs, {name: tensor for name in OUTPUTS if (tensor := getattr(output, name)) is not None}


def save_model(
    weights: dict[str, Tensor],
    config: NetworkConfig,
    history: list[dict[str, Any]],
    path: Path,
) -> None:
    """Export, check against PyTorch at another size, and only then write."""
    network = build(config).eval()
    network.load_state_dict(weights)
    inputs, outputs = example(network, 2 * ALIGN, 2 * ALIGN)
    axes = {
        name: {2: f"{name}_height", 3: f"{name}_width"}
        for name, t in (inputs | outputs).items()
        if t.ndim == 4
    }
    buffer = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        # The tracing exporter keeps each weight under its own name, which `load_model` relies on.
        torch.onnx.export(
            _Exported(network).eval(),
            tuple(inputs.values()),
            buffer,  # type: ignore[arg-type]
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=19,
            do_constant_folding=False,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    info = Info(asdict(config), network.halo, network.separate_strengths, history)
    onnx.helper.set_model_props(model, {METADATA_KEY: info.dumps()})
    if not any(_agrees(model, network, cells * ALIGN) for cells in (3, 4, 5, 6)):
        raise ModelError("the exported model's results differ from PyTorch's")
    with writing(path) as partial:
        partial.write_bytes(model.SerializeToString())


def _agrees(model: onnx.ModelProto, network: Network, width: int) -> bool:
    """An 8-bit layer may round one value the other way, and then so do many after it. On some pictures, that
    alone moves the result by several percent, while a wrong graph fails on all.
    """
    inputs, outputs = example(network, ALIGN, width)
    results = ReferenceEvaluator(model).run(None, {name: tensor.numpy() for name, tensor in inputs.items()})
    return all(
        np.linalg.norm(result - expected.numpy()) <= 0.05 * expected.norm().item()
        for expected, result in zip(outputs.values(), results, strict=True)
    )


def load_model(path: Path) -> tuple[Network, NetworkConfig, Info]:
    """Rebuild the network from the file's description and numbers. Nothing in the file is run."""
    try:
        model = onnx.load_from_string(path.read_bytes())
        info = Info.loads({entry.key: entry.value for entry in model.metadata_props}.get(METADATA_KEY), path)
        config: NetworkConfig = TypeAdapter(NetworkConfig).validate_python(info.network)
        stored = {tensor.name: tensor for tensor in model.graph.initializer if not tensor.external_data}
        # The exporter stores equal tensors once, and names the copies through Identity nodes.
        stored |= {
            node.output[0]: stored[node.input[0]]
            for node in model.graph.node
            if node.op_type == "Identity" and node.input[0] in stored
        }
        network = build(config)
        network.load_state_dict(
            {
                name: torch.tensor(onnx.numpy_helper.to_array(stored[f"network.{name}"]))
                for name in network.state_dict()
            }
        )
    except (DecodeError, ValidationError, KeyError, RuntimeError) as error:
        raise ModelError(f"{path}: damaged, or not a model that ungrain trained ({error})") from error
    return network, config, info
