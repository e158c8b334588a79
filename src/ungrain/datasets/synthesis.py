"""Noisy/clean pairs and their noise maps, from clean photos."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ungrain import atomic
from ungrain.batch.discovery import find_photos
from ungrain.datasets.folders import check_apart, distinct, pair_files, scene_name, write_pair, write_png
from ungrain.errors import InputError, needs_extra
from ungrain.evaluation.reading import read_upright
from ungrain.photo.samples import cast, to_float

with needs_extra("research", "synthesizing noise"):
    from ungrain.camera import NOISE_MODELS, Camera, Response, draw_camera, read_curves, shoot

FORMAT = 1
"""Of the files in ``cameras/``."""


def list_sources(inputs: Sequence[Path], output: Path) -> dict[str, Path]:
    """Each photo among files and folders, once, under the name of its scene."""
    check_apart(inputs, output)
    found: dict[Path, tuple[Path, str]] = {}
    for path in inputs:
        root = path if path.is_dir() else path.parent
        for source in find_photos(path, recursive=True, avoid=output) if path.is_dir() else [path]:
            found.setdefault(source.resolve(), (source, scene_name(source.relative_to(root).with_suffix(""))))
    if not found:
        raise InputError(f"no photos in {', '.join(map(str, inputs))}")
    sources, names = zip(*found.values(), strict=True)
    return dict(zip(distinct(names), sources, strict=True))


@dataclass(frozen=True)
class Synthesis:
    output: Path
    noise: str
    seed: int
    count: int
    """Pairs from each photo, each with a camera of its own."""
    curves: Path | None

    def __post_init__(self) -> None:
        if self.noise not in NOISE_MODELS:
            raise InputError(f"noise model {self.noise!r} is not one of {', '.join(NOISE_MODELS)}")
        if self.seed < 0:
            raise InputError(f"the seed must be 0 or more, not {self.seed}")

    def targets(self, scene: str) -> list[Path]:
        return [
            path
            for name in self._names(scene)
            for path in (*pair_files(self.output, name), *self._labels(name))
        ]

    def write(self, scene: str, source: Path) -> None:
        """A pair depends on the seed, its name and its photo alone, so adding photos changes no other."""
        original = read_upright(source)
        pixels = to_float(original).clip(0, 1)
        for name in self._names(scene):
            rng = np.random.default_rng([self.seed, *os.fsencode(name)])
            camera = draw_camera(NOISE_MODELS[self.noise], rng, self._responses)
            noisy, clean, sigma = shoot(pixels, camera, rng)
            map_file, camera_file = self._labels(name)
            write_png(sigma, map_file)
            with atomic.writing(camera_file) as partial:
                partial.write_text(self._describe(camera, source), encoding="utf-8")
            noisy = cast(noisy, np.uint8) if camera.levels == 255 else noisy
            write_pair(self.output, name, noisy, original if np.array_equal(clean, pixels) else clean)

    @cached_property
    def _responses(self) -> Sequence[Response]:
        return read_curves(self.curves) if self.curves else ()

    def _names(self, scene: str) -> list[str]:
        return [f"{scene}_{number}" for number in range(1, self.count + 1)]

    def _labels(self, name: str) -> tuple[Path, Path]:
        return self.output / "sigma" / f"{name}.png", self.output / "cameras" / f"{name}.json"

    def _describe(self, camera: Camera, source: Path) -> str:
        origin = {"format": FORMAT, "source": source.name, "noise": self.noise, "seed": self.seed}
        return json.dumps(origin | {"camera": asdict(camera)}, default=lambda array: array.tolist()) + "\n"
