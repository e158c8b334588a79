"""Small made-up photos and folders of them, for the research commands' tests."""

import numpy as np
from PIL import Image
from scipy import ndimage


def scene(seed=0, shape=(96, 128)):
    """Soft coloured shapes with sharp edges, as floats in the midtones."""
    rng = np.random.default_rng(seed)
    field = ndimage.gaussian_filter(rng.standard_normal((*shape, 3)), (6, 6, 0))
    return 0.5 + 0.2 * np.tanh(4 * field / (field.std() + 1e-9))


def shot(clean, sigma, seed=0):
    noise = np.random.default_rng([1, seed]).normal(0, sigma, clean.shape)
    return np.rint((clean + noise).clip(0, 1) * 255).astype(np.uint8)


def save(path, pixels, *, iso=None, orientation=None):
    path.parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if iso:
        exif.get_ifd(0x8769)[0x8827] = iso
    if orientation:
        exif[0x0112] = orientation
    Image.fromarray(pixels).save(path, exif=exif.tobytes(), quality=98, subsampling=0)
    return path


def pair_folder(folder, names=("a_1", "b_1"), sigma=0.05):
    for seed, name in enumerate(names):
        save(folder / "noisy" / f"{name}.png", shot(scene(seed), sigma, seed))
        save(folder / "clean" / f"{name}.png", shot(scene(seed), 0))
    return folder
