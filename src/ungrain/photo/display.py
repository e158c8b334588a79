"""Any frame's pixels as sRGB: for the screen, and for formats that cannot hold their own encoding."""

import contextlib

import numpy as np
from numpy.typing import DTypeLike

from ungrain.colour import encode
from ungrain.errors import PhotoError
from ungrain.photo import icc, samples, vips
from ungrain.photo.model import Colour, colour_channels

_FROM_XYZ = np.linalg.inv(icc.to_xyz(icc.PRIMARIES[icc.BT709]))
_KNEE, _BRIGHTEST = 0.6, 1e6


def to_srgb(pixels: np.ndarray, colour: Colour, dtype: DTypeLike = np.uint8) -> np.ndarray:
    """HxWx3 sRGB, or HxWx4 with straight alpha, of any part of a frame whose encoding is ``colour``."""
    if colour.premultiplied:
        pixels = samples.unpremultiply(samples.to_float(pixels))
    count = colour_channels(pixels, colour)
    shown = samples.cast(_convert(pixels[..., :count], colour, np.dtype(dtype)), dtype)
    shown = shown.repeat(3, axis=2) if shown.shape[2] == 1 else shown
    return np.dstack([shown, samples.cast(pixels[..., count:], dtype)]) if pixels.shape[2] > count else shown


def profile(colour: Colour, *, grey: bool) -> bytes | None:
    """The ICC profile of a standard-range encoding; None for plain sRGB."""
    if colour.icc or not colour.cicp:
        return colour.icc
    primaries, gamma = _primaries(colour), icc.GAMMAS.get(colour.cicp[1])
    if gamma is None and (grey or primaries == icc.PRIMARIES[icc.BT709]):
        return None
    return icc.build(primaries, gamma, grey=grey)


def _convert(pixels: np.ndarray, colour: Colour, dtype: np.dtype) -> np.ndarray:
    if colour.model == "lab":
        return _from_linear(_lab_to_xyz(pixels), _FROM_XYZ)
    if colour.transfer != "display":
        return _from_light(samples.to_float(pixels), colour)
    if embedded := profile(colour, grey=pixels.shape[2] == 1):
        with contextlib.suppress(PhotoError):  # Viewers show a photo with a broken profile as if it had none.
            return _through_profile(pixels, embedded, dtype)
    if colour.model == "cmyk":
        paper = 1 - samples.to_float(pixels)
        return paper[..., :3] * paper[..., 3:]
    return pixels


def _through_profile(pixels: np.ndarray, embedded: bytes, dtype: np.dtype) -> np.ndarray:
    if icc.space(embedded) == b"RGB " and pixels.shape[2] == 1:
        pixels = pixels.repeat(3, axis=2)
    if icc.space(embedded) != {1: b"GRAY", 3: b"RGB ", 4: b"CMYK"}[pixels.shape[2]]:
        raise PhotoError("the profile is for another colour model")
    pixels = pixels if pixels.dtype == np.uint8 else samples.cast(pixels, np.uint16)
    image = vips.from_array(pixels, cmyk=pixels.shape[2] == 4)
    image.set_type(vips.pyvips.GValue.blob_type, "icc-profile-data", embedded)
    with vips.errors("the profile is broken"):
        depth = 8 if dtype == np.uint8 else 16
        return vips.to_array(
            image.icc_transform("srgb", embedded=True, depth=depth, black_point_compensation=True)
        )


def _from_light(values: np.ndarray, colour: Colour) -> np.ndarray:
    """Linear and HDR encodings. HDR highlights roll off, where a clip would turn them flat."""
    if colour.transfer != "linear":
        values = (samples.pq_to_linear if colour.transfer == "pq" else samples.hlg_to_linear)(values)
        peak = np.maximum(values.max(axis=2, keepdims=True), _KNEE)
        values = values * (1 - (1 - _KNEE) ** 2 / (peak + 1 - 2 * _KNEE)) / peak
    to_xyz = icc.profile_to_xyz(colour.icc) if colour.icc else None
    return _from_linear(values, _FROM_XYZ @ (icc.to_xyz(_primaries(colour)) if to_xyz is None else to_xyz))


def _from_linear(light: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    light = np.nan_to_num(light.clip(-_BRIGHTEST, _BRIGHTEST))
    return encode(light @ matrix.T.astype(np.float32) if light.shape[2] == 3 else light)


def _primaries(colour: Colour) -> icc.Chromaticities:
    cicp = colour.cicp or (icc.cicp(colour.icc) if colour.icc else None)
    return icc.PRIMARIES.get(cicp[0] if cicp else icc.BT709, icc.PRIMARIES[icc.BT709])


def _lab_to_xyz(pixels: np.ndarray) -> np.ndarray:
    lightness = (samples.to_float(pixels[..., 0]) * 100 + 16) / 116
    a, b = np.moveaxis(pixels[..., 1:] / np.float32(1 if pixels.dtype == np.uint8 else 256) - 128, 2, 0)
    roots = np.dstack([lightness + a / 500, lightness, lightness - b / 200])
    return np.where(roots > 6 / 29, roots**3, (roots - 4 / 29) * (108 / 841)) * icc.D50.astype(np.float32)
