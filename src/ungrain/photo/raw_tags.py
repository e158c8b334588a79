"""The tags of a raw file, whatever its container, as the directories of a TIFF."""

import re
import struct
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from ungrain.errors import PhotoError
from ungrain.photo import boxes, exif, ifd, tiff
from ungrain.photo import tiff_pixels as t
from ungrain.photo.ifd import Directory, Layout, Tag
from ungrain.photo.model import Metadata

KIND, SUB_DIRECTORIES, DNG_VERSION = 254, 330, 50706
_CANON_TAGS = bytes.fromhex("85c0b687820f11e08111f4ce462b6a48")
_XMP_BOX = bytes.fromhex("be7acfcb97a942e89c71999491e3afac")
_EXIF_IN_PREVIEW = re.compile(rb"\xff\xe1(..)Exif\0\0", re.DOTALL)
_EXPOSURE, _APERTURE, _ISO, _FOCAL_LENGTH, _LENS = 33434, 33437, 34855, 37386, 42036
_TIFF_EP = {_EXPOSURE, _APERTURE, 34850, _ISO, 36867, *range(37377, 37387)}
"""EXIF's tags that early cameras put in the first directory, where few readers look for them."""
_LONG_NOTE = 48 << 10
_LENS_CORRECTIONS = {0x0119, 0x7032, 0x7035, 0x7037}  # Panasonic's and Sony's


class RawTags(NamedTuple):
    """``first`` tells of the photo. For a DNG, ``dng`` has those tags and the ones of its samples."""

    first: Directory
    dng: Directory
    layout: Layout
    own_lens_corrections: bool = False


def read(file: bytes) -> RawTags:
    """Broken tags are no reason to refuse a photo that LibRaw has decoded."""
    with suppress(struct.error):
        if file[4:8] == b"ftyp":
            return _from_cr3(file)
        if file.startswith(b"\0MRM"):
            return _from_tiff(file[file.find(b"\0TTW") + 8 :])
        if file.startswith((b"FUJIFILM", b"IIU\0")):  # their full EXIF is in the preview
            found = _EXIF_IN_PREVIEW.search(file)
            block = file[found.end() : found.start(1) + int.from_bytes(found[1])] if found else file
            return _from_tiff(block)._replace(own_lens_corrections=True)
        if file.startswith((b"II", b"MM")) and file[6:14] != b"HEAPCCDR":
            return _from_tiff(file)
    return RawTags({}, {}, Layout())


def metadata(tags: RawTags, raw: Any, orientation: int) -> Metadata:
    """The file's metadata. What LibRaw found in maker notes goes where editors look for it."""
    shot = raw.other
    facts = {
        _EXPOSURE: (ifd.RATIONAL, shot.shutter_speed),
        _APERTURE: (ifd.RATIONAL, shot.aperture),
        _ISO: (ifd.SHORT, min(round(shot.iso_speed), 65535)),
        _FOCAL_LENGTH: (ifd.RATIONAL, shot.focal_length),
    }
    found: Directory = {
        code: ifd.tag(kind, value) for code, (kind, value) in facts.items() if 0 < value < 1e6
    }
    if raw.lens.model:
        found[_LENS] = ifd.tag(ifd.ASCII, raw.lens.model)
    found |= {code: tag for code, tag in tags.first.items() if code in _TIFF_EP}
    if isinstance(own := tags.first.get(ifd.EXIF), dict):
        found |= own
    first = tags.first | {exif.ORIENTATION: ifd.tag(ifd.SHORT, orientation)}
    note = found.get(ifd.MAKER_NOTE)
    if isinstance(note, Tag) and note.values.nbytes > _LONG_NOTE:
        block = _with_note_last(exif.descriptive(first), found, note, Layout(tags.layout.order))
    else:
        block = exif.from_tiff(first | ({ifd.EXIF: found} if found else {}), tags.layout) or b""
    return Metadata(
        block,
        ifd.data(tags.first, tiff.XMP),
        ifd.data(tags.first, tiff.IPTC),
        resolution=exif.resolution(tags.first),
    )


def _with_note_last(first: Directory, shot: Directory, note: Tag, layout: Layout) -> bytes:
    """An EXIF block whose standard tags all fit in a JPEG's first segment, which is all that most read.

    The maker notes of raw files hold previews and tables, and are often longer than a segment.
    """

    def start(note_at: int) -> bytes:
        directory = first | {ifd.EXIF: shot | {ifd.MAKER_NOTE: note._replace(offset=note_at)}}
        return layout.header(8) + layout.pack(directory, 8, pinned=True)

    end = len(start(0))
    moved = layout.pack({ifd.MAKER_NOTE: note}, end)  # a directory of one tag, then the note with new offsets
    return start(end + len(moved) - note.values.nbytes - note.values.nbytes % 2) + moved


def _from_tiff(file: bytes) -> RawTags:
    layout = Layout.of(file)
    first = layout.read(file, layout.first(file))[0]
    sensor = first
    with suppress(struct.error):
        children = (layout.read(file, at)[0] for at in ifd.numbers(first, SUB_DIRECTORIES))
        sensor = next((child for child in children if ifd.numbers(child, KIND, [0]) == [0]), first)
    # LibRaw makes up the end of some files. Without a stated kind, the sizes are not to be trusted.
    for codes in ((t.STRIP_OFFSETS, t.STRIP_SIZES), (t.TILE_OFFSETS, t.TILE_SIZES)):
        ends = map(sum, zip(*(ifd.numbers(sensor, code) for code in codes), strict=False))
        if ifd.numbers(sensor, KIND) == [0] and max(ends, default=0) > len(file):
            raise PhotoError("it is cut short")
    dng: Directory = {  # copies, so that the file need not stay in memory
        code: Tag(tag.type, tag.values.copy())
        for code, tag in (first | sensor).items()
        if DNG_VERSION in first and isinstance(tag, Tag)
    }
    return RawTags(first, dng, layout, not _LENS_CORRECTIONS.isdisjoint(sensor))


def _from_cr3(file: bytes) -> RawTags:
    """Canon keeps the first directory, EXIF, the maker note and GPS as four small TIFFs in boxes."""
    top = list(boxes.walk(file))
    inner = [box for kind, body in top if kind == b"moov" for box in boxes.walk(body)]
    named = {bytes(body[:16]): body[16:] for kind, body in top + inner if kind == b"uuid"}
    blocks = {kind: bytes(body) for kind, body in boxes.walk(named.get(_CANON_TAGS, b""))}
    first, shot = exif.tags(blocks.get(b"CMT1")), exif.tags(blocks.get(b"CMT2"))
    if note := blocks.get(b"CMT3"):
        shot[ifd.MAKER_NOTE] = Tag(ifd.UNDEFINED, np.frombuffer(note, np.uint8, offset=8), 8)
    first[ifd.EXIF] = shot
    if place := exif.tags(blocks.get(b"CMT4")):
        first[ifd.GPS] = place
    if _XMP_BOX in named:
        first[tiff.XMP] = ifd.tag(ifd.BYTE, bytes(named[_XMP_BOX]))
    return RawTags(first, {}, Layout())
