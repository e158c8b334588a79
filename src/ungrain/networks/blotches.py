"""Blotches too wide for the U-Net, removed by a bilateral filter on the colours of cells.

The U-Net may not move the mean colour of 56 px, so noise that wide passes through it. Here each cell is
averaged with those around it that differ by no more than that noise. The constants were fitted to the
training photos.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ungrain.networks.base import fixed, local_mean

SIDE = 5
SPACING = 4
"""Cells between the points of the first round's square. The second round fills the gaps."""
OUTSIDE = 1e4
"""The colour beyond the image, which is like no other."""


def _per_channel(luma: float, chroma: float) -> Tensor:
    return fixed(torch.tensor([luma, chroma, chroma]).view(1, 3, 1, 1))


class Blotches(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.by_noise, self.by_mottle = _per_channel(0.33, 0.6), _per_channel(0.5, 8)
        self.share = _per_channel(0.5, 0.95)
        points = torch.eye(SIDE**2)
        self.differences = fixed((points - points[SIDE**2 // 2]).view(-1, 1, SIDE, SIDE))

    def forward(self, colour: Tensor, sigma: Tensor) -> Tensor:
        """What to add to each cell's denoised luma and chroma, given their noise at the coarsest scale."""
        noise = self.by_noise * sigma * sigma + 1e-12
        # A camera's own noise reduction leaves blotches that are stronger than its finer noise suggests.
        rough = colour - local_mean(colour, 3)
        mottle = torch.minimum(self.by_mottle * local_mean(rough * rough, 3), 4 * noise)
        precision = (noise + mottle).reciprocal()
        # In busy areas few far cells are alike, so neighbours' pulls differ by chance unless averaged.
        far = local_mean(self._pull(colour, precision, SPACING), 3)
        return self.share * (far + self._pull(colour + far, precision, 1))

    def _pull(self, colour: Tensor, precision: Tensor, spacing: int) -> Tensor:
        """From each cell's colour to the mean of its like. Tukey's weights are zero across an edge."""
        padded = F.pad(colour, (SIDE // 2 * spacing,) * 4, value=OUTSIDE)
        steps = [F.conv2d(plane, self.differences, dilation=spacing) for plane in padded.split(1, 1)]
        luma, blue, red = (step * step * p for step, p in zip(steps, precision.split(1, 1), strict=True))
        likeness = F.relu(1 - luma - blue - red)
        weights = likeness * likeness
        pulls = [(weights * step).sum(1, keepdim=True) for step in steps]
        return torch.cat(pulls, 1) / weights.sum(1, keepdim=True)
