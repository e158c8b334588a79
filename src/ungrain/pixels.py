"""Users' arrays (any dtype, grey or colour, with or without alpha) to the network's RGB floats, and back."""

import numpy as np

from ungrain import colour
from ungrain.errors import InputError
from ungrain.models import CELL
from ungrain.tiling import Box, pad

LARGEST = 1e6
"""Far above any highlight, and far below where the network's arithmetic overflows."""
BRIGHT = 0.05
"""In linear light under this, a negative channel is more likely noise than a colour out of gamut."""
ROWS = 32
"""So many rows of a tile stay in the CPU's cache from one step of arithmetic to the next."""


def white(dtype: np.dtype) -> int:
    return int(np.iinfo(dtype).max) if dtype.kind == "u" else 1


def check(array: np.ndarray, name: str, kinds: str = "uf") -> None:
    """Refuse what is not an array of finite pixels, naming the cause."""
    if not isinstance(array, np.ndarray):
        raise InputError(f"{name} must be a NumPy array, not {type(array).__name__}")
    if array.dtype.kind not in kinds or (array.dtype.kind == "u" and array.itemsize > 2):
        raise InputError(f"{name} has dtype {array.dtype}: use uint8, uint16, or float with white at 1")
    if array.size == 0:
        raise InputError(f"{name} is empty: its shape is {array.shape}")
    if array.dtype.kind == "f":
        extreme = float(np.maximum(array.max(), -array.min()))
        if np.isnan(extreme):
            raise InputError(f"{name} holds NaN")
        if extreme > LARGEST:
            raise InputError(f"{name} holds an infinite or huge value ({extreme:g}), where white is 1")


def cell_means(tile: np.ndarray) -> np.ndarray:
    """The mean of each of the network's cells in a padded HxWxC tile."""
    rows = tile.reshape(-1, CELL, *tile.shape[1:]).mean(1, dtype=np.float32)
    return rows.reshape(len(rows), -1, CELL, tile.shape[2]).mean(2)


class Pixels:
    """A checked image, read and written one box at a time."""

    def __init__(self, image: np.ndarray, linear: bool) -> None:
        check(image, "image")
        if image.ndim not in (2, 3) or (image.ndim == 3 and image.shape[2] > 4):
            raise InputError(
                f"image has shape {image.shape}: it must be HxW, or HxWxC with 1 to 4 channels last"
            )
        self.array = np.asarray(image if image.ndim == 3 else image[..., None])
        self.box = Box(0, 0, *image.shape[:2])
        self.linear, self.white = linear, white(image.dtype)
        channels = self.array.shape[2]
        self.alpha = self.array[..., -1:] if channels in (2, 4) else None
        self.colours = self.array[..., : 1 if channels < 3 else 3]
        self.grey = channels < 3 or all(
            (rows[..., 0] == rows[..., 1]).all() and (rows[..., 0] == rows[..., 2]).all()
            for rows in (self.array[top : top + 64] for top in range(0, len(image), 64))
        )
        self._paler = _into_gamut(self.array) if linear and not self.grey else None
        # So few pixels in so few colours were drawn, and give the network no way to tell pattern from noise.
        self.icon = self.colours[..., 0].size <= 32 * 32 and (
            len(np.unique(self.colours.reshape(-1, self.colours.shape[2]), axis=0)) <= 16
        )

    def read(self, box: Box, grid: int) -> np.ndarray:
        """Display-encoded RGB, padded to the network's grid."""
        tile = np.multiply(pad(self.colours[box.slices], grid), 1 / self.white, dtype=np.float32, order="C")
        if self.linear:
            tile = colour.encode(tile if self._paler is None else tile @ self._paler)
        if self.alpha is not None and not (visible := pad(self.alpha[box.slices], grid) > 0).all():
            tile = np.where(visible, tile, _nearby_colour(tile, visible))
        return tile if tile.shape[2] == 3 else tile.repeat(3, 2)

    def write(
        self, box: Box, seen: np.ndarray, residual: np.ndarray, out: np.ndarray, touched: np.ndarray | None
    ) -> None:
        """Fill ``out`` with the box, which `read` gave as ``seen``, plus the residual.

        Alpha, hidden and untouched pixels keep their bits.
        """
        array = self.array[box.slices]
        for top in range(0, len(out), ROWS):
            rows = np.s_[top : top + ROWS]
            self._add(array[rows], seen[rows], residual[rows], out[rows])
        if self.alpha is not None:
            out[..., -1:] = self.alpha[box.slices]
            touched = out[..., -1:] > 0 if touched is None else touched & (out[..., -1:] > 0)
        if touched is not None:
            np.copyto(out, array, where=~touched)

    def _add(self, array: np.ndarray, seen: np.ndarray, residual: np.ndarray, out: np.ndarray) -> None:
        source = array[..., : self.colours.shape[2]]
        if self.grey:
            residual = (residual * colour.TO_YCC[0]).sum(2, keepdims=True).repeat(source.shape[2], 2)
        if self.linear:
            result = colour.decode(seen[..., : source.shape[2]] + residual) * self.white
            if self._paler is not None:
                result = result @ np.linalg.inv(self._paler)
        else:
            result = np.multiply(residual, self.white, dtype=np.result_type(np.float32, source.dtype))
            result += source
        if out.dtype.kind == "u":
            np.rint(result, out=result).clip(0, self.white, out=result)
        elif out.dtype.itemsize == 2:
            result.clip(np.finfo(np.float16).min, np.finfo(np.float16).max, out=result)
        out[..., : source.shape[2]] = result


def _into_gamut(light: np.ndarray) -> np.ndarray | None:
    """A matrix that lowers saturation until bright colours have no negative channel, if any have one.

    The display curve is steepest at zero, so it would turn the detail in such a channel into violent noise.
    """
    step = max(1, round((light[..., 0].size / 100_000) ** 0.5))
    sample = light[::step, ::step].astype(np.float32)
    grey, visible = sample[..., :3].mean(2), (sample[..., 3:] > 0).all(2)
    below = -sample[..., :3].min(2) / np.maximum(grey, BRIGHT)
    excess = np.quantile(below * (visible & (grey > BRIGHT)), 0.999)
    if excess <= 0:
        return None
    saturation = max(1 / 3, 1 / (1 + excess))
    return (saturation * np.eye(3) + (1 - saturation) / 3).astype(np.float32)


def _nearby_colour(tile: np.ndarray, visible: np.ndarray) -> np.ndarray:
    """The mean visible colour around each pixel. It stands in for hidden colour, which must not bleed."""
    sums = np.pad(cell_means(np.dstack([tile * visible, visible])), [(2, 2), (2, 2), (0, 0)])
    sums = np.lib.stride_tricks.sliding_window_view(sums, (5, 5), (0, 1)).sum((3, 4))
    return (sums[..., :-1] / (sums[..., -1:] + 1e-9)).repeat(CELL, 0).repeat(CELL, 1)
