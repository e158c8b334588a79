"""Where a photo's noise profile is taken."""

import numpy as np

from ungrain.models import ALIGN
from ungrain.tiling import Box

SAMPLE = 128
SAMPLES_A_SIDE = 8


def samples(image: Box, alpha: np.ndarray | None) -> list[Box]:
    """Boxes spread evenly over the image, a megapixel at most.

    Transparent areas are left out: as flat areas with no noise, they would make noise look like texture.
    """
    height, width = (min(SAMPLE, length) for length in image.shape)
    tops, lefts = (
        np.linspace(0, length - side, min(SAMPLES_A_SIDE, -(-length // side))).astype(int).tolist()
        for length, side in zip(image.shape, (height, width), strict=True)
    )
    boxes = [Box(top, left, top + height, left + width) for top in tops for left in lefts]
    return boxes if alpha is None else [part for box in boxes for part in _visible(box, alpha)] or boxes


def _visible(box: Box, alpha: np.ndarray) -> list[Box]:
    """The box, or those of its halves, their halves and so on that have no transparent pixel."""
    if alpha[box.slices].all():
        return [box]
    height, width = box.shape
    if max(height, width) <= ALIGN or not alpha[box.slices].any():
        return []
    y, x = box.top + height // 2, box.left + width // 2
    halves = (
        (box._replace(bottom=y), box._replace(top=y))
        if height > width
        else (box._replace(right=x), box._replace(left=x))
    )
    return [part for half in halves for part in _visible(half, alpha)]
