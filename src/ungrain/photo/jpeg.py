"""JPEG and MPO. libvips codes the pixels; other segments, and all that follows the picture, are copied."""

import re
import struct
from dataclasses import dataclass, replace
from typing import BinaryIO

import numpy as np

from ungrain.errors import PhotoError
from ungrain.photo import exif, ifd, photoshop, vips, xmp
from ungrain.photo.model import Colour, Frame, Metadata, Native, Photo, check_size
from ungrain.photo.outgoing import Abilities, Job, Page
from ungrain.strips import strip_rows

NAME = "JPEG"
ABILITIES = Abilities(
    NAME, (8,), 65500, models=("rgb", "cmyk"), alpha=False, iptc=True, photoshop=True, resolution=True
)
QUALITY = 95

_APP0, _APP1, _APP2, _APP11, _APP13, _APP14, _COMMENT = 0xE0, 0xE1, 0xE2, 0xEB, 0xED, 0xEE, 0xFE
_SOI, _EOI, _SCAN = b"\xff\xd8", b"\xff\xd9", 0xDA
_FRAME_HEADERS = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_SEQUENTIAL = (0xC0, 0xC1)
_MARKER = re.compile(rb"\xff[\xc0-\xcf\xd8-\xfe]")
_ROOM = 65533
_JFIF, _ICC, _MPF, _PHOTOSHOP = b"JFIF\0", b"ICC_PROFILE\0", b"MPF\0", b"Photoshop 3.0\0"
_MP_ENTRIES, _MP_VIEWS = 0xB002, 2


@dataclass(frozen=True)
class _Segment:
    marker: int
    start: int
    end: int
    body: memoryview

    def holds(self, marker: int, prefix: bytes) -> bool:
        return self.marker == marker and self.body[: len(prefix)] == prefix

    @property
    def is_metadata(self) -> bool:
        """Adobe's APP14 is not: it tells how the colours were coded."""
        return self.marker >= _APP0 and not self.holds(_APP14, b"Adobe")


def read(data: memoryview, max_pixels: int) -> Photo:
    first = _walk(data, 0, max_pixels)
    pictures, total = {0: first}, _area(first)
    index = next((segment for segment in first if segment.holds(_APP2, _MPF)), None)
    if index:
        for kind, size, offset, _ in _entries(index.body).tolist():
            start = index.start + 8 + offset
            if start < pictures[max(pictures)][-1].end or data[start : start + 2] != _SOI:
                continue  # The first picture, or one that an editor dropped without mending the index.
            if start + size > len(data) and data[-2:] != _EOI:
                raise PhotoError("it is cut short")
            if kind >> 16 & 0xFF == _MP_VIEWS:  # Of a stereo pair or a panorama. Previews are not frames.
                pictures[start] = _walk(data, start, max_pixels)
                check_size(total := total + _area(pictures[start]), max_pixels)
    frames = []
    for (start, segments), limit in zip(pictures.items(), [*list(pictures)[1:], len(data)], strict=True):
        end = segments[-1].end
        trailer = bytes(data[end:limit])
        frame = _frame(segments, _decode(data, segments))
        # The index gives places in this file, so the writer needs to know where each picture lay.
        place = Native(NAME, "place", (start, end, index.start if index else 0))
        native = (*frame.metadata.native, place, Native(NAME, "trailer", trailer, _name_trailer(trailer)))
        frames.append(replace(frame, metadata=replace(frame.metadata, native=native)))
    return Photo(frames, NAME, lossy=True)


def _walk(data: memoryview, start: int, max_pixels: int) -> list[_Segment]:
    """The segments of the picture at ``start``, up to its end marker. A scan includes its coded data."""
    segments: list[_Segment] = []
    at = start + 2
    while found := _MARKER.search(data, at):
        marker, at = data[found.end() - 1], found.end()
        if segments and segments[-1].marker == _SCAN:
            segments[-1] = replace(segments[-1], end=found.start())
        if found[0] == _EOI:
            return [*segments, _Segment(marker, found.start(), at, data[:0])]
        end = at + max(2, int.from_bytes(data[at : at + 2]))
        segments.append(_Segment(marker, found.start(), end, data[at + 2 : end]))
        if marker in _FRAME_HEADERS:
            check_size(_area(segments[-1:]), max_pixels)
        at = end
    # Some cameras omit the end marker. With one scan of every channel, the decoder can tell if it is whole.
    coding = [segment for segment in segments if segment.marker in (*_FRAME_HEADERS, _SCAN)]
    if len(coding) == 2 and coding[0].marker in _SEQUENTIAL and coding[0].body[5] == coding[1].body[0]:
        return [*segments[:-1], replace(segments[-1], end=len(data))]
    raise PhotoError("it is cut short")


def _area(segments: list[_Segment]) -> int:
    sizes = (
        struct.unpack_from(">xHH", segment.body) for segment in segments if segment.marker in _FRAME_HEADERS
    )
    return sum(height * width for height, width in sizes)


def _entries(index: memoryview) -> np.ndarray:
    """A multi-picture index as rows of kind, size, offset and dependants, which share its memory."""
    block = index[len(_MPF) :]
    table = exif.tags(bytes(block)).get(_MP_ENTRIES)
    count, offset = (table.values.nbytes // 16, table.offset or 0) if isinstance(table, ifd.Tag) else (0, 0)
    return np.frombuffer(block, ifd.Layout.of(block).order + "u4", count * 4, offset).reshape(-1, 4)


def _decode(data: memoryview, segments: list[_Segment]) -> np.ndarray:
    """The decoder sees only what it needs, since it must stop at any warning and odd metadata causes some."""
    parts: list[ifd.Buffer] = [_SOI]
    if any(segment.holds(_APP0, _JFIF) for segment in segments):
        parts.append(_segment(_APP0, _jfif(None)))
    sequential = any(segment.marker in _SEQUENTIAL for segment in segments)
    for segment in segments:
        if segment.marker == _SCAN and sequential:  # Samsung's phones fill three unused fields wrongly.
            coded = segment.start + 4 + len(segment.body)
            parts += [data[segment.start : coded - 3], b"\0\x3f\0", data[coded : segment.end]]
        elif not segment.is_metadata:
            parts.append(data[segment.start : segment.end])
    # Without an end marker, the decoder needs a little to read ahead into, and must find no more than that.
    return vips.to_array(vips.load("jpeg", b"".join([*parts, bytes(8)])))


def _frame(segments: list[_Segment], pixels: np.ndarray) -> Frame:
    blocks: list[bytes] = []
    profile, resources, packets, native, density = [], [], [], [], None
    for segment in filter(lambda segment: segment.is_metadata, segments):
        body = bytes(segment.body)
        if segment.holds(_APP1, exif.PREFIX[:5]) and not (blocks and exif.tags(body[6:])):
            blocks.append(body[6:])
        elif segment.holds(_APP2, _ICC):
            profile.append(body[len(_ICC) :])
        elif segment.holds(_APP13, _PHOTOSHOP):
            resources.append(body[len(_PHOTOSHOP) :])
        else:
            if segment.holds(_APP1, xmp.HEADER) or segment.holds(_APP1, xmp.EXTENSION_HEADER):
                packets.append(body)
            elif segment.holds(_APP0, _JFIF) and len(body) >= 12:
                unit, x, y = struct.unpack_from(">BHH", body, 7)
                density = (x * 2.54, y * 2.54) if unit == 2 else (x, y) if unit == 1 else None
            native.append(Native(NAME, segment.marker, body, _name_segment(segment)))
    block = b"".join(blocks) or None
    tags = exif.tags(block)
    iptc, others = photoshop.split(b"".join(resources))
    resolution = exif.resolution(tags) or (density if density and all(density) else None)
    metadata = Metadata(block, xmp.from_segments(packets), iptc, others, resolution, tuple(native))
    icc = b"".join(part[2:] for part in sorted(profile, key=lambda part: part[:1])) or None
    return Frame(
        pixels, Colour("cmyk" if pixels.shape[2] == 4 else "rgb", icc), exif.orientation(tags), metadata
    )


def _name_segment(segment: _Segment) -> str:
    if segment.marker == _COMMENT:
        return "the JPEG comment"
    known = (
        (_APP0, b""),
        (_APP1, b"http://ns.adobe.com/x"),
        (_APP2, _MPF),
        (_APP2, b"urn:iso:std:iso:ts:21496"),
    )
    return "" if any(segment.holds(*kind) for kind in known) else f"the APP{segment.marker - _APP0} segment"


def _name_trailer(trailer: bytes) -> str:
    if any(
        sign in trailer for sign in (b"hdrgm:", b"hdrgainmap", b"HDRGainMap", b"urn:iso:std:iso:ts:21496")
    ):
        return "the HDR gain map"
    return "the previews, depth map or video after the picture" if trailer.strip(b"\0\xff\r\n") else ""


def write(job: Job, file: BinaryIO) -> None:
    moves, index = [], None
    for page in job.pages:
        start = file.tell()
        file.write(_SOI)
        for marker, body in _segments(page, job.left_out):
            if not start and marker == _APP2 and body.startswith(_MPF):
                index = file.tell(), bytearray(body)
            file.write(_segment(marker, body))
        _encode(page, file, job.quality or QUALITY)
        own = {piece.key: piece.data for piece in page.metadata.pieces(NAME)}
        moves.append((own.get("place", (0, 0, 0)), start, file.tell()))
        file.write(own.get("trailer", b""))
    if index:
        at, changed = index
        for entry in _entries(memoryview(changed)):
            old = moves[0][0][2] + 8 + int(entry[2]) if entry[2] else 0
            (old_start, old_end, _), start, end = next(move for move in moves[::-1] if move[0][0] <= old)
            if old == old_start:
                entry[1:3] = end - start, start - at - 8 if start else 0
            elif old >= old_end:
                entry[2] = (old - old_end + end - at - 8) % 2**32
        file.seek(at + 4)
        file.write(changed)


def _segments(page: Page, left_out: list[str]) -> list[tuple[int, bytes]]:
    metadata = page.metadata
    own = [(piece.key, piece.data) for piece in metadata.pieces(NAME) if isinstance(piece.key, int)]
    if any(marker == _APP11 and b"c2pa" in body for marker, body in own):
        left_out.append("The content credentials were left out: they vouch for the original pixels alone.")
        own = [segment for segment in own if segment[0] != _APP11]
    segments = [segment for segment in own if segment[0] == _APP0]
    if not metadata.pieces(NAME) and page.colour.model == "rgb":
        segments.append((_APP0, _jfif(metadata.resolution)))
    if metadata.exif:
        segments += [(_APP1, exif.PREFIX + part) for part in _cut(metadata.exif, _ROOM - len(exif.PREFIX))]
    packets = [
        body
        for marker, body in own
        if marker == _APP1 and body.startswith((xmp.HEADER, xmp.EXTENSION_HEADER))
    ]
    own = [segment for segment in own if segment[0] != _APP0 and segment[1] not in packets]
    if xmp.from_segments(packets) != metadata.xmp:
        packets = xmp.to_segments(metadata.xmp) if metadata.xmp else []
    segments += [(_APP1, packet) for packet in packets]
    parts = _cut(page.colour.icc or b"", _ROOM - len(_ICC) - 2)
    if len(parts) > 255:
        raise PhotoError("its colour profile is too large for JPEG")
    segments += [(_APP2, _ICC + bytes([number, len(parts)]) + part) for number, part in enumerate(parts, 1)]
    resources = photoshop.join(metadata.iptc, metadata.photoshop)
    return segments + own + [(_APP13, _PHOTOSHOP + part) for part in _cut(resources, _ROOM - len(_PHOTOSHOP))]


def _encode(page: Page, file: BinaryIO, quality: int) -> None:
    """Code strips as they arrive, so that no second copy of the photo is ever held.

    With a restart marker after each row of blocks, and the standard Huffman tables, strips coded apart join
    into one scan. The markers count to 8, hence strips of a multiple of 8 such rows.
    """
    height, width, _ = page.shape
    for number, strip in enumerate(page.strips(strip_rows(width, 64))):
        image = vips.from_array(strip, cmyk=page.colour.model == "cmyk")
        coded = vips.save("jpeg", image, Q=quality, subsample_mode="off", restart_interval=-(-width // 8))
        at = len(_SOI)
        while True:
            marker, size = struct.unpack_from(">xBH", coded, at)
            body, at = coded[at + 4 : at + 2 + size], at + 2 + size
            if not number and marker != _APP0:
                file.write(
                    _segment(
                        marker, body[:1] + height.to_bytes(2) + body[3:] if marker in _FRAME_HEADERS else body
                    )
                )
            if marker == _SCAN:
                break
        file.write(b"\xff\xd7" if number else b"")
        file.write(memoryview(coded)[at : -len(_EOI)])
    file.write(_EOI)


def _jfif(resolution: tuple[float, float] | None) -> bytes:
    x, y = (min(max(round(value), 1), 65535) for value in resolution or (1, 1))
    return _JFIF + struct.pack(">BBBHHBB", 1, 1, 1 if resolution else 0, x, y, 0, 0)


def _segment(marker: int, body: bytes) -> bytes:
    return struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body


def _cut(data: bytes, size: int) -> list[bytes]:
    return [data[at : at + size] for at in range(0, len(data), size)]
