"""AVIF: libvips as the codec of the HEIF container."""

from functools import partial

import numpy as np

from ungrain.photo import boxes, heif, heif_tiles, samples, vips
from ungrain.photo.outgoing import Abilities

NAME = "AVIF"
ABILITIES = Abilities(NAME, (8, 10, 12), 32768, cicp=True, pages=True, orientation="own")
QUALITY = 94


def _decode(data: bytes) -> tuple[np.ndarray, int]:
    image = vips.load("heif", data, unlimited=True)
    bits = image.get("bits-per-sample")
    pixels = vips.to_array(image)
    return pixels if bits == 8 else pixels >> (16 - bits), bits


def _encode(pixels: np.ndarray, depth: int, quality: int | None, halve: bool) -> bytes:
    if pixels.shape[2] == 1:  # libvips codes alpha in one channel, but grey in three.
        grey = heif_tiles.alpha_of(
            _encode(np.dstack([np.zeros_like(pixels), pixels]), depth, quality, quality is not None)
        )
        picture = grey.items[grey.primary]
        picture.properties = [entry for entry in picture.properties if entry[0] != b"auxC"]
        return boxes.serialise(grey)
    return vips.save(
        "heif",
        vips.from_array(pixels if depth == 8 else samples.narrow(pixels, depth)),
        compression="av1",
        bitdepth=depth,
        Q=quality or 100,
        lossless=quality is None,
        subsample_mode="on" if halve else "off",
        effort=0,
        tune="psnr",  # The default shifts the flat colours of small pictures, and is no better on large ones.
    )


read = partial(heif.read, NAME, _decode)
write = partial(heif.write, NAME, _encode, QUALITY)
