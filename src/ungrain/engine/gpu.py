"""The PyTorch engine, for CUDA and Apple GPUs. It rebuilds the network from the model file's weights."""

from pathlib import Path

import numpy as np
import torch

from ungrain.engine import Engine
from ungrain.models import CELL
from ungrain.networks.devices import find_device, true_float32
from ungrain.networks.model_file import example, load_model


class TorchEngine(Engine):
    def __init__(self, path: Path, device: str) -> None:
        self._device = find_device(device)
        network, _, info = load_model(path)
        # One thread drives the device: PyTorch's Metal backend is not safe for several.
        super().__init__(info, set(example(network, 32, 32)[1]), workers=1)
        self._network = network.to(self._device).eval()

    @torch.inference_mode()
    def run(self, output: str, **inputs: np.ndarray) -> np.ndarray:
        tensors = {name: torch.tensor(array, device=self._device)[None] for name, array in inputs.items()}
        image = tensors["image"].permute(0, 3, 1, 2)
        strength = tensors.get(
            "strength", image.new_ones(1, image.shape[2] // CELL, image.shape[3] // CELL, 2)
        )
        with true_float32():
            outputs = self._network(image, strength.permute(0, 3, 1, 2), tensors.get("profile"))
        result = getattr(outputs, output)[0]
        return (result if output == "survey" else result.permute(1, 2, 0)).cpu().numpy()
