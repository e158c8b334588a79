"""Patches of photos, varied toward what cameras see at full size."""

from dataclasses import dataclass

import cv2
import numpy as np

from ungrain.camera.noise_models import log_uniform
from ungrain.camera.processing import blur, blur_colour, resize, sharpen
from ungrain.training import drawn


def cut(pixels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """A random square, flipped and turned at random, with white at 1. Small photos are mirrored to fit."""
    top, left = (rng.integers(max(1, length - size + 1)) for length in pixels.shape[:2])
    patch = pixels[top : top + size, left : left + size]
    if patch.shape[:2] != (size, size):
        patch = np.pad(patch, [(0, size - len(patch)), (0, size - patch.shape[1]), (0, 0)], "symmetric")
    patch = np.rot90(patch[:: rng.choice((1, -1))], int(rng.integers(4)))
    return np.ascontiguousarray(patch) / np.float32(np.iinfo(pixels.dtype).max)


def relit(pairs: list[np.ndarray], rng: np.random.Generator) -> list[np.ndarray]:
    """Patches of one real pair (noisy RGB, then clean RGB) in other colours, since a few scenes have few.

    Only what a camera might have done: red and blue change places, or the exposure and white balance move.
    """
    order = [2, 1, 0, 5, 4, 3] if rng.random() < 0.45 else slice(None)
    stops = (rng.uniform(-0.4, 0.3) + rng.uniform(-0.12, 0.12, 3)) * (rng.random() < 0.6)
    if max(pair.max() for pair in pairs) > 0.99:  # noise that was clipped at white must stay there
        stops = np.zeros(3)
    gains = np.tile(2**stops, 2).astype(np.float32)
    return [np.multiply(pair[..., order], gains, order="C").clip(0, 1) for pair in pairs]


@dataclass(frozen=True, eq=False)
class Look:
    """How one photo is varied. Published photos are sharp and bright; noisy ones are soft and often dark."""

    zoom: float = 1.0
    softness: float = 0.0
    colour_softness: float = 0.0
    """A mosaic samples colour more sparsely than brightness, and cameras smooth it further."""
    sharpening: float = 0.0
    colours: np.ndarray | None = None
    """A matrix for exposure, the colour of the light, and saturation."""
    offset: float = 0.0
    stars: float = 0.0
    print: bool = False
    strands: float = 0.0
    """Their mean length in pixels."""
    tries: int = 1

    @classmethod
    def draw(cls, rng: np.random.Generator, *, noise_free: bool) -> "Look":
        """Noise-free photos often get what could be taken for noise: fine texture, with no colour."""
        sharp = noise_free or rng.random() < 0.16
        gain = log_uniform(rng, 0.14, 1) if rng.random() < 0.4 else rng.uniform(0.85, 1.15)
        stars = log_uniform(rng, 3e-4, 4e-3) if rng.random() < 0.04 else 0.0
        return cls(
            zoom=(1.0 if rng.random() < 0.7 else rng.uniform(0.5, 1)) if sharp else log_uniform(rng, 1.2, 4),
            softness=0.0 if sharp or rng.random() < 0.3 else rng.uniform(0.5, 1.5),
            colour_softness=0.0 if noise_free or rng.random() < 0.25 else rng.uniform(0.6, 1.8),
            sharpening=rng.uniform(0, 1.5) if noise_free and rng.random() < 0.4 else 0.0,
            colours=(rng.uniform(0.02, 0.3) if stars else gain) * _colours(rng, 0.3 if noise_free else 0.02),
            offset=rng.uniform(-0.06, 0.08) * (rng.random() < 0.3),
            stars=stars,
            print=rng.random() < 0.22,
            strands=rng.uniform(4, 14) if rng.random() < (0.2 if noise_free else 0.02) else 0.0,
            tries=int(rng.integers(1, 4)),
        )

    def patch(self, pixels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        # Flat patches are common and teach little, so the busiest of a few is taken.
        patch = max(
            (cut(pixels, round(size / self.zoom), rng) for _ in range(self.tries)),
            key=lambda p: p[::4, ::4, 1].std(),
        )
        if self.strands:
            patch = drawn.thicket(patch, self.strands, rng)
        if self.zoom != 1:
            patch = resize(patch, size, size)
        if self.print:
            patch = drawn.overprint(patch, self.zoom, rng)
        if self.sharpening:
            patch = sharpen(patch, self.sharpening, 0.8)
        if self.colours is not None:
            patch = cv2.transform(patch, self.colours)
        patch = blur_colour(blur(patch, self.softness), self.colour_softness) + self.offset
        if self.stars:
            patch += drawn.stars(size, self.stars, rng)
        return patch.clip(0, 1)


def _colours(rng: np.random.Generator, grey: float) -> np.ndarray:
    """Strong colours are rare in the clean photos, so a network would learn them from real pairs alone."""
    if rng.random() < grey:
        return np.full((3, 3), 1 / 3)
    if rng.random() < 0.7:
        return np.diag(rng.uniform(0.85, 1.1, 3))
    saturation = rng.uniform(1, 2.2)
    light = rng.uniform(0.15, 1, 3) if rng.random() < 0.6 else np.ones(3)
    mix = (saturation * np.eye(3) + (1 - saturation) / 3)[rng.permutation(3)]
    return mix * (light / light.max() * rng.uniform(0.9, 1.3))[:, None]
