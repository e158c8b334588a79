"""Read and write any format: by content on the way in, by suffix on the way out.

Each format is a module with ``read(data, max_pixels)``, ``write(job, file)`` and ``ABILITIES``, imported on
first use.
"""

import mmap
import os
import struct
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from numbers import Integral
from pathlib import Path
from types import ModuleType

import numpy as np

from ungrain import atomic
from ungrain.errors import InputError, PhotoError, UngrainError
from ungrain.photo import display, outgoing
from ungrain.photo.model import MAX_PIXELS, Photo
from ungrain.strips import gather

PathLike = str | os.PathLike[str]

_MODULES = {
    **dict.fromkeys((".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"), "jpeg"),
    **dict.fromkeys((".png", ".apng"), "png"),
    **dict.fromkeys((".tif", ".tiff"), "tiff"),
    **dict.fromkeys((".heic", ".heif", ".hif"), "heic"),
    ".avif": "avif",
    ".webp": "webp",
    ".jxl": "jxl",
}
_RAW = "3fr arw cr2 cr3 crw dcr dng erf fff iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw"
RAW_SUFFIXES = frozenset(f".{name}" for name in _RAW.split())
SUFFIXES = frozenset(_MODULES) | RAW_SUFFIXES
"""What can be read, in lower case."""
WRITABLE_SUFFIXES = frozenset(_MODULES) | {".dng"}

_LARGE_FILE = 1 << 26
_KINDS = "JPEG, PNG, TIFF, WebP, AVIF, HEIC, JPEG XL"


def read(path: PathLike, *, max_pixels: int = MAX_PIXELS) -> Photo:
    """Decode a photo, or raise ``PhotoError`` if it is damaged or has more than ``max_pixels`` in all."""
    path = Path(path)
    with _naming(path, "read"):
        with path.open("rb") as file:
            name = _identify(file.read(256))
            # Most raw files are TIFFs inside, so only their suffix tells them apart.
            if path.suffix.lower() in RAW_SUFFIXES and name in (None, "tiff"):
                return _module("raw").read(path, max_pixels)
            if name is None:
                raise PhotoError(f"it is not a {_KINDS} or raw file" if file.tell() else "it is empty")
            file.seek(0)
            # A large file is mapped, so that one past the limit is refused without being read.
            large = os.fstat(file.fileno()).st_size > _LARGE_FILE
            data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if large else file.read())
        try:
            return _module(name).read(data, max_pixels)
        except UngrainError:
            raise
        except (struct.error, zlib.error, LookupError, ValueError, ArithmeticError) as error:
            raise PhotoError("it is damaged or cut short") from error


def read_rgb(path: PathLike) -> np.ndarray:
    """The first frame as stored, HxWx3, without alpha. Raw files are developed, CMYK and Lab made sRGB."""
    frame = developed(read(path)).frames[0]
    if frame.colour.model != "rgb":
        return display.to_srgb(frame.pixels, frame.colour, np.uint8 if frame.depth == 8 else np.uint16)[
            ..., :3
        ]
    return frame.pixels[..., :3] if frame.colours == 3 else frame.pixels[..., :1].repeat(3, axis=2)


def developed(photo: Photo) -> Photo:
    """A raw photo as an ordinary sRGB one, and any other as it is."""
    return photo if photo.raw is None else _module("raw").develop(photo)


def output_suffix(source: PathLike) -> str:
    """The suffix that a result gets by default: its source's, or ``.dng`` for a raw file."""
    path = Path(source)
    if path.suffix.lower() in _MODULES:
        return path.suffix
    if path.suffix.lower() in RAW_SUFFIXES:
        return ".dng"
    with _naming(path, "read"), path.open("rb") as file:
        name = _identify(file.read(256))
        if name is None:
            raise PhotoError(f"it is not a {_KINDS} or raw file")
    return next(suffix for suffix, module in _MODULES.items() if module == name)


def check_output(path: PathLike, *, quality: int | None = None, depth: int | None = None) -> None:
    """Refuse a suffix or setting that ``write`` would refuse, before any work is done."""
    suffix = Path(path).suffix.lower()
    if suffix not in WRITABLE_SUFFIXES:
        raise InputError(
            f"cannot write {path}: its suffix must be one of {' '.join(sorted(WRITABLE_SUFFIXES))}"
        )
    if quality is not None and not (isinstance(quality, Integral) and 1 <= quality <= 100):
        raise InputError(f"quality must be a whole number from 1 to 100, not {quality!r}")
    if suffix in _MODULES:
        able = _module(_MODULES[suffix]).ABILITIES
        if depth is not None and depth not in able.depths:
            raise InputError(
                f"{able.name} holds {' or '.join(map(str, able.depths))} bits a channel, not {depth!r}"
            )


def write(
    photo: Photo,
    path: PathLike,
    *,
    quality: int | None = None,
    depth: int | None = None,
    strips: outgoing.Strips | None = None,
) -> list[str]:
    """Write the whole file or none, and return a sentence for each thing that it could not hold.

    ``strips`` gives new pixels for each frame, which are encoded while later ones are still being made.
    """
    path = Path(path)
    check_output(path, quality=quality, depth=depth)
    suffix = path.suffix.lower()
    with _naming(path, "write"):
        if suffix == ".dng" and photo.raw is None:
            raise PhotoError("only a camera's raw file can become a DNG")
        if photo.raw is not None and strips:
            photo, strips = _with_pixels(photo, strips), None
        with atomic.writing(path) as partial:
            if suffix == ".dng":
                return _module("dng").write(photo, partial, depth=depth)
            module = _module(_MODULES[suffix])
            job = outgoing.prepare(
                developed(photo), module.ABILITIES, strips or (lambda frame: [frame.pixels]), quality, depth
            )
            with partial.open("wb") as file:
                module.write(job, file)
    return list(dict.fromkeys(job.left_out))


def _with_pixels(photo: Photo, strips: outgoing.Strips) -> Photo:
    """The photo with every frame's pixels replaced."""
    frames = [
        replace(frame, pixels=gather(strips(frame), frame.pixels.shape, frame.pixels.dtype))
        for frame in photo.frames
    ]
    return replace(photo, frames=frames)


def _module(name: str) -> ModuleType:
    return import_module(f"ungrain.photo.{name}")


def _identify(start: bytes) -> str | None:
    if start.startswith(b"\xff\xd8\xff"):
        return "jpeg"
    if start.startswith(b"\x89PNG\r\n\x1a\n"):
        return "png"
    if start.startswith((b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")):
        return "tiff"
    if start.startswith(b"RIFF") and start[8:12] == b"WEBP":
        return "webp"
    if start.startswith((b"\xff\x0a", b"\0\0\0\x0cJXL ")):
        return "jxl"
    if start[4:8] == b"ftyp":
        brands = {start[at : at + 4] for at in range(8, min(int.from_bytes(start[:4]), len(start)), 4)}
        if brands & {b"avif", b"avis"}:
            return "avif"
        if brands & {b"heic", b"heix", b"mif1", b"msf1"}:
            return "heic"
    return None


@contextmanager
def _naming(path: Path, verb: str) -> Iterator[None]:
    """Put the file's name before a cause."""
    try:
        yield
    except PhotoError as error:
        raise PhotoError(f"cannot {verb} {path}: {error}") from error
    except MemoryError as error:
        raise PhotoError(f"cannot {verb} {path}: there is not enough memory") from error
    except OSError as error:
        raise PhotoError(f"cannot {verb} {path}: {error.strerror or error}") from error
