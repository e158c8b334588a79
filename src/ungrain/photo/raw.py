"""Camera raw files, decoded and demosaiced by LibRaw, and developed to sRGB.

The frame is linear camera RGB made to look like an ordinary photo to the network: white balanced, brightened,
and lifted so that the noise below black is whole. `Sensor` holds the way back.
"""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from ungrain import colour
from ungrain.errors import PhotoError, needs_extra
from ungrain.photo import ifd, raw_opcodes, raw_tags, samples
from ungrain.photo.model import LINEAR, Frame, Native, Photo, check_size
from ungrain.photo.tiff_pixels import COMPRESSION
from ungrain.strips import gather, regroup, strip_rows

with needs_extra("raw", "Camera raw"):
    import rawpy

NAME = "DNG"
SRGB_TO_XYZ = np.array(
    [[0.4124564, 0.3575761, 0.1804375], [0.2126729, 0.7151522, 0.0721750], [0.0193339, 0.1191920, 0.9503041]]
)
"""Under D65, as cameras' matrices are, where an ICC profile's is under D50."""

BASELINE_EXPOSURE, PRIVATE_DATA, OPCODES_1, OPCODES_2, OPCODES_3 = 50730, 50740, 51008, 51009, 51022
_DNG_ONLY = {
    OPCODES_3: "the DNG's lens corrections",
    PRIVATE_DATA: "the DNG's private copy of the maker notes",
}
_LOSSY_JPEG = 34892
_ORIENTATIONS = (1, 2, 4, 3, 5, 8, 6, 7)  # EXIF's, by LibRaw's flip
_HEADROOM = 1.25
"""Demosaicing overshoots white, and LibRaw would clip that."""
_BRIGHT, _MAX_BRIGHTENING = 0.8, 4.0
_LIFT, _MAX_LIFT = 3.0, 0.45
"""Times the noise's reach below black. The sRGB curve is then nearly straight across it, so means hold."""
_PLAIN: dict[str, Any] = {"gamma": (1, 1), "no_auto_bright": True, "adjust_maximum_thr": 0, "output_bps": 16}
_PLAIN |= {"user_black": 0, "user_flip": 0}
_SPACES = (rawpy.ColorSpace.raw, rawpy.ColorSpace.sRGB)


@dataclass(frozen=True, eq=False)
class Sensor:
    """How a frame relates to what the sensor recorded: frame = recorded * balance * brightening + lift.

    Recorded values have black at 0 and saturation at 1. ``to_srgb`` acts on balanced ones, and ``daylight``
    is the balance for D65. ``clipped`` holds `np.packbits` of each row's saturated samples. ``crop`` is the
    maker's own as left, top, width and height, and ``source`` has the tags of a source that was a DNG.
    """

    balance: np.ndarray
    brightening: float
    lift: float
    to_srgb: np.ndarray
    daylight: np.ndarray
    clipped: np.ndarray
    crop: tuple[int, int, int, int] | None
    source: ifd.Directory
    known: bool
    """Whether LibRaw knows the camera's colours."""

    def recorded(self, pixels: np.ndarray) -> np.ndarray:
        return (pixels - self.lift) / (self.balance * self.brightening)


def read(path: Path, max_pixels: int) -> Photo:
    with rawpy.RawPy() as raw, _causes():
        try:
            raw.open_file(str(path))
        except UnicodeEncodeError:  # rawpy takes only names that are valid Unicode
            raw.open_buffer(io.BytesIO(path.read_bytes()))
        check_size(raw.sizes.height * raw.sizes.width, max_pixels)
        tags = raw_tags.read(path.read_bytes())
        raw.unpack()
        orientation = _ORIENTATIONS[raw.sizes.flip % 8]
        metadata = raw_tags.metadata(tags, raw, orientation)
        pixels, sensor = _decode(raw, tags.dng)
    native = tuple(
        Native(NAME, code, None, name) for code, name in _DNG_ONLY.items() if code in sensor.source
    )
    frame = Frame(pixels, LINEAR, orientation, replace(metadata, native=native))
    return Photo([frame], NAME, left_out=_losses(tags, sensor), raw=sensor)


def develop(photo: Photo) -> Photo:
    """16-bit sRGB with the white balance as shot, for a whole frame or any part of it.

    There is no tone curve and no automatic brightening, so all the photos of a shoot are treated alike.
    """
    frame, sensor = photo.frames[0], photo.raw
    stops = float(np.clip(ifd.numbers(sensor.source, BASELINE_EXPOSURE, [0])[0], -10, 10))
    matrix = sensor.to_srgb.T * 2**stops

    def strips() -> Iterator[np.ndarray]:
        for strip in regroup([frame.pixels], strip_rows(frame.pixels.shape[1])):
            # Where one channel saturates, the others must stop too, or highlights turn pink.
            balanced = np.minimum((strip - sensor.lift) / sensor.brightening, 1)
            yield samples.cast(colour.encode(balanced @ matrix), np.uint16)

    pixels = gather(strips(), frame.pixels.shape, np.dtype(np.uint16))
    developed = Frame(pixels, orientation=frame.orientation, metadata=frame.metadata)
    return replace(photo, frames=[developed], raw=None)


@contextmanager
def _causes() -> Iterator[None]:
    try:
        yield
    except PhotoError:
        raise
    except rawpy.LibRawFileUnsupportedError as error:
        version = ".".join(map(str, rawpy.libraw_version))
        raise PhotoError(f"it is damaged, or not a kind of raw file that LibRaw {version} knows") from error
    except rawpy.LibRawTooBigError as error:
        raise PhotoError("it is too large for LibRaw") from error
    except (rawpy.LibRawError, NotImplementedError, struct.error, ValueError, ArithmeticError) as error:
        raise PhotoError("it is damaged or cut short") from error


def _decode(raw: Any, source: ifd.Directory) -> tuple[np.ndarray, Sensor]:
    """The frame's pixels, and the way back from them. ``source`` has the file's tags if it is a DNG."""
    crop, mosaic = _crop(raw.sizes), _mosaic(raw)
    daylight = np.array(raw.daylight_whitebalance[: raw.num_colors]).clip(0.01)
    pixels, balance = _demosaic(raw, bool(source))
    to_srgb = _colour_matrix(raw, bool(source))
    known = len(balance) != 3 or not np.allclose(to_srgb, np.eye(3), atol=0.01) or bool(source)
    if len(balance) == 4:  # cyan, magenta, yellow or emerald filters: go on as if the camera saw sRGB
        pixels = (pixels * balance).clip(None, 1) @ to_srgb.T
        balance = daylight = np.ones(3, np.float32)
        to_srgb, source = np.diag(balance), {}
    clipped = np.packbits(pixels.reshape(len(pixels), -1) > 0.995, axis=1)
    raw_opcodes.apply_gain_maps(pixels, ifd.data(source, OPCODES_2), mosaic)
    step = max(1, round((pixels[..., 0].size / 1e5) ** 0.5)) | 1
    brightening, lift = _exposure(pixels[::step, ::step] * balance)
    pixels *= balance * brightening
    pixels += lift
    return pixels, Sensor(balance, brightening, lift, to_srgb, daylight, clipped, crop, source, known)


def _demosaic(raw: Any, is_dng: bool) -> tuple[np.ndarray, np.ndarray]:
    """What the sensor recorded, as floats that go below black, and the white balance as shot.

    LibRaw clips at the black level that it is told. It is told only how the channels' levels differ, and
    their common part is taken away afterwards.
    """
    levels = raw.black_level_per_channel
    black = min(levels[: 4 if raw.raw_type == rawpy.RawType.Flat else 3])
    white = raw.white_level if is_dng else _saturation(raw)
    if white <= max(levels):
        raise PhotoError("it is damaged: its white level is not above its black level")
    ceiling = round(white * _HEADROOM)
    coded = raw.postprocess(
        demosaic_algorithm=rawpy.DemosaicAlgorithm.AHD,
        use_camera_wb=min(raw.camera_whitebalance[:3]) > 0,
        user_cblack=[max(level - black, 0) for level in levels],
        user_sat=ceiling,
        highlight_mode=rawpy.HighlightMode.Ignore,
        output_color=rawpy.ColorSpace.raw,
        **_PLAIN,
    )
    factors = np.array(raw.auto_whitebalance[: coded.shape[2]], np.float32)  # those that LibRaw applied
    pixels = coded * (ceiling / 65535 / factors)
    pixels -= black
    pixels /= white - np.array(levels[: len(factors)], np.float32)
    return pixels, factors / factors.min()


def _saturation(raw: Any) -> int:
    """Many sensors stop short of the level that LibRaw lists. Samples then pile up under a lower ceiling."""
    listed = raw.white_level
    counts = np.bincount(raw.raw_image_visible[::3, ::3].ravel(), minlength=listed + 1)
    above = np.cumsum(counts[::-1])[::-1]
    top = int(np.count_nonzero(above > max(2, above[0] * 1e-5)) - 1)  # hot pixels may lie above it
    pile, below = counts[int(top * 0.99) : top + 1], counts[int(top * 0.95) : int(top * 0.99)]
    if 0.75 * listed < top < listed and pile.sum() > max(below.sum(), above[0] * 1e-4):
        return int(top * 0.99) + int(np.argmax(pile > pile.max() / 10))
    return listed


def _colour_matrix(raw: Any, is_dng: bool) -> np.ndarray:
    """From balanced camera colours to linear sRGB, as LibRaw converts them. This may spoil the samples."""
    count = raw.num_colors
    listed, embedded = raw.rgb_xyz_matrix[:count] @ SRGB_TO_XYZ, raw.color_matrix[:, :count]
    if count == 1:
        return np.eye(1, dtype=np.float32)
    if embedded[0, 0] > 0.125 and is_dng:
        return embedded
    if listed.sum(1).all():
        return np.linalg.pinv(listed / listed.sum(1, keepdims=True)).astype(np.float32)
    # LibRaw has matrices for some cameras that it does not show, so see what it does to random colours.
    raw.raw_image[...] = np.random.default_rng(0).integers(28000, 36000, raw.raw_image.shape, np.uint16)
    probe = {"half_size": True, "user_wb": [1.0] * 4, "user_cblack": [0] * 4, "user_sat": 65535, **_PLAIN}
    before, after = (raw.postprocess(output_color=space, **probe)[8:72, 8:72] for space in _SPACES)
    fitted = np.linalg.lstsq(before.reshape(-1, count) / 1.0, after[..., :3].reshape(-1, 3) / 1.0)[0]
    return fitted.T.astype(np.float32)


def _mosaic(raw: Any) -> np.ndarray | None:
    """The channel of each site in a corner of the sensor."""
    if raw.raw_type != rawpy.RawType.Flat or raw.num_colors != 3:
        return None
    top, left = raw.sizes.top_margin, raw.sizes.left_margin
    return np.array([0, 1, 2, 1])[[[raw.raw_color(top + y, left + x) for x in range(12)] for y in range(12)]]


def _exposure(balanced: np.ndarray) -> tuple[float, float]:
    """The factor that gives an ordinary brightness, and the lift that then brings the noise above zero."""
    darkest, brightest = np.percentile(balanced, [0.1, 99]).tolist()
    lift = min(_LIFT * max(0.0, -darkest), _MAX_LIFT)
    brightening = max(1.0, 1 / max(brightest / _BRIGHT, lift / _MAX_LIFT, 1 / _MAX_BRIGHTENING))
    return brightening, lift * brightening


def _crop(sizes: Any) -> tuple[int, int, int, int] | None:
    left, top = sizes.crop_left_margin - sizes.left_margin, sizes.crop_top_margin - sizes.top_margin
    width, height = sizes.crop_width, sizes.crop_height
    fits = 0 <= left < left + width <= sizes.width and 0 <= top < top + height <= sizes.height
    return (left, top, width, height) if fits and sizes.pixel_aspect == 1 else None


def _losses(tags: raw_tags.RawTags, sensor: Sensor) -> list[str]:
    lossy = ifd.numbers(tags.dng, COMPRESSION) == [_LOSSY_JPEG]
    first, second = (ifd.data(tags.dng, code) for code in (OPCODES_1, OPCODES_2))
    on_mosaic = any(raw_opcodes.parse(first)) or raw_opcodes.unapplied(second, lossy=lossy)
    sentences = {
        "Of its tags, only those of the exposure and the lens could be read.": not tags.first,
        "The camera's built-in lens corrections were left out: use an editor's.": tags.own_lens_corrections,
        "The DNG's corrections of its mosaic, such as bad pixels, were left out.": on_mosaic,
        "LibRaw has no colour matrix for this camera, so its colours were taken as sRGB.": not sensor.known,
    }
    return [sentence for sentence, applies in sentences.items() if applies]
