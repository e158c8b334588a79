"""What a photo is once it has left its file: pixels, what they mean, and metadata as opaque bytes."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from ungrain.errors import PhotoError
from ungrain.photo import icc

MAX_PIXELS = 500_000_000

Box = tuple[int, int, int, int]
"""Top, left, bottom, right."""


@dataclass(frozen=True)
class Colour:
    """What a frame's numbers mean. The default is sRGB, or grey with sRGB's curve.

    CMYK has no ink at 0. Lab has its neutral a and b at half of the range. ``cicp`` holds the code points of
    ITU-T H.273 for primaries and transfer, by which HEIC, AVIF, JPEG XL and PNG name an encoding without a
    profile. ``implied`` marks an ``icc`` that was built here from other fields of the file.
    """

    model: Literal["rgb", "cmyk", "lab"] = "rgb"
    icc: bytes | None = None
    cicp: tuple[int, int] | None = None
    premultiplied: bool = False
    implied: bool = False

    @property
    def transfer(self) -> Literal["display", "linear", "pq", "hlg"]:
        """How the numbers relate to light. ``display`` is any gamma-like curve."""
        cicp = self.cicp or (icc.cicp(self.icc) if self.icc else None)
        if cicp and cicp[1] in (icc.PQ, icc.HLG):
            return "pq" if cicp[1] == icc.PQ else "hlg"
        if self.icc:
            return "linear" if self.model == "rgb" and icc.is_linear(self.icc) else "display"
        return "linear" if cicp and cicp[1] == icc.LINEAR else "display"


LINEAR = Colour(cicp=(icc.BT709, icc.LINEAR))


class Native(NamedTuple):
    """A piece that only ``format`` can hold. ``name`` tells users of its loss; trivia have none."""

    format: str
    key: Any
    data: Any
    name: str = ""


@dataclass(frozen=True)
class Metadata:
    """``exif`` is a TIFF block without a prefix, ``iptc`` bare records, ``resolution`` in pixels an inch."""

    exif: bytes | None = None
    xmp: bytes | None = None
    iptc: bytes | None = None
    photoshop: bytes | None = None
    resolution: tuple[float, float] | None = None
    native: tuple[Native, ...] = ()

    def pieces(self, format: str) -> list[Native]:
        return [piece for piece in self.native if piece.format == format]


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture or page, as stored: ``orientation`` (EXIF's 1 to 8) says how to turn it for display.

    ``pixels`` is always HxWxC: 1 colour channel for grey, 3 for RGB and Lab or 4 for CMYK, then alpha if
    there is one. Integers (uint8, uint16) use their whole range, also where the file had fewer ``bits``;
    floats have white at 1. ``duration`` is in milliseconds, for a frame of an animation.
    """

    pixels: np.ndarray
    colour: Colour = Colour()
    orientation: int = 1
    metadata: Metadata = Metadata()
    bits: int | None = None
    duration: float | None = None

    @property
    def depth(self) -> int:
        return self.bits or self.pixels.dtype.itemsize * 8

    @property
    def colours(self) -> int:
        """The number of channels before alpha."""
        return colour_channels(self.pixels, self.colour)

    @property
    def has_alpha(self) -> bool:
        return self.pixels.shape[2] > self.colours


@dataclass(frozen=True, eq=False)
class Photo:
    """A file's frames, the main one first.

    ``lossy`` says that the file had lost detail already, so that a format with both modes need not be exact.
    ``loops`` is how often an animation plays (0: for ever). ``left_out`` tells of what reading had to drop.
    ``raw`` holds a raw file's colour data, in which case the one frame is linear camera RGB.
    """

    frames: list[Frame]
    format: str = ""
    lossy: bool = False
    loops: int = 0
    left_out: list[str] = field(default_factory=list)
    raw: Any = None


def colour_channels(pixels: np.ndarray, colour: Colour) -> int:
    return 4 if colour.model == "cmyk" else 1 if pixels.shape[2] < 3 else 3


def check_size(pixels: int, max_pixels: int) -> None:
    """Refuse a file by the count of pixels that its header gives, over all of its frames."""
    if pixels > max_pixels:
        raise PhotoError(
            f"it has {pixels / 1e6:,.6g} megapixels, and the limit is {max_pixels / 1e6:,.6g}; "
            "raise the limit if the photo is really that large"
        )
