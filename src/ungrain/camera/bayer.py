"""The Bayer mosaic, and three ways to undo it."""

from functools import lru_cache

import cv2
import numpy as np

PATTERNS = ("RGGB", "BGGR", "GRBG", "GBRG")

# Malvar, He and Cutler (2004): the bilinear estimate, plus a share of the known colour's Laplacian.
_GREEN = (
    np.array([[0, 0, -1, 0, 0], [0, 0, 2, 0, 0], [-1, 2, 4, 2, -1], [0, 0, 2, 0, 0], [0, 0, -1, 0, 0]]) / 8
)
_ALONG = (
    np.array([[0, 0, 1, 0, 0], [0, -2, 0, -2, 0], [-2, 8, 10, 8, -2], [0, -2, 0, -2, 0], [0, 0, 1, 0, 0]])
    / 16
)
_ACROSS = (
    np.array([[0, 0, -3, 0, 0], [0, 4, 0, 4, 0], [-3, 0, 12, 0, -3], [0, 4, 0, 4, 0], [0, 0, -3, 0, 0]]) / 16
)
_TENT = np.outer([1, 2, 1], [1, 2, 1]) / 4
_CROSS = np.array([[0, 1, 0], [1, 4, 1], [0, 1, 0]]) / 4


def _filter(plane: np.ndarray, kernel: np.ndarray) -> np.ndarray:
    """OpenCV mirrors about the edge pixel, which keeps the pattern's phase."""
    return cv2.filter2D(plane, -1, kernel.astype(np.float32))


@lru_cache(maxsize=16)
def _sites(pattern: str, height: int, width: int) -> np.ndarray:
    """3xHxW, true where each colour is measured."""
    cell = np.array([[letter == colour for letter in pattern] for colour in "RGB"]).reshape(3, 2, 2)
    return np.tile(cell, (1, height // 2 + 1, width // 2 + 1))[:, :height, :width]


def mosaic(image: np.ndarray, pattern: str) -> np.ndarray:
    red, green, _ = _sites(pattern, *image.shape[:2])
    return np.where(green, image[..., 1], np.where(red, image[..., 0], image[..., 2]))


def malvar(raw: np.ndarray, pattern: str) -> np.ndarray:
    red, green, blue = _sites(pattern, *raw.shape)
    along, down, across = (_filter(raw, kernel) for kernel in (_ALONG, _ALONG.T, _ACROSS))
    red_row = (np.arange(len(raw)) % 2 == pattern.index("R") // 2)[:, None]
    return cv2.merge(
        [
            np.where(red, raw, np.where(blue, across, np.where(red_row, along, down))),
            np.where(green, raw, _filter(raw, _GREEN)),
            np.where(blue, raw, np.where(red, across, np.where(red_row, down, along))),
        ]
    )


def bilinear(raw: np.ndarray, pattern: str) -> np.ndarray:
    sites = _sites(pattern, *raw.shape)
    return cv2.merge([_filter(raw * site, k) for site, k in zip(sites, (_TENT, _CROSS, _TENT), strict=True)])


def directional(raw: np.ndarray, pattern: str) -> np.ndarray:
    """Green along the smoother direction (Hamilton and Adams), which turns noise into mazes."""
    red, green, blue = _sites(pattern, *raw.shape)
    guess, slope, bend = np.array([[[-1, 2, 2, 2, -1]], [[0, -4, 0, 4, 0]], [[-4, 0, 8, 0, -4]]]) / 4
    rough_rows = np.abs(_filter(raw, slope)) + np.abs(_filter(raw, bend))
    rough_columns = np.abs(_filter(raw, slope.T)) + np.abs(_filter(raw, bend.T))
    full = np.where(
        green, raw, np.where(rough_rows < rough_columns, _filter(raw, guess), _filter(raw, guess.T))
    )
    difference = raw - full
    return cv2.merge(
        [full + _filter(difference * red, _TENT), full, full + _filter(difference * blue, _TENT)]
    )


DEMOSAICERS = {"malvar": malvar, "bilinear": bilinear, "directional": directional}
