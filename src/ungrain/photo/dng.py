"""Linear DNG: demosaiced camera RGB without white balance, which editors treat as they would the raw file."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from ungrain.errors import PhotoError
from ungrain.photo import exif, ifd, raw, raw_tags, samples, tiff, vips
from ungrain.photo import tiff_pixels as t
from ungrain.photo.ifd import Directory
from ungrain.photo.model import Photo
from ungrain.strips import strip_rows

_WHITE = 65535
"""Black is at 0, since darktable ignores the black level of a linear DNG."""
_PREVIEW_SIDE = 1024

_MAKE, _MODEL, _SUBSAMPLING, _BACKWARD_VERSION, _CAMERA = 271, 272, 530, 50707, 50708
_BLACK_REPEAT, _BLACK_LEVEL, _WHITE_LEVEL, _CROP_ORIGIN, _CROP_SIZE = 50713, 50714, 50717, 50719, 50720
_MATRIX, _NEUTRAL, _ILLUMINANT = 50721, 50728, 50778
_YCBCR, _LINEAR_RAW, _D65 = 6, 34892, 21

# What a DNG source says of its colours, profile, camera and lens stays true, unlike its noise profile.
_KEPT = {37393, _CAMERA, 50709, *range(_MATRIX, 50731), 50732, *range(50734, 50737), *range(50739, 50742)}
_KEPT |= {_ILLUMINANT, 50779, 50827, *range(50831, 50835), 50879, 50931, 50932, *range(50934, 50943)}
_KEPT |= {50964, 50965, 50981, 50982, *range(51107, 51111), *range(52529, 52539), 52543, 52544, 52551}
_KEPT_WITH_SAMPLES = {raw.OPCODES_3, 51125, 52525}


def write(photo: Photo, path: Path, *, depth: int | None = None) -> list[str]:
    """Write uncompressed 16-bit samples, the one form that every reader takes, under a JPEG preview."""
    if depth not in (None, 16):
        raise PhotoError(f"a DNG holds 16 bits a channel, not {depth}")
    frame, sensor = photo.frames[0], photo.raw
    first = tiff.metadata_tags(frame.metadata)
    first |= {exif.ORIENTATION: ifd.tag(ifd.SHORT, frame.orientation)} | _camera_tags(sensor, first)
    with path.open("wb") as file:
        writer = tiff.Writer(file, frame.metadata.exif)
        file.write(bytes(file.tell() % 2))
        start = file.tell()
        for strip in _samples(frame.pixels, sensor):
            file.write(strip.astype(f"{writer.layout.order}u2", order="C").data)
        main = _sample_tags(frame.pixels.shape, sensor) | {
            t.STRIP_OFFSETS: ifd.tag(ifd.LONG, start),
            t.STRIP_SIZES: ifd.tag(ifd.LONG, file.tell() - start),
        }
        first[raw_tags.SUB_DIRECTORIES] = ifd.tag(ifd.LONG, file.tell())
        file.write(writer.layout.pack(main, file.tell()))
        tags, preview = _preview(photo)
        writer.add(first | tags, [preview])
        writer.finish()
    return list(photo.left_out)


def _samples(pixels: np.ndarray, sensor: raw.Sensor) -> Iterator[np.ndarray]:
    rows = strip_rows(pixels.shape[1])
    for top in range(0, len(pixels), rows):
        recorded = sensor.recorded(pixels[top : top + rows])
        # Editors rebuild a highlight only where they find it saturated, so those must stay exactly so.
        clipped = np.unpackbits(sensor.clipped[top : top + rows], axis=1, count=recorded[0].size)
        recorded[clipped.view(bool).reshape(recorded.shape) & (recorded > 0.95)] = 1
        yield samples.cast(recorded, np.uint16)


def _picture_tags(
    shape: tuple[int, ...], kind: int, bits: int, compression: int, photometric: int
) -> Directory:
    height, width, channels = shape
    longs = {raw_tags.KIND: kind, t.WIDTH: width, t.HEIGHT: height, t.ROWS_PER_STRIP: height}
    shorts = {t.COMPRESSION: compression, t.PHOTOMETRIC: photometric, t.SAMPLES: channels, t.PLANAR: 1}
    tags: Directory = {code: ifd.tag(ifd.LONG, value) for code, value in longs.items()}
    tags |= {code: ifd.tag(ifd.SHORT, value) for code, value in shorts.items()}
    return tags | {t.BITS: ifd.tag(ifd.SHORT, [bits] * channels)}


def _sample_tags(shape: tuple[int, ...], sensor: raw.Sensor) -> Directory:
    tags = _picture_tags(shape, 0, 16, t.UNCOMPRESSED, _LINEAR_RAW)
    tags[_BLACK_REPEAT] = ifd.tag(ifd.SHORT, [1, 1])
    tags[_BLACK_LEVEL] = ifd.tag(ifd.SHORT, [0] * shape[2])
    tags[_WHITE_LEVEL] = ifd.tag(ifd.SHORT, [_WHITE] * shape[2])
    if sensor.crop:
        tags[_CROP_ORIGIN], tags[_CROP_SIZE] = (
            ifd.tag(ifd.LONG, sensor.crop[:2]),
            ifd.tag(ifd.LONG, sensor.crop[2:]),
        )
    return tags | {code: tag for code, tag in sensor.source.items() if code in _KEPT_WITH_SAMPLES}


def _camera_tags(sensor: raw.Sensor, described: Directory) -> Directory:
    make, model = ((ifd.data(described, code) or b"").split(b"\0")[0].strip() for code in (_MAKE, _MODEL))
    named = not make or model.lower().startswith(make.split()[0].lower())
    version = max([1, 4, 0, 0], ifd.numbers(sensor.source, raw_tags.DNG_VERSION))
    tags: Directory = {
        raw_tags.DNG_VERSION: ifd.tag(ifd.BYTE, version),
        _BACKWARD_VERSION: ifd.tag(ifd.BYTE, [1, 3, 0, 0]),
        _CAMERA: ifd.tag(ifd.ASCII, ((model if named else make + b" " + model) or b"Unknown") + b"\0"),
    }
    if _MATRIX not in sensor.source and len(sensor.balance) == 3:
        # A balance of all ones means that the camera has applied it, so white is no longer where it was.
        daylight = sensor.balance if np.allclose(sensor.balance, 1) else sensor.daylight
        from_xyz = np.linalg.inv(raw.SRGB_TO_XYZ @ sensor.to_srgb * daylight)
        tags[_MATRIX] = ifd.tag(ifd.SRATIONAL, from_xyz.ravel().round(5))
        tags[_ILLUMINANT] = ifd.tag(ifd.SHORT, _D65)
        tags[_NEUTRAL] = ifd.tag(ifd.RATIONAL, 1 / sensor.balance)
    return tags | {code: tag for code, tag in sensor.source.items() if code in _KEPT}


def _preview(photo: Photo) -> tuple[Directory, bytes]:
    """What file managers and editors show until they have developed the samples."""
    frame = photo.frames[0]
    step = 1 + max(frame.pixels.shape) // (2 * _PREVIEW_SIDE)
    small = raw.develop(replace(photo, frames=[replace(frame, pixels=frame.pixels[::step, ::step])]))
    image = vips.from_array(samples.cast(small.frames[0].pixels, np.uint8))
    image = image.thumbnail_image(_PREVIEW_SIDE, size="down").colourspace("srgb")
    tags = _picture_tags((image.height, image.width, 3), 1, 8, t.JPEG, _YCBCR)
    return tags | {_SUBSAMPLING: ifd.tag(ifd.SHORT, [1, 1])}, vips.save(
        "jpeg", image, Q=85, subsample_mode="off"
    )
