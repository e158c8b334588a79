"""Masks: grey pictures that say where a photo is to be changed."""

import numpy as np

from ungrain.errors import InputError
from ungrain.photo import display, formats, orientation, samples, vips
from ungrain.photo.model import Frame


def read_mask(path: formats.PathLike) -> np.ndarray:
    """A picture's brightness as it is displayed, HxW. What is transparent counts as black."""
    frame = formats.developed(formats.read(path)).frames[0]
    pixels = frame.pixels if frame.colour.model == "rgb" else display.to_srgb(frame.pixels, frame.colour)
    if pixels.shape[2] > 1:
        colours = 1 if pixels.shape[2] == 2 else 3
        grey = (
            sum(samples.to_float(pixels[..., channel : channel + 1]) for channel in range(colours)) / colours
        )
        if frame.has_alpha and not frame.colour.premultiplied:
            grey *= samples.to_float(pixels[..., -1:])
        pixels = np.asarray(grey)
    dtype = np.uint8 if frame.depth == 8 else np.uint16
    return orientation.to_displayed(samples.cast(pixels[..., 0], dtype), frame.orientation)


def fit_mask(mask: np.ndarray, frame: Frame) -> np.ndarray:
    """Put a mask that is drawn over the displayed frame, at any scale, on the stored frame's grid."""
    if (
        mask.ndim != 2
        or not mask.size
        or not (mask.dtype.kind in "bf" or mask.dtype in (np.uint8, np.uint16))
    ):
        raise InputError(
            f"a mask must be HxW, of bool, uint8, uint16 or float, not {mask.shape} of {mask.dtype}"
        )
    height, width = orientation.displayed_size(frame.pixels.shape, frame.orientation)
    if mask.shape != (height, width):
        rows, columns = mask.shape
        # Either side of the smaller of the two may have been rounded by a pixel.
        if abs(rows * width - columns * height) > max(height, width, rows, columns):
            raise InputError(
                f"the mask is {columns} x {rows} pixels, and the photo is displayed at {width} x {height}: "
                "they must have the same proportions"
            )
        if mask.dtype.kind == "f" and not 0 <= mask.min() <= mask.max() <= 1:
            raise InputError("a float mask must lie between 0 and 1")
        mask = samples.cast(mask.astype(np.float32), np.uint8) if mask.dtype.kind in "bf" else mask
        resized = vips.from_array(mask[..., None]).resize(
            width / columns, vscale=height / rows, kernel="linear"
        )
        mask = vips.to_array(resized.gravity("north-west", width, height, extend="copy"))[..., 0]
    return orientation.to_stored(mask, frame.orientation)
