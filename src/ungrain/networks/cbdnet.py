"""CBDNet as published (Guo et al. 2019), and the single blind network of its ablation."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ungrain.models import CELL
from ungrain.networks.base import Network, Output, Width, enlarge


@dataclass(frozen=True)
class CBDNetConfig:
    kind: Literal["cbdnet"] = "cbdnet"
    width: Width = 64
    """Channels of the U-Net's first level. They double twice."""
    estimator: Width | Literal[0] = 32
    """Channels of the estimator. Zero leaves it out, for a blind U-Net."""


def _layers(*channels: int) -> nn.Sequential:
    """3x3 convolutions, with a ReLU after each."""
    return nn.Sequential(
        *(m for a, b in pairwise(channels) for m in (nn.Conv2d(a, b, 3, padding=1), nn.ReLU()))
    )


class CBDNet(Network):
    """Five layers estimate sigma; a U-Net of 2 + 3 + 6 + 3 + 2 layers with added skips removes the noise."""

    halo = 48
    separate_strengths = False

    def __init__(self, config: CBDNetConfig) -> None:
        super().__init__()
        a, b, c = config.width, 2 * config.width, 4 * config.width
        self.estimator = _layers(3, *[config.estimator] * 4, 3) if config.estimator else None
        self.top = _layers(6 if config.estimator else 3, a, a)
        self.middle = nn.Sequential(nn.Conv2d(a, b, 2, 2), nn.ReLU(), _layers(*[b] * 4))
        self.bottom = nn.Sequential(
            nn.Conv2d(b, c, 2, 2), nn.ReLU(), _layers(*[c] * 7), nn.ConvTranspose2d(c, b, 2, 2), nn.ReLU()
        )
        self.rise = nn.Sequential(_layers(*[b] * 4), nn.ConvTranspose2d(b, a, 2, 2), nn.ReLU())
        self.last = nn.Sequential(_layers(a, a), nn.Conv2d(a, 3, 3, padding=1))
        convolutions = [m for m in self.modules() if isinstance(m, nn.Conv2d | nn.ConvTranspose2d)]
        for layer in convolutions:
            nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
            nn.init.zeros_(layer.get_parameter("bias"))
        # At full He scale the first outputs are far larger than any noise, and the steps that correct them
        # push the estimator's last ReLU below zero for good. So both output layers start small.
        convolutions[-1].weight.data *= 0.01
        if self.estimator is not None:
            convolutions[4].weight.data *= 0.01
            nn.init.constant_(convolutions[4].get_parameter("bias"), 0.05)

    def forward(
        self, image: Tensor, strength: Tensor, profile: Tensor | None = None, views: int = 1
    ) -> Output:
        gamma = enlarge(strength[:, :1], CELL)
        if self.estimator is None:  # with no map to scale, strength can only scale the correction
            return Output(gamma * self._unet(image), None, None, None)
        sigma = self.estimator(image).float()
        residual = self._unet(torch.cat([image, gamma * sigma], 1))
        # Sigma is in irradiance and has no luma or chroma: users see its mean in both channels.
        return Output(
            residual, sigma, F.avg_pool2d(sigma, CELL).mean(1, keepdim=True).repeat(1, 2, 1, 1), None
        )

    def _unet(self, x: Tensor) -> Tensor:
        top = self.top(x)
        middle = self.middle(top)
        return self.last(self.rise(self.bottom(middle) + middle) + top).float()
