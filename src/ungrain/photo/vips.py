"""Arrays to and from libvips, which decodes and encodes the common formats."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pyvips

from ungrain.errors import PhotoError
from ungrain.photo.ifd import Buffer

# The cache would keep whole photos alive, and what libvips warns of becomes our own error or does not matter.
pyvips.cache_set_max(0)
logging.getLogger("pyvips").addHandler(logging.NullHandler())


@contextmanager
def errors(what: str) -> Iterator[None]:
    try:
        yield
    except pyvips.Error as error:
        cause = (error.detail.strip() or error.message).splitlines()[0]
        raise PhotoError(f"{what} ({cause.split(': ', 1)[-1]})") from error


def load(loader: str, data: Buffer, **options: Any) -> pyvips.Image:
    """Read a header. Decoding starts only in ``to_array``, and then stops at the first sign of damage."""
    with errors("it is damaged or cut short"):
        options = {"access": "sequential", "fail_on": "warning"} | options
        source = pyvips.Source.new_from_memory(data)
        image = pyvips.Operation.call(f"{loader}load_source", source, **options)
    image._references.append(
        source
    )  # As pyvips does itself where it chooses the loader: the data is not copied.
    return image


def to_array(image: pyvips.Image) -> np.ndarray:
    with errors("it is damaged or cut short"):
        return image.numpy().reshape(image.height, image.width, image.bands)


def from_array(pixels: np.ndarray, *, cmyk: bool = False) -> pyvips.Image:
    """Wrap an HxWxC array of uint8 or uint16, without a copy if it is contiguous."""
    height, width, channels = pixels.shape
    deep = pixels.dtype == np.uint16
    memory = np.ascontiguousarray(pixels).data
    image = pyvips.Image.new_from_memory(memory, width, height, channels, "ushort" if deep else "uchar")
    kind = ("grey16" if deep else "b-w") if channels < 3 else ("rgb16" if deep else "srgb")
    return image.copy(interpretation="cmyk" if cmyk else kind)


def save(saver: str, image: pyvips.Image, **options: Any) -> bytes:
    """Encode pixels alone: libvips would rewrite EXIF, and damage maker notes."""
    with errors("it could not be encoded"):
        return pyvips.Operation.call(f"{saver}save_buffer", image, keep="none", **options)
