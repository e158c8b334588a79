"""A photo's noise, as the model's estimator sees it. Figures are standard deviations in levels of 255."""

from bisect import bisect
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ungrain import photo as photos
from ungrain import tiling
from ungrain.colour import TO_YCC
from ungrain.files import FrameDenoiser
from ungrain.inspection.pictures import on_screen, shrunk
from ungrain.models import CELL

BAND = 16
"""Levels of brightness to a point of the curve."""
_FEWEST_CELLS = 8
_VERDICTS = ("hardly any noise", "light noise", "moderate noise", "heavy noise", "very heavy noise")
_VERDICT_LIMITS = (1, 2.5, 6, 12)


@dataclass(frozen=True)
class Band:
    """The noise of the parts of a photo that have about one brightness."""

    brightness: float
    luminance: float
    colour: float


@dataclass(frozen=True, eq=False)
class Inspection:
    """``noise`` is the upright noise map, white at 1, with one pair of values for each 8 x 8 pixels."""

    width: int
    height: int
    luminance: float
    colour: float
    curve: list[Band]
    noise: np.ndarray

    @property
    def verdict(self) -> str:
        return _VERDICTS[bisect(_VERDICT_LIMITS, np.hypot(self.luminance, self.colour))]


def inspect(path: Path, *, model: str | Path = "fast", device: str = "cpu") -> Inspection:
    """Measure the first frame. Each figure is a root mean square over the pixels that are not transparent."""
    photo = photos.read(path)
    frame = photo.frames[0]
    height, width = frame.pixels.shape[:2]
    denoiser = FrameDenoiser(frame, model=model, device=device)
    strips = ((top, 0, min(height, top + tiling.SIDE), width) for top in range(0, height, tiling.SIDE))
    noise = np.concatenate([denoiser.noise(strip)[::CELL, ::CELL].copy() for strip in strips])
    shown = on_screen(photo, shrunk(frame.pixels, CELL))
    visible = (shown[..., 3:] > 0).all(axis=2)
    noise[~visible] = 0
    levels, brightness = noise[visible] * 255, shown[visible][:, :3] @ TO_YCC[0]
    bands = [brightness // BAND == index for index in range(256 // BAND)]
    curve = [
        Band(float(brightness[band].mean()), *_root_mean_square(levels[band]))
        for band in bands
        if band.sum() >= min(_FEWEST_CELLS, 1 + len(levels) // len(bands))
    ]
    height, width = photos.displayed_size(frame.pixels.shape, frame.orientation)
    upright = photos.to_displayed(noise, frame.orientation)
    return Inspection(width, height, *_root_mean_square(levels), curve, upright)


def _root_mean_square(levels: np.ndarray) -> tuple[float, float]:
    luminance, colour = np.sqrt(np.square(levels, dtype=np.float64).sum(0) / max(1, len(levels)))
    return float(luminance), float(colour)
