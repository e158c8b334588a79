"""TIFF's directories of tags, which are also what EXIF and DNG are made of.

Values keep their type and are never interpreted, so that tags which nobody documents survive.
"""

import struct
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

import numpy as np

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SRATIONAL, FLOAT, DOUBLE, LONG8 = (
    1,
    2,
    3,
    4,
    5,
    7,
    10,
    11,
    12,
    16,
)
_DTYPES = {1: "u1", 2: "u1", 3: "u2", 4: "u4", 5: "u4", 6: "i1", 7: "u1", 8: "i2", 9: "i4", 10: "i4"}
_DTYPES |= {11: "f4", 12: "f8", 13: "u4", 16: "u8", 17: "i8", 18: "u8", 129: "u1"}

EXIF, GPS, INTEROPERABILITY, MAKER_NOTE = 34665, 34853, 40965, 37500
_CHILDREN = {None: (EXIF, GPS), EXIF: (INTEROPERABILITY,)}

type Buffer = bytes | bytearray | memoryview


class Tag(NamedTuple):
    """A rational takes two of ``values``. ``offset`` is where they lay in the file that they came from."""

    type: int
    values: np.ndarray
    offset: int | None = None

    @property
    def data(self) -> bytes:
        return self.values.tobytes()


type Directory = dict[int, Tag | Directory]


def tag(type: int, values: bytes | str | float | Iterable[float]) -> Tag:
    """Make a tag of bytes, text or numbers. Rationals are given as floats."""
    if isinstance(values, str):
        values = values.encode() + b"\0"
    if isinstance(values, bytes):
        return Tag(type, np.frombuffer(values, "u1"))
    numbers = np.ravel(list(values) if isinstance(values, Iterable) else values).tolist()
    if type in (RATIONAL, SRATIONAL):
        ratios = [Fraction(n).limit_denominator(max(1, int(1e9 / max(abs(n), 1e3)))) for n in numbers]
        numbers = [part for ratio in ratios for part in ratio.as_integer_ratio()]
    return Tag(type, np.array(numbers, _DTYPES[type]))


def numbers(directory: Directory, code: int, default: Iterable[float] = ()) -> list:
    """A tag's values, with rationals as floats."""
    found = directory.get(code)
    if not isinstance(found, Tag) or not found.values.size:
        return list(default)
    if found.type in (RATIONAL, SRATIONAL):
        return [top / bottom if bottom else 0.0 for top, bottom in found.values.reshape(-1, 2).tolist()]
    return found.values.tolist()


def data(directory: Directory, code: int) -> bytes | None:
    """A tag's bytes as they lay in the file."""
    found = directory.get(code)
    return found.data or None if isinstance(found, Tag) else None


@dataclass(frozen=True)
class Layout:
    """A file's byte order (``<`` or ``>``), and whether it is a BigTIFF, with offsets of 64 bits."""

    order: str = "<"
    big: bool = False

    @classmethod
    def of(cls, file: Buffer) -> Layout:
        return cls("<" if file[:2] == b"II" else ">", b"+" in bytes(file[2:4]))

    @property
    def _formats(self) -> tuple[struct.Struct, struct.Struct, struct.Struct]:
        """Of the count of entries, of an entry, and of an offset."""
        count, entry, offset = ("Q", "HHQ8s", "Q") if self.big else ("H", "HHI4s", "I")
        return tuple(struct.Struct(self.order + part) for part in (count, entry, offset))  # type: ignore[return-value]

    def header(self, first: int) -> bytes:
        """The start of a file whose first directory lies at ``first``."""
        mark = b"II" if self.order == "<" else b"MM"
        if self.big:
            return mark + struct.pack(self.order + "HHHQ", 43, 8, 0, first)
        return mark + struct.pack(self.order + "HI", 42, first)

    def first(self, file: Buffer) -> int:
        return self._formats[2].unpack_from(file, 8 if self.big else 4)[0]

    def read(self, file: Buffer, at: int, parent: int | None = None) -> tuple[Directory, int]:
        """The directory at ``at``, with its EXIF and GPS children, and the offset of the next one.

        A tag that points outside the file is skipped, as every reader does: editors leave many such.
        """
        count, entry, offset = self._formats
        start = at + count.size
        end = start + count.unpack_from(file, at)[0] * entry.size
        directory: Directory = {}
        for position in range(start, end, entry.size):
            code, type, length, field = entry.unpack_from(file, position)
            if type not in _DTYPES:
                continue
            dtype = np.dtype(self.order + _DTYPES[type])
            length *= 2 if type in (RATIONAL, SRATIONAL) else 1
            inline = length * dtype.itemsize <= offset.size
            where = position + entry.size - offset.size if inline else offset.unpack(field)[0]
            if where + length * dtype.itemsize > len(file):
                continue
            values = np.frombuffer(file, dtype, length, where)
            if code not in (EXIF, GPS, INTEROPERABILITY):
                directory[code] = Tag(type, values, where)
            elif code in _CHILDREN.get(parent, ()) and length and (child := int(values[0])):
                try:
                    directory[code] = self.read(file, child, code)[0]
                except struct.error:
                    continue
        return directory, offset.unpack_from(file, end)[0] if end + offset.size <= len(file) else 0

    def pack(self, directory: Directory, at: int, following: int = 0, *, pinned: bool = False) -> bytes:
        """A directory and its values, to be placed at the even offset ``at``.

        Many maker notes hold offsets from the start of the file. ``pinned`` says that the note still lies
        where it was read, and need only be pointed at; otherwise it is moved, and those offsets with it.
        """
        count, entry, offset = self._formats
        heap_at = at + count.size + len(directory) * entry.size + offset.size
        table, heap = bytearray(count.pack(len(directory))), bytearray()
        for code, found in sorted(directory.items()):
            here = heap_at + len(heap)
            if isinstance(found, dict):
                table += entry.pack(code, LONG8 if self.big else LONG, 1, offset.pack(here))
                heap += self.pack(found, here, pinned=pinned)
                continue
            value = found.values.astype(self.order + _DTYPES[found.type]).tobytes()
            length = found.values.size // (2 if found.type in (RATIONAL, SRATIONAL) else 1)
            if len(value) <= offset.size:
                field = value
            elif code == MAKER_NOTE and found.offset is not None and pinned:
                field = offset.pack(found.offset)
            else:
                if code == MAKER_NOTE and found.offset is not None:
                    value = _move_note(value, found.offset, here)
                field = offset.pack(here)
                heap += value + bytes(len(value) % 2)
            table += entry.pack(code, found.type, length, field)
        return bytes(table + offset.pack(following) + heap)


def _move_note(note: bytes, old: int, new: int) -> bytes:
    """Shift a maker note's offsets if it is a directory, after a short name, and they point inside it."""
    for start, order in ((start, order) for start in (0, 6, 8, 12) for order in "<>"):
        count = int.from_bytes(note[start : start + 2], "little" if order == "<" else "big")
        end = start + 2 + 12 * count
        if not count or end > len(note):
            continue
        moved = bytearray(note)
        table = np.frombuffer(moved, f"{order}u2,{order}u2,{order}u4,{order}u4", count, start + 2)
        sizes = [
            np.dtype(_DTYPES.get(type, "V0")).itemsize * length * (2 if type in (RATIONAL, SRATIONAL) else 1)
            for _, type, length, _ in table.tolist()
        ]
        far = np.array(sizes) > 4
        targets = table["f3"][far].astype(np.int64) - old
        inside = (targets >= end) & (targets < len(note))
        if far.any() and inside.mean() > 0.9 and new + len(note) < 2**32:
            table["f3"][np.flatnonzero(far)[inside]] = targets[inside] + new
            if note[-8:-4] in (b"II*\0", b"MM\0*"):  # Canon's footer records where the note lies.
                moved[-4:] = struct.pack(order + "I", new)
            return bytes(moved)
    return note
