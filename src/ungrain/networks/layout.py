"""Rearrangements of pixels, written so that their exported form moves the least memory."""

from typing import Any

import torch
from torch import Tensor


class _Shuffle(torch.autograd.Function):
    @staticmethod
    def forward(_: Any, x: Tensor) -> Tensor:
        return _shuffle(x)

    @staticmethod
    def symbolic(graph: Any, x: Any) -> Any:
        return graph.op("DepthToSpace", x, blocksize_i=2, mode_s="DCR")


def _shuffle(x: Tensor) -> Tensor:
    batch, channels, height, width = x.shape
    blocks = x.permute(0, 2, 3, 1).reshape(batch, height, width, 2, channels // 2).transpose(2, 3)
    return blocks.reshape(batch, 2 * height, 2 * width, channels // 4).permute(0, 3, 1, 2)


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


def _reshape_rows(x: Tensor, *row: int) -> Tensor:
    return _Reshape.apply(x, 0, 0, *row) if torch.jit.is_tracing() else x.reshape(*x.shape[:2], *row)


def to_rows(image: Tensor) -> Tensor:
    """Bx3xHxW as one channel of interleaved RGB, Bx1xHx3W, which is how a photo already lies in memory."""
    return _reshape_rows(image.permute(0, 2, 3, 1), -1)[:, None]


def from_rows(rows: Tensor) -> Tensor:
    return _reshape_rows(rows.squeeze(1), -1, 3).permute(0, 3, 1, 2)
