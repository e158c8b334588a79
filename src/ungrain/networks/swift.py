"""Our network: CBDNet's two stages, rebuilt so that little arithmetic and little training go far.

* Nothing runs at full size: each 2x2 block of pixels becomes 4 channels of luma and 8 of chroma.
* The U-Net sees detail (the image less its local mean) divided by the noise level plus some of the local
  contrast. Light and heavy noise then look alike, edges stay in range, and zero padding cannot tint a border.
* The estimator pools what flat areas show over the whole photo, by brightness, so that it can tell noise
  from texture where the neighbourhood alone cannot.
"""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F

from ungrain.colour import FROM_YCC, TO_YCC
from ungrain.models import CELL
from ungrain.networks.base import YCC, Network, Output, fixed, local_mean, square_mean
from ungrain.networks.blotches import Blotches
from ungrain.networks.estimator import FAINT, SCALES, Estimator, loudness, pooled
from ungrain.networks.layout import PACKED, channels_first, channels_last, enlarge_packed, pack, unpack
from ungrain.networks.passes import revised, turned
from ungrain.networks.retouch import Retouch
from ungrain.networks.swift_config import SwiftConfig
from ungrain.networks.tone import Tone
from ungrain.networks.unet import UNet

FLOOR = 3e-3
"""Added to the noise level before dividing by it."""
REMOVABLE = 128
"""The most that a lean network takes from a pixel, in its units: enough for a hot pixel in a quiet sky."""
WINDOW = 7
"""The U-Net cannot change the mean colour over this many cells."""


class Swift(Network):
    separate_strengths = True

    def __init__(self, config: SwiftConfig) -> None:
        super().__init__()
        self.estimator, self.unet = Estimator(config.estimator, config.stride), UNet(config)
        self.tone, self.turns, self.lean = Tone(config), config.turns, config.lean
        self.blotches = Blotches() if config.deblotch else None
        self.retouch = Retouch() if config.retouch else None
        self.halo, self.revise = 64 if config.revise else 56 if config.lean else 48, config.revise

        self.pack, self.unpack = packing(torch.tensor(TO_YCC)), packing(torch.tensor(FROM_YCC).T)
        self.mean = averaging(torch.eye(3, 4))
        self.cell_mean = square_mean(CELL)
        self.pair_mean = averaging(
            torch.tensor([[1, 0, 0, 0], [0, 0.5, 0.5, 0]])[:, : 3 if config.lean else 4]
        )
        self.block_means = fixed(torch.kron(self.mean, torch.eye(4).view(4, 1, 2, 2)))

    def forward(
        self, image: Tensor, strength: Tensor, profile: Tensor | None = None, views: int = 1
    ) -> Output:
        pixels = channels_last(image)
        output = self._once(channels_first(pixels), strength, profile, views)
        if self.training or not (self.turns or self.revise or self.retouch):
            return output
        assert output.survey is not None
        first = pooled(output.survey, views) if profile is None else profile

        def run(copy: Tensor, strengths: Tensor) -> Tensor:
            return channels_last(self._once(channels_first(copy), strengths, first, views).residual)

        others = (turned(run, pixels, strength, turn) for turn in range(self.turns))
        residual = sum(others, channels_last(output.residual)) / (1 + self.turns)
        if self.revise:
            residual = revised(run, pixels, strength, residual)
        if self.retouch:
            with torch.autocast(image.device.type, enabled=False):
                change = self.retouch(channels_first(pixels + residual), output.sigma, strength)
                residual = residual + channels_last(unpack(change, self.unpack))
        return output._replace(residual=channels_first(residual))

    def _once(self, image: Tensor, strength: Tensor, profile: Tensor | None, views: int) -> Output:
        exact = partial(torch.autocast, image.device.type, enabled=False)
        with exact():
            # Reading the image twice lets the engine do the sum inside the convolution, which saves time.
            colour = pack(image, self.cell_mean, CELL)
            detail = pack(image, self.pack) + self._spread(-colour)
            quarter = F.conv2d(detail, self.block_means, stride=2)
            busy = (
                F.avg_pool2d(quarter.abs(), CELL // 4) if self.lean else F.avg_pool2d(detail.abs(), CELL // 2)
            )
            contrast = local_mean(F.conv2d(busy, self.pair_mean), 3)
        sigma, features, survey = self.estimator(detail, quarter, colour, profile, views)

        # The map learns from its own loss alone, so that it stays a true standard deviation.
        told = sigma.detach() * strength.repeat(1, len(SCALES), 1, 1)
        level = told[:, :2]
        unit = level + FLOOR + 0.25 * contrast
        blotches = (colour - local_mean(colour, 5)) / unit[:, YCC]
        context = torch.cat([blotches * 0.25, 3 * colour.clamp(0, 1), loudness(told), 2 * level / unit], 1)
        # Where the map is zero, nothing changes. A lean network's gate acts on its input too, so it stays
        # open for luma that must guide the denoising of chroma, and the other way round.
        heard = sigma.detach()[:, :2] * strength.amax(1, keepdim=True) if self.lean else level
        gate = heard / (heard + FAINT / 4)
        with exact():
            scale = (unit * gate)[:, YCC]
            scales = self._spread(scale, 1e-8)
            detail = (
                (detail / scales).clamp(-REMOVABLE, REMOVABLE)
                if self.lean
                else detail * self._spread(1 / unit[:, YCC])
            )
        correction = self.unet(detail, context, features).float()
        with exact():
            moved = F.conv2d(F.avg_pool2d(correction, CELL // 2), self.mean) * scale
            drift = local_mean(moved, WINDOW)
            denoised = colour + (moved - drift).detach()
            shift = self.tone(denoised if self.lean else colour, sigma.detach(), features)
            if self.blotches and not self.training:
                coarsest = sigma[:, -2:] * strength.clamp(min=1)
                shift = shift + self.blotches(denoised + shift, coarsest[:, YCC])
            shift = shift * strength.clamp(max=1)[:, YCC]
            change = correction * scales + self._spread(shift - drift * gate[:, YCC])
            wanted = self._to_packed(strength.amax((2, 3), keepdim=True).sign()[:, YCC])
            residual = unpack(change * wanted, self.unpack)
        return Output(residual, sigma, sigma[:, :2], survey)

    def _to_packed(self, cells: Tensor) -> Tensor:
        return F.conv2d(cells, 4 * self.mean.transpose(0, 1))

    def _spread(self, cells: Tensor, offset: float = 0) -> Tensor:
        """Three values for each cell, interpolated to the packed channels."""
        return enlarge_packed(self._to_packed(cells) + offset, CELL // 2)


def packing(matrix: Tensor) -> Tensor:
    """A fixed kernel between a block's RGB and its 4 luma and 8 chroma channels."""
    kernel = torch.kron(F.pad(matrix, (0, 0, 0, 1)).contiguous(), torch.eye(4))
    return fixed(kernel.view(PACKED, 3, 2, 2))


def averaging(shares: Tensor) -> Tensor:
    """A fixed kernel that mixes the means of each run of four packed channels."""
    return fixed(shares.repeat_interleave(4, 1)[..., None, None] / 4)
