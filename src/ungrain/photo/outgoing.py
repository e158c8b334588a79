"""Fit a photo to what a format can hold, strip by strip, and say what does not fit."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from ungrain.errors import InputError, PhotoError
from ungrain.photo import display, exif, icc, orientation, photoshop, samples, xmp
from ungrain.photo.model import LINEAR, Colour, Frame, Metadata, Photo
from ungrain.strips import gather, regroup, strip_rows

Strips = Callable[[Frame], Iterable[np.ndarray]]
"""Gives the pixels to write in place of a frame's own, as full-width strips from the top down."""


@dataclass(frozen=True)
class Abilities:
    """What a format holds. A depth of 32 stands for floats, and ``cicp`` for HDR and the like.

    ``orientation`` says who turns the picture: EXIF's tag, a field of the format's own, or nobody, because
    browsers disregard the tag.
    """

    name: str
    depths: tuple[int, ...]
    max_side: int
    models: tuple[str, ...] = ("rgb",)
    alpha: bool = True
    premultiplied: bool = False
    grey: bool = True
    cicp: bool = False
    iptc: bool = False
    photoshop: bool = False
    resolution: bool = False
    doubles: bool = False
    pages: bool = False
    animation: bool = False
    orientation: Literal["exif", "own", "ignored"] = "exif"


@dataclass(frozen=True, eq=False)
class Page:
    """A frame on its way to an encoder. Its pixels can be taken once, and may still be in the making."""

    shape: tuple[int, int, int]
    dtype: np.dtype
    depth: int
    colour: Colour
    orientation: int
    metadata: Metadata
    duration: float | None
    source: Iterable[np.ndarray]

    @property
    def has_alpha(self) -> bool:
        return self.shape[2] == 5 if self.colour.model == "cmyk" else self.shape[2] in (2, 4)

    def strips(self, rows: int) -> Iterator[np.ndarray]:
        return regroup(self.source, rows)

    def pixels(self) -> np.ndarray:
        return gather(self.source, self.shape, self.dtype)


@dataclass(frozen=True)
class Job:
    """What an encoder gets. It adds to ``left_out`` what it finds that it cannot write."""

    photo: Photo
    pages: list[Page]
    quality: int | None
    left_out: list[str]

    @property
    def lossless(self) -> bool:
        """For formats with both modes: nothing is lost unless the source was lossy or the user asks."""
        return self.quality == 100 if self.quality else not self.photo.lossy


def prepare(photo: Photo, able: Abilities, strips: Strips, quality: int | None, depth: int | None) -> Job:
    left_out = list(photo.left_out)
    frames = photo.frames
    animated = frames[0].duration is not None
    one_size = len({frame.pixels.shape[:2] for frame in frames}) == 1
    if len(frames) > 1 and not (
        able.pages or (able.animation and animated and one_size) or photo.format == able.name
    ):
        left_out.append(f"Only the first of {len(frames)} pictures was written: TIFF would hold them all.")
        frames = frames[:1]
    elif len(frames) > 1 and animated and not able.animation:
        left_out.append(
            f"The animation's timing was left out: its frames are separate pictures in {able.name}."
        )
    pages = [_fit(frame, able, strips, depth, left_out) for frame in frames]
    return Job(photo, [_orient(page, able, photo.format) for page in pages], quality, left_out)


def _orient(page: Page, able: Abilities, origin: str) -> Page:
    """Keep pixels as stored and the tag beside them, except in a format whose viewers disregard the tag."""
    metadata, stays = page.metadata, origin == able.name
    if able.orientation == "ignored" and page.orientation != 1 and not stays:
        metadata = replace(metadata, xmp=xmp.upright(metadata.xmp))
        shape = (*orientation.displayed_size(page.shape, page.orientation), page.shape[2])
        turned = (orientation.to_displayed(stored.pixels(), stored.orientation) for stored in [page])
        page = replace(page, shape=shape, orientation=1, source=turned)
    if able.orientation != "own" or (exif.ORIENTATION in exif.tags(metadata.exif) and not stays):
        metadata = replace(metadata, exif=exif.with_orientation(metadata.exif, page.orientation))
    return replace(page, metadata=metadata)


def _fit(frame: Frame, able: Abilities, strips: Strips, wanted: int | None, left_out: list[str]) -> Page:
    height, width = frame.pixels.shape[:2]
    if max(height, width) > able.max_side:
        raise PhotoError(f"{able.name} holds at most {able.max_side} pixels a side, not {width} x {height}")
    floats = frame.pixels.dtype.kind == "f"
    own = 32 if floats else frame.depth
    depth = wanted or min((bits for bits in able.depths if bits >= own), default=max(able.depths))
    if frame.colour.model == "lab" and "lab" in able.models and depth == 32:
        raise InputError("a Lab photo holds 8 or 16 bits a channel, not 32")
    dtype = np.dtype(np.uint8 if depth == 8 else np.uint16)
    if depth == 32:
        fits = floats and (frame.depth <= 32 or able.doubles)
        dtype = frame.pixels.dtype if fits and not wanted else np.dtype(np.float32)
    if depth < own and not wanted:
        left_out.append(
            f"{'Floats' if floats else f'{own} bits a channel'} became {depth} bits, the most in {able.name}."
        )
    if floats and depth < 32 and np.nanmax(frame.pixels) > 1.001:
        left_out.append("Highlights brighter than white were clipped.")

    colour, to_srgb = _fit_colour(frame, able, depth, left_out)
    flatten = frame.has_alpha and not able.alpha
    if flatten and samples.to_float(frame.pixels[..., -1].min(keepdims=True)) < 1:
        left_out.append(f"Transparency was left out, and white put behind it: {able.name} has none.")
    grey_to_rgb = frame.colours == 1 and not able.grey

    def convert(strip: np.ndarray) -> np.ndarray:
        if to_srgb:
            strip = display.to_srgb(strip, frame.colour, np.uint8 if depth == 8 else np.uint16)
            if frame.colours == 1:
                strip = np.delete(strip, [0, 2], axis=2)
        elif frame.colour.premultiplied and not colour.premultiplied:
            strip = samples.unpremultiply(samples.to_float(strip))
        if flatten:
            values, paper = samples.to_float(strip), 0 if colour.model == "cmyk" else 1
            strip = paper + (values[..., :-1] - paper) * values[..., -1:]
        if grey_to_rgb:
            strip = np.dstack([strip[..., :1], strip[..., :1], strip])
        return samples.cast(strip, dtype)

    def source() -> Iterator[np.ndarray]:
        rows = strip_rows(width)
        for strip in strips(frame):
            yield from (convert(strip[top : top + rows]) for top in range(0, len(strip), rows))

    shape = (height, width, convert(frame.pixels[:1, :1]).shape[2])
    metadata = _fit_metadata(frame, able, left_out)
    return Page(shape, dtype, depth, colour, frame.orientation, metadata, frame.duration, source())


def _fit_colour(frame: Frame, able: Abilities, depth: int, left_out: list[str]) -> tuple[Colour, bool]:
    """The encoding to write, and whether the pixels must be converted to sRGB for it."""
    colour, grey = frame.colour, frame.colours == 1
    hdr = colour.transfer in ("pq", "hlg")
    if colour.model not in able.models:
        reason = f"{able.name} cannot hold {'CMYK' if colour.model == 'cmyk' else 'Lab'}"
    elif hdr and not (colour.icc or able.cicp):
        reason = f"{able.name} cannot hold its HDR encoding"
    elif depth < frame.depth and depth < {"linear": 16, "pq": 10, "hlg": 10}.get(colour.transfer, 0):
        reason = f"{'HDR' if hdr else 'linear light'} would show bands in {depth} bits"
    elif grey and not able.grey and colour.icc and icc.space(colour.icc) == b"GRAY":
        reason = f"{able.name} cannot hold a grey profile"
    else:
        colour = replace(colour, premultiplied=colour.premultiplied and able.premultiplied)
        if not able.cicp and not (depth == 32 and colour.cicp == LINEAR.cicp):
            colour = replace(colour, icc=display.profile(colour, grey=grey and able.grey), cicp=None)
        if depth == 32 and colour.model == "rgb" and not (colour.icc or colour.cicp or able.cicp):
            # Floats without a profile would be taken for linear light.
            colour = replace(colour, icc=icc.build(icc.PRIMARIES[icc.BT709], None, grey=grey))
        return colour, False
    left_out.append(f"The colours were converted to sRGB: {reason}.")
    return Colour(icc=icc.build(icc.PRIMARIES[icc.BT709], None, grey=grey) if depth == 32 else None), True


def _fit_metadata(frame: Frame, able: Abilities, left_out: list[str]) -> Metadata:
    metadata = frame.metadata
    lost = [piece.name for piece in metadata.native if piece.name and piece.format != able.name]
    if metadata.iptc and not able.iptc:
        lost.append("IPTC tags")
    if metadata.photoshop and not able.photoshop and photoshop.matters(metadata.photoshop):
        lost.append("Photoshop's paths and settings")
    left_out.extend(f"Left out, having no place in {able.name}: {name}." for name in lost)
    block = metadata.exif
    if metadata.resolution and not able.resolution and not exif.resolution(exif.tags(block)):
        block = exif.with_tags(block, exif.resolution_tags(metadata.resolution))
    return replace(metadata, exif=block)
