"""Decode a TIFF page to its samples, exactly as stored.

libvips has libtiff's codecs, but it refuses some ordinary layouts (12 bits, tiled planes) and changes the
samples of others (Lab, palettes, premultiplied alpha). So it is shown small, plain TIFFs, each made of a few
rows of one plane of the real file. These also decode side by side.
"""

import io
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from ungrain.errors import PhotoError, needs_extra
from ungrain.photo import ifd, vips
from ungrain.photo.ifd import Directory, Layout
from ungrain.strips import strip_rows

WIDTH, HEIGHT, BITS, COMPRESSION, PHOTOMETRIC = 256, 257, 258, 259, 262
STRIP_OFFSETS, SAMPLES, ROWS_PER_STRIP, STRIP_SIZES, PLANAR, PREDICTOR = 273, 277, 278, 279, 284, 317
TILE_WIDTH, TILE_HEIGHT, TILE_OFFSETS, TILE_SIZES, EXTRA_SAMPLES, SAMPLE_FORMAT = 322, 323, 324, 325, 338, 339
WHITE_IS_ZERO, GREY, RGB, PALETTE, CMYK, YCBCR, LAB, ICC_LAB = 0, 1, 2, 3, 5, 6, 8, 9
UNCOMPRESSED, JPEG, DEFLATE = 1, 7, 8
UNSIGNED, FLOATS = 1, 3

_FOR_CODECS = (COMPRESSION, PREDICTOR, 266, 292, 293, 347, 529, 530, 531, 532)
_FAX = (2, 3, 4)
_IN_LIBVIPS = (UNCOMPRESSED, *_FAX, 5, JPEG, DEFLATE, 32773, 32946, 50001)
_LARGEST_TILE = 8192**2
_WORKERS = 4


def number(page: Directory, code: int, default: int | None = None) -> int:
    return int(ifd.numbers(page, code, [] if default is None else [default])[0])


def decode(data: memoryview, layout: Layout, page: Directory) -> np.ndarray:
    """HxWxC samples. Those of fewer bits than their type keep their own small range."""
    width, height, count = number(page, WIDTH), number(page, HEIGHT), number(page, SAMPLES, 1)
    bits, kind = number(page, BITS, 1), number(page, SAMPLE_FORMAT, UNSIGNED)
    if len(set(ifd.numbers(page, BITS))) > 1 or count > 64 or not _is_ordinary(kind, bits):
        names = {UNSIGNED: "integers", 2: "signed integers", FLOATS: "floats"}
        raise PhotoError(f"its {count} channels of {bits}-bit {names.get(kind, 'numbers')} are not supported")
    tiled = TILE_WIDTH in page
    offsets = ifd.numbers(page, TILE_OFFSETS) or ifd.numbers(page, STRIP_OFFSETS)
    sizes = ifd.numbers(page, TILE_SIZES) or ifd.numbers(page, STRIP_SIZES)
    if any(offset + size > len(data) for offset, size in zip(offsets, sizes, strict=True)):
        raise PhotoError("it is cut short")
    segments = [data[offset : offset + size] for offset, size in zip(offsets, sizes, strict=True)]
    rows = number(page, TILE_HEIGHT) if tiled else min(number(page, ROWS_PER_STRIP, height), height)
    across, down = -(-width // number(page, TILE_WIDTH, width)), -(-height // rows)
    planes = count if number(page, PLANAR, 1) == 2 else 1
    if len(segments) < planes * across * down:
        raise PhotoError("it is damaged (some of its strips are missing)")
    if rows * number(page, TILE_WIDTH, width) > max(4 * width * height, _LARGEST_TILE):
        raise PhotoError("it is damaged (its tiles are far larger than the picture)")
    size = next(size for size in (1, 2, 4, 8) if size * 8 >= bits)
    pixels = np.empty((height, width, count), f"{'f' if kind == FLOATS else 'u'}{size}")
    step = strip_rows(width, rows)

    def fill(plane: int, top: int) -> None:
        part = pixels[top : top + step, :, plane : plane + count // planes]
        first = (plane * down + top // rows) * across
        part[...] = _decode_part(
            layout, page, part.shape, rows, segments[first : first + -(-len(part) // rows) * across]
        )

    with ThreadPoolExecutor(_WORKERS) as pool:
        jobs = [(plane, top) for plane in range(planes) for top in range(0, height, step)]
        list(pool.map(lambda job: fill(*job), jobs))
    return pixels


def _is_ordinary(kind: int, bits: int) -> bool:
    return bits in (16, 32, 64) if kind == FLOATS else kind == UNSIGNED and (1 <= bits <= 16 or bits == 32)


def _decode_part(
    layout: Layout, page: Directory, shape: tuple[int, ...], rows: int, segments: list[memoryview]
) -> np.ndarray:
    height, width, count = shape
    bits, compression = number(page, BITS, 1), number(page, COMPRESSION, UNCOMPRESSED)
    tags = {
        WIDTH: width,
        HEIGHT: height,
        BITS: bits,
        SAMPLES: count,
        PHOTOMETRIC: RGB if count >= 3 else GREY,
    }
    tags[SAMPLE_FORMAT] = number(page, SAMPLE_FORMAT, UNSIGNED)
    tiled = TILE_WIDTH in page
    tags |= {TILE_WIDTH: number(page, TILE_WIDTH), TILE_HEIGHT: rows} if tiled else {ROWS_PER_STRIP: rows}
    if (number(page, PHOTOMETRIC, RGB), count) in ((YCBCR, 3), (CMYK, 4)):
        tags[PHOTOMETRIC] = number(page, PHOTOMETRIC)
    packed = bits % 8 and compression not in (*_FAX, JPEG)
    if packed:  # Decode rows of plain bytes, and take the samples out of them here.
        tags |= {code: -(-tags[code] * count * bits // 8) for code in (WIDTH, TILE_WIDTH) if code in tags}
        tags |= {BITS: 8, SAMPLES: 1, PHOTOMETRIC: GREY}
    directory: Directory = {code: page[code] for code in _FOR_CODECS if code in page}
    directory |= {code: ifd.tag(ifd.LONG, value) for code, value in tags.items()}
    if extra := tags[SAMPLES] - {GREY: 1, CMYK: 4}.get(tags[PHOTOMETRIC], 3):
        directory[EXTRA_SAMPLES] = ifd.tag(ifd.SHORT, [0] * extra)
    plain = _assemble(Layout(layout.order, big=True), directory, segments, tiled)
    if compression in _IN_LIBVIPS and bits < 64:
        # A JPEG decoder only warns of damage. The others stop at it, and warn of harmless things.
        decoded = vips.to_array(
            vips.load("tiff", plain, fail_on="warning" if compression == JPEG else "error", unlimited=True)
        )
    else:
        decoded = _decode_rare(plain).reshape(height, tags[WIDTH], -1)
    if packed:
        digits = np.unpackbits(decoded[..., 0], axis=1, count=width * count * bits).reshape(*shape, bits)
        return digits @ (1 << np.arange(bits, dtype=np.uint16)[::-1])
    return decoded[..., :count] >> 7 if bits == 1 else decoded[..., :count]


def _assemble(layout: Layout, directory: Directory, segments: list[memoryview], tiled: bool) -> bytes:
    sizes = [len(segment) for segment in segments]
    *offsets, end = np.cumsum([len(layout.header(0)), *sizes]).tolist()
    codes = (TILE_OFFSETS, TILE_SIZES) if tiled else (STRIP_OFFSETS, STRIP_SIZES)
    directory = directory | {codes[0]: ifd.tag(ifd.LONG8, offsets), codes[1]: ifd.tag(ifd.LONG8, sizes)}
    return b"".join(
        [layout.header(end + end % 2), *segments, bytes(end % 2), layout.pack(directory, end + end % 2)]
    )


def _decode_rare(plain: bytes) -> np.ndarray:
    """64-bit floats, and Zstandard, LZMA, JPEG 2000, JPEG XL and the like, most of which need imagecodecs."""
    import tifffile

    try:
        return tifffile.imread(io.BytesIO(plain))
    except (RuntimeError, ValueError, ImportError) as error:
        with needs_extra("jxl", "This TIFF's compression"):
            import imagecodecs  # noqa: F401
        raise PhotoError(f"its pixels cannot be decoded ({error})") from error
