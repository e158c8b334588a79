"""Small upright sRGB pictures for the filmstrip."""

from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pyvips

from ungrain import photo as photos
from ungrain.errors import needs_extra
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
    jpeg = _jpeg_in(path)
    image = _from_jpeg(jpeg) if jpeg else _from_photo(path)
    with vips.errors("its colour profile is broken"):
        small = image.thumbnail_image(SIDE, size="down", output_profile="srgb")
    return vips.save("webp", small, Q=80, effort=0)


def _jpeg_in(path: Path) -> bytes | None:
    """The file if it is a JPEG, or a raw file's own preview, which saves seconds of demosaicing."""
    if path.suffix.lower() not in photos.RAW_SUFFIXES:
        with path.open("rb") as file:
            return path.read_bytes() if file.read(2) == b"\xff\xd8" else None
    with needs_extra("raw", "Camera raw"):
        import rawpy

    with suppress(rawpy.LibRawError), path.open("rb") as file, rawpy.imread(file) as raw:
        preview = raw.extract_thumb().data  # LibRaw gives it an orientation tag
        return preview if isinstance(preview, bytes) else None
    return None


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
