"""The open photo, and the patches of it that the page draws. Boxes and masks are on its stored pixel grid."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from threading import Lock

import numpy as np

from ungrain import photo as photos
from ungrain.controls import Controls
from ungrain.errors import InputError
from ungrain.files import FrameDenoiser
from ungrain.inspection.pictures import heat, on_screen, shrunk
from ungrain.tiling import Box
from ungrain.viewer.edits import Edit, Step
from ungrain.viewer.mask import paint

CELL = 32
"""The grid of patches, as in page/boxes.js."""
REMOVED_GAIN = 4
_LARGEST_PATCH = 2048 * 2048

Turn = Callable[[], AbstractContextManager[object]]
"""Entered around slow work. It waits for the CPU, and raises if the work is no longer wanted by then."""


class _Result:
    """What has been denoised so far under one edit, so that zooming and changing view need no network."""

    def __init__(self, edit: Edit, like: np.ndarray) -> None:
        self.edit = edit
        self.pixels = np.empty(like.shape, like.dtype)  # takes memory only where it is written
        self._done = np.zeros([-(-length // CELL) for length in like.shape[:2]], bool)

    def missing(self, box: Box) -> Box | None:
        rows, columns = np.nonzero(~self._cells(box))
        if not len(rows):
            return None
        return Box(
            box.top + int(rows.min()) * CELL,
            box.left + int(columns.min()) * CELL,
            min(box.bottom, box.top + int(rows.max() + 1) * CELL),
            min(box.right, box.left + int(columns.max() + 1) * CELL),
        )

    def put(self, box: Box, pixels: np.ndarray) -> None:
        self.pixels[box.slices] = pixels
        self._cells(box)[...] = True

    def _cells(self, box: Box) -> np.ndarray:
        return self._done[tuple(slice(span.start // CELL, -(-span.stop // CELL)) for span in box.slices)]


class Preview:
    """A photo's first frame. Any thread may ask for any patch."""

    def __init__(self, path: Path, device: str) -> None:
        self.photo = photos.read(path)
        self.frame = self.photo.frames[0]
        self._device = device
        self._denoiser: tuple[str, FrameDenoiser] | None = None
        self._mask: tuple[tuple[Step, ...], np.ndarray] | None = None
        self._result: _Result | None = None
        self._surveying, self._painting = Lock(), Lock()

    def patch(self, layer: str, box: Box, shrink: int, edit: Edit, turn: Turn = nullcontext) -> np.ndarray:
        """RGBA for the screen. Denoising is always at full size, and its result is shrunk afterwards."""
        self._check(box, shrink, plain=layer in ("before", "mask"))
        original = self.frame.pixels[box.slices]
        spaced = np.s_[::shrink, ::shrink]  # for what a mean would wipe out
        if layer in ("before", "after"):
            pixels = original if layer == "before" else self._denoised(box, edit, turn)
            return _rgba(on_screen(self.photo, shrunk(pixels, shrink)))
        if layer == "removed":
            before, after = (
                on_screen(self.photo, pixels[spaced])[..., :3].astype(np.int16)
                for pixels in (original, self._denoised(box, edit, turn))
            )
            return _rgba((128 + REMOVED_GAIN * (before - after)).clip(0, 255))
        if layer == "noise":
            with turn():
                noise = self._denoiser_of(edit.model).noise(box)[spaced]
            share = self.mask(edit)[box.slices][spaced][..., None] / np.float32(255)
            return _rgba(heat(noise * share * np.array(self._controls(edit).gains, np.float32)))
        if layer == "mask":
            protected = 255 - self.mask(edit)[box.slices][spaced]
            return np.dstack([np.zeros((*protected.shape, 3), np.uint8), protected])
        raise InputError(f"there is no layer {layer!r}")

    def mask(self, edit: Edit) -> np.ndarray:
        """Painting goes on from the last mask where it can, so that earlier strokes cost nothing."""
        blank = np.broadcast_to(np.uint8(255), self.frame.pixels.shape[:2])
        if not edit.mask:
            return blank
        with self._painting:
            painted, mask = self._mask or ((), blank)
            if painted != edit.mask[: len(painted)]:
                painted, mask = (), blank
            if painted != edit.mask:
                mask = mask.copy()  # other threads may be reading the old one
                paint(mask, edit.mask[len(painted) :])
                self._mask = edit.mask, mask
            return mask

    def _controls(self, edit: Edit) -> Controls:
        return Controls(edit.strength, edit.luminance, edit.colour, self.mask(edit) if edit.mask else None)

    def _denoised(self, box: Box, edit: Edit, turn: Turn) -> np.ndarray:
        result = self._result
        if result is None or result.edit != edit:
            result = self._result = _Result(edit, self.frame.pixels)
        if missing := result.missing(box):
            with turn():
                result.put(missing, self._denoiser_of(edit.model).render(self._controls(edit), missing))
        return result.pixels[box.slices]

    def _denoiser_of(self, model: str) -> FrameDenoiser:
        """Made on first use, so that the photo shows before it has been surveyed."""
        with self._surveying:
            if self._denoiser is None or self._denoiser[0] != model:
                self._denoiser = model, FrameDenoiser(self.frame, model=model, device=self._device)
            return self._denoiser[1]

    def _check(self, box: Box, shrink: int, *, plain: bool) -> None:
        on_grid = all(
            0 <= span.start < span.stop <= length
            and span.start % CELL == 0
            and (span.stop % CELL == 0 or span.stop == length)
            for span, length in zip(box.slices, self.frame.pixels.shape, strict=False)
        )
        if not on_grid or shrink < 1 or CELL % shrink:
            raise InputError("the patch does not fit the photo, which may have changed: open it again")
        if box.shape[0] * box.shape[1] > _LARGEST_PATCH * (shrink**2 if plain else 1):
            raise InputError("the patch is too large")


def _rgba(picture: np.ndarray) -> np.ndarray:
    rgba = np.full((*picture.shape[:2], 4), 255, np.uint8)
    for channel in range(picture.shape[2]):  # several times faster than copying three bytes at a time
        rgba[..., channel] = picture[..., channel]
    return rgba


class Previews:
    """The two photos that were used last, which bounds memory however many are browsed."""

    def __init__(self, device: str) -> None:
        self.device = device
        self._open: dict[object, Preview] = {}  # oldest first
        self._reading, self._listing = Lock(), Lock()

    def open(self, path: Path, turn: Turn = nullcontext) -> Preview:
        """A file that has changed is read again."""
        status = path.stat()
        key = path, status.st_mtime_ns, status.st_size
        if found := self._find(key):
            return found
        with self._reading, turn():
            if found := self._find(key):
                return found
            with self._listing:
                self._open = dict(list(self._open.items())[-1:])
            preview = Preview(path, self.device)
            with self._listing:
                self._open[key] = preview
            return preview

    def _find(self, key: object) -> Preview | None:
        with self._listing:
            if found := self._open.pop(key, None):
                self._open[key] = found
            return found
