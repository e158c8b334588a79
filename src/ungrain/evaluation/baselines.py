"""Classic non-blind denoisers from other libraries, to set a model's score beside."""

import warnings
from collections.abc import Callable, Sequence
from importlib.util import find_spec

import numpy as np

from ungrain.errors import InputError, MissingExtraError, needs_extra
from ungrain.evaluation.metrics import to_8_bits

with needs_extra("research", "scoring baselines"):
    import cv2
    import pywt  # noqa: F401 (scikit-image would miss it only in mid-run)
    from skimage import restoration

_STRIDE = 4
_OPPONENT = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
"""The colour axes of BM3D. They are orthonormal, so each has the same sigma."""


def estimate_sigma(image: np.ndarray) -> float:
    """The noise's standard deviation in 8-bit codes, by Donoho's median of the finest wavelet detail.

    It is taken from every fourth pixel. Real noise is shared by neighbours, so the detail between them holds
    a third of it or less, and a baseline that was told so would do almost nothing.
    """
    with warnings.catch_warnings(action="ignore"):  # of flat channels, whose median is NaN, and tiny images
        sigmas = restoration.estimate_sigma(image[::_STRIDE, ::_STRIDE].astype(np.float32), channel_axis=-1)
    return float(np.nan_to_num(sigmas).mean())


def _non_local_means(image: np.ndarray, sigma: float) -> np.ndarray:
    return cv2.fastNlMeansDenoising(image, None, sigma, 7, 21)


def _wavelets(image: np.ndarray, sigma: float) -> np.ndarray:
    """BayesShrink on luma and chroma."""
    with warnings.catch_warnings(action="ignore"):  # of images too small for every level
        result = restoration.denoise_wavelet(image, sigma, "sym4", channel_axis=-1, convert2ycbcr=True)
    return to_8_bits(result)


def _bm3d(image: np.ndarray, sigma: float) -> np.ndarray:
    """The library's own colour function divides by each channel's range, and so ruins a grey photo."""
    import bm3d

    height, width = image.shape[:2]
    padded = np.pad(image / 255, [(0, max(0, 16 - height)), (0, max(0, 16 - width)), (0, 0)], "symmetric")
    return to_8_bits(bm3d.bm3d(padded @ _OPPONENT.T, sigma / 255)[:height, :width] @ _OPPONENT)


_BASELINES: dict[str, Callable[[np.ndarray, float], np.ndarray]] = {
    "nlm": _non_local_means,
    "wavelet": _wavelets,
    "bm3d": _bm3d,
}


def choose(names: Sequence[str]) -> list[str]:
    """Check the names. With none, choose all that are installed."""
    installed = [name for name in _BASELINES if name != "bm3d" or find_spec("bm3d")]
    for name in names:
        if name not in _BASELINES:
            raise InputError(f"baseline {name!r} is not one of {', '.join(_BASELINES)}")
        if name not in installed:
            raise MissingExtraError("BM3D is for non-commercial use, so no extra brings it: pip install bm3d")
    return list(dict.fromkeys(names)) or installed


def run(name: str, image: np.ndarray, sigma: float) -> np.ndarray:
    """Denoise an 8-bit HxWx3 image whose noise has ``sigma``, in codes."""
    return _BASELINES[name](np.ascontiguousarray(image), sigma) if sigma > 0.01 else image
