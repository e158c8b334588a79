"""JPEG XL: the boxes around the picture."""

from dataclasses import replace
from typing import BinaryIO

from ungrain.errors import PhotoError, needs_extra
from ungrain.photo import boxes, exif, libjxl
from ungrain.photo.model import Metadata, Native, Photo
from ungrain.photo.outgoing import Abilities, Job

with needs_extra("jxl", "JPEG XL"):
    import imagecodecs

NAME = "JPEG XL"
ABILITIES = Abilities(
    NAME, (8, 10, 12, 14, 16, 32), 2**30, premultiplied=True, cicp=True, animation=True, orientation="own"
)
QUALITY = 97

# ``jbrd`` rebuilds the JPEG that the file was made from, which it cannot do once the pixels change.
_OF_THE_CODING = (b"JXL ", b"ftyp", b"jxlc", b"jxlp", b"jxll", b"jxli", b"jbrd")
_MAX_BOX = 1 << 28


def read(data: memoryview, max_pixels: int) -> Photo:
    found = [] if data[:2] == b"\xff\x0a" else list(boxes.walk(data))
    decoded = libjxl.decode(data, max_pixels)
    named = dict(_unpack(kind, body) for kind, body in found if kind not in _OF_THE_CODING)
    block, packet = exif.from_box(named.pop(b"Exif", b"")), named.pop(b"xml ", None)
    native = [Native(NAME, "intensity", decoded.intensity)] + [
        Native(NAME, kind, body, "the HDR gain map" if kind == b"jhgm" else "the JPEG XL's private boxes")
        for kind, body in named.items()
    ]
    metadata = Metadata(block, packet, resolution=exif.resolution(exif.tags(block)), native=tuple(native))
    frames = [replace(frame, metadata=metadata) for frame in decoded.frames]
    left_out = (
        ["The JPEG XL's channels beyond colour and alpha were left out."] if decoded.further_channels else []
    )
    return Photo(frames, NAME, decoded.lossy or b"jbrd" in dict(found), decoded.loops, left_out)


def _unpack(kind: bytes, body: memoryview) -> tuple[bytes, bytes]:
    if kind != b"brob":
        return kind, bytes(body)
    try:
        return bytes(body[:4]), bytes(imagecodecs.brotli_decode(bytes(body[4:]), out=_MAX_BOX))
    except imagecodecs.BrotliError as error:
        raise PhotoError("its metadata is damaged") from error


def write(job: Job, file: BinaryIO) -> None:
    first = job.pages[0]
    metadata = first.metadata
    own = {piece.key: piece.data for piece in metadata.pieces(NAME)}
    intensity = own.pop("intensity", 0) * (first.colour == job.photo.frames[0].colour)
    contents = {b"Exif": metadata.exif and bytes(4) + metadata.exif, b"xml ": metadata.xmp, **own}
    # A lossy file keeps the colours of a profile, but not the profile itself.
    quality = None if job.lossless or (first.colour.icc and not job.quality) else job.quality or QUALITY
    present = [(kind, body) for kind, body in contents.items() if body]
    file.writelines(libjxl.encode(job.pages, present, quality, job.photo.loops, intensity))
