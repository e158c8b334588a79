"""The libjxl that imagecodecs brings, called directly.

imagecodecs' own functions neither give nor take a colour profile, an orientation or an animation's timing,
and they cannot tell a picture's size without decoding it.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import byref, c_double, c_float, c_int64, c_size_t, c_uint32, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np

from ungrain.errors import PhotoError, needs_extra
from ungrain.photo import icc, samples
from ungrain.photo.model import Colour, Frame, check_size
from ungrain.photo.outgoing import Page

with needs_extra("jxl", "JPEG XL"):
    from imagecodecs import _jpegxl, cms_transform

_LIBRARY = ctypes.CDLL(_jpegxl.__file__)
if not hasattr(_LIBRARY, "JxlDecoderCreate"):
    raise PhotoError("JPEG XL needs a build of imagecodecs that links libjxl as a shared library")
for _name in ("DecoderCreate", "EncoderCreate", "EncoderFrameSettingsCreate", "ThreadParallelRunnerCreate"):
    getattr(_LIBRARY, f"Jxl{_name}").restype = c_void_p
_LIBRARY.JxlEncoderDistanceFromQuality.restype = c_float

_NEEDS_OUTPUT, _NEEDS_PIXELS, _HAS_INFO, _HAS_COLOUR, _HAS_FRAME, _HAS_PIXELS = (
    2,
    5,
    0x40,
    0x100,
    0x400,
    0x1000,
)
_ORIGINAL, _DECODED = 0, 1
_TYPES = {"float32": 0, "uint8": 2, "uint16": 3, "float16": 5}
_WHITE_AND_PRIMARIES = {icc.BT709: (1, 1), icc.BT2020: (1, 9), icc.DISPLAY_P3: (1, 11), 11: (11, 11)}
_TRANSFERS = (icc.BT709, icc.LINEAR, icc.SRGB, icc.PQ, icc.HLG)
_EFFORT, _LOSSLESS_EFFORT = 3, 1
_EFFORT_OPTION, _PREDICTOR_OPTION, _LEFT = 0, 27, 1


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class _Info(ctypes.Structure):
    _fields_ = (
        *_fields(c_uint32, "has_container width height bits exponent_bits"),
        *_fields(c_float, "intensity_target min_nits"),
        *_fields(
            c_uint32, "relative_to_max_display linear_below uses_original_profile has_preview has_animation"
        ),
        *_fields(c_uint32, "orientation colours extras alpha_bits alpha_exponent_bits premultiplied"),
        *_fields(c_uint32, "preview_width preview_height ticks seconds loops has_timecodes"),
        ("rest", c_uint32 * 27),
    )


class _Encoding(ctypes.Structure):
    _fields_ = (
        *_fields(c_uint32, "grey white"),
        ("white_xy", c_double * 2),
        ("primaries", c_uint32),
        ("primaries_xy", c_double * 6),
        ("transfer", c_uint32),
        ("gamma", c_double),
        ("intent", c_uint32),
    )


class _Format(ctypes.Structure):
    _fields_ = (*_fields(c_uint32, "channels type byte_order"), ("align", c_size_t))


class _FrameHeader(ctypes.Structure):
    _fields_ = (("duration", c_uint32), ("rest", c_uint32 * 13))


class _Channel(ctypes.Structure):
    _fields_ = (
        *_fields(c_uint32, "type bits exponent_bits shift name premultiplied"),
        ("rest", c_uint32 * 5),
    )


@dataclass(frozen=True)
class Decoded:
    frames: list[Frame]
    lossy: bool
    loops: int
    further_channels: int
    intensity: float


def _call(name: str, *arguments: Any) -> None:
    if getattr(_LIBRARY, f"Jxl{name}")(*arguments):
        raise PhotoError(f"libjxl failed in Jxl{name}")


@contextmanager
def _session(role: str) -> Iterator[c_void_p]:
    handle = c_void_p(getattr(_LIBRARY, f"Jxl{role}Create")(None))
    runner = c_void_p(
        _LIBRARY.JxlThreadParallelRunnerCreate(None, c_size_t(min(os.process_cpu_count() or 1, 8)))
    )
    try:
        _call(f"{role}SetParallelRunner", handle, _LIBRARY.JxlThreadParallelRunner, runner)
        yield handle
    finally:
        getattr(_LIBRARY, f"Jxl{role}Destroy")(handle)
        _LIBRARY.JxlThreadParallelRunnerDestroy(runner)


def _memory(array: np.ndarray) -> tuple[c_void_p, c_size_t]:
    return c_void_p(array.ctypes.data), c_size_t(array.nbytes)


def _format(pixels: np.ndarray) -> Any:
    return byref(_Format(pixels.shape[2], _TYPES[pixels.dtype.name]))


def decode(data: memoryview, max_pixels: int) -> Decoded:
    info, header, colour = _Info(), _FrameHeader(), Colour()
    frames: list[Frame] = []
    with _session("Decoder") as decoder:
        _call("DecoderSetKeepOrientation", decoder, 1)
        _call("DecoderSubscribeEvents", decoder, _HAS_INFO | _HAS_COLOUR | _HAS_FRAME | _HAS_PIXELS)
        _call("DecoderSetInput", decoder, *_memory(np.frombuffer(data, np.uint8)))
        _LIBRARY.JxlDecoderCloseInput(decoder)
        while event := _LIBRARY.JxlDecoderProcessInput(decoder):
            if event == _HAS_INFO:
                _call("DecoderGetBasicInfo", decoder, byref(info))
                check_size(info.width * info.height, max_pixels)
            elif event == _HAS_COLOUR:
                colour = _colour(decoder, info)
            elif event == _HAS_FRAME:
                check_size(info.width * info.height * (len(frames) + 1), max_pixels)
                _call("DecoderGetFrameHeader", decoder, byref(header))
            elif event == _NEEDS_PIXELS:
                frames.append(_empty_frame(info, colour, header.duration))
                pixels = frames[-1].pixels
                # A lossy file with an unusual profile comes as linear sRGB, whose range only floats can pass.
                given, wanted = _profile(decoder, _DECODED), _profile(decoder, _ORIGINAL)
                decoded = pixels if given == wanted else np.empty(pixels.shape, np.float32)
                _call("DecoderSetImageOutBuffer", decoder, _format(decoded), *_memory(decoded))
            elif event == _HAS_PIXELS:
                if given != wanted:
                    pixels[:] = samples.cast(_convert(decoded, given, wanted), pixels.dtype)
            else:
                raise PhotoError("it is damaged or cut short")
    further = info.extras - bool(info.alpha_bits)
    return Decoded(frames, not info.uses_original_profile, info.loops, further, info.intensity_target)


def _empty_frame(info: _Info, colour: Colour, ticks: int) -> Frame:
    if info.exponent_bits or info.bits > 16:
        dtype, bits = "float16" if info.bits == 16 else "float32", None
    else:
        dtype, bits = (
            ("uint8", 8)
            if max(info.bits, info.alpha_bits) <= 8
            else ("uint16", min(max(info.bits, info.alpha_bits), 16))
        )
    pixels = np.empty((info.height, info.width, info.colours + bool(info.alpha_bits)), dtype)
    duration = 1000 * ticks * info.seconds / info.ticks if info.has_animation else None
    return Frame(pixels, colour, info.orientation, bits=bits, duration=duration)


def _colour(decoder: c_void_p, info: _Info) -> Colour:
    encoding, premultiplied = _Encoding(), bool(info.premultiplied and info.alpha_bits)
    named = not _LIBRARY.JxlDecoderGetColorAsEncodedProfile(decoder, _ORIGINAL, byref(encoding))
    if named and encoding.transfer in _TRANSFERS:
        for primaries, codes in _WHITE_AND_PRIMARIES.items():
            if encoding.grey or codes == (encoding.white, encoding.primaries):
                return Colour(
                    cicp=icc.significant((primaries, encoding.transfer), None), premultiplied=premultiplied
                )
    profile = _profile(decoder, _ORIGINAL)
    if icc.space(profile) == b"CMYK":
        raise PhotoError("CMYK is not supported in JPEG XL")
    return Colour(icc=profile, premultiplied=premultiplied)


def _convert(floats: np.ndarray, source: bytes, target: bytes) -> np.ndarray:
    """Asked to do this itself, libjxl fails to decode the picture."""
    colours = floats[..., : 1 if floats.shape[2] < 3 else 3]
    converted = cms_transform(np.ascontiguousarray(colours), source, target, intent="relative_colorimetric")
    colours[:] = converted.reshape(colours.shape)
    return floats


def _profile(decoder: c_void_p, which: int) -> bytes:
    size = c_size_t()
    _call("DecoderGetICCProfileSize", decoder, which, byref(size))
    profile = np.empty(size.value, np.uint8)
    _call("DecoderGetColorAsICCProfile", decoder, which, *_memory(profile))
    return profile.tobytes()


def encode(
    pages: list[Page], boxes: list[tuple[bytes, bytes]], quality: int | None, loops: int, intensity: float
) -> Iterator[bytes]:
    """The file in pieces. A ``quality`` of None is lossless, and an ``intensity`` of 0 is libjxl's choice."""
    first = pages[0]
    info = _Info()
    _LIBRARY.JxlEncoderInitBasicInfo(byref(info))
    info.height, info.width, channels = first.shape
    info.colours, info.extras = channels - first.has_alpha, first.has_alpha
    info.bits = first.dtype.itemsize * 8 if first.depth == 32 else first.depth
    info.exponent_bits = np.finfo(first.dtype).nexp if first.depth == 32 else 0
    if first.has_alpha:
        info.alpha_bits, info.alpha_exponent_bits = info.bits, info.exponent_bits
    info.orientation, info.premultiplied = first.orientation, first.colour.premultiplied
    info.intensity_target = intensity
    if len(pages) > 1:
        info.has_animation, info.ticks, info.seconds, info.loops = 1, 1000, 1, loops
    info.uses_original_profile = quality is None
    with _session("Encoder") as encoder:
        _call("EncoderSetBasicInfo", encoder, byref(info))
        if info.premultiplied:
            alpha = _Channel(bits=info.bits, exponent_bits=info.exponent_bits, premultiplied=1)
            _call("EncoderSetExtraChannelInfo", encoder, c_size_t(0), byref(alpha))
        _set_colour(encoder, first.colour, grey=channels < 3)
        if boxes:
            _call("EncoderUseBoxes", encoder)
        for kind, body in boxes:
            _call("EncoderAddBox", encoder, kind, body, c_size_t(len(body)), 0)
        settings = _settings(encoder, quality, first.has_alpha)
        for page in pages:
            if len(pages) > 1:  # A frame that lasts no time would be merged with the next.
                _call(
                    "EncoderSetFrameHeader", settings, byref(_FrameHeader(max(1, round(page.duration or 0))))
                )
            pixels = page.pixels()
            if pixels.dtype == np.float32 and np.signbit(pixels).any():
                # libjxl's quick predictors overflow where signs mix, and it refuses the picture.
                _call("EncoderFrameSettingsSetOption", settings, _EFFORT_OPTION, c_int64(4))
                _call("EncoderFrameSettingsSetOption", settings, _PREDICTOR_OPTION, c_int64(_LEFT))
            _call("EncoderAddImageFrame", settings, _format(pixels), *_memory(pixels))
        del pixels
        _LIBRARY.JxlEncoderCloseInput(encoder)
        piece, status = np.empty(1 << 20, np.uint8), _NEEDS_OUTPUT
        while status == _NEEDS_OUTPUT:
            position, room = _memory(piece)
            status = _LIBRARY.JxlEncoderProcessOutput(encoder, byref(position), byref(room))
            yield piece[: len(piece) - room.value].tobytes()
        if status:
            raise PhotoError("it could not be encoded")


def _settings(encoder: c_void_p, quality: int | None, has_alpha: bool) -> c_void_p:
    settings = c_void_p(_LIBRARY.JxlEncoderFrameSettingsCreate(encoder, None))
    _call(
        "EncoderFrameSettingsSetOption",
        settings,
        _EFFORT_OPTION,
        c_int64(_EFFORT if quality else _LOSSLESS_EFFORT),
    )
    if quality is None:
        _call("EncoderSetFrameLossless", settings, 1)
    else:
        _call(
            "EncoderSetFrameDistance",
            settings,
            c_float(_LIBRARY.JxlEncoderDistanceFromQuality(c_float(quality))),
        )
        if has_alpha:
            _call("EncoderSetExtraChannelDistance", settings, c_size_t(0), c_float(0))
    return settings


def _set_colour(encoder: c_void_p, colour: Colour, *, grey: bool) -> None:
    primaries, transfer = colour.cicp or (icc.BT709, icc.SRGB)
    profile = colour.icc
    if not profile and (transfer in icc.GAMMAS.keys() - {icc.LINEAR} or primaries in (5, 6)):
        profile = icc.build(
            icc.PRIMARIES.get(primaries, icc.PRIMARIES[icc.BT709]), icc.GAMMAS.get(transfer), grey=grey
        )
    if profile and not (colour.cicp and colour.transfer in ("pq", "hlg")):
        _call("EncoderSetICCProfile", encoder, profile, c_size_t(len(profile)))
        return
    encoding = _Encoding(grey=grey, transfer=transfer if transfer in _TRANSFERS else icc.SRGB, intent=1)
    encoding.white, encoding.primaries = _WHITE_AND_PRIMARIES.get(primaries, (1, 1))
    _call("EncoderSetColorEncoding", encoder, byref(encoding))
