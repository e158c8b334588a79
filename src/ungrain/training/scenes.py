"""Patches of clean photos, varied toward what cameras see at full size."""

from dataclasses import dataclass

import cv2
import numpy as np

from ungrain.camera.noise_models import log_uniform
from ungrain.camera.processing import blur, resize


def cut(pixels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
    """A random square, flipped and turned at random, with white at 1. Small photos are mirrored to fit."""
    top, left = (rng.integers(max(1, length - size + 1)) for length in pixels.shape[:2])
    patch = pixels[top : top + size, left : left + size]
    if patch.shape[:2] != (size, size):
        patch = np.pad(patch, [(0, size - len(patch)), (0, size - patch.shape[1]), (0, 0)], "symmetric")
    patch = np.rot90(patch[:: rng.choice((1, -1))], int(rng.integers(4)))
    return np.ascontiguousarray(patch) / np.float32(np.iinfo(pixels.dtype).max)


@dataclass(frozen=True, eq=False)
class Look:
    """How one photo is varied. Published photos are sharp and bright; noisy ones are soft and often dark."""

    zoom: float = 1.0
    softness: float = 0.0
    gain: np.ndarray | float = 1.0
    offset: float = 0.0
    stars: float = 0.0
    print: bool = False
    tries: int = 1

    @classmethod
    def draw(cls, rng: np.random.Generator, *, sharp: bool) -> "Look":
        sharp = sharp or rng.random() < 0.2
        gain = log_uniform(rng, 0.2, 1) if rng.random() < 0.35 else rng.uniform(0.85, 1.15)
        stars = log_uniform(rng, 3e-4, 4e-3) if rng.random() < 0.04 else 0.0
        return cls(
            zoom=(1.0 if rng.random() < 0.7 else rng.uniform(0.5, 1)) if sharp else log_uniform(rng, 1.2, 4),
            softness=0.0 if sharp or rng.random() < 0.5 else rng.uniform(0.4, 1.2),
            gain=(rng.uniform(0.02, 0.3) if stars else gain) * rng.uniform(0.85, 1.1, 3).astype(np.float32),
            offset=rng.uniform(-0.06, 0.08) * (rng.random() < 0.3),
            stars=stars,
            print=rng.random() < 0.15,
            tries=int(rng.integers(1, 4)),
        )

    def patch(self, pixels: np.ndarray, size: int, rng: np.random.Generator) -> np.ndarray:
        # Flat patches are common and teach little, so the busiest of a few is taken.
        patch = max(
            (cut(pixels, round(size / self.zoom), rng) for _ in range(self.tries)),
            key=lambda p: p[::4, ::4, 1].std(),
        )
        if self.zoom != 1:
            patch = resize(patch, size, size)
        if self.print:
            patch = _overprint(patch, self.zoom, rng)
        patch = blur(patch, self.softness) * self.gain + self.offset
        if self.stars:
            patch += _stars(size, self.stars, rng)
        return patch.clip(0, 1)


def _overprint(patch: np.ndarray, zoom: float, rng: np.random.Generator) -> np.ndarray:
    """Flat colours and lettering: signs and labels are common in life and rare in the training photos."""
    size = len(patch)
    for layer in range(rng.integers(2, 6)):
        ink = np.zeros((size, size), np.uint8)
        x, y = rng.integers(-size // 4, size, 2).tolist()
        if layer < 2:
            cv2.rectangle(ink, (x - size, y - size), (x, y), 255, -1)
            if zoom <= 1 and rng.random() < 0.3:  # stripes and checks as fine as a pixel
                rows, columns = np.indices(ink.shape) // rng.integers(1, 4)
                ink *= ((rows + columns * rng.integers(2)) % 2).astype(np.uint8)
        else:
            text = "".join(map(chr, rng.integers(48, 123, 12)))
            cv2.putText(
                ink,
                text,
                (x - size // 2, y),
                0,
                rng.uniform(0.3, 0.7) * zoom,
                255,
                1 + layer % 2,
                cv2.LINE_AA,
            )
        turn = cv2.getRotationMatrix2D((size // 2, size // 2), rng.uniform(0, 360) * (rng.random() < 0.6), 1)
        cover = cv2.warpAffine(ink / np.float32(255), turn, (size, size), borderMode=cv2.BORDER_REPLICATE)
        shade = np.clip(rng.uniform(-0.1, 1.1) + rng.normal(0, 0.3 * rng.random(), 3), 0, 1).astype(
            np.float32
        )
        patch = patch + blur(cover, 0.5 * (zoom - 1))[..., None] * (shade - patch)
    return patch


def _stars(size: int, density: float, rng: np.random.Generator) -> np.ndarray:
    """Points of light a few pixels wide, which a denoiser must tell from hot pixels."""
    sky = np.zeros((size, size, 3), np.float32)
    count = rng.poisson(density * size * size)
    rows, columns = rng.integers(size, size=(2, count))
    sky[rows, columns] = rng.uniform(0.2, 1, (count, 1)) ** 2 * rng.uniform(0.75, 1, (count, 3))
    width = rng.uniform(0.65, 1.5)
    return blur(sky, width) * (2 * np.pi * width**2)
