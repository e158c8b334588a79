"""What HEIC and AVIF share. A codec sees one bare picture at a time, and the rest of the file is kept here.

A result in its source's format is that same container with the coded pictures exchanged, so gain maps, depth
maps and makers' own items stay as they were.
"""

import copy
import struct
from collections.abc import Callable
from dataclasses import replace
from typing import BinaryIO

import numpy as np

from ungrain.photo import boxes, exif, heif_tiles, icc, orientation, samples
from ungrain.photo.boxes import Container, Item
from ungrain.photo.model import Colour, Frame, Metadata, Native, Photo, check_size
from ungrain.photo.outgoing import Job, Page

Decoder = Callable[[bytes], tuple[np.ndarray, int]]
"""From a file to its HxWxC codes and their number of bits."""

_PICTURES = (b"av01", b"hvc1", b"grid", b"iden", b"iovl")
_ALPHA = (b"urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", b"urn:mpeg:hevc:2015:auxid:1")
_TURNS = (b"irot", b"imir")
_OF_THE_CODING = (b"av1C", b"hvcC", b"ispe", b"pixi", b"clap", b"colr", b"a1lx", b"a1op", b"lsel", *_TURNS)
_USUAL_CODING = b"\0\6\x80"  # BT.601's matrix at full range, which libheif does not always write down.
_XMP = b"application/rdf+xml\0"
# EXIF's orientations as quarter turns against the clock, then a flip of this array axis.
_TRANSFORMS = {
    1: (0, None),
    2: (0, 1),
    3: (2, None),
    4: (0, 0),
    5: (1, 0),
    6: (3, None),
    7: (3, 0),
    8: (1, None),
}


def read(name: str, decode: Decoder, data: memoryview, max_pixels: int) -> Photo:
    container = boxes.parse(data)
    items = container.items
    parts = {
        part for item in items.values() if item.type in _PICTURES for part in item.references.get(b"dimg", ())
    }
    parts |= {item.references[b"dimg"][-1] for item in items.values() if item.type == b"tmap"}
    numbers = [container.primary] + [
        number
        for number, item in items.items()
        if item.type in _PICTURES
        and number != container.primary
        and not (item.hidden or number in parts or item.references.keys() & {b"thmb", b"auxl"})
    ]
    check_size(sum(_area(items[number]) for number in numbers), max_pixels)
    left_out = []
    if any(kind == b"moov" for kind, _ in container.others):
        left_out.append("The animation was left out: only the file's still picture was read.")
        container.others = [other for other in container.others if other[0] != b"moov"]
        brands = [container.brands[at : at + 4] for at in range(8, len(container.brands), 4)]
        brands = [brand for brand in brands if brand not in (b"avis", b"msf1", b"hevc", b"iso8")]
        container.brands = (b"avif" if name == "AVIF" else b"heic") + bytes(4) + b"".join(brands)
    frames = [_frame(name, decode, container, number) for number in numbers]
    # Coding RGB as it is, without a matrix, is of use only for lossless files.
    lossy = _property(container, container.primary, b"colr", b"nclx")[8:10] != bytes(2)
    return Photo(frames, name, lossy, left_out=left_out)


def _area(item: Item) -> int:
    width, height = struct.unpack(">4xII", item.find(b"ispe"))
    return width * height


def _family(container: Container, number: int) -> set[int]:
    """A picture, its alpha, and the tiles that they are made of."""
    waiting = [number] + [
        other
        for other, item in container.items.items()
        if number in item.references.get(b"auxl", ()) and item.find(b"auxC")[4:].startswith(_ALPHA)
    ]
    found: set[int] = set()
    while waiting:
        if (member := waiting.pop()) not in found:
            found.add(member)
            waiting += container.items[member].references.get(b"dimg", ())
    return found


def _property(
    container: Container, number: int, kind: bytes, start: bytes | tuple[bytes, ...] = b""
) -> bytes:
    """Of a picture or, failing that, of its first tile."""
    item = container.items[number]
    tile = container.items[item.references.get(b"dimg", [number])[0]]
    return item.find(kind, start) or tile.find(kind, start)


def _chroma(container: Container, number: int) -> str:
    if config := _property(container, number, b"av1C"):
        return "grey" if config[2] & 0x10 else "half" if config[2] & 0x04 else "full"
    config = _property(container, number, b"hvcC")
    return ("grey", "half", "full", "full")[config[16] & 3] if config else "full"


def _has_video_range(container: Container, number: int) -> bool:
    """Whether a grey picture's black is 16 and its white 235."""
    if named := _property(container, number, b"colr", b"nclx"):
        return not named[10] & 0x80
    coded = container.items[container.items[number].references.get(b"dimg", [number])[0]]
    stream = coded.data.removeprefix(b"\x12\0")
    if coded.type != b"av01" or stream[0] != 0x0A:
        return False
    # AV1's sequence header ends in the range, a flag for film grain, a 1, and zeros.
    header = int.from_bytes(stream[2 : 2 + stream[1]])
    return not header & (header & -header) << 2


def _frame(name: str, decode: Decoder, container: Container, number: int) -> Frame:
    item, family = container.items[number], _family(container, number)
    alone = {
        member: replace(
            container.items[member],
            hidden=member != number,
            properties=[entry for entry in container.items[member].properties if entry[0] not in _TURNS],
            references={
                kind: [target for target in targets if target in family]
                for kind, targets in container.items[member].references.items()
                if kind != b"prem"
            },
        )
        for member in family
    }
    grey = _chroma(container, number) == "grey"
    if (
        grey
    ):  # libheif heeds a grey picture's range at some depths only, so it is told that the range is full.
        for member in alone.values():
            member.properties = [entry for entry in member.properties if entry[0] != b"colr"]
            member.properties.insert(0, (b"colr", b"nclx\0\1\0\x0d" + _USUAL_CODING, False))
    codes, bits = decode(boxes.serialise(Container(container.brands, number, alone)))
    profile = _property(container, number, b"colr", (b"prof", b"rICC"))[4:] or None
    if grey and codes.shape[2] > 2:
        codes = np.delete(codes, [0, 2], axis=2)
    if grey and _has_video_range(container, number):
        levels = (np.arange(2**bits) / 2 ** (bits - 8) - 16) / 219
        codes[..., 0] = np.rint(levels.clip(0, 1) * (2**bits - 1)).astype(codes.dtype)[codes[..., 0]]
    named = _property(container, number, b"colr", b"nclx")
    cicp = icc.significant(struct.unpack_from(">HH", named, 4), profile) if named else None
    block, packet = (container.items[found].data if found else None for found in _tags(container, number))
    block = exif.from_box(block)
    native = [Native(name, "container", (container, number))]
    native += [Native(name, "name", None, lost) for lost in _extras(container, number, family)]
    return Frame(
        codes if bits in (8, 16) else samples.widen(codes, bits),
        Colour("rgb", profile, cicp, premultiplied=b"prem" in item.references and codes.shape[2] in (2, 4)),
        _orientation(item),
        Metadata(block, packet, resolution=exif.resolution(exif.tags(block)), native=tuple(native)),
        bits,
    )


def _tags(container: Container, number: int) -> tuple[int | None, int | None]:
    """The items that hold a picture's EXIF and its XMP."""
    about = [
        (other, item)
        for other, item in container.items.items()
        if number in item.references.get(b"cdsc", [container.primary])
    ]
    return (
        next((other for other, item in about if item.type == b"Exif"), None),
        next(
            (
                other
                for other, item in about
                if item.type == b"mime" and item.info.rstrip(b"\0").endswith(_XMP[:-1])
            ),
            None,
        ),
    )


def _extras(container: Container, number: int, family: set[int]) -> list[str]:
    names = ["the video or maker's data after the picture"] if container.others else []
    for other, item in container.items.items():
        if item.type == b"tmap" or b"hdrgainmap" in item.find(b"auxC"):
            names.append("the HDR gain map")
        elif number in item.references.get(b"auxl", ()) and other not in family:
            names.append("the depth map or mattes")
    return names


def _orientation(item: Item) -> int:
    """The container's turns are binding in these formats, and EXIF's tag is not."""
    probe = shown = np.arange(6).reshape(2, 3)
    for kind, body, _ in item.properties:
        if kind in _TURNS:
            shown = np.rot90(shown, body[0] & 3) if kind == b"irot" else np.flip(shown, body[0] & 1)
    return next(
        value for value in _TRANSFORMS if np.array_equal(orientation.to_displayed(probe, value), shown)
    )


def write(name: str, encode: heif_tiles.Encoder, default_quality: int, job: Job, file: BinaryIO) -> None:
    origins = [
        {piece.key: piece.data for piece in page.metadata.pieces(name)}.get("container") for page in job.pages
    ]
    source = origins[0][0] if origins[0] else None
    container = copy.deepcopy(source) if source else Container(b"", 1, {})
    lossless = job.quality == 100 or (job.lossless and source is not None)
    for page, origin in zip(job.pages, origins, strict=True):
        number = origin[1] if origin and origin[0] is source else _unused(container)
        halve = (
            bool(source)
            and number in container.items
            and _chroma(container, number) == "half"
            and not lossless
        )
        quality = None if lossless else job.quality or default_quality
        coded = heif_tiles.code(encode, page, quality, halve)
        _exchange(container, number, coded)
        _describe(container, number, page)
    brands = [container.brands[at : at + 4] for at in range(8, len(container.brands), 4)]
    container.brands = coded.brands + (b"tmap" if b"tmap" in brands else b"")
    file.write(boxes.serialise(container))


def _unused(container: Container) -> int:
    """Items and groups draw their numbers from one series."""
    groups = [int.from_bytes(body[4:8]) for _, body in boxes.walk(container.groups)]
    return max([0, *container.items, *groups]) + 1


def _exchange(container: Container, number: int, coded: Container) -> None:
    """Put a newly coded picture in the place of an old one, or beside the others."""
    old = container.items.setdefault(number, Item(b""))
    first = _unused(container)
    numbers = {own: first + count for count, own in enumerate(coded.items)} | {coded.primary: number}
    gone = _family(container, number)
    gone -= {
        part
        for other, item in container.items.items()
        if other not in gone
        for part in item.references.get(b"dimg", ())
    } | {number}
    for member in gone:
        del container.items[member]
    for item in container.items.values():
        item.references = {
            kind: [to for to in targets if to not in gone] for kind, targets in item.references.items()
        }
    for own, item in coded.items.items():
        item.references = {kind: [numbers[to] for to in targets] for kind, targets in item.references.items()}
        container.items[numbers[own]] = item
    new = container.items[number]
    new.properties[:0] = [entry for entry in old.properties if entry[0] not in _OF_THE_CODING]
    new.references |= {
        kind: targets for kind, targets in old.references.items() if kind not in (b"dimg", b"prem")
    }


def _describe(container: Container, number: int, page: Page) -> None:
    item, colour = container.items[number], page.colour
    coding = _property(container, number, b"colr", b"nclx")[8:] or _USUAL_CODING
    cicp = colour.cicp or ((icc.UNSPECIFIED, icc.UNSPECIFIED) if colour.icc else (icc.BT709, icc.SRGB))
    colours = [(b"colr", b"prof" + colour.icc, False)] if colour.icc else []
    colours.append((b"colr", b"nclx" + struct.pack(">HH", *cicp) + coding, False))
    for member in (number, *item.references.get(b"dimg", ())):
        picture = container.items[member]
        picture.properties = colours + [entry for entry in picture.properties if entry[0] != b"colr"]
    turns, flip = _TRANSFORMS[page.orientation]
    for member in _family(container, number):
        picture = container.items[member]
        if member == number or b"auxl" in picture.references:
            picture.properties += [(b"irot", bytes([turns]), True)] if turns else []
            picture.properties += [(b"imir", bytes([flip]), True)] if flip is not None else []
    block, packet = page.metadata.exif, page.metadata.xmp
    wanted = (
        Item(b"Exif", (6).to_bytes(4) + exif.PREFIX + block if block else b""),
        Item(b"mime", packet or b"", b"\0" + _XMP),
    )
    for found, tags in zip(_tags(container, number), wanted, strict=True):
        if found and tags.data:
            container.items[found].data = tags.data
        elif found:
            del container.items[found]
        elif tags.data:
            container.items[_unused(container)] = replace(tags, references={b"cdsc": [number]})
