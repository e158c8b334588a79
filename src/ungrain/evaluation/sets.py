"""Test sets: a folder of pairs, SIDD's validation files, or a folder of clean photos alone."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from ungrain import photo
from ungrain.errors import InputError
from ungrain.evaluation import sidd
from ungrain.evaluation.pairs import SUFFIXES, list_pairs, list_photos
from ungrain.evaluation.reading import read_upright, size

_SUFFIXES = photo.SUFFIXES | SUFFIXES

Loader = Callable[[], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class ImageSet:
    path: Path
    images: dict[str, Loader]
    """By name, a function that reads the input and the truth."""
    files: list[Path]
    paired: bool = True
    """False if each photo is its own truth, so that a score says how little was changed."""


def open_set(path: Path) -> ImageSet:
    """List a set's images. No photo is decoded yet."""
    if not path.exists():
        raise InputError(f"{path}: no such folder")
    if path.suffix.lower() == ".mat" or (path / f"{sidd.VALIDATION[0]}.mat").exists():
        return _sidd_validation(path)
    if not path.is_dir():
        raise InputError(f"{path} is a file: name a folder that holds noisy/NAME beside clean/NAME")
    if (path / "noisy").is_dir() or (path / "clean").is_dir():
        pairs = list_pairs(path, _SUFFIXES)
        images: dict[str, Loader] = {pair.name: partial(_read_pair, pair.noisy, pair.clean) for pair in pairs}
        return ImageSet(path, images, [file for pair in pairs for file in (pair.noisy, pair.clean)])
    photos = list_photos(path, _SUFFIXES)
    if all(file.parent != path for file in photos) or any(file.parent.name == "noisy" for file in photos):
        raise InputError(
            f"{path}: holds other folders, but neither noisy/ beside clean/ nor only clean photos: "
            "name each set's own folder"
        )
    images = {file.relative_to(path).as_posix(): partial(_read_alone, file) for file in photos}
    return ImageSet(path, images, photos, paired=False)


def _read_pair(noisy_path: Path, clean_path: Path) -> tuple[np.ndarray, np.ndarray]:
    noisy, clean = read_upright(noisy_path), read_upright(clean_path)
    if noisy.shape != clean.shape:
        raise InputError(f"{noisy_path} and {clean_path} differ in size: {size(noisy)} and {size(clean)}")
    return noisy, clean


def _read_alone(path: Path) -> tuple[np.ndarray, np.ndarray]:
    pixels = read_upright(path)
    return pixels, pixels


def _sidd_validation(path: Path) -> ImageSet:
    if path.is_file() and path.stem not in sidd.VALIDATION:
        raise InputError(f"{path}: of MATLAB files, only {'.mat with '.join(sidd.VALIDATION)}.mat are scored")
    noisy, truth = sidd.read_validation(path)

    def read(image: int, block: int) -> tuple[np.ndarray, np.ndarray]:
        return np.ascontiguousarray(noisy[image, block]), np.ascontiguousarray(truth[image, block])

    images: dict[str, Loader] = {
        f"{image + 1:02}_{block + 1:02}": partial(read, image, block)
        for image, block in np.ndindex(noisy.shape[:2])
    }
    folder = path if path.is_dir() else path.parent
    return ImageSet(path, images, [folder / f"{key}.mat" for key in sidd.VALIDATION])
