"""Every sample file but the raw ones, through the installed command."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from photo.judges import lost, needs_exiftool, tags, unit

from ungrain import denoise_file, photo

KINDS = ["jpeg", "png", "tiff", "webp", "avif", "heic", "jxl"]
# exiftool lists a profile twice if a thumbnail repeats it, and takes a TIFF's JPEG strips for a preview.
NOT_TAGS = ("ICC_Profile2", "ICC-header2", "IFD0:PreviewImage")


@pytest.fixture(scope="module")
def pairs(data, tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    command = shutil.which("ungrain", path=Path(sys.executable).parent)
    subprocess.run(
        [command, "denoise", *(data / "formats" / kind for kind in KINDS), "-o", folder],
        check=True,
        timeout=900,
    )
    return {
        kind: [(path, folder / path.name) for path in sorted((data / "formats" / kind).iterdir())]
        for kind in KINDS
    }


def blocks(frame):
    """The means of 8 x 8 blocks on the screen, over black: the picture without its noise."""
    values = unit(photo.to_srgb(frame.pixels[:1024, :1024], frame.colour))
    values = values[..., :3] * values[..., 3:] if frame.has_alpha else values
    side = min(8, *values.shape[:2])
    rows, columns = (length // side for length in values.shape[:2])
    return 255 * values[: rows * side, : columns * side].reshape(rows, side, columns, side, 3).mean((1, 3))


@pytest.mark.parametrize("kind", KINDS)
def test_each_looks_the_same_but_for_noise(pairs, kind):
    for source, target in pairs[kind]:
        before, after = photo.read(source), photo.read(target)
        assert after.format == before.format
        for old, new in zip(before.frames, after.frames, strict=True):
            for fact in ("colour", "orientation", "duration"):
                assert getattr(new, fact) == getattr(old, fact), source.name
            assert (new.pixels.shape, new.pixels.dtype) == (old.pixels.shape, old.pixels.dtype), source.name
            assert new.depth == old.depth or (kind, new.depth) == ("tiff", 16), source.name
            assert np.array_equal(new.pixels[..., new.colours :], old.pixels[..., old.colours :]), source.name
            assert np.abs(blocks(new) - blocks(old)).mean() < 2, source.name


@needs_exiftool
@pytest.mark.parametrize("kind", KINDS)
def test_each_keeps_its_tags(pairs, kind):
    sources, targets = zip(*pairs[kind], strict=True)
    for source, before, after in zip(sources, tags(*sources), tags(*targets), strict=True):
        assert lost(before, after, NOT_TAGS) == {}, source.name


@pytest.mark.parametrize("kind", ["png", "tiff", "webp", "jxl"])
def test_strength_0_returns_the_same_pixels_in_lossless_formats(data, tmp_path, kind):
    photos = {path: photo.read(path) for path in (data / "formats" / kind).iterdir()}
    lossless = [path for path in photos if kind == "tiff" or not photos[path].lossy]
    assert lossless
    for path in lossless:
        result = photo.read(denoise_file(path, tmp_path / path.name, strength=0).target)
        for old, new in zip(photos[path].frames, result.frames, strict=True):
            np.testing.assert_array_equal(new.pixels, old.pixels, path.name, strict=True)
