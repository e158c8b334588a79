"""TIFF and BigTIFF: every page, and every tag that does not merely describe the old file's layout."""

import zlib
from collections.abc import Iterable, Iterator
from typing import BinaryIO

import numpy as np

from ungrain.errors import PhotoError
from ungrain.photo import exif, ifd, photoshop, samples
from ungrain.photo import tiff_pixels as t
from ungrain.photo.ifd import Directory, Layout, Tag
from ungrain.photo.model import LINEAR, Colour, Frame, Metadata, Native, Photo, check_size
from ungrain.photo.outgoing import Abilities, Job, Page
from ungrain.strips import strip_rows

NAME = "TIFF"
ABILITIES = Abilities(
    NAME,
    (8, 16, 32),
    2**32 - 1,
    models=("rgb", "cmyk", "lab"),
    premultiplied=True,
    iptc=True,
    photoshop=True,
    resolution=True,
    pages=True,
    doubles=True,
)

XMP, IPTC, PHOTOSHOP, ICC = 700, 33723, 34377, 34675
_KIND, _COLOUR_MAP, _SUB_DIRECTORIES, _LAYERS, _DNG_VERSION = 254, 320, 330, 37724, 50706
_PREVIEW_OR_MASK = 0b101
_ASSOCIATED, _UNASSOCIATED = 1, 2
_LAYOUT = {254, 255, 256, 257, 258, 259, 262, 263, 266, 273, 277, 278, 279, 280, 281, 284, 288, 289, 292, 293}
_LAYOUT |= {317, 320, 322, 323, 324, 325, 330, 338, 339, 340, 341, 347, *range(512, 533), 32997, 32998}
_LAYOUT |= {XMP, IPTC, PHOTOSHOP, ICC, _LAYERS}
_POINTERS = (13, 18)
_SMALL_TAG = 2048
_MAX_PAGES = 10_000


def read(data: memoryview, max_pixels: int) -> Photo:
    layout = Layout.of(data)
    chain: dict[int, Directory] = {}
    at = layout.first(data)
    while at and at not in chain:
        chain[at], at = layout.read(data, at)
        if len(chain) > _MAX_PAGES:
            raise PhotoError(f"it has more than {_MAX_PAGES:,} pages")
    directories = list(chain.values())
    if _DNG_VERSION in directories[0]:
        raise PhotoError("it is a raw file: give it the suffix .dng")
    pages = [page for page in directories if not t.number(page, _KIND, 0) & _PREVIEW_OR_MASK] or directories[
        :1
    ]
    check_size(sum(t.number(page, t.WIDTH) * t.number(page, t.HEIGHT) for page in pages), max_pixels)
    left_out = []
    if any(_LAYERS in page for page in pages):
        left_out.append("Photoshop's layers were left out: the result is the flattened picture.")
    if len(pages) < len(directories) or any(_SUB_DIRECTORIES in page for page in pages):
        left_out.append("The TIFF's reduced copies and masks were left out.")
    frames = [_frame(data, layout, page) for page in pages]
    return Photo(frames, NAME, lossy=t.number(pages[0], t.COMPRESSION, 1) == t.JPEG, left_out=left_out)


def _frame(data: memoryview, layout: Layout, page: Directory) -> Frame:
    photometric, bits = t.number(page, t.PHOTOMETRIC, t.GREY), t.number(page, t.BITS, 1)
    colours = {t.WHITE_IS_ZERO: 1, t.GREY: 1, t.PALETTE: 1, t.CMYK: 4}.get(photometric, 3)
    if photometric not in (0, 1, 2, 3, 5, 6, 8, 9) or t.number(page, t.SAMPLES, 1) < colours:
        raise PhotoError(f"its colour model (photometric interpretation {photometric}) is not supported")
    stored = t.decode(data, layout, page)
    # Photoshop stores saved selections and spot colours as further channels, which are not transparency.
    kinds = ifd.numbers(page, t.EXTRA_SAMPLES, [_UNASSOCIATED])
    count = min(colours + (kinds[0] in (_ASSOCIATED, _UNASSOCIATED)), stored.shape[2])
    pixels = stored
    if stored.dtype == np.uint32:
        pixels = samples.to_float(stored).astype(np.float32)
    elif bits % 8:
        pixels = samples.widen(stored, bits)
    native = [Native(NAME, "compression", t.number(page, t.COMPRESSION, t.UNCOMPRESSED))]
    if count < stored.shape[2]:
        native.append(Native(NAME, "channels", pixels[..., count:].copy(), "the TIFF's further channels"))
        pixels = pixels[..., :count].copy()
    if photometric == t.WHITE_IS_ZERO:
        pixels[..., 0] = 1 - pixels[..., 0] if pixels.dtype.kind == "f" else ~pixels[..., 0]
    elif photometric == t.LAB:
        pixels = _flip_lab(pixels)
    elif photometric == t.PALETTE:
        palette = np.array(ifd.numbers(page, _COLOUR_MAP)).reshape(3, -1).T
        palette = (palette >> 8 if palette.max() > 255 else palette).astype(np.uint8)
        pixels = np.dstack([palette[stored[..., 0]], samples.cast(pixels[..., 1:], np.uint8)])
    profile = ifd.data(page, ICC)
    colour = Colour(
        "cmyk" if photometric == t.CMYK else "lab" if photometric in (t.LAB, t.ICC_LAB) else "rgb",
        profile,
        # By the convention of every editor that writes them, floats without a profile are linear light.
        LINEAR.cicp if stored.dtype.kind == "f" and not profile else None,
        premultiplied=count > colours and kinds[0] == _ASSOCIATED,
    )
    odd = bits if 8 < bits < 16 and photometric != t.PALETTE else None
    return Frame(pixels, colour, exif.orientation(page), _metadata(page, layout, native, data), odd)


def _flip_lab(pixels: np.ndarray) -> np.ndarray:
    """Between signed a and b, and those with their neutral at half of the range."""
    sign = np.zeros(pixels.shape[2], pixels.dtype)
    sign[1:3] = 1 << (8 * pixels.itemsize - 1)
    return pixels ^ sign


def _metadata(page: Directory, layout: Layout, native: list[Native], data: memoryview) -> Metadata:
    """Every tag travels in the EXIF block, but for unusual ones that are too large for it."""
    described = exif.descriptive(page) | {
        code: found
        for code, found in _portable(page).items()
        if isinstance(found, Tag) and found.values.nbytes <= _SMALL_TAG and found.type < ifd.LONG8
    }
    others = {
        code: Tag(found.type, found.values.copy())
        for code, found in _portable(page).items()
        if code not in described and isinstance(found, Tag)
    }
    name = f"the TIFF's tags {', '.join(map(str, others))}" if others else ""
    iptc, resources = photoshop.split(ifd.data(page, PHOTOSHOP) or b"")
    return Metadata(
        exif.pack(described, layout, data),
        ifd.data(page, XMP),
        ifd.data(page, IPTC) or iptc,
        resources,
        exif.resolution(page),
        (*native, Native(NAME, "tags", others, name)),
    )


def _portable(directory: Directory) -> Directory:
    return {
        code: found
        for code, found in directory.items()
        if code not in _LAYOUT and (isinstance(found, dict) or found.type not in _POINTERS)
    }


class Writer:
    """Writes pages to a file that starts with the first page's EXIF block, so that its offsets hold."""

    def __init__(self, file: BinaryIO, block: bytes | None, *, big: bool = False) -> None:
        self._file, self._pages = file, list[Directory]()
        start = block if block and exif.tags(block) else b""
        self.layout = Layout(Layout.of(start).order if start else "<", big)
        file.write(start.ljust(len(self.layout.header(0)), b"\0"))

    def add(self, tags: Directory, strips: Iterable[bytes | memoryview]) -> None:
        """Write a page's strips. ``tags`` need not say where they lie."""
        offsets, sizes = [], []
        for strip in strips:
            offsets.append(self._align())
            sizes.append(self._file.write(strip))
        kind = ifd.LONG8 if self.layout.big else ifd.LONG
        self._pages.append(
            tags | {t.STRIP_OFFSETS: ifd.tag(kind, offsets), t.STRIP_SIZES: ifd.tag(kind, sizes)}
        )

    def finish(self) -> None:
        first = at = self._align()
        for page in self._pages:
            pinned = at == first
            end = at + len(self.layout.pack(page, at, pinned=pinned))
            self._file.write(self.layout.pack(page, at, 0 if page is self._pages[-1] else end, pinned=pinned))
            at = end
        self._file.seek(0)
        self._file.write(self.layout.header(first))

    def _align(self) -> int:
        self._file.write(bytes(self._file.tell() % 2))
        return self._file.tell()


def metadata_tags(metadata: Metadata) -> Directory:
    """The tags in which a TIFF or DNG page holds all of a frame's metadata."""
    tags = _portable(exif.tags(metadata.exif))
    if metadata.resolution and exif.resolution(tags) != metadata.resolution:
        tags |= exif.resolution_tags(metadata.resolution)
    for code, kind, value in (
        (XMP, ifd.BYTE, metadata.xmp),
        (IPTC, ifd.UNDEFINED, metadata.iptc),
        (PHOTOSHOP, ifd.BYTE, metadata.photoshop and photoshop.join(metadata.iptc, metadata.photoshop)),
    ):
        if value:
            tags[code] = ifd.tag(kind, value)
    return tags


def write(job: Job, file: BinaryIO) -> None:
    owns = [{piece.key: piece.data for piece in page.metadata.pieces(NAME)} for page in job.pages]
    size = sum(
        np.prod(page.shape, dtype=float) * page.dtype.itemsize + 4 * np.size(own.get("channels", ()))
        for page, own in zip(job.pages, owns, strict=True)
    )
    writer = Writer(file, job.pages[0].metadata.exif, big=size > 4e9)
    for page, own in zip(job.pages, owns, strict=True):
        if exif.has_thumbnail(page.metadata.exif):
            job.left_out.append("Left out, having no place in TIFF: the EXIF thumbnail.")
        further = own.get("channels", np.empty((*page.shape[:2], 0), page.dtype))
        compress = own.get("compression") != t.UNCOMPRESSED
        rows = max(1, strip_rows(page.shape[1]) // 8)
        tags = (
            own.get("tags", {})
            | metadata_tags(page.metadata)
            | _describe(page, further.shape[2], rows, compress)
        )
        writer.add(tags, _encode(page, further, rows, writer.layout.order, compress))
    writer.finish()


def _describe(page: Page, further: int, rows: int, compress: bool) -> Directory:
    height, width, count = page.shape
    floats = page.dtype.kind == "f"
    alpha = [_ASSOCIATED if page.colour.premultiplied else _UNASSOCIATED] if page.has_alpha else []
    shorts = {
        t.BITS: [page.dtype.itemsize * 8] * (count + further),
        t.COMPRESSION: [t.DEFLATE if compress else t.UNCOMPRESSED],
        t.PHOTOMETRIC: [
            {"cmyk": t.CMYK, "lab": t.LAB}.get(page.colour.model, t.RGB if count >= 3 else t.GREY)
        ],
        t.SAMPLES: [count + further],
        t.PLANAR: [1],
        t.PREDICTOR: [2] if compress and not floats else [],
        t.EXTRA_SAMPLES: alpha + [0] * further,
        t.SAMPLE_FORMAT: [t.FLOATS] * (count + further) if floats else [],
    }
    tags: Directory = {code: ifd.tag(ifd.SHORT, values) for code, values in shorts.items() if values}
    longs = {t.WIDTH: width, t.HEIGHT: height, t.ROWS_PER_STRIP: rows}
    tags |= {code: ifd.tag(ifd.LONG, value) for code, value in longs.items()}
    if page.colour.icc:
        tags[ICC] = ifd.tag(ifd.UNDEFINED, page.colour.icc)
    return tags


def _encode(
    page: Page, further: np.ndarray, rows: int, order: str, compress: bool
) -> Iterator[bytes | memoryview]:
    for number, strip in enumerate(page.strips(rows)):
        if page.colour.model == "lab":
            strip = _flip_lab(strip)
        if further.size:
            strip = np.dstack([strip, samples.cast(further[number * rows : (number + 1) * rows], page.dtype)])
        if compress and page.dtype.kind == "u":
            strip = np.diff(strip, axis=1, prepend=page.dtype.type(0))
        data = np.ascontiguousarray(strip, order + page.dtype.str[1:]).reshape(-1).view(np.uint8).data
        if compress:  # Photos have few repeats, so zlib looks only for runs.
            deflater = zlib.compressobj(strategy=zlib.Z_RLE)
            yield deflater.compress(data) + deflater.flush()
        else:
            yield data
