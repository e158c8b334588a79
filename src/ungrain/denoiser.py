"""Arrays to arrays."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import partial
from pathlib import Path

import numpy as np

from ungrain.controls import Controls
from ungrain.engine import Run, load_engine
from ungrain.errors import InputError, ModelError
from ungrain.models import CELL
from ungrain.pixels import Pixels, cell_means, check, white
from ungrain.strips import gather
from ungrain.survey import samples
from ungrain.tiling import Box, Tile, align, pad, tile_rows

DEFAULT = Controls()


def denoise(
    image: np.ndarray,
    *,
    strength: float = 1.0,
    luminance: float = 1.0,
    colour: float = 1.0,
    mask: np.ndarray | None = None,
    model: str | Path = "fast",
    device: str = "cpu",
    linear: bool = False,
) -> np.ndarray:
    """Return x = y + U(y, gamma * sigma(y)): the image y without its noise, in the same shape and dtype.

    ``image`` is HxW, or HxWxC with 1 to 4 channels, of which 2 and 4 end in straight alpha. It is uint8,
    uint16, or float with white at 1 and no clipping. It is display-encoded unless ``linear`` is true.

    gamma scales the estimated noise map sigma. It is ``strength``, times ``luminance`` or ``colour`` for that
    part of the noise, times ``mask`` (HxW, white for full effect). Where it is 0, pixels stay identical.

    >>> cleaner = ungrain.denoise(photo, luminance=0.6)   # all the colour noise goes, some grain stays
    """
    controls = Controls(strength, luminance, colour, mask)
    return Denoiser(image, model=model, device=device, linear=linear).render(controls)


def estimate_noise(
    image: np.ndarray, *, model: str | Path = "fast", device: str = "cpu", linear: bool = False
) -> np.ndarray:
    """Return HxWx2 float32: the noise's standard deviation in luma and in chroma (BT.601), with white at 1.

    For a ``linear`` image, the figures are those of its display-encoded form.
    """
    return Denoiser(image, model=model, device=device, linear=linear).noise()


class Denoiser:
    """One image and its noise profile, from which any part can be denoised at any setting, by any thread."""

    def __init__(
        self, image: np.ndarray, *, model: str | Path = "fast", device: str = "cpu", linear: bool = False
    ) -> None:
        self._pixels = Pixels(image, linear)
        self._channels, self._dtype = image.shape[2:], image.dtype
        self._engine = load_engine(model, device)
        self._grid = self._engine.info.grid
        if not self._pixels.box.is_large:
            self._engine.prepare("residual")
        self._profile: dict[str, np.ndarray] = {}
        if "survey" in self._engine.outputs:
            boxes = samples(self._pixels.box, self._pixels.alpha)
            surveys = self._engine.pool.map(lambda box: self._run("survey", box).copy(), boxes)
            self._profile = {"profile": np.sum(list(surveys), axis=0)}

    def render(
        self, controls: Controls = DEFAULT, box: tuple[int, int, int, int] | None = None
    ) -> np.ndarray:
        """The result, or its part in (top, left, bottom, right)."""
        part = self._box(box)
        return gather(self.bands(controls, part), (*part.shape, *self._channels), self._dtype)

    def bands(
        self, controls: Controls = DEFAULT, box: tuple[int, int, int, int] | None = None
    ) -> Iterator[np.ndarray]:
        """The same as strips from top to bottom, so that a file can be written while the network runs."""
        self._check(controls)
        part = self._box(box)
        run: Run = partial(self._engine.run, "residual")
        if part.is_large:
            height, width = self._rows(part)[0][0].source.shape
            run = self._engine.residual_for((align(height, self._grid), align(width, self._grid)))
        fill = partial(self._denoise_tile, run, controls)
        strips = self._strips(fill, part, self._pixels.array.shape[2], self._dtype)
        return (strip.reshape(*strip.shape[:2], *self._channels) for strip in strips)

    def noise(self, box: tuple[int, int, int, int] | None = None) -> np.ndarray:
        """The noise map of `estimate_noise`, or its part in a box."""
        if "noise" not in self._engine.outputs:
            raise ModelError("this model is a single blind network: it has no noise map")
        part, dtype = self._box(box), np.dtype(np.float32)
        return gather(self._strips(self._estimate_tile, part, 2, dtype), (*part.shape, 2), dtype)

    def _box(self, box: tuple[int, int, int, int] | None) -> Box:
        whole = self._pixels.box
        part = whole if box is None else Box(*box)
        if not (0 <= part.top < part.bottom <= whole.bottom and 0 <= part.left < part.right <= whole.right):
            raise InputError(f"box {tuple(part)} is empty or outside the image, whose shape is {whole.shape}")
        return part

    def _check(self, controls: Controls) -> None:
        if controls.mask is not None:
            check(controls.mask, "mask", "buf")
            if controls.mask.shape != self._pixels.box.shape:
                raise InputError(
                    f"mask has shape {controls.mask.shape}, not the image's {self._pixels.box.shape}"
                )
            if controls.mask.dtype.kind == "f" and not 0 <= controls.mask.min() <= controls.mask.max() <= 1:
                raise InputError("a float mask must lie between 0 and 1")
        if controls.luminance != controls.colour and not self._engine.info.separate_strengths:
            raise InputError("this model has one strength: luminance and colour cannot differ")

    def _rows(self, box: Box) -> list[list[Tile]]:
        return tile_rows(box, self._engine.info.halo, self._grid, self._pixels.box)

    def _strips(
        self, fill: Callable[[Tile, np.ndarray], None], box: Box, channels: int, dtype: np.dtype
    ) -> Iterator[np.ndarray]:
        """Fill rows of tiles in the engine's threads, far enough ahead of the reader that none idles."""
        queue: deque[tuple[np.ndarray, list[Future[None]]]] = deque()

        def oldest() -> np.ndarray:
            for future in queue[0][1]:
                future.result()
            return queue.popleft()[0]

        try:
            for row in self._rows(box):
                band = box._replace(top=row[0].box.top, bottom=row[0].box.bottom)
                strip = np.empty((*band.shape, channels), dtype)
                futures = [self._engine.pool.submit(fill, tile, strip[tile.box.within(band)]) for tile in row]
                queue.append((strip, futures))
                if (len(queue) - 1) * len(row) >= 2 * self._engine.workers:
                    yield oldest()
            while queue:
                yield oldest()
        finally:
            for _, futures in queue:
                for future in futures:
                    future.cancel()

    def _run(self, output: str, box: Box) -> np.ndarray:
        return self._engine.run(output, image=self._pixels.read(box, self._grid), **self._profile)

    def _denoise_tile(self, run: Run, controls: Controls, tile: Tile, out: np.ndarray) -> None:
        (box, source), (luma, chroma), mask = tile, controls.gains, controls.mask
        gains = np.array([luma, luma if self._pixels.grey else chroma], np.float32)
        touched = None if mask is None else mask[box.slices][..., None] > 0
        if self._pixels.icon or not gains.any() or (touched is not None and not touched.any()):
            out[...] = self._pixels.array[box.slices]
            return
        if mask is None:
            strength = np.tile(gains, (*(align(side, self._grid) // CELL for side in source.shape), 1))
        else:
            strength = cell_means(pad(mask[source.slices][..., None], self._grid)) * (
                gains / white(mask.dtype)
            )
        seen, part = self._pixels.read(source, self._grid), box.within(source)
        residual = run(image=seen, strength=strength, **self._profile)
        self._pixels.write(box, seen[part], residual[part], out, touched)

    def _estimate_tile(self, tile: Tile, out: np.ndarray) -> None:
        cells = self._run("noise", tile.source)
        out[...] = cells.repeat(CELL, 0).repeat(CELL, 1)[tile.box.within(tile.source)]
        if self._pixels.grey:
            out[..., 1] = 0
