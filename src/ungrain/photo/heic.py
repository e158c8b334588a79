"""HEIC: pillow-heif as the codec of the HEIF container."""

import io
from functools import partial

import numpy as np

from ungrain.errors import PhotoError, needs_extra
from ungrain.photo import heif, samples
from ungrain.photo.outgoing import Abilities

with needs_extra("heic", "HEIC"):
    import pillow_heif

NAME = "HEIC"
ABILITIES = Abilities(NAME, (8, 10, 12), 32768, cicp=True, pages=True, orientation="own")
QUALITY = 80

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


def _decode(data: bytes) -> tuple[np.ndarray, int]:
    try:
        picture = pillow_heif.open_heif(data, convert_hdr_to_8bit=False, hdr_to_16bit=False)
        codes = np.asarray(picture)
    except (ValueError, EOFError, SyntaxError, RuntimeError) as error:
        raise PhotoError(f"it is damaged or cut short ({str(error).strip()})") from error
    return np.atleast_3d(codes).copy(), picture.info["bit_depth"]


def _encode(pixels: np.ndarray, depth: int, quality: int | None, halve: bool) -> bytes:
    height, width, channels = pixels.shape
    pixels = pixels if depth == 8 else samples.narrow(pixels, depth)
    file = io.BytesIO()
    try:
        pillow_heif.encode(
            _MODES[channels] + ("" if depth == 8 else ";16"),
            (width, height),
            pixels.tobytes(),
            file,
            bit_depth=depth,
            quality=quality or -1,
            chroma=420 if halve else 444,
            matrix_coefficients=6 if quality or channels < 3 else 0,
            full_range_flag=1,
            enc_params={"preset": "ultrafast"},
        )
    except (ValueError, RuntimeError) as error:
        raise PhotoError(f"it could not be encoded ({str(error).strip()})") from error
    return file.getvalue()


read = partial(heif.read, NAME, _decode)
write = partial(heif.write, NAME, _encode, QUALITY)
