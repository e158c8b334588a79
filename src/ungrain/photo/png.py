"""PNG and animated PNG. libvips decodes; encoding is zlib over strips, as they arrive."""

import struct
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ungrain.errors import PhotoError
from ungrain.photo import display, exif, icc, photoshop, samples, vips
from ungrain.photo.model import Colour, Frame, Metadata, Native, Photo, check_size
from ungrain.photo.outgoing import Abilities, Job, Page
from ungrain.strips import strip_rows

NAME = "PNG"
ABILITIES = Abilities(
    NAME, (8, 16), 2**31 - 1, cicp=True, iptc=True, photoshop=True, resolution=True, animation=True
)
SIGNATURE = b"\x89PNG\r\n\x1a\n"

_Chunk = tuple[bytes, memoryview]
_XMP = b"XML:com.adobe.xmp"
_TEXT = (b"tEXt", b"zTXt", b"iTXt")
_COLOUR = (b"gAMA", b"cHRM", b"sRGB", b"mDCV", b"cLLI")
_MAX_INFLATED = 1 << 28
_INCH = 0.0254


def read(data: memoryview, max_pixels: int) -> Photo:
    width, height = struct.unpack_from(">II", data, 16)
    check_size(width * height, max_pixels)
    chunks = list(_walk(data))
    named = dict(chunks)
    check_size(width * height * sum(kind == b"fcTL" for kind, _ in chunks), max_pixels)
    metadata = _metadata(chunks)
    pictures = _animation(chunks) if b"acTL" in named else []
    pictures = pictures or [
        (_decode(named, named[b"IHDR"], [body for kind, body in chunks if kind == b"IDAT"]), None)
    ]
    colour = _colour(named, grey=pictures[0][0].shape[2] < 3)
    orientation = exif.orientation(exif.tags(metadata.exif))
    frames = [
        Frame(pixels, colour, orientation, metadata, duration=duration) for pixels, duration in pictures
    ]
    return Photo(frames, NAME, loops=int.from_bytes(named.get(b"acTL", b"")[4:]))


def _walk(data: memoryview) -> Iterator[_Chunk]:
    at = len(SIGNATURE)
    while at + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, at)
        end = at + 8 + size
        if kind == b"IEND":
            return
        if end + 4 > len(data):
            break
        if zlib.crc32(data[at + 4 : end]) == int.from_bytes(data[end : end + 4]):
            yield kind, data[at + 8 : end]
        elif kind[:1].isupper() or kind in (b"fdAT", b"fcTL", b"tRNS", b"iCCP"):
            raise PhotoError(f"it is damaged (a wrong checksum at byte {end})")
        at = end + 4
    raise PhotoError("it is cut short")


def _decode(
    named: dict[bytes, memoryview], header: bytes | memoryview, parts: list[memoryview]
) -> np.ndarray:
    chunks = [(b"IHDR", header), *((kind, named[kind]) for kind in (b"PLTE", b"tRNS") if kind in named)]
    chunks += [*((b"IDAT", part) for part in parts), (b"IEND", b"")]
    plain = b"".join([SIGNATURE, *(piece for chunk in chunks for piece in _chunk(*chunk))])
    return vips.to_array(vips.load("png", plain, fail_on="error"))


def _animation(chunks: list[_Chunk]) -> list[tuple[np.ndarray, float | None]]:
    """Each frame as it is shown: drawn over what the earlier ones left."""
    named = dict(chunks)
    steps: list[tuple[memoryview, list[memoryview]]] = []
    for kind, body in chunks:
        if kind == b"fcTL":
            steps.append((body, []))
        elif steps and kind in (b"IDAT", b"fdAT"):
            steps[-1][1].append(body[4:] if kind == b"fdAT" else body)
    pictures: list[tuple[np.ndarray, float | None]] = []
    full_width, full_height = struct.unpack_from(">II", named[b"IHDR"])
    for control, parts in steps:
        width, height, left, top, delay, unit, dispose, blend = struct.unpack(">4x4I2H2B", control)
        if left + width > full_width or top + height > full_height:
            raise PhotoError("it is damaged (a frame lies outside the picture)")
        patch = _decode(named, bytes(control[4:12]) + named[b"IHDR"][8:], parts)
        if not pictures:
            canvas = np.zeros((full_height, full_width, patch.shape[2]), patch.dtype)
        area = np.s_[top : top + height, left : left + width]
        shown = canvas.copy()
        shown[area] = _over(patch, canvas[area]) if blend and patch.shape[2] in (2, 4) else patch
        pictures.append((shown, 1000 * delay / (unit or 100)))
        if dispose != 2:
            canvas = shown.copy()
        if dispose == 1:
            canvas[area] = 0
    return pictures


def _over(front: np.ndarray, back: np.ndarray) -> np.ndarray:
    near, far = samples.to_float(front), samples.to_float(back)
    near[..., :-1] *= near[..., -1:]
    far[..., :-1] *= far[..., -1:]
    return samples.cast(samples.unpremultiply(near + far * (1 - near[..., -1:])), front.dtype)


def _colour(named: dict[bytes, memoryview], *, grey: bool) -> Colour:
    cicp = (named[b"cICP"][0], named[b"cICP"][1]) if b"cICP" in named else None
    if b"iCCP" in named:
        return Colour(icc=_inflate(bytes(named[b"iCCP"]).partition(b"\0")[2][1:]), cicp=cicp)
    if cicp or b"sRGB" in named:
        return Colour(cicp=cicp)
    standard = icc.PRIMARIES[icc.BT709]
    primaries = tuple(np.frombuffer(named[b"cHRM"], ">u4") / 1e5) if b"cHRM" in named else standard
    gamma = 1e5 / (int.from_bytes(named.get(b"gAMA", b"")) or 45455)
    usual_curve = abs(gamma - 2.2) < 0.03
    if len(primaries) != 8 or min(primaries[:2]) <= 0 or np.allclose(primaries, standard, atol=0.002):
        primaries = standard
    if usual_curve and (grey or primaries == standard):
        return Colour()
    return Colour(icc=icc.build(primaries, min(gamma, 100), grey=grey), implied=True)


def _metadata(chunks: list[_Chunk]) -> Metadata:
    found: dict[bytes, bytes] = {}
    native, resolution = [], None
    for kind, view in chunks:
        if kind[:1].isupper() or kind in (b"fdAT", b"iCCP"):
            continue
        body = bytes(view)
        keyword = body.partition(b"\0")[0] if kind in _TEXT else b""
        profile = keyword.removeprefix(b"Raw profile type ").lower()
        if kind == b"eXIf":
            found[b"exif"] = body
        elif keyword == _XMP:
            found[b"xmp"] = _text(kind, body)
        elif profile != keyword.lower() and profile in (b"exif", b"app1", b"xmp", b"iptc", b"8bim"):
            # ImageMagick's form: a name, a length, then hexadecimal digits.
            length, _, digits = _text(kind, body).split(b"\n", 2)[2].partition(b"\n")
            value = bytes.fromhex(b"".join(digits.split())[: 2 * int(length)].decode())
            found.setdefault(b"exif" if profile == b"app1" else profile, value)
        elif keyword:
            native.append(Native(NAME, kind, body, "the PNG's text notes"))
        elif (
            kind in (*_COLOUR, b"tIME") or kind[3:].islower()
        ):  # A small last letter marks a chunk as safe to copy.
            native.append(Native(NAME, kind, body))
            if kind == b"pHYs" and body[8:] == b"\1":
                x, y = (_dpi(value) for value in struct.unpack_from(">II", body))
                resolution = (x, y) if x and y else None
    resources = found.get(b"8bim") or found.get(b"iptc", b"")
    iptc, others = photoshop.split(resources) if resources.startswith(b"8BIM") else (resources or None, None)
    block = exif.bare(found.get(b"exif"))
    resolution = resolution or exif.resolution(exif.tags(block))
    return Metadata(block, found.get(b"xmp"), iptc, others, resolution, tuple(native))


def _dpi(per_metre: int) -> float:
    """PNG cannot store 300 pixels an inch exactly, but that is what its 11811 a metre stands for."""
    whole = round(per_metre * _INCH)
    return whole if round(whole / _INCH) == per_metre else per_metre * _INCH


def _text(kind: bytes, body: bytes) -> bytes:
    rest = body.partition(b"\0")[2]
    if kind == b"iTXt":
        text = rest[2:].split(b"\0", 2)[-1]
        return _inflate(text) if rest[:1] == b"\1" else text
    return _inflate(rest[1:]) if kind == b"zTXt" else rest


def _inflate(data: bytes) -> bytes:
    inflater = zlib.decompressobj()
    result = inflater.decompress(data, _MAX_INFLATED)
    if inflater.unconsumed_tail:
        raise PhotoError(f"it has more than {_MAX_INFLATED >> 20} MB of metadata")
    return result


def write(job: Job, file: BinaryIO) -> None:
    first = job.pages[0]
    height, width, channels = first.shape
    file.write(SIGNATURE)
    header = struct.pack(">IIBBBBB", width, height, first.depth, (0, 4, 2, 6)[channels - 1], 0, 0, 0)
    for chunk in [
        (b"IHDR", header),
        *_describe(first, same_colour=first.colour == job.photo.frames[0].colour),
    ]:
        file.writelines(_chunk(*chunk))
    animated, sequence = len(job.pages) > 1, iter(range(2**31))
    if animated:
        file.writelines(_chunk(b"acTL", struct.pack(">II", len(job.pages), job.photo.loops)))
    for page in job.pages:
        if animated:
            unit = 1000 if (page.duration or 0) < 65535 else 1
            delay = round((page.duration or 0) * unit / 1000)
            control = struct.pack(">5I2H2B", next(sequence), width, height, 0, 0, delay, unit, 0, 0)
            file.writelines(_chunk(b"fcTL", control))
        for part in filter(None, _encode(page)):
            file.writelines(
                _chunk(b"IDAT", part) if page is first else _chunk(b"fdAT", next(sequence).to_bytes(4) + part)
            )
    file.writelines(_chunk(b"IEND", b""))


def _describe(page: Page, *, same_colour: bool) -> Iterator[tuple[bytes, bytes]]:
    metadata, colour = page.metadata, page.colour
    own = [
        (piece.key, piece.data) for piece in metadata.pieces(NAME) if same_colour or piece.key not in _COLOUR
    ]
    kinds = {kind for kind, _ in own}
    if colour.cicp and (colour.transfer in ("pq", "hlg") or not colour.icc or kinds):
        yield b"cICP", bytes([*colour.cicp, 0, 1])
    # Few viewers know cICP yet, so a profile goes beside it.
    profile = (
        colour.icc if colour.transfer in ("pq", "hlg") else display.profile(colour, grey=page.shape[2] < 3)
    )
    if profile and not (colour.implied and kinds & {b"gAMA", b"cHRM"}):
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(profile)
    if metadata.resolution and not kinds:
        yield b"pHYs", struct.pack(">IIB", *(round(value / _INCH) for value in metadata.resolution), 1)
    if metadata.exif:
        yield b"eXIf", metadata.exif
    if metadata.xmp:
        yield b"iTXt", _XMP + bytes(5) + metadata.xmp
    if resources := photoshop.join(metadata.iptc, metadata.photoshop):
        text = f"\nIPTC profile\n{len(resources):8}\n{resources.hex(chr(10), -36)}\n"
        yield b"zTXt", b"Raw profile type iptc\0\0" + zlib.compress(text.encode())
    yield from own


def _encode(page: Page) -> Iterator[bytes]:
    """Each row as its difference from the one above. Photos have few repeats, so zlib looks only for runs."""
    deflater = zlib.compressobj(strategy=zlib.Z_RLE)
    above: np.ndarray | int = 0
    for strip in page.strips(strip_rows(page.shape[1])):
        rows = (
            np.ascontiguousarray(strip, page.dtype.newbyteorder(">")).reshape(len(strip), -1).view(np.uint8)
        )
        filtered = np.empty((len(rows), 1 + rows.shape[1]), np.uint8)
        filtered[:, 0] = 2
        filtered[0, 1:] = rows[0] - above
        np.subtract(rows[1:], rows[:-1], out=filtered[1:, 1:])
        above = rows[-1]
        yield deflater.compress(filtered.data)
    yield deflater.flush()


def _chunk(kind: bytes, body: bytes | memoryview) -> list[bytes | memoryview]:
    return [len(body).to_bytes(4) + kind, body, zlib.crc32(body, zlib.crc32(kind)).to_bytes(4)]
