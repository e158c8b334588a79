"""Naming and writing the pairs of an output folder."""

from collections.abc import Iterable, Sequence
from itertools import count
from pathlib import Path

import numpy as np

from ungrain import photo
from ungrain.batch.naming import fold
from ungrain.errors import InputError
from ungrain.photo.samples import cast

SIDES = ("noisy", "clean")


def scene_name(relative: Path) -> str:
    """A path as one word, with no underscore: in a pair's name, the first one ends the scene."""
    return "-".join(relative.parts).replace("_", "-").lstrip(".") or "scene"


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with a number added to each that would share a file with an earlier one on any system."""
    taken: dict[str, str] = {}
    numbers: dict[str, count[int]] = {}
    for name in names:
        chosen = name
        while fold(chosen) in taken:
            chosen = f"{name}-{next(numbers.setdefault(fold(name), count(2)))}"
        taken[fold(chosen)] = chosen
    return list(taken.values())


def check_apart(inputs: Sequence[Path], output: Path) -> None:
    """Pairs must not be mixed in with the photos that they are made from."""
    for path in inputs:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        place, folder = path.resolve(), output.resolve()
        if place == folder or any(place.is_relative_to(folder / side) for side in SIDES):
            raise InputError(f"{output} would mix the pairs with the photos in {path}: choose a new folder")


def pair_files(output: Path, name: str) -> list[Path]:
    return [output / side / f"{name}.png" for side in SIDES]


def write_png(pixels: np.ndarray, target: Path) -> None:
    """Lossless, in 8 bits if the pixels are and else in 16, and without the source's tags or location."""
    frame = photo.Frame(pixels if pixels.dtype == np.uint8 else cast(pixels, np.uint16))
    photo.write(photo.Photo([frame]), target)


def write_pair(output: Path, name: str, noisy: np.ndarray, clean: np.ndarray) -> None:
    """Both sides or neither: one alone would make the whole folder unreadable as pairs."""
    targets = pair_files(output, name)
    try:
        for pixels, target in zip((noisy, clean), targets, strict=True):
            write_png(pixels, target)
    except BaseException:
        for target in targets:
            target.unlink(missing_ok=True)
        raise
