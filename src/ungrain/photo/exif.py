"""EXIF blocks: the few tags that we act on, and the way in and out of TIFF and DNG files.

A block is changed in place or by appending, never rebuilt, so that every offset inside it stays true.
"""

import struct

from ungrain.photo import ifd
from ungrain.photo.ifd import Directory, Layout, Tag

PREFIX = b"Exif\0\0"
ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT = 274, 282, 283, 296

_DESCRIPTIVE = {269, 270, 271, 272, 285, 305, 306, 315, 316, 18246, 18249, 33432, 50341, *range(40091, 40096)}
_DESCRIPTIVE |= {ORIENTATION, X_RESOLUTION, Y_RESOLUTION, RESOLUTION_UNIT, ifd.EXIF, ifd.GPS}
_NEAR, _OVERRUN = 8192, 32


def bare(block: bytes | None) -> bytes | None:
    """A block without the prefix that JPEG needs and that some writers copy into other formats."""
    return block.removeprefix(PREFIX) or None if block else None


def from_box(body: bytes | None) -> bytes | None:
    """The block in a box of HEIC, AVIF or JPEG XL, which starts with the distance to it."""
    return bare(body[4 + int.from_bytes(body[:4]) :]) if body else None


def tags(block: bytes | None) -> Directory:
    """The block's first directory. Broken EXIF has no tags to act on, and is no reason to refuse a photo."""
    if not block or block[:4] not in (b"II*\0", b"MM\0*"):
        return {}
    layout = Layout.of(block)
    try:
        return layout.read(block, layout.first(block))[0]
    except struct.error:
        return {}


def has_thumbnail(block: bytes | None) -> bool:
    return bool(block and tags(block) and Layout.of(block).read(block, Layout.of(block).first(block))[1])


def orientation(directory: Directory) -> int:
    value = ifd.numbers(directory, ORIENTATION, [1])[0]
    return int(value) if value in range(1, 9) else 1


def resolution(directory: Directory) -> tuple[float, float] | None:
    """Pixels an inch."""
    scale = {2: 1.0, 3: 2.54}.get(ifd.numbers(directory, RESOLUTION_UNIT, [2])[0], 0)
    x, y = (ifd.numbers(directory, code, [0])[0] * scale for code in (X_RESOLUTION, Y_RESOLUTION))
    return (x, y) if 0 < x < 1e6 and 0 < y < 1e6 else None


def resolution_tags(dpi: tuple[float, float]) -> Directory:
    x, y = (ifd.tag(ifd.RATIONAL, value) for value in dpi)
    return {X_RESOLUTION: x, Y_RESOLUTION: y, RESOLUTION_UNIT: ifd.tag(ifd.SHORT, 2)}


def with_tags(block: bytes | None, changes: Directory) -> bytes:
    """The block with some tags of its first directory set."""
    if not block or not tags(block):
        return pack(changes, Layout()) or b""
    layout = Layout.of(block)
    directory, following = layout.read(block, layout.first(block))
    old = directory.get(ORIENTATION)
    if changes.keys() == {ORIENTATION} and isinstance(old, Tag) and old.offset and old.values.size == 1:
        value = old.values.copy()
        value[0] = orientation(changes)
        return block[: old.offset] + value.tobytes() + block[old.offset + value.nbytes :]
    block += bytes(len(block) % 2)
    packed = layout.pack(directory | changes, len(block), following, pinned=True)
    return layout.header(len(block)) + block[8:] + packed


def with_orientation(block: bytes | None, value: int) -> bytes | None:
    if orientation(tags(block)) == value:
        return block
    return with_tags(block, {ORIENTATION: ifd.tag(ifd.SHORT, value)})


def descriptive(directory: Directory) -> Directory:
    """The tags that tell of the photo, as against those that tell how one file stores its pixels."""
    return {code: found for code, found in directory.items() if code in _DESCRIPTIVE}


def from_tiff(directory: Directory, layout: Layout) -> bytes | None:
    """A block of the descriptive tags in a raw file's directory."""
    return pack(descriptive(directory), layout)


def pack(directory: Directory, layout: Layout, file: ifd.Buffer = b"") -> bytes | None:
    """A block of tags that were read from ``file``.

    A maker note near the start of the file keeps its offset, which is safe whatever its maker. It also keeps
    the bytes just after it, since Nikon's run past their stated length.
    """
    if not directory:
        return None
    layout = Layout(layout.order)
    child = directory.get(ifd.EXIF)
    note = child.get(ifd.MAKER_NOTE) if isinstance(child, dict) else None
    body = b""
    if isinstance(note, Tag) and note.offset and 8 <= note.offset <= _NEAR:
        end = note.offset + note.values.nbytes
        body = bytes(note.offset - 8) + note.data + bytes(file[end : end + _OVERRUN])
        body += bytes(len(body) % 2)
    at = 8 + len(body)
    return layout.header(at) + body + layout.pack(directory, at, pinned=bool(body))
