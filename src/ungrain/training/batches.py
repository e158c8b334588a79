"""Training batches. Each depends on its seed and step alone, so a resumed run sees the same ones."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor

from ungrain.camera import NOISE_MODELS, Response, Shot, draw_camera, shoot
from ungrain.camera.processing import blur, resize
from ungrain.camera.response import SRGB
from ungrain.errors import InputError
from ungrain.models import CELL
from ungrain.training.photos import Item, Photos, split
from ungrain.training.recipe import Data, Stage
from ungrain.training.scenes import Look, cut, relit

ECHO_DELAY = 20
"""New batches between two uses of one, so that the optimiser's momentum has forgotten it."""


class Batch(NamedTuple):
    noisy: Tensor
    clean: Tensor
    sigma: Tensor
    """The paper's label, which only synthetic patches have."""
    synthetic: Tensor
    strength: Tensor

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device, non_blocking=True) for tensor in self))

    def turned(self, way: int) -> "Batch":
        """One of the eight ways that a square can lie."""

        def turn(images: Tensor) -> Tensor:
            images = (images if way < 4 else images.mT).rot90(way, (2, 3))
            return images.contiguous(memory_format=torch.channels_last)

        return Batch(*(turn(tensor) if tensor.ndim == 4 and way else tensor for tensor in self))


def echoed(batches: Iterable[Batch], echoes: int) -> Iterator[Batch]:
    """Each new batch, and then as many earlier ones, turned (data echoing: Choi et al. 2019)."""
    recent: deque[Batch] = deque(maxlen=echoes * ECHO_DELAY + 1)
    for batch in batches:
        recent.appendleft(batch)
        for way, earlier in enumerate(islice(recent, 0, None, ECHO_DELAY)):
            yield earlier.turned(way)


class Batches(torch.utils.data.Dataset):
    """Indexed by (step, stage)."""

    def __init__(self, photos: Photos, data: Data, curves: Sequence[Response], seed: Sequence[int]) -> None:
        self.photos, self.data, self.curves, self.seed = photos, data, curves, seed
        self.clean, self.held_clean = split(photos.clean, data.validation)
        self.pairs, self.held_pairs = split(photos.pairs, data.validation)
        if data.real == 1 and not photos.pairs:
            raise InputError("this recipe learns from real pairs alone: give --pairs")
        if data.real == 0 and not photos.clean:
            raise InputError("this recipe learns from clean photos alone: give --clean")
        self.real = data.real if photos.clean and photos.pairs else float(bool(photos.pairs))

    def __getitem__(self, key: tuple[int, Stage]) -> Batch:
        step, stage = key
        rng = np.random.default_rng([*self.seed, step])
        clean, pairs = (
            (self.photos.clean, self.photos.pairs) if stage.all_scenes else (self.clean, self.pairs)
        )
        count = stage.batch // self.data.views
        # Real photos, or whole real batches, are dealt evenly: one each time their total passes a unit.
        turns = [step] * count if self.data.alternate else range(step * count, (step + 1) * count)
        sources = [pairs if int((turn + 1) * self.real) > int(turn * self.real) else clean for turn in turns]
        items = [source[rng.integers(len(source))] for source in sources]
        return self._batch(items, stage.patch, self.data.strengths, rng)

    def validation(self) -> dict[str, list[Batch]]:
        """Fixed patches of the held-out scenes, at strength 1."""
        rng = np.random.default_rng(0)
        return {
            name: [self._batch([items[index * len(items) // 48]], 128, 0, rng) for index in range(48)]
            for name, items in (("synthetic", self.held_clean), ("real", self.held_pairs))
            if items
        }

    def _batch(self, items: list[Item], size: int, strengths: float, rng: np.random.Generator) -> Batch:
        shots, synthetic, maps = [], [], []
        for item in items:
            pixels, real = self.photos.pixels(item), item.shape[2] == 6
            shots += self._real(pixels, size, rng) if real else self._synthetic(pixels, size, rng)
            synthetic += [not real] * self.data.views
            for _ in range(self.data.views):
                varied = rng.random() < strengths
                maps.append(
                    _strength(size // CELL, rng) if varied else np.ones((size // CELL,) * 2 + (2,), "f")
                )
        noisy, clean, sigma, strength = (
            torch.from_numpy(np.stack(arrays)).permute(0, 3, 1, 2)
            for arrays in (*zip(*shots, strict=True), maps)
        )
        return Batch(noisy, clean, sigma, torch.tensor(synthetic), strength)

    def _real(self, pixels: np.ndarray, size: int, rng: np.random.Generator) -> list[Shot]:
        patches = [cut(pixels, size, rng) for _ in range(self.data.views)]
        if self.data.vary_pairs:
            patches = relit(patches, rng)
        return [Shot(patch[..., :3], patch[..., 3:], np.zeros_like(patch[..., :3])) for patch in patches]

    def _synthetic(self, pixels: np.ndarray, size: int, rng: np.random.Generator) -> list[Shot]:
        noise_free = rng.random() < self.data.noise_free
        look = Look.draw(rng, noise_free=noise_free) if self.data.vary_scenes else Look()
        patches = [look.patch(pixels, size, rng) for _ in range(self.data.views)]
        if noise_free:
            patches = [np.rint(patch * 255) / 255 for patch in patches]
            return [Shot(patch, patch, np.zeros_like(patch)) for patch in patches]
        camera = draw_camera(NOISE_MODELS[self.data.noise], rng, self.curves)
        if self.data.noise == "rich":  # the paper's targets stay as the paper has them
            known = camera.response is SRGB and not camera.reduction  # so its shift of tone can be undone
            camera = replace(camera, keep_tone=camera.pattern is not None and not known, keep_sampling=True)
        shots = [shoot(patch, camera, rng) for patch in patches]
        if self.data.vary_scenes and rng.random() < 0.1:
            shots[0] = _uneven(shots[0], rng)
        return shots


def _field(size: int, channels: int, rng: np.random.Generator) -> np.ndarray:
    """Random values in 0-1 that vary over a square, smoothly or in steps."""
    coarse = resize(rng.standard_normal((3, 3, channels), np.float32), size, size).reshape(
        size, size, channels
    )
    return (0.5 + coarse * rng.choice((0.3, 1.0, 20.0))).clip(0, 1).astype(np.float32)


def _uneven(shot: Shot, rng: np.random.Generator) -> Shot:
    """Cover part of a patch with a noise-free frame or caption, or let its noise fade, as local edits do."""
    noisy, clean, sigma = shot
    keep = _field(len(clean), 1, rng)
    if rng.random() < 0.5:
        keep = keep.round()
        flat = np.float32(rng.choice((0, 1, rng.random()))) * (1 - keep)
        return Shot(noisy * keep + flat, clean * keep + flat, sigma * keep)
    keep = 0.3 + 0.7 * blur(keep, 4).reshape(keep.shape)
    return Shot(clean + (noisy - clean) * keep, clean, sigma * keep)


def _strength(cells: int, rng: np.random.Generator) -> np.ndarray:
    """Luma and chroma strengths, the same or apart, even or painted by a mask."""
    gains = np.where(rng.random(2) < 0.65, rng.uniform(0, 1, 2), rng.uniform(1, 2.5, 2))
    kind = rng.random()
    if kind < 0.55:
        gains[1] = gains[0]
    elif kind < 0.8:
        gains[rng.integers(2)] = rng.integers(2)
    mask = _field(cells, int(rng.integers(1, 3)), rng) if rng.random() < 0.25 else np.ones((cells, cells, 1))
    return (mask * gains).astype(np.float32)


def single_threaded(_worker: int) -> None:
    cv2.setNumThreads(0)
