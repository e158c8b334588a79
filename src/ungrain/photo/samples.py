"""Sample types, transfer curves and alpha: arithmetic on arrays with white at 1."""

import numpy as np
from numpy.typing import DTypeLike

_PQ_WHITE = 203 / 10000  # Paper white of ITU-R BT.2408, as a share of PQ's peak.
_M1, _M2, _C1, _C2, _C3 = 2610 / 16384, 2523 / 32, 3424 / 4096, 2413 / 128, 2392 / 128


def to_float(pixels: np.ndarray) -> np.ndarray:
    """A float32 copy."""
    if pixels.dtype.kind == "f":
        return pixels.astype(np.float32)
    return pixels / np.float32(np.iinfo(pixels.dtype).max)


def cast(pixels: np.ndarray, dtype: DTypeLike) -> np.ndarray:
    """The same values in another type, rounded and clipped if it holds integers."""
    dtype = np.dtype(dtype)
    if pixels.dtype == dtype:
        return pixels
    values = pixels if pixels.dtype.kind == "f" else to_float(pixels)
    if dtype.kind == "f":
        return values.astype(dtype, copy=False)
    return np.rint(np.nan_to_num(values.clip(0, 1)) * np.float32(256**dtype.itemsize - 1)).astype(dtype)


def widen(codes: np.ndarray, bits: int) -> np.ndarray:
    """Stretch codes of an odd depth over the whole range of uint8 or uint16."""
    dtype = np.uint8 if bits <= 8 else np.uint16
    return cast(np.linspace(0, 1, 2**bits), dtype)[codes]


def narrow(pixels: np.ndarray, bits: int) -> np.ndarray:
    """The nearest codes of an odd depth, in the top bits of a uint16, where encoders look for them."""
    return (np.rint(np.linspace(0, 2**bits - 1, 65536)).astype(np.uint16) << (16 - bits))[pixels]


def pq_to_linear(values: np.ndarray) -> np.ndarray:
    """SMPTE ST 2084, with paper white at 1."""
    power = values.clip(0, 1) ** (1 / _M2)
    return (np.maximum(power - _C1, 0) / (_C2 - _C3 * power)) ** (1 / _M1) / _PQ_WHITE


def linear_to_pq(light: np.ndarray) -> np.ndarray:
    power = (light * _PQ_WHITE).clip(0, 1) ** _M1
    return ((_C1 + _C2 * power) / (1 + _C3 * power)) ** _M2


def hlg_to_linear(values: np.ndarray) -> np.ndarray:
    """The scene light of ITU-R BT.2100, with paper white (a signal of 75%) at 1."""
    light = np.where(
        values <= 0.5, values**2 / 3, (np.exp((values - 0.55991073) / 0.17883277) + 0.28466892) / 12
    )
    return light / 0.26496256


def unpremultiply(values: np.ndarray) -> np.ndarray:
    """Straight colour and alpha, from floats whose last channel is alpha."""
    colour, alpha = values[..., :-1], values[..., -1:]
    return np.dstack([np.divide(colour, alpha, out=np.zeros_like(colour), where=alpha > 0), alpha])
