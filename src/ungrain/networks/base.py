"""What every network offers to the trainer and to the exporter."""

from typing import Annotated, NamedTuple

import torch
from pydantic import Field
from torch import Tensor, nn

from ungrain.colour import FROM_YCC, TO_YCC

Width = Annotated[int, Field(ge=1, le=1024)]
Depth = Annotated[int, Field(ge=0, le=32)]
YCC = [0, 1, 1]
"""Indexes a pair of luma and chroma values as one for each channel."""


class Output(NamedTuple):
    residual: Tensor
    """Bx3xHxW: the image plus this is the result."""
    sigma: Tensor | None
    """The estimator's own map, before the strength scales it."""
    noise: Tensor | None
    """Bx2 luma and chroma standard deviations, one for each cell, as users see them."""
    survey: Tensor | None
    """What this image adds to the photo's noise profile."""


class Network(nn.Module):
    """A noise estimator that feeds a non-blind residual denoiser."""

    halo: int
    """Pixels of context that a tile needs on each side."""
    separate_strengths: bool
    """Whether luma and chroma can have different strengths."""

    def forward(
        self, image: Tensor, strength: Tensor, profile: Tensor | None = None, views: int = 1
    ) -> Output:
        """Denoise Bx3xHxW images, with Bx2 strengths (luma, chroma) for each cell.

        ``profile`` is the sum of the surveys of the whole photo. Without it, each run of ``views`` images in
        the batch is taken to be all that is known of one photo.
        """
        raise NotImplementedError


def conv(before: int, after: int, size: int = 3, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(before, after, size, padding=size // 2, bias=bias)


def mix_channels(image: Tensor, matrix: Tensor) -> Tensor:
    return nn.functional.conv2d(image, matrix.to(image)[:, :, None, None])


def to_ycc(rgb: Tensor) -> Tensor:
    return mix_channels(rgb, torch.from_numpy(TO_YCC))


def from_ycc(ycc: Tensor) -> Tensor:
    return mix_channels(ycc, torch.from_numpy(FROM_YCC))


def enlarge(image: Tensor, factor: int) -> Tensor:
    return nn.functional.interpolate(image, scale_factor=factor, mode="bilinear")


def local_mean(image: Tensor, size: int) -> Tensor:
    return nn.functional.avg_pool2d(image, size, 1, size // 2, count_include_pad=False)


def edged(image: Tensor) -> Tensor:
    return nn.functional.pad(image, (1, 1, 1, 1), "replicate")


def paired(ycc: Tensor) -> Tensor:
    """Luma, and the mean of the two chroma channels."""
    return torch.cat([ycc[:, :1], ycc[:, 1:].mean(1, keepdim=True)], 1)


def fixed(values: Tensor) -> Tensor:
    """A constant that follows its module between devices, and is not stored with the weights."""
    return nn.Buffer(values, persistent=False)


def square_mean(side: int) -> Tensor:
    """A fixed kernel from a square of RGB to its mean luma and chroma."""
    return fixed(torch.tensor(TO_YCC)[..., None, None].repeat(1, 1, side, side) / side**2)
