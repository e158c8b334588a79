"""The files of the Smartphone Image Denoising Dataset (Abdelhamed et al. 2018), sRGB track."""

import base64
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from ungrain import atomic
from ungrain.errors import InputError

BENCHMARK = "BenchmarkNoisyBlocksSrgb"
VALIDATION = ("ValidationNoisyBlocksSrgb", "ValidationGtBlocksSrgb")
SUBMISSION = "SubmitSrgb.csv"
SHAPE = (40, 32)
"""Images, and blocks of each, in the real benchmark."""


def read_blocks(path: Path, key: str) -> np.ndarray:
    """Images x blocks x H x W x 3, from a file, or from the folder that holds it under its usual name."""
    from ungrain.evaluation.matlab import read_array

    path = path / f"{key}.mat" if path.is_dir() else path
    blocks = read_array(path, key)
    if blocks.dtype != np.uint8 or blocks.shape[4:] != (3,) or not blocks.size:
        raise InputError(
            f"{path}: {key} must be uint8, images x blocks x H x W x 3, not {blocks.dtype} {blocks.shape}"
        )
    return blocks


def read_validation(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The noisy and the true blocks, given their folder or either file."""
    noisy, truth = (
        read_blocks(path if path.is_dir() or path.stem == key else path.parent, key) for key in VALIDATION
    )
    if noisy.shape != truth.shape:
        raise InputError(f"{path}: the noisy blocks are {noisy.shape}, but the true ones {truth.shape}")
    return noisy, truth


def submit(blocks: np.ndarray, denoise: Callable[[np.ndarray], np.ndarray], target: Path) -> Iterator[int]:
    """Write the CSV file, and yield the number of each image when it is done."""
    with atomic.writing(target) as partial, partial.open("wb") as file:
        file.write(b"ID,BLOCK\n")
        for number, image in enumerate(blocks):
            for identity, block in enumerate(image, number * len(image)):
                result = denoise(np.ascontiguousarray(block))
                file.write(b"%d,%s\n" % (identity, base64.b64encode(result.tobytes())))
            yield number
