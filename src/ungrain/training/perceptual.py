"""The perceptual loss: the distance between two images' VGG-16 features at relu3_3."""

import torch
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from torch import Tensor, nn
from torch.nn import functional as F

from ungrain.errors import ModelError

WEIGHTS = "timm/vgg16.tv_in1k"
BLOCKS = ((0, 2), (5, 7), (10, 12, 14))
"""The numbers, in those weights, of the convolutions between one pooling and the next."""


class Perceptual(nn.Module):
    """Downloads the ImageNet weights from Hugging Face on first use, if a recipe asks for this loss."""

    def __init__(self) -> None:
        super().__init__()
        try:
            path = hf_hub_download(WEIGHTS, "model.safetensors")
        except OSError as error:
            raise ModelError(f"the perceptual loss could not fetch {WEIGHTS}: {error}") from error
        layers: list[nn.Module] = []
        with safe_open(path, "pt") as file:
            for block in BLOCKS:
                for number in block:
                    state = {
                        name: file.get_tensor(f"features.{number}.{name}") for name in ("weight", "bias")
                    }
                    layers += [
                        nn.Conv2d(state["weight"].shape[1], len(state["bias"]), 3, padding=1),
                        nn.ReLU(),
                    ]
                    layers[-2].load_state_dict(state)
                layers.append(nn.MaxPool2d(2))
        self.layers = nn.Sequential(*layers[:-1]).requires_grad_(False)
        self.mean = nn.Buffer(torch.tensor([0.485, 0.456, 0.406]).view(3, 1, 1))
        self.deviation = nn.Buffer(torch.tensor([0.229, 0.224, 0.225]).view(3, 1, 1))

    def features(self, image: Tensor) -> Tensor:
        return self.layers((image - self.mean) / self.deviation)

    def forward(self, result: Tensor, target: Tensor) -> Tensor:
        return F.mse_loss(self.features(result), self.features(target))
