"""WebP, still and animated. libvips codes the pixels, and the metadata chunks are set around them here."""

import struct
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ungrain.errors import PhotoError
from ungrain.photo import exif, vips
from ungrain.photo.ifd import Buffer
from ungrain.photo.model import Colour, Frame, Metadata, Native, Photo, check_size
from ungrain.photo.outgoing import Abilities, Job

NAME = "WebP"
ABILITIES = Abilities(NAME, (8,), 16383, grey=False, animation=True, orientation="ignored")
QUALITY = 95

_PIXELS = (b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF")
_FLAGS = {b"ICCP": 0x20, b"EXIF": 0x08, b"XMP ": 0x04, b"ANIM": 0x02}
_ALPHA = 0x10


def read(data: memoryview, max_pixels: int) -> Photo:
    chunks = list(_walk(data[12 : 8 + int.from_bytes(data[4:8], "little")]))
    named = dict(chunks)
    steps = [body for kind, body in chunks if kind == b"ANMF"]
    image = vips.load("webp", data, n=-1)
    check_size(image.width * image.height, max_pixels)
    pictures = np.split(vips.to_array(image), len(steps) or 1)
    profile, block, packet = (bytes(named.get(kind, b"")) or None for kind in (b"ICCP", b"EXIF", b"XMP "))
    block = exif.bare(block)
    native = tuple(
        Native(NAME, kind, bytes(body), "the WebP's private chunks")
        for kind, body in chunks
        if kind not in (b"VP8X", *_PIXELS, *_FLAGS)
    )
    tags = exif.tags(block)
    metadata = Metadata(block, packet, resolution=exif.resolution(tags), native=native)
    durations: list[int | None] = [int.from_bytes(step[12:15], "little") for step in steps] or [None]
    frames = [
        Frame(pixels, Colour(icc=profile), exif.orientation(tags), metadata, duration=duration)
        for pixels, duration in zip(pictures, durations, strict=True)
    ]
    lossy = b"VP8 " in named or any(kind == b"VP8 " for step in steps for kind, _ in _walk(step[16:]))
    return Photo(frames, NAME, lossy, loops=int.from_bytes(named.get(b"ANIM", b"")[4:6], "little"))


def _walk(view: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    at = 0
    while at + 8 <= len(view):
        kind, size = struct.unpack_from("<4sI", view, at)
        if at + 8 + size > len(view):
            raise PhotoError("it is cut short")
        yield kind, view[at + 8 : at + 8 + size]
        at += 8 + size + size % 2


def write(job: Job, file: BinaryIO) -> None:
    """Frames are coded one by one over the whole canvas, since libwebp would merge those that are alike."""
    first = job.pages[0]
    size = b"".join((side - 1).to_bytes(3, "little") for side in first.shape[1::-1])
    options = (
        {"lossless": True, "Q": 25}
        if job.lossless
        else {"Q": job.quality or QUALITY, "smart_subsample": True}
    )
    chunks: list[tuple[bytes, Buffer | None]] = [(b"ICCP", first.colour.icc)]
    if len(job.pages) > 1:
        chunks.append((b"ANIM", struct.pack("<IH", 0, min(job.photo.loops, 65535))))
    for page in job.pages:
        coded = vips.save("webp", vips.from_array(page.pixels()), effort=1, exact=True, **options)
        picture = [chunk for chunk in _walk(memoryview(coded)[12:]) if chunk[0] in _PIXELS]
        if len(job.pages) > 1:
            timing = min(round(page.duration or 0), 2**24 - 1).to_bytes(3, "little")
            chunks.append(
                (b"ANMF", bytes(6) + size + timing + b"\2" + b"".join(_chunk(*chunk) for chunk in picture))
            )
        else:
            chunks += picture
    chunks += [(b"EXIF", first.metadata.exif), (b"XMP ", first.metadata.xmp)]
    chunks += [(piece.key, piece.data) for piece in first.metadata.pieces(NAME)]
    flags = sum(_FLAGS.get(kind, 0) for kind, body in chunks if body) + _ALPHA * first.has_alpha
    parts = [
        _chunk(b"VP8X", bytes([flags, 0, 0, 0]) + size),
        *(_chunk(kind, body) for kind, body in chunks if body),
    ]
    file.writelines([b"RIFF", struct.pack("<I", 4 + sum(map(len, parts))), b"WEBP", *parts])


def _chunk(kind: bytes, body: Buffer) -> bytes:
    return b"".join([kind, struct.pack("<I", len(body)), body, bytes(len(body) % 2)])
