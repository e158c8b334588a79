"""The training photos: decoded once into a memory-mapped file, and split by scene."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np

from ungrain.errors import InputError
from ungrain.evaluation.pairs import list_pairs, list_photos


def read_rgb(path: Path) -> np.ndarray:
    """8- or 16-bit RGB, through OpenCV, so that training needs no other image library."""
    data = np.fromfile(path, np.uint8)
    pixels = cv2.imdecode(data, cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH) if data.size else None
    if pixels is None or pixels.dtype not in (np.uint8, np.uint16):
        raise InputError(f"{path}: not a readable 8- or 16-bit photo")
    return cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)


@dataclass(frozen=True)
class Item:
    """A clean photo (3 channels) or a pair (noisy then clean, 6 channels), as a place in the store."""

    scene: str
    offset: int
    shape: tuple[int, ...]
    dtype: str


class Photos:
    """Loader workers share the store through the page cache, however large the collection is."""

    def __init__(self, clean: Sequence[Path], pairs: Sequence[Path], store: Path) -> None:
        self.store = store
        photos = [path for folder in clean for path in list_photos(folder)]
        listed = [(folder, list_pairs(folder)) for folder in pairs]
        with store.open("wb") as file:
            self.clean = [_append(file, os.fspath(path), read_rgb(path)) for path in photos]
            self.pairs = [
                _append(file, f"{folder}/{scene}", _stack(pair.noisy, pair.clean))
                for folder, members in listed
                for pair, scene in zip(members, scenes([pair.name for pair in members]), strict=True)
            ]

    @cached_property
    def _bytes(self) -> np.ndarray:
        return np.asarray(np.memmap(self.store, mode="r"))

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_bytes"}

    def pixels(self, item: Item) -> np.ndarray:
        return np.ndarray(item.shape, item.dtype, self._bytes, item.offset)


@contextmanager
def open_photos(clean: Sequence[Path], pairs: Sequence[Path], store: Path) -> Iterator[Photos]:
    """The store is scratch. Its name is fixed, so that a resumed run replaces one that a kill left behind."""
    try:
        yield Photos(clean, pairs, store)
    finally:
        with suppress(OSError):  # Windows cannot remove a file that is still mapped
            store.unlink()


def _stack(noisy_path: Path, clean_path: Path) -> np.ndarray:
    sides = [read_rgb(noisy_path), read_rgb(clean_path)]
    if sides[0].shape != sides[1].shape:
        raise InputError(f"{noisy_path} and {clean_path} differ in size")
    if sides[0].dtype != sides[1].dtype:
        sides = [side * np.uint16(257) if side.dtype == np.uint8 else side for side in sides]
    return np.dstack(sides)


def _append(file: BinaryIO, scene: str, pixels: np.ndarray) -> Item:
    item = Item(scene, file.tell(), pixels.shape, pixels.dtype.name)
    file.write(pixels.tobytes() + bytes(pixels.nbytes % 2))
    return item


def scenes(names: list[str]) -> list[str]:
    """A pair's scene is its name up to the first underscore or slash, unless that is the same for all."""
    prefixes = [name.replace("/", "_").split("_")[0] for name in names]
    return prefixes if len(set(prefixes)) > 1 else names


def split(items: list[Item], share: float) -> tuple[list[Item], list[Item]]:
    """Training and validation items with no scene in both. The seed is fixed, so that runs compare."""
    names = list(dict.fromkeys(item.scene for item in items))
    count = min(len(names) - 1, max(1, round(share * len(names)))) if share and names else 0
    held = {names[index] for index in np.random.default_rng(0).permutation(len(names))[:count]}
    return [item for item in items if item.scene not in held], [item for item in items if item.scene in held]
