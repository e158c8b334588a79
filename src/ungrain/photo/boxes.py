"""The boxes of ISO base media files, and the items that HEIC and AVIF keep in them."""

import io
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from ungrain.errors import PhotoError
from ungrain.photo.ifd import Buffer


def walk(data: Buffer) -> Iterator[tuple[bytes, memoryview]]:
    """The type and contents of each box. Bytes after the last one that make no box are ignored."""
    view, at = memoryview(data), 0
    while at + 8 <= len(view):
        size, kind = struct.unpack_from(">I4s", view, at)
        start = at + 8
        if size == 1:
            size, start = int.from_bytes(view[start : start + 8]), start + 8
        end = at + size if size else len(view)
        if not all(32 <= letter < 127 for letter in kind):
            return
        if not start <= end <= len(view):
            raise PhotoError("it is cut short")
        yield kind, view[start:end]
        at = end


def box(kind: bytes, *parts: Buffer) -> bytes:
    return b"".join([struct.pack(">I4s", 8 + sum(map(len, parts)), kind), *parts])


@dataclass
class Item:
    """``info`` is its name and, for XMP, its content type. A property is a type, contents and "essential"."""

    type: bytes
    data: bytes = b""
    info: bytes = b"\0"
    hidden: bool = False
    properties: list[tuple[bytes, bytes, bool]] = field(default_factory=list)
    references: dict[bytes, list[int]] = field(default_factory=dict)

    def find(self, kind: bytes, start: bytes | tuple[bytes, ...] = b"") -> bytes:
        """The contents of a property, or nothing."""
        return next(
            (body for name, body, _ in self.properties if name == kind and body.startswith(start)), b""
        )


@dataclass
class Container:
    """``groups`` holds the entity groups as they were, and ``others`` the top-level boxes of no known use."""

    brands: bytes
    primary: int
    items: dict[int, Item]
    groups: bytes = b""
    others: list[tuple[bytes, bytes]] = field(default_factory=list)


class _Reader(io.BytesIO):
    """The fields of a box that starts with a version and flags."""

    def __init__(self, data: Buffer) -> None:
        super().__init__(data)
        self.version, self.flags = self.number(1), self.number(3)

    def number(self, size: int) -> int:
        return int.from_bytes(struct.unpack(f"{size}s", self.read(size))[0])


def parse(data: Buffer) -> Container:
    top = list(walk(data))
    if b"meta" not in dict(top):
        raise PhotoError("it holds no still picture")
    meta = dict(walk(dict(top)[b"meta"][4:]))
    items = {}
    for _, body in walk(meta[b"iinf"][8 if meta[b"iinf"][0] else 6 :]):
        entry = _Reader(body)
        number, _, kind = entry.number(4 if entry.version > 2 else 2), entry.number(2), entry.read(4)
        items[number] = Item(kind, info=entry.read() or b"\0", hidden=bool(entry.flags & 1))
    _locate(items, _Reader(meta[b"iloc"]), memoryview(data), meta.get(b"idat", memoryview(b"")))
    _describe(items, list(walk(meta[b"iprp"])))
    if b"iref" in meta:
        form = ">I" if meta[b"iref"][0] else ">H"
        size = struct.calcsize(form)
        for kind, body in walk(meta[b"iref"][4:]):
            targets = [target for (target,) in struct.iter_unpack(form, body[size + 2 :]) if target in items]
            if item := items.get(int.from_bytes(body[:size])):
                item.references.setdefault(kind, []).extend(targets)
    others = [
        (kind, bytes(body)) for kind, body in top if kind not in (b"ftyp", b"meta", b"mdat", b"free", b"skip")
    ]
    return Container(
        bytes(top[0][1]), int.from_bytes(meta[b"pitm"][4:]), items, bytes(meta.get(b"grpl", b"")), others
    )


def _locate(items: dict[int, Item], table: _Reader, file: memoryview, inline: memoryview) -> None:
    (offset_size, length_size), (base_size, index_size) = (
        divmod(table.number(1), 16),
        divmod(table.number(1), 16),
    )
    wide, total = 4 if table.version > 1 else 2, 0
    for _ in range(table.number(wide)):
        number, method = table.number(wide), table.number(2) & 15 if table.version else 0
        table.number(2)
        source, base, parts = inline if method else file, table.number(base_size), []
        for _ in range(table.number(2)):
            table.number(index_size if table.version else 0)
            start = base + table.number(offset_size)
            end = start + (table.number(length_size) or max(len(source) - start, 1))
            total += end - start
            if end > len(source) or total > 16 * len(file):
                raise PhotoError("it is damaged or cut short")
            parts.append(source[start:end])
        if number in items:
            items[number].data = b"".join(parts)


def _describe(items: dict[int, Item], children: list[tuple[bytes, memoryview]]) -> None:
    properties = [(kind, bytes(body)) for kind, body in walk(dict(children)[b"ipco"])]
    for table in (_Reader(body) for kind, body in children if kind == b"ipma"):
        size = 2 if table.flags & 1 else 1
        for _ in range(table.number(4)):
            item = items.get(table.number(4 if table.version else 2))
            for _ in range(table.number(1)):
                essential, index = divmod(table.number(size), 1 << (8 * size - 1))
                if item and index:
                    item.properties.append((*properties[index - 1], bool(essential)))


def serialise(container: Container) -> bytes:
    items = dict(sorted(container.items.items()))
    if max(items) > 65535:
        raise PhotoError("it has more parts than can be numbered")
    plain = bytes(4)
    infos = [
        box(b"infe", struct.pack(">B2xBHH", 2, item.hidden, number, 0), item.type, item.info)
        for number, item in items.items()
    ]
    references = [
        box(kind, struct.pack(f">HH{len(targets)}H", number, len(targets), *targets))
        for number, item in items.items()
        for kind, targets in item.references.items()
        if targets
    ]

    def head(at: int) -> bytes:
        places = []
        for number, item in items.items():
            if item.data:
                places.append(struct.pack(">HHHII", number, 0, 1, at, len(item.data)))
                at += len(item.data)
        return box(b"ftyp", container.brands) + box(
            b"meta",
            plain,
            box(b"hdlr", bytes(8), b"pict", bytes(13)),
            box(b"pitm", plain, container.primary.to_bytes(2)),
            box(b"iloc", plain, b"\x44\0", len(places).to_bytes(2), *places),
            box(b"iinf", plain, len(infos).to_bytes(2), *infos),
            box(b"iref", plain, *references) if references else b"",
            _pack_properties(items),
            box(b"grpl", container.groups) if container.groups else b"",
        )

    contents = box(b"mdat", *(item.data for item in items.values()))
    return b"".join([head(len(head(0)) + 8), contents, *(box(*other) for other in container.others)])


def _pack_properties(items: dict[int, Item]) -> bytes:
    indices: dict[tuple[bytes, bytes], int] = {}
    rows = []
    for number, item in items.items():
        links = [
            indices.setdefault((kind, body), len(indices) + 1) | essential << 15
            for kind, body, essential in item.properties
        ]
        if links:
            rows.append(struct.pack(f">HB{len(links)}H", number, len(links), *links))
    table = box(b"ipma", struct.pack(">II", 1, len(rows)), *rows)
    return box(b"iprp", box(b"ipco", *(box(*key) for key in indices)), table)
