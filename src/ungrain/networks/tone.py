"""The one part of our network that may shift colours."""

import torch
from torch import Tensor, nn

from ungrain.networks.base import conv, from_ycc
from ungrain.networks.estimator import FAINT, SCALES, loudness
from ungrain.networks.swift_config import SwiftConfig


class Tone(nn.Module):
    """Noise that was clipped, or bent by a tone curve, moves a colour's mean. This says how far back it goes.

    It is kept apart, and blind to detail, since a U-Net that may shift colours also does so by mistake.
    """

    def __init__(self, config: SwiftConfig) -> None:
        super().__init__()
        self.informed, self.fade = config.informed, config.tone_fade
        inputs = 9 + 4 * len(SCALES) + config.informed * config.estimator
        self.layers = nn.Sequential(
            conv(inputs, 48, 1), nn.ReLU(), conv(48, 48, 1), nn.ReLU(), conv(48, 3, 1)
        )
        for weight in self.layers[-1].parameters():
            nn.init.zeros_(weight)

    def forward(self, colour: Tensor, sigma: Tensor, features: Tensor) -> Tensor:
        unclipped, noise = from_ycc(colour), sigma[:, :1] + sigma[:, 1:2] + FAINT
        rgb = unclipped.clamp(0, 1)
        clipping = [noise / (noise + room) for room in (rgb, 1 - rgb)]
        inputs = [2 * rgb - 1, *clipping, loudness(sigma), 4 * sigma / noise - 1]
        shift = (
            self.layers(torch.cat(inputs + [features.float()] * self.informed, 1))
            * noise
            * noise
            / (noise + 0.1)
        )
        if self.training:
            return shift
        beyond = (unclipped - rgb).abs().sum(1, keepdim=True)  # past black or white, nothing was clipped
        start, end = self.fade
        return shift * ((noise - beyond - start) / (end - start)).clamp(0, 1)
