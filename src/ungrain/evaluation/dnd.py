"""The files of the Darmstadt Noise Dataset (Plötz and Roth 2017), sRGB track."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ungrain.errors import InputError
from ungrain.evaluation import matlab

SHAPE = (50, 20)
"""Images, and boxes of each, in the real benchmark."""


class Image(NamedTuple):
    path: Path
    boxes: np.ndarray
    """A row a box: top, left, bottom, right, counted from 1 and with both ends included."""


def list_images(folder: Path) -> list[Image]:
    """The images that ``info.mat`` lists. A missing one is named now, not after the others are denoised."""
    if not (folder / "info.mat").is_file():
        raise InputError(f"{folder}: not the DND folder, which holds info.mat and images_srgb")
    images = [
        Image(folder / "images_srgb" / f"{number:04}.mat", boxes.astype(int))
        for number, boxes in enumerate(matlab.read_field(folder / "info.mat", "info/boundingboxes"), 1)
    ]
    for path, boxes in images:
        if not path.is_file():
            raise InputError(f"{path}: no such file, but info.mat lists {len(images)} images")
        if boxes.shape[1:] != (4,):
            raise InputError(f"{folder / 'info.mat'}: the boxes of {path.name} are not rows of four numbers")
    return images


def submit(images: list[Image], denoise: Callable[[np.ndarray], np.ndarray], folder: Path) -> Iterator[int]:
    """Write a file for each image, and yield its number. Each box is denoised alone, as in DND's own kit."""
    for number, (path, boxes) in enumerate(images):
        noisy = matlab.read_array(path, "InoisySRGB")
        if noisy.dtype.kind != "f" or noisy.shape[2:] != (3,):
            raise InputError(f"{path}: InoisySRGB must be HxWx3 floats, not {noisy.dtype} {noisy.shape}")
        cell = np.empty((1, len(boxes)), object)
        for index, (top, left, bottom, right) in enumerate(boxes):
            if not (1 <= top <= bottom <= noisy.shape[0] and 1 <= left <= right <= noisy.shape[1]):
                raise InputError(f"{path}: box {index + 1} of info.mat lies outside the image")
            crop = np.ascontiguousarray(noisy[top - 1 : bottom, left - 1 : right], np.float32)
            cell[0, index] = denoise(crop).clip(0, 1)
        matlab.write(folder / path.name, {"Idenoised": cell, "israw": False, "eval_version": "1.0"})
        yield number
