"""PSNR and SSIM of 8-bit HxWx3 images, in NumPy alone."""

from functools import lru_cache
from itertools import product

import numpy as np

from ungrain.errors import InputError
from ungrain.photo.samples import cast

IDENTICAL = 100.0
"""The highest PSNR. The true figure for identical images is infinite, and would swallow any mean."""

SSIM_VARIANTS = {
    "channel": "per channel, averaged",
    "matlab": "MATLAB's 3-D window over the RGB volume",
}

_RADIUS = 5
_GAUSSIAN = np.exp(-0.5 * (np.arange(-_RADIUS, _RADIUS + 1) / 1.5) ** 2)
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
_TILE = 64


def to_8_bits(image: np.ndarray) -> np.ndarray:
    """What a saved 8-bit file would hold. Published scores are taken on this."""
    return cast(image, np.uint8)


def psnr(image: np.ndarray, truth: np.ndarray) -> float:
    """10 log10(255^2 / MSE), with the mean taken over all pixels and channels."""
    _check(image, truth)
    difference = np.maximum(image, truth) - np.minimum(image, truth)
    error = np.square(difference, dtype=np.uint16).sum(dtype=np.uint64) / image.size
    return min(IDENTICAL, float(10 * np.log10(255**2 / error))) if error else IDENTICAL


def ssim(image: np.ndarray, truth: np.ndarray, variant: str = "channel") -> float:
    """Mean structural similarity (Wang et al. 2004) under an 11-tap Gaussian window of sigma 1.5.

    ``channel`` scores each channel alone, where the window fits in the image. ``matlab`` takes the image as a
    volume with repeated edges, so the window spans the channels too, and colour counts as shared structure.
    """
    _check(image, truth)
    if variant not in SSIM_VARIANTS:
        raise InputError(f"the SSIM variant must be one of {', '.join(SSIM_VARIANTS)}, not {variant!r}")
    volume = variant == "matlab"
    total, count = 0.0, 0
    for (rows, down), (columns, across) in product(*(_spans(length, volume) for length in image.shape[:2])):
        # Centred on grey, the squares lose less to float32's rounding.
        x, y = (
            np.moveaxis(side[rows, columns], 2, 0).astype(np.float32, "C") - 128 for side in (image, truth)
        )
        moments = down @ np.stack([x, y, x * x + y * y, 2 * x * y]) @ across.T
        if volume:
            moments = (_window(3, 0, 3) @ moments.reshape(4, 3, -1)).reshape(moments.shape)
        x, y, squares, products = moments
        structure = (products - 2 * x * y + _C2) / (squares - (x * x + y * y) + _C2)
        x, y = x + 128, y + 128
        total += float(((2 * x * y + _C1) / (x * x + y * y + _C1) * structure).sum(dtype=np.float64))
        count += structure.size
    return total / count


def _check(image: np.ndarray, truth: np.ndarray) -> None:
    if image.shape != truth.shape or image.shape[2:] != (3,) or not image.dtype == truth.dtype == np.uint8:
        raise InputError(
            "scores need two HxWx3 uint8 arrays of one size, "
            f"not {image.shape} {image.dtype} and {truth.shape} {truth.dtype}"
        )


def _spans(length: int, edges: bool) -> list[tuple[slice, np.ndarray]]:
    """For each tile along an axis, the pixels that it reads and the matrix that blurs them."""
    margin = 0 if edges or length <= 2 * _RADIUS else _RADIUS
    spans = []
    for start in range(margin, length - margin, _TILE):
        stop = min(start + _TILE, length - margin)
        first, last = max(0, start - _RADIUS), min(length, stop + _RADIUS)
        spans.append((slice(first, last), _window(last - first, start - first, stop - first)))
    return spans


@lru_cache(maxsize=64)
def _window(length: int, start: int, stop: int) -> np.ndarray:
    """The blur as a matrix, which NumPy applies faster than 11 shifted sums. Ends are repeated."""
    matrix = np.zeros((stop - start, length), np.float32)
    for offset, weight in enumerate(_GAUSSIAN / _GAUSSIAN.sum(), -_RADIUS):
        matrix[np.arange(stop - start), (np.arange(start, stop) + offset).clip(0, length - 1)] += weight
    return matrix
