"""Inputs that the tests make, and judges that share no code with ungrain."""

import json
import shutil
import subprocess

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

pillow_heif.register_heif_opener()

SUFFIXES = [".jpg", ".png", ".tif", ".webp", ".avif", ".heic", ".jxl"]
needs_exiftool = pytest.mark.skipif(not shutil.which("exiftool"), reason="needs exiftool")

# Tags that tell how or where one file stores its pixels.
LAYOUT = {
    *[
        "ImageWidth",
        "ImageHeight",
        "BitsPerSample",
        "Compression",
        "PhotometricInterpretation",
        "SamplesPerPixel",
    ],
    *[
        "StripOffsets",
        "StripByteCounts",
        "RowsPerStrip",
        "PlanarConfiguration",
        "Predictor",
        "SampleFormat",
        "ExtraSamples",
    ],
    *[
        "TileWidth",
        "TileLength",
        "TileOffsets",
        "TileByteCounts",
        "JPEGTables",
        "ColorMap",
        "FillOrder",
        "SubfileType",
    ],
    *[
        "YCbCrPositioning",
        "YCbCrSubSampling",
        "YCbCrCoefficients",
        "ReferenceBlackWhite",
        "MinSampleValue",
        "MaxSampleValue",
    ],
    *["ThumbnailOffset", "PreviewImageStart", "HasExtendedXMP", "SMinSampleValue", "SMaxSampleValue"],
}


def scene(height=48, width=64, channels=3, dtype=np.uint8, noise=0.0):
    """Smooth, and different under each of the eight orientations."""
    y, x = np.meshgrid(np.linspace(0, 1, height), np.linspace(0, 1, width), indexing="ij")
    planes = [0.2 + 0.5 * x + 0.1 * y, 0.2 + 0.6 * y, 0.7 - 0.4 * x * y, 0.3 + 0.6 * x, 0.9 - 0.5 * y]
    values = np.dstack(planes[:channels]) + np.random.default_rng(0).normal(
        0, noise, (height, width, channels)
    )
    return (
        values.astype(dtype)
        if np.dtype(dtype).kind == "f"
        else np.rint(values.clip(0, 1) * np.iinfo(dtype).max).astype(dtype)
    )


def unit(pixels):
    return pixels / (np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1.0)


def distance(one, other):
    """The RMS difference in units of 1/255."""
    assert one.shape == other.shape
    return 255 * np.sqrt(np.mean((unit(one) - unit(other)) ** 2))


def shown(path):
    """The first picture as another program shows it: upright, 8-bit RGB."""
    if path.suffix == ".jxl":
        return imagecodecs.jpegxl_decode(path.read_bytes())
    with Image.open(path) as image:
        image.load()
        return np.asarray(ImageOps.exif_transpose(image).convert("RGB"))


def stored(path):
    """HxWxC at the file's full depth, by another decoder."""
    if path.suffix == ".heic":
        return np.atleast_3d(np.asarray(pillow_heif.open_heif(path, convert_hdr_to_8bit=False)))
    if path.suffix in (".tif", ".tiff"):
        return np.atleast_3d(tifffile.imread(path, key=0))
    codec = {".jpg": "jpeg8", ".jxl": "jpegxl"}.get(path.suffix, path.suffix[1:])
    return np.atleast_3d(getattr(imagecodecs, f"{codec}_decode")(path.read_bytes()))


def exiftool(*arguments):
    return subprocess.run(["exiftool", *map(str, arguments)], capture_output=True, check=True).stdout


def tags(*paths):
    """For each file: EXIF, maker notes, XMP, IPTC, profile and warnings, as exiftool reads them."""
    groups = ["-exif:all", "-makernotes:all", "-xmp:all", "-iptc:all", "-icc_profile:all", "-warning"]
    files = json.loads(exiftool("-json", "-G1", "-a", "-u", "-n", "-b", *groups, *paths))
    return [
        {key: value for key, value in file.items() if ":" in key and key.split(":")[1] not in LAYOUT}
        for file in files
    ]


def lost(before, after, but=()):
    """Tags that went missing or changed, and any new warning, unless their key starts with ``but``."""
    keys = {*before, *(key for key in after if key.endswith(":Warning"))} - (
        {"ExifTool:Warning"} - after.keys()
    )
    return {
        key: (before.get(key), after.get(key))
        for key in keys
        if before.get(key) != after.get(key) and not key.startswith(but)
    }
