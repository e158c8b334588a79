"""One pipeline from a clean photo to a noisy one. The paper's model is this with every extra stage off."""

from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

import cv2
import numpy as np

from ungrain.camera import bayer
from ungrain.camera.processing import NoiseReduction, blur, compress, resize, sharpen, to_grey
from ungrain.camera.response import Response

NORMAL = np.array([NormalDist().inv_cdf((step + 0.5) / 16) for step in range(16)])
"""Equally likely values of a standard normal variable."""


@dataclass(frozen=True, eq=False)
class Camera:
    """One camera at one setting. Each default turns its stage off."""

    sigma_s: np.ndarray | float = 0.0
    """Signal-dependent noise, for all channels or for each."""
    sigma_c: np.ndarray | float = 0.0
    """Stationary noise."""
    response: Response | None = None
    pattern: str | None = None
    demosaicer: str = "malvar"
    demosaic_scene: bool = True
    """False demosaics the noise alone: the clean photo came from a mosaic already, and keeps its detail."""
    keep_tone: bool = False
    """Whether the clean side takes the tone that the noise gives the photo, so that colours need not move."""
    matrix: np.ndarray | None = None
    """From the sensor's colours to the photo's. Each channel of the photo gets the noise of all three."""
    saturation: float = 1.0
    """A further gain on chroma noise."""
    bands: tuple[float, float] = (0.0, 0.0)
    """Row and column offsets, relative to the noise."""
    blotches: tuple[float, float] = (0.0, 0.0)
    """Coarse colour noise, relative to the noise, and its size in pixels."""
    hot_pixels: float = 0.0
    """The share of the sensor's sites that are stuck bright."""
    reduction: NoiseReduction | None = None
    push: float = 1.0
    """How much darker the photo was taken, and then brightened in an editor."""
    black: np.ndarray | None = None
    """The level of each channel that an editor set to black. Shadows and strong colours clip there."""
    scale: float = 1.0
    """How much the photo was enlarged after it was taken."""
    sharpening: tuple[float, float] = (0.0, 1.0)
    """An unsharp mask's amount and radius."""
    grey: bool = False
    jpegs: list[tuple[int, str]] = field(default_factory=list)
    """Quality and chroma sampling of each save."""
    crop: bool = False
    """Whether JPEG blocks lie anywhere, not at multiples of 8."""
    keep_sampling: bool = False
    """Whether the clean side loses the colour resolution that each save does."""
    levels: int = 0
    """The highest code of the output, such as 255. Zero neither rounds nor clips."""
    photons: bool = False
    """Whether a mosaic counts whole photons. A phone's shadows get so few that their noise is lopsided."""
    lost: float = 0.0
    """The photons lost from each site, where the black level that is subtracted is a little too high."""


class Shot(NamedTuple):
    noisy: np.ndarray
    clean: np.ndarray
    """The input, after what a denoiser should not undo, such as a new size, black level or sharpening."""
    sigma: np.ndarray
    """The paper's label: each channel's standard deviation in irradiance, before the mosaic."""


def shoot(clean: np.ndarray, camera: Camera, rng: np.random.Generator) -> Shot:
    """y = JPEG(f(DM(L + n(L)))), with L = M f^-1(x) and n(L) ~ N(0, L sigma_s^2 + sigma_c^2).

    ``clean`` is x: HxWx3, float, display-encoded, with white at 1.
    """
    clean = np.ascontiguousarray(clean, np.float32)
    height, width = clean.shape[:2]
    if camera.scale != 1:
        scene = resize(clean, max(2, round(height / camera.scale)), max(2, round(width / camera.scale))).clip(
            0, 1
        )
        noisy, toned, sigma = _capture(scene, camera, rng)
        if camera.scale > 1:
            clean = resize(scene, height, width).clip(0, 1)
        noisy, clean = (clean + resize(image - scene, height, width) for image in (noisy, toned))
        sigma = resize(sigma, height, width)
    else:
        noisy, clean, sigma = _capture(clean, camera, rng)
    if camera.black is not None:
        black = camera.black.astype(np.float32)
        noisy, clean = (((image - black) / (1 - black)).clip(0, 1) for image in (noisy, clean))
    if camera.sharpening[0]:
        noisy, clean = sharpen(noisy, *camera.sharpening), sharpen(clean, *camera.sharpening).clip(0, 1)
    if camera.grey:
        noisy, clean = to_grey(noisy), to_grey(clean)
    for quality, sampling in camera.jpegs:
        top, left = rng.integers(16, size=2).tolist() if camera.crop else (0, 0)
        noisy = compress(noisy, quality, sampling, (top, left))
        if camera.keep_sampling and sampling != "444":
            clean = compress(clean, 100, sampling, (top, left))
    if camera.levels:
        noisy = np.rint(noisy.clip(0, 1) * camera.levels) / camera.levels
    return Shot(noisy, clean, sigma)


def _capture(clean: np.ndarray, camera: Camera, rng: np.random.Generator) -> Shot:
    clean = clean / camera.push
    light = camera.response.invert(clean) if camera.response else clean
    sensed = light if camera.matrix is None else cv2.transform(light, np.linalg.inv(camera.matrix))
    sigma = np.sqrt(sensed.clip(0) * np.float32(camera.sigma_s) ** 2 + np.float32(camera.sigma_c) ** 2)
    if camera.pattern:
        noise = _mosaic_noise(sensed, sigma, camera.pattern, camera, rng)
        demosaic = bayer.DEMOSAICERS[camera.demosaicer]
        if camera.demosaic_scene:
            noise = demosaic(bayer.mosaic(light, camera.pattern) + noise, camera.pattern) - light
        else:
            noise = demosaic(noise, camera.pattern)
    else:
        noise = _with_faults(sigma * rng.standard_normal(sigma.shape, np.float32), sigma, camera, rng)
    mixing = camera.saturation * np.eye(3) + (1 - camera.saturation) / 3
    mixing = mixing if camera.matrix is None else mixing @ camera.matrix
    noise = cv2.transform(noise, mixing)
    if camera.blotches[0]:
        amount, size = camera.blotches
        shape = (round(len(light) / size) + 2, round(light.shape[1] / size) + 2, 3)
        coarse = resize(blur(rng.standard_normal(shape, np.float32), 0.5), *light.shape[:2])
        noise += amount * sigma * (coarse - 0.7 * to_grey(coarse))
    noisy = camera.response(light + noise) if camera.response else light + noise
    if camera.keep_tone and camera.response:
        variance = cv2.transform(sigma * sigma, mixing * mixing)
        demosaiced = np.diag(np.divide(cv2.mean(noise * noise)[:3], cv2.mean(variance)[:3]))
        clean = clean + _tone_shift(clean, np.sqrt(cv2.transform(variance, demosaiced)), camera.response)
    if camera.reduction:
        noisy = clean + camera.reduction(noisy - clean, clean, rng)
    return Shot(noisy * camera.push, clean * camera.push, sigma)


def _tone_shift(clean: np.ndarray, deviation: np.ndarray, response: Response) -> np.ndarray:
    """How far noise in irradiance moves each value's mean, through the curve and its clipping.

    A rise counts half: it is the haze of noise clipped at black, which looks wrong, yet cameras differ in it.
    """
    levels, largest = np.linspace(0, 1, 256, dtype=np.float32), deviation.max() + np.float32(1e-9)
    noise = NORMAL[:, None, None] * (np.arange(8)[:, None] + 0.5) / 8 * largest
    table = response(response.invert(levels) + noise).mean(0) - levels
    shifts = cv2.resize(np.minimum(table, table / 2), (256, 256))
    rows, columns = (cv2.convertScaleAbs(values, alpha=255) for values in (deviation / largest, clean))
    return shifts[np.asarray(rows, np.uint8), np.asarray(columns, np.uint8)]


def _mosaic_noise(
    sensed: np.ndarray, sigma: np.ndarray, pattern: str, camera: Camera, rng: np.random.Generator
) -> np.ndarray:
    def at_sites(values: np.ndarray | float) -> np.ndarray:
        return bayer.mosaic(np.broadcast_to(np.float32(values), sensed.shape), pattern)

    deviation = at_sites(sigma)
    noise = rng.standard_normal(deviation.shape, np.float32)
    if camera.photons:
        light, photon = at_sites(sensed).clip(0), at_sites(camera.sigma_s) ** 2
        counted = np.float32(rng.poisson(light / photon) - camera.lost)
        noise = noise * at_sites(camera.sigma_c) + counted * photon - light
    else:
        noise *= deviation
    return _with_faults(noise, deviation, camera, rng)


def _with_faults(
    noise: np.ndarray, sigma: np.ndarray, camera: Camera, rng: np.random.Generator
) -> np.ndarray:
    """Bands and hot pixels, for a mosaic (HxW) or for a full image (HxWx3)."""
    for axis, amount in enumerate(camera.bands):
        if amount:
            shape = [size if index == axis else 1 for index, size in enumerate(sigma.shape)]
            noise += amount * sigma * rng.standard_normal(shape, np.float32)
    count = rng.binomial(noise.size, camera.hot_pixels)
    if count:
        rows, columns = rng.integers(noise.shape[:2], size=(count, 2)).T
        heat = rng.uniform(0.2, 1, (count, *noise.shape[2:])) ** 2
        if noise.ndim == 3:  # without a mosaic, a hot pixel shows in one, two or all channels
            heat = heat[:, :1] * np.maximum(
                rng.random(heat.shape) < 0.5, np.eye(3)[rng.integers(3, size=count)]
            )
        noise[rows, columns] += heat
    return noise
