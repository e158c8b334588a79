"""Files to files: the photo formats joined to the denoiser.

`denoise_file` is `photo.read`, then `write_denoised`. A batch calls those stages itself, to overlap them.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ungrain import photo as photos
from ungrain.colour import FROM_YCC
from ungrain.controls import Controls
from ungrain.denoiser import DEFAULT, Denoiser
from ungrain.errors import InputError
from ungrain.photo import MAX_PIXELS, Box, Frame, Photo, samples
from ungrain.photo.masks import fit_mask, read_mask
from ungrain.strips import gather, regroup, strip_rows

PathLike = str | os.PathLike[str]

MARK = "-denoised"
"""What a result's name has after its source's, when the two lie side by side."""
MAP_MARK = "-noise-map"
"""The same for the picture that ``ungrain inspect`` draws."""

# Lab's axes, scaled and turned so that they stand to the network as luma and chroma do.
_FROM_LAB = (FROM_YCC @ np.array([[1, 0, 0], [0, -0.3, -1.1], [0, 1.3, 0.5]])).astype(np.float32)
_TO_LAB = np.linalg.inv(_FROM_LAB)
_NEUTRAL = np.array([0, 0.5, 0.5], np.float32)


@dataclass(frozen=True)
class Result:
    """The file that was written, and a sentence for each thing in the source that it could not hold."""

    target: Path
    left_out: list[str]


def denoise_file(
    source: PathLike,
    target: PathLike | None = None,
    *,
    strength: float = 1.0,
    luminance: float = 1.0,
    colour: float = 1.0,
    mask: np.ndarray | PathLike | None = None,
    model: str | Path = "fast",
    device: str = "cpu",
    quality: int | None = None,
    depth: int | None = None,
    overwrite: bool = False,
    max_pixels: int = MAX_PIXELS,
) -> Result:
    """Write a copy of a photo in which nothing has changed but the noise.

    The suffix of ``target`` chooses the format; by default it is NAME-denoised.EXT beside the source.
    ``quality`` (1 to 100) is for lossy formats, and ``depth`` gives the bits a channel. ``mask`` is a grey
    picture or array, the way up that the photo is displayed. An existing target needs ``overwrite``, and the
    source is never replaced.

    >>> ungrain.denoise_file("night.jpg").target
    PosixPath('night-denoised.jpg')
    """
    target = default_target(source) if target is None else Path(target)
    if not isinstance(mask, np.ndarray | None):
        check_target(mask, target, overwrite=True)
    controls = Controls(strength, luminance, colour, load_mask(mask))
    photos.check_output(target, quality=quality, depth=depth)
    check_target(source, target, overwrite=overwrite)
    photo = photos.read(source, max_pixels=max_pixels)
    return write_denoised(photo, target, controls, model=model, device=device, quality=quality, depth=depth)


def default_target(source: PathLike) -> Path:
    path = Path(source)
    suffix = photos.output_suffix(path)
    stem = path.stem if path.suffix.lower() in photos.SUFFIXES else path.name
    return path.parent / f"{stem}{MARK}{suffix}"


def check_target(source: PathLike, target: Path, *, overwrite: bool) -> None:
    """Refuse to replace the source, by any name or link, and any other file unless asked to."""
    if not os.path.lexists(target):
        return
    if target.is_dir():
        raise InputError(f"{target} is a folder")
    if target.exists() and Path(source).exists() and target.samefile(source):
        raise InputError(f"{target} is the input {source} itself, which is never replaced")
    if not overwrite:
        raise InputError(f"{target} exists already, and is replaced only if you ask to overwrite it")


def load_mask(mask: np.ndarray | PathLike | None) -> np.ndarray | None:
    """A mask as an array, as displayed."""
    return mask if isinstance(mask, np.ndarray | None) else read_mask(mask)


def write_denoised(
    photo: Photo,
    target: Path,
    controls: Controls = DEFAULT,
    *,
    model: str | Path = "fast",
    device: str = "cpu",
    quality: int | None = None,
    depth: int | None = None,
) -> Result:
    """Denoise and encode at once. The mask is as displayed. `check_target` is the caller's to call."""

    def strips(frame: Frame) -> Iterator[np.ndarray]:
        return FrameDenoiser(frame, model=model, device=device).bands(stored_controls(controls, frame))

    return Result(target, photos.write(photo, target, quality=quality, depth=depth, strips=strips))


def stored_controls(controls: Controls, frame: Frame) -> Controls:
    """Controls whose mask is as displayed and of any size, with that mask on the frame's own pixel grid."""
    return controls if controls.mask is None else replace(controls, mask=fit_mask(controls.mask, frame))


class FrameDenoiser:
    """A `Denoiser` for a frame in any colour model. Boxes, masks and results are as stored."""

    def __init__(self, frame: Frame, *, model: str | Path = "fast", device: str = "cpu") -> None:
        self._frame = frame
        pixels, colour = frame.pixels, frame.colour
        self._whole = (0, 0, pixels.shape[0], pixels.shape[1])
        self._direct = (
            colour.model == "rgb"
            and colour.transfer != "pq"
            and not colour.premultiplied
            and (pixels.dtype.kind != "f" or bool(np.isfinite([pixels.min(), pixels.max()]).all()))
        )
        self._seen = pixels
        if not self._direct:
            strips = regroup([pixels], strip_rows(pixels.shape[1]))
            dtype = pixels.dtype if colour.model == "cmyk" else np.dtype(np.float32)
            seen = (samples.cast(self._for_network(strip), dtype) for strip in strips)
            self._seen = gather(seen, pixels.shape, dtype)
        parts = [self._seen]
        if colour.model == "cmyk":  # Cyan, magenta and yellow make one picture, and black another.
            parts = [np.delete(self._seen, 3, axis=2), self._seen[..., 3:]]
        linear = colour.transfer in ("linear", "pq")
        self._denoisers = [Denoiser(part, model=model, device=device, linear=linear) for part in parts]

    def render(self, controls: Controls = DEFAULT, box: Box | None = None) -> np.ndarray:
        """The frame's pixels without their noise, or their part in (top, left, bottom, right)."""
        top, left, bottom, right = box or self._whole
        shape = (bottom - top, right - left, self._seen.shape[2])
        return gather(self.bands(controls, box), shape, self._frame.pixels.dtype)

    def bands(self, controls: Controls = DEFAULT, box: Box | None = None) -> Iterator[np.ndarray]:
        """The same as strips from top to bottom."""
        streams = [denoiser.bands(controls, box) for denoiser in self._denoisers]
        return streams[0] if self._direct else self._restore(streams, box or self._whole)

    def noise(self, box: Box | None = None) -> np.ndarray:
        """HxWx2: the standard deviation of the noise in luma and chroma, as the network sees the frame."""
        maps = [denoiser.noise(box) for denoiser in self._denoisers]
        return maps[0] if len(maps) == 1 else np.hypot(*maps)

    def _for_network(self, pixels: np.ndarray) -> np.ndarray:
        """Floats with straight alpha, in an encoding like the one that the network learned."""
        colour, count = self._frame.colour, self._frame.colours
        values = np.nan_to_num(samples.to_float(pixels), copy=False, posinf=1, neginf=0)
        if colour.premultiplied:
            values = samples.unpremultiply(values)
        if colour.model == "cmyk":
            values[..., :count] = 1 - values[..., :count]
        elif colour.model == "lab":
            values[..., :count] = (values[..., :count] - _NEUTRAL) @ _FROM_LAB.T
        elif colour.transfer == "pq":
            values[..., :count] = samples.pq_to_linear(values[..., :count])
        return values

    def _restore(self, streams: list[Iterator[np.ndarray]], box: Box) -> Iterator[np.ndarray]:
        """Undo `_for_network`. What the network left alone keeps its bits, despite rounding on the way."""
        colour, count = self._frame.colour, self._frame.colours
        top, left, _, right = box
        for parts in zip(*streams, strict=True):
            values = (
                np.dstack([parts[0][..., :3], parts[1][..., :1]])
                if colour.model == "cmyk"
                else parts[0][..., :count]
            )
            area = np.s_[top : top + len(values), left:right]
            top += len(values)
            result = self._frame.pixels[area].copy()
            changed = (values != self._seen[area][..., :count]).any(axis=2, keepdims=True)
            if colour.model == "cmyk":
                values = 1 - samples.to_float(values)
            elif colour.model == "lab":
                values = values @ _TO_LAB.T + _NEUTRAL
            elif colour.transfer == "pq":
                values = samples.linear_to_pq(values)
            if colour.premultiplied:
                values = values * samples.to_float(result[..., count:])
            changed = changed & np.isfinite(result[..., :count])
            np.copyto(result[..., :count], samples.cast(values, result.dtype), where=changed)
            yield result
