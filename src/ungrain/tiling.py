"""Cut an image into tiles that the network can treat alone, with no seams between them.

Every tile reads a halo around the part that it writes, and starts on the grid of the network's coarsest
level, so a pixel meets the same filters whichever tile it falls in.
"""

from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

SIDE = 960
"""Larger tiles waste less on their halo, but each core holds about 150 bytes for each pixel of one."""
LARGE = 10_000_000
"""From this many pixels on, it pays to compile a model for the tiles' shape. That halves their memory, so
they can be a quarter longer."""


class Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    @property
    def is_large(self) -> bool:
        return self.shape[0] * self.shape[1] >= LARGE

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def within(self, outer: Self) -> tuple[slice, slice]:
        """Where this box lies in an array that holds ``outer``."""
        return Box(
            self.top - outer.top, self.left - outer.left, self.bottom - outer.top, self.right - outer.left
        ).slices


class Tile(NamedTuple):
    box: Box
    """The pixels that it writes."""
    source: Box
    """The pixels that it reads. There is no halo beyond the image: the network knows its own borders."""


def align(length: int, grid: int) -> int:
    return -(-length // grid) * grid


def tile_rows(box: Box, halo: int, grid: int, image: Box) -> list[list[Tile]]:
    """Rows of tiles that cover a box. The layout does not depend on the number of cores."""
    height, width = box.shape
    # A panorama's few rows of tiles hold most of its result at once, which leaves no room for longer tiles.
    side = SIDE * 5 // 4 if box.is_large and width < 1.7 * height else SIDE
    across = -(-width // side)
    down = -(-height * max(width, side // 2) // (across * side**2))  # narrower tiles may be taller
    if down * across < 16 and down * across % 2 and height >= 256:
        down += 1  # a few tiles must come out even between two cores
    columns = _spans(box.left, box.right, across, halo, grid, image.right)
    return [
        [Tile(Box(y, x, y_end, x_end), Box(top, left, bottom, right)) for x, x_end, left, right in columns]
        for y, y_end, top, bottom in _spans(box.top, box.bottom, down, halo, grid, image.bottom)
    ]


def _spans(
    start: int, stop: int, count: int, halo: int, grid: int, length: int
) -> list[tuple[int, int, int, int]]:
    """Along one axis, where each tile's writing and its reading start and stop.

    All read the same length once padded, because each new shape costs the engine time and memory.
    """
    first, last = max(0, (start - halo) // grid * grid), align(min(length, stop + halo), grid)
    size = align(-(-(last - first + 2 * halo * (count - 1)) // count), grid)
    reads = [*range(first, last - size, size - 2 * halo or 1), last - size]
    cuts = [start, *(read + size - halo for read in reads[:-1]), stop]
    return [(*span, read, min(length, read + size)) for span, read in zip(pairwise(cuts), reads, strict=True)]


def pad(tile: np.ndarray, grid: int) -> np.ndarray:
    """Mirror the bottom and right edges of an HxWxC array out to the grid."""
    extra = [(0, align(length, grid) - length) for length in tile.shape[:2]]
    return np.pad(tile, [*extra, (0, 0)], "symmetric") if any(after for _, after in extra) else tile
