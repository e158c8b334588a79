"""Noise models: distributions over cameras."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from ungrain.camera.bayer import PATTERNS
from ungrain.camera.pipeline import Camera
from ungrain.camera.processing import NoiseReduction
from ungrain.camera.response import SRGB, UNCLIPPED, Response, parametric

NoiseModel = Callable[[np.random.Generator, Response], Camera]

GAUSSIAN_RANGE = 0.13
"""The paper gives no range for G. With this one, G and HG have about equal mean variance at L = 0.5."""


def draw_camera(model: NoiseModel, rng: np.random.Generator, curves: Sequence[Response] = ()) -> Camera:
    """A random camera, whose response is one of ``curves`` or, without any, from a parametric family."""
    return model(rng, curves[int(rng.integers(len(curves)))] if curves else parametric(rng))


def paper(rng: np.random.Generator, response: Response, *, shot_noise: bool, isp: bool, jpeg: bool) -> Camera:
    """The model of Guo et al. and its ablations, with sigma_s and sigma_c drawn for each channel."""
    return Camera(
        sigma_s=rng.uniform(0, 0.16, 3) if shot_noise else 0.0,
        sigma_c=rng.uniform(0, 0.06 if shot_noise else GAUSSIAN_RANGE, 3),
        response=response if isp else None,
        pattern=PATTERNS[rng.integers(4)] if isp else None,
        jpegs=[(int(rng.integers(60, 101)), "420")] if jpeg else [],
        levels=255,
    )


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def rich(rng: np.random.Generator, response: Response) -> Camera:
    """Raw converters, camera JPEGs and added grain, each with a chance of faults and later edits."""
    kind = rng.random()
    if kind < 0.39:
        camera = _camera_jpeg(rng, response)
    elif kind < 0.44:
        return _published_night(rng, response)
    elif kind < 0.61:
        camera = _developed_raw(rng, response)
    elif kind < 0.83:
        camera = _plain_raw(rng)
        if rng.random() < 0.65:
            return camera
    elif kind < 0.93:
        camera = _grain(rng)
    else:  # A photo that was made much smaller keeps a little white noise.
        return Camera(sigma_s=0.0, sigma_c=log_uniform(rng, 0.005, 0.025), crop=True, levels=255)
    return _with_edits(_with_faults(camera, rng), rng)


def _sensor(rng: np.random.Generator, response: Response, sigma_s: float) -> Camera:
    """White balance multiplies red and blue, noise included, and the colour matrix amplifies chroma."""
    gains = np.array([rng.uniform(1.1, 2.8), 1, rng.uniform(1.1, 2.5)])
    return Camera(
        sigma_s=sigma_s * np.sqrt(gains),
        sigma_c=sigma_s * log_uniform(rng, 0.02, 0.35) * gains,
        photons=True,
        response=response,
        pattern=PATTERNS[rng.integers(4)],
        demosaicer=("malvar", "malvar", "bilinear", "directional", "directional")[rng.integers(5)],
        demosaic_scene=False,
        matrix=_colour_matrix(rng, min(1, rng.uniform(0, 3))),
        saturation=rng.uniform(0.85, 1.3),
        crop=True,
        levels=255,
    )


def _colour_matrix(rng: np.random.Generator, amount: float) -> np.ndarray:
    """A sensor's green overlaps its red and its blue, which hardly overlap each other. White stays white."""
    overlaps = amount * rng.uniform(
        [[0, 0.4, -0.55], [0.08, 0, -0.08], [-0.08, 0.25, 0]], [[0, 1, 0.2], [0.26, 0, 0.45], [0.1, 0.75, 0]]
    )
    return np.diag(1 + overlaps.sum(1)) - overlaps


def _jpeg(rng: np.random.Generator, lowest: int, highest: int) -> tuple[int, str]:
    return int(rng.integers(lowest, highest + 1)), ("420", "422", "444")[rng.integers(3)]


def _camera_jpeg(rng: np.random.Generator, response: Response) -> Camera:
    sigma_s, chroma_blur = log_uniform(rng, 0.017, 0.085), log_uniform(rng, 1, 5)
    reduction = NoiseReduction(
        luma=(rng.uniform(0, 0.7) ** 2, rng.uniform(0.1, 0.7), rng.uniform(0, 0.7)),
        luma_blurs=(rng.uniform(0.4, 1.1), rng.uniform(1.2, 3)),
        chroma=rng.uniform(0.4, 1.1) * max(1, chroma_blur / 2.5),
        chroma_blur=chroma_blur,
        edges=(rng.uniform(0.3, 1.8), rng.uniform(0, 1.1)) if rng.random() < 0.85 else (0.0, 0.0),
        edge_contrast=log_uniform(rng, 0.004, 0.025),
        coring=rng.uniform(0.5, 2) * (rng.random() < 0.25),
        jitter=(sigma_s * rng.uniform(1, 5) * (rng.random() < 0.6), rng.uniform(0.5, 1.2)),
    )
    camera = _sensor(rng, response, sigma_s)
    return replace(camera, reduction=reduction, jpegs=[_jpeg(rng, 88, 99)])


def _published_night(rng: np.random.Generator, response: Response) -> Camera:
    """A night photo, edited for the web. Its colour noise was reduced, so the rest looks like texture."""
    reduction = NoiseReduction(
        luma=(rng.uniform(0.6, 1.2), rng.uniform(0, 0.4), 0),
        luma_blurs=(0.7, 0),
        chroma=rng.uniform(0.1, 0.7),
        chroma_blur=log_uniform(rng, 1.2, 6),
        coring=rng.uniform(0.5, 2.5) * (rng.random() < 0.7),
    )
    return replace(
        _with_faults(_sensor(rng, response, log_uniform(rng, 0.03, 0.13)), rng),
        reduction=reduction,
        push=log_uniform(rng, 1, 2.5),
        black=rng.uniform(0, 0.3) * rng.uniform(0.3, 1, 3) if rng.random() < 0.6 else None,
        scale=rng.uniform(0.5, 1) if rng.random() < 0.6 else 1.0,
        sharpening=(rng.uniform(0, 1.5), rng.uniform(0.5, 1)),
        jpegs=[_jpeg(rng, 75, 98)] if rng.random() < 0.7 else [],
    )


def _plain_raw(rng: np.random.Generator) -> Camera:
    """The shortest way from a small sensor to sRGB. The ranges cover five phones at ISO 400 to 10,000."""
    camera = _sensor(rng, SRGB, log_uniform(rng, 0.02, 0.18))
    matrix, lost = _colour_matrix(rng, 1), rng.uniform(0, 0.12)
    return replace(camera, demosaicer="malvar", matrix=matrix, saturation=1.0, lost=lost)


def _developed_raw(rng: np.random.Generator, response: Response) -> Camera:
    camera = _sensor(rng, SRGB if rng.random() < 0.2 else response, log_uniform(rng, 0.006, 0.15))
    camera = replace(camera, saturation=camera.saturation * rng.uniform(1, 1.3))
    kind = rng.random()
    if kind < 0.2:
        return replace(camera, response=UNCLIPPED, matrix=None, saturation=1.0, levels=0)
    if kind < 0.35:  # converters reduce colour noise unless told not to
        colour_only = NoiseReduction((1, 0, 0), (0, 0), rng.uniform(0.3, 1), log_uniform(rng, 0.7, 4))
        return replace(camera, reduction=colour_only)
    return replace(camera, levels=65535) if kind < 0.5 else camera


def _grain(rng: np.random.Generator) -> Camera:
    """Noise with no mosaic: film grain, or an editor's."""
    sigma = log_uniform(rng, 0.002, 0.35)
    camera = Camera(
        sigma_s=sigma * rng.uniform(0, 1.5) * (rng.random() < 0.3),
        sigma_c=sigma,
        saturation=1.0 if rng.random() < 0.65 else rng.uniform(0, 0.6) ** 2,
        crop=True,
        levels=(255, 255, 65535, 0)[rng.integers(4)] if sigma > 0.006 else 65535,
    )
    return replace(camera, response=UNCLIPPED, sigma_c=sigma / 6, levels=0) if rng.random() < 0.12 else camera


def _with_faults(camera: Camera, rng: np.random.Generator) -> Camera:
    return replace(
        camera,
        bands=(rng.uniform(0, 0.4) * (rng.random() < 0.08), rng.uniform(0, 0.4) * (rng.random() < 0.05)),
        blotches=(rng.uniform(0.03, 0.25) * (rng.random() < 0.2), log_uniform(rng, 4, 16)),
        hot_pixels=log_uniform(rng, 1e-4, 1.5e-3) * (rng.random() < (0.06 if camera.pattern else 0.35)),
    )


def _with_edits(camera: Camera, rng: np.random.Generator) -> Camera:
    saves = (
        [_jpeg(rng, 35 if rng.random() < 0.35 else 70, 92)] if camera.levels and rng.random() < 0.3 else []
    )
    sharpened = rng.random() < (0.5 if camera.reduction else 0.2)
    return replace(
        camera,
        push=log_uniform(rng, 1.2, 3.5) if rng.random() < (0.14 if camera.reduction else 0.03) else 1.0,
        black=rng.uniform(0, 0.25) * rng.uniform(0.3, 1, 3) if rng.random() < 0.1 else None,
        scale=log_uniform(rng, 0.5, 2) if rng.random() < 0.15 else 1.0,
        sharpening=(rng.uniform(0.2, 1.3) * sharpened, rng.uniform(0.6, 1.8)),
        grey=rng.random() < 0.06,
        jpegs=camera.jpegs + saves,
    )


NOISE_MODELS: dict[str, NoiseModel] = {
    "g": partial(paper, shot_noise=False, isp=False, jpeg=False),
    "hg": partial(paper, shot_noise=True, isp=False, jpeg=False),
    "g+isp": partial(paper, shot_noise=False, isp=True, jpeg=False),
    "hg+isp": partial(paper, shot_noise=True, isp=True, jpeg=False),
    "hg+isp+jpeg": partial(paper, shot_noise=True, isp=True, jpeg=True),
    "rich": rich,
}
