"""Small upright sRGB pictures for the filmstrip."""

from functools import lru_cache
from pathlib import Path

import pyvips

from ungrain import photo as photos
from ungrain.inspection.pictures import on_screen, shrunk
from ungrain.photo import vips
from ungrain.photo.model import check_size

SIDE = 320
"""Larger than the filmstrip needs, since a thumbnail also stands in for its photo while that is read."""


def thumbnail(path: Path) -> bytes:
    """A WebP file."""
    return _thumbnail(path, path.stat().st_mtime_ns)


@lru_cache(maxsize=1000)
def _thumbnail(path: Path, _modified: int) -> bytes:
    with path.open("rb") as file:
        is_jpeg = file.read(2) == b"\xff\xd8"
    image = _from_jpeg(path.read_bytes()) if is_jpeg else _from_photo(path)
    with vips.errors("its colour profile is broken"):
        small = image.thumbnail_image(SIDE, size="down", output_profile="srgb")
    return vips.save("webp", small, Q=80, effort=0)


def _from_jpeg(data: bytes) -> pyvips.Image:
    """JPEG's decoder can skip most of its work when it makes a small picture."""
    header = vips.load("jpeg", data)
    check_size(header.width * header.height, photos.MAX_PIXELS)
    room = min(max(header.width, header.height) / SIDE, header.width, header.height)
    shrink = max(factor for factor in (1, 2, 4, 8) if factor == 1 or factor <= room)
    return vips.load("jpeg", data, shrink=shrink, fail_on="truncated", access="random")


def _from_photo(path: Path) -> pyvips.Image:
    photo = photos.read(path)
    frame = photo.frames[0]
    small = on_screen(photo, shrunk(frame.pixels, max(1, max(frame.pixels.shape[:2]) // SIDE)))
    return vips.from_array(photos.to_displayed(small, frame.orientation))
