"""Small photos for the viewer's tests."""

import numpy as np
from PIL import Image, ImageOps


def noisy(height=160, width=224, seed=0):
    """Ramps that differ in every corner, so that a wrong turn or flip shows."""
    rows, columns = np.mgrid[:height, :width]
    clean = np.dstack([50 + 150 * rows / height, 50 + 150 * columns / width, np.full(rows.shape, 110)])
    return np.random.default_rng(seed).normal(clean, 10).round().clip(0, 255).astype(np.uint8)


def save(path, pixels=None, orientation=1, **options):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(noisy() if pixels is None else pixels).save(path, exif=exif, **options)
    return path


def upright(path):
    with Image.open(path) as image:
        return np.array(ImageOps.exif_transpose(image).convert("RGB"))


def gap(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b).max()


def stroke(*points, radius=30, opacity=1, erase=False):
    return {"points": [list(point) for point in points], "radius": radius, "opacity": opacity, "erase": erase}
