"""Pixels and noise maps as pictures for a screen, the same in `ungrain inspect` and in the viewer."""

from dataclasses import replace

import numpy as np

from ungrain import photo as photos
from ungrain.photo import Photo

LEVELS = (0, 1, 2, 4, 8, 16, 32)
"""Standard deviations, in levels of 255. The scale is fixed, so that photos can be compared."""
COLOURS = ("#08081a", "#26215e", "#5d2a84", "#a5366f", "#e05c45", "#f7a83c", "#fcf6bd")
"""The colour of each level. They brighten steadily, so the order shows without colour vision too."""

_STEPS = 32  # to a level
_HEAT = np.stack(
    [
        np.interp(np.arange(LEVELS[-1] * _STEPS + 1) / _STEPS, LEVELS, channel).round()
        for channel in np.array([list(bytes.fromhex(colour[1:])) for colour in COLOURS]).T
    ],
    axis=1,
).astype(np.uint8)


def heat(noise: np.ndarray) -> np.ndarray:
    """An RGB picture of an HxWx2 noise map, with luma and chroma added in quadrature."""
    steps = np.hypot(noise[..., 0], noise[..., 1]) * (255 * _STEPS)
    return _HEAT[np.rint(steps.clip(0, len(_HEAT) - 1)).astype(np.uint16)]


def on_screen(photo: Photo, pixels: np.ndarray) -> np.ndarray:
    """8-bit sRGB, with alpha if there is any, of pixels that are encoded like the photo's first frame."""
    frame = photos.developed(replace(photo, frames=[replace(photo.frames[0], pixels=pixels)])).frames[0]
    return photos.to_srgb(frame.pixels, frame.colour)


def shrunk(pixels: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each square of an HxWxC array, in its own dtype. Those at the far edges may be cut."""
    if factor == 1:
        return pixels
    means = _row_means(_row_means(pixels, factor).swapaxes(0, 1), factor).swapaxes(0, 1)
    return (np.rint(means) if pixels.dtype.kind == "u" else means).astype(pixels.dtype)


def _row_means(pixels: np.ndarray, factor: int) -> np.ndarray:
    total = pixels[::factor].astype(np.float32)
    for offset in range(1, factor):
        rows = pixels[offset::factor]
        total[: len(rows)] += rows
    total[:-1] /= factor
    total[-1] /= (len(pixels) - 1) % factor + 1
    return total
