"""AVIF: libvips as the codec of the HEIF container."""

from functools import partial

import numpy as np

from ungrain.photo import heif, samples, vips
from ungrain.photo.outgoing import Abilities

NAME = "AVIF"
ABILITIES = Abilities(NAME, (8, 10, 12), 16384, cicp=True, pages=True, orientation="own")
QUALITY = 90


def _decode(data: bytes) -> tuple[np.ndarray, int]:
    image = vips.load("heif", data, unlimited=True)
    bits = image.get("bits-per-sample")
    pixels = vips.to_array(image)
    return pixels if bits == 8 else pixels >> (16 - bits), bits


def _encode(pixels: np.ndarray, depth: int, quality: int | None, halve: bool) -> bytes:
    return vips.save(
        "heif",
        vips.from_array(pixels if depth == 8 else samples.narrow(pixels, depth)),
        compression="av1",
        bitdepth=depth,
        Q=quality or 100,
        lossless=quality is None,
        subsample_mode="on" if halve else "off",
        effort=0,
    )


read = partial(heif.read, NAME, _decode)
write = partial(heif.write, NAME, _encode, QUALITY)
