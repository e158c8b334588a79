"""Rearrangements of pixels, written so that their exported form moves the least memory."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ungrain.networks.base import edged, enlarge

PACKED = 16
"""Channels at half size. Four are zero: CPUs take 16 at a time, and would take 12 one by one."""


def channels_last(image: Tensor) -> Tensor:
    return image.permute(0, 2, 3, 1)


def channels_first(image: Tensor) -> Tensor:
    return image.permute(0, 3, 1, 2)


class _Shuffle(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: Tensor) -> Tensor:
        return _shuffle(x)

    @staticmethod
    def symbolic(graph: Any, x: Any) -> Any:
        return graph.op("DepthToSpace", x, blocksize_i=2, mode_s="DCR")


def _shuffle(x: Tensor) -> Tensor:
    batch, channels, height, width = x.shape
    blocks = channels_last(x).reshape(batch, height, width, 2, channels // 2).transpose(2, 3)
    return channels_first(blocks.reshape(batch, 2 * height, 2 * width, channels // 4))


def depth_to_space(x: Tensor) -> Tensor:
    """Four runs of channels become a 2x2 block. Unlike `pixel_shuffle`'s order, this one moves whole runs."""
    return _Shuffle.apply(x) if torch.jit.is_tracing() else _shuffle(x)


class _Reshape(torch.autograd.Function):
    """ONNX's own, where 0 keeps a length. PyTorch's reads the shape, which stops transposes cancelling."""

    @staticmethod
    def forward(_: Any, x: Tensor, *shape: int) -> Tensor:
        return x.reshape(*x.shape[:2], *shape[2:])

    @staticmethod
    def symbolic(graph: Any, x: Any, *shape: int) -> Any:
        return graph.op("Reshape", x, graph.op("Constant", value_t=torch.tensor(shape)))


def _for_rows(kernel: Tensor) -> Tensor:
    """A square kernel on RGB, as one on a single channel of interleaved RGB: how a photo lies in memory."""
    return kernel.permute(0, 2, 3, 1).flatten(2)[:, None]


def pack(image: Tensor, kernel: Tensor, side: int = 2) -> Tensor:
    """A convolution over adjoining squares. Its exported form needs no transposed copy of the image."""
    if not torch.jit.is_tracing():
        return F.conv2d(image, kernel, stride=side)
    rows = _Reshape.apply(channels_last(image), 0, 0, -1)
    return F.conv2d(rows[:, None], _for_rows(kernel), stride=(side, 3 * side))


def unpack(packed: Tensor, kernel: Tensor) -> Tensor:
    """The transpose of `pack`."""
    if not torch.jit.is_tracing():
        return F.conv_transpose2d(packed, kernel, stride=2)
    # A channel for each value in a block's row. One channel for them all would be worked out value by value.
    rows = F.conv_transpose2d(packed, _for_rows(kernel).permute(0, 3, 2, 1), stride=(2, 1))
    return channels_first(_Reshape.apply(channels_last(rows), 0, 0, -1, 3))


def enlarge_packed(packed: Tensor, factor: int) -> Tensor:
    """Bilinear, by an even factor. It is exported as a convolution, which takes a third of the time."""
    if not torch.jit.is_tracing():
        return enlarge(packed.contiguous(memory_format=torch.channels_last), factor)
    taps = 1 - np.abs(np.arange(2 * factor, dtype=np.float32) + 0.5 - factor) / factor
    kernel = torch.from_numpy(np.tile(np.outer(taps, taps), (PACKED, 1, 1, 1)))
    return F.conv_transpose2d(edged(packed), kernel, stride=factor, padding=factor * 3 // 2, groups=PACKED)


def enlarge_planes(cells: Tensor, factor: int) -> Tensor:
    """Bilinear. It is exported as a mix of whole rows, which is faster for a few channels."""
    if not torch.jit.is_tracing():
        return enlarge(cells, factor)
    for _ in range(2):
        cells = F.pad(cells.transpose(2, 3), (0, 0, 1, 1), "replicate")
        places = (torch.arange((cells.shape[2] - 2) * factor) + 0.5) / factor + 0.5
        above, below = (cells.index_select(2, places.long() + row) for row in (0, 1))
        cells = above + (below - above) * (places - places.floor())[:, None]
    return cells
