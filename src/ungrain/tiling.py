"""Cut an image into tiles that the network can treat alone, with no seams between them.

Every tile reads a halo around the part that it writes, and starts on the grid of the network's coarsest level,
so a pixel meets the same filters whichever tile it falls in.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ungrain.models import ALIGN

SIDE = 768
"""Larger tiles waste less on their halo but leave the cache."""
SAMPLE = 128
SAMPLES_A_SIDE = 8


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """Where this box lies in an array that holds ``outer``."""
        return Box(
            self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left
        ).slices

    def with_halo(self, halo: int, image: "Box") -> "Box":
        """Grown by the halo and out to the grid, but not past the image: the network knows its own borders."""
        top, left = (max(0, (start - halo) // ALIGN * ALIGN) for start in self[:2])
        return Box(
            top,
            left,
            min(image.bottom, align(self.bottom + halo)),
            min(image.right, align(self.right + halo)),
        )


def align(length: int) -> int:
    return -(-length // ALIGN) * ALIGN


def tile_rows(box: Box) -> list[list[Box]]:
    """Rows of nearly equal tiles. Their layout depends on the box alone, so every machine gives one result."""
    down, across = (-(-length // SIDE) for length in box.shape)
    if down * across < 8 and down * across % 2 and box.shape[0] >= 256:
        down += 1  # a few tiles must come out even between two cores
    return [
        [Box(top, left, bottom, right) for left, right in _spans(box.left, box.right, across)]
        for top, bottom in _spans(box.top, box.bottom, down)
    ]


def _spans(start: int, stop: int, count: int) -> list[tuple[int, int]]:
    cuts = [align(start + (stop - start) * index // count) for index in range(1, count)]
    return list(pairwise([start, *cuts, stop]))


def samples(image: Box) -> list[Box]:
    """Squares spread evenly over the image, a megapixel at most, from which its noise profile is taken."""
    height, width = (min(SAMPLE, length) for length in image.shape)
    tops, lefts = (
        np.linspace(0, length - side, min(SAMPLES_A_SIDE, -(-length // side))).astype(int).tolist()
        for length, side in zip(image.shape, (height, width), strict=True)
    )
    return [Box(top, left, top + height, left + width) for top in tops for left in lefts]


def pad(tile: np.ndarray) -> np.ndarray:
    """Mirror the bottom and right edges of an HxWxC array out to the grid."""
    extra = [(0, align(length) - length) for length in tile.shape[:2]]
    return np.pad(tile, [*extra, (0, 0)], "symmetric") if any(after for _, after in extra) else tile
