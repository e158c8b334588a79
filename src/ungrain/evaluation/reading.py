"""Photos as the research commands compare them."""

from pathlib import Path

import numpy as np

from ungrain import colour, photo
from ungrain.photo import samples


def read_upright(path: Path) -> np.ndarray:
    return upright(photo.read(path))


def upright(source: photo.Photo) -> np.ndarray:
    """Display-encoded HxWx3, turned as a viewer shows it, so that an export matches the camera's file."""
    frame = photo.developed(source).frames[0]
    if frame.colour.model != "rgb" or frame.colour.transfer in ("pq", "hlg"):
        pixels = photo.to_srgb(frame.pixels, frame.colour, np.uint16)[..., :3]
    else:
        pixels = frame.pixels[..., : frame.colours]
        if frame.colour.transfer == "linear":
            pixels = colour.encode(samples.to_float(pixels))
    pixels = photo.to_displayed(pixels, frame.orientation)
    return np.ascontiguousarray(np.broadcast_to(pixels, (*pixels.shape[:2], 3)))


def size(pixels: np.ndarray) -> str:
    return f"{pixels.shape[1]}x{pixels.shape[0]}"
