"""Damaged and oversized files are refused with their name and a cause."""

import contextlib
import struct
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from photo.judges import SUFFIXES, scene
from PIL import Image

from ungrain import photo
from ungrain.errors import InputError, PhotoError, UngrainError
from ungrain.photo import Frame, Metadata, Photo, ifd, tiff


@pytest.fixture(scope="module", params=SUFFIXES)
def whole(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("bad") / f"whole{request.param}"
    photo.write(Photo([Frame(scene(64, 64, noise=0.1), orientation=3, metadata=Metadata(xmp=b"<x/>"))]), path)
    return path


@given(share=st.floats(0, 0.97))
def test_a_file_cut_short_is_refused(whole, share):
    cut, data = whole.with_stem("cut"), whole.read_bytes()
    cut.write_bytes(data[: int(len(data) * share)])
    with pytest.raises(PhotoError, match=cut.name):
        photo.read(cut)


@given(changes=st.lists(st.tuples(st.integers(-300, 500), st.integers(0, 255)), min_size=1, max_size=4))
def test_wrong_bytes_in_a_header_give_a_photo_or_a_message(whole, changes):
    data = bytearray(whole.read_bytes())
    for at, value in changes:
        data[at] = value
    whole.with_stem("changed").write_bytes(data)
    with contextlib.suppress(UngrainError):
        source = photo.read(whole.with_stem("changed"), max_pixels=10**6)
        photo.write(source, whole.with_stem("again"))
        assert whole.with_stem("again").stat().st_size > 0


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.jpg", {}),
        ("a.jpg", {"progressive": True}),
        ("a.png", {}),
        ("a.tif", {"compression": "tiff_adobe_deflate"}),
        ("a.tif", {"compression": "tiff_lzw"}),
        ("a.tif", {"compression": "jpeg"}),
    ],
)
def test_a_lost_stretch_of_the_pixels_is_noticed(tmp_path, name, options):
    Image.fromarray(scene(200, 200, noise=0.1)).save(tmp_path / name, **options)
    data = bytearray((tmp_path / name).read_bytes())
    data[len(data) // 2 : len(data) // 2 + 512] = b"\xff" * 512
    (tmp_path / name).write_bytes(data)
    with pytest.raises(PhotoError, match=r"damaged|cut short"):
        photo.read(tmp_path / name)


def test_a_progressive_jpeg_cut_between_scans_is_refused(tmp_path):
    Image.fromarray(scene(noise=0.1)).save(tmp_path / "a.jpg", progressive=True)
    data = (tmp_path / "a.jpg").read_bytes()
    (tmp_path / "a.jpg").write_bytes(data[: data.rindex(b"\xff\xda")])
    with pytest.raises(PhotoError, match="cut short"):
        photo.read(tmp_path / "a.jpg")


@pytest.mark.parametrize(
    ("content", "cause"), [(b"", "empty"), (b"<html>", "not a JPEG"), (None, "No such file")]
)
def test_what_is_no_photo(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "a.jpg").write_bytes(content)
    with pytest.raises(PhotoError, match=cause):
        photo.read(tmp_path / "a.jpg")


def test_the_pixel_limit_can_be_set(whole):
    assert photo.read(whole, max_pixels=64 * 64).frames[0].pixels.shape == (64, 64, 3)
    with pytest.raises(PhotoError, match="limit"):
        photo.read(whole, max_pixels=64 * 64 - 1)


def test_the_limit_counts_all_pages(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((5, 10, 10), np.uint8), photometric="minisblack")
    with pytest.raises(PhotoError, match="limit"):
        photo.read(tmp_path / "a.tif", max_pixels=499)


def test_a_giant_is_refused_from_its_header_in_little_memory(tmp_path):
    (tmp_path / "a.png").write_bytes(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + struct.pack(">II", 30000, 30000))
    (tmp_path / "a.jpg").write_bytes(b"\xff\xd8\xff\xc0\0\x11\x08" + struct.pack(">HH", 30000, 30000))
    with (tmp_path / "a.tif").open("wb") as file:
        writer = tiff.Writer(file, None)
        writer.add({256: ifd.tag(ifd.LONG, 30000), 257: ifd.tag(ifd.LONG, 30000)}, [b"\0"])
        writer.finish()
        file.truncate(100 << 20)
    tracemalloc.start()
    for name in ("a.png", "a.jpg", "a.tif"):
        with pytest.raises(PhotoError, match="900 megapixels, and the limit is 500"):
            photo.read(tmp_path / name)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10 << 20


@pytest.mark.parametrize(
    ("name", "options", "error", "cause"),
    [
        ("a.gif", {}, InputError, "suffix"),
        ("a.jpg", {"quality": 0}, InputError, "quality"),
        ("a.jpg", {"depth": 16}, InputError, "8 bits"),
        ("a.dng", {}, PhotoError, "raw"),
        ("a.webp", {}, PhotoError, "16383 pixels a side"),
    ],
)
def test_what_cannot_be_written_leaves_no_file(tmp_path, name, options, error, cause):
    with pytest.raises(error, match=cause):
        photo.write(Photo([Frame(scene(1, 17000))]), tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


PLAIN_INSTALL = """
import sys
from pathlib import Path
sys.modules.update(dict.fromkeys(["imagecodecs", "PIL", "pillow_heif", "rawpy", "scipy", "cv2", "torch"]))
from ungrain import UngrainError, photo
for path in map(Path, sys.argv[1:]):
    try:
        photo.write(photo.read(path), path.with_stem("out"))
        print(photo.read_rgb(path.with_stem("out")).shape)
    except UngrainError as error:
        print(error)
"""


def test_a_plain_install_reads_the_common_formats_and_names_the_extra_for_others(tmp_path):
    for name, pixels in (
        ("lzw", scene(dtype=np.uint16)),
        ("jpeg", scene()),
        ("zlib", scene(dtype=np.float32)),
    ):
        tifffile.imwrite(
            tmp_path / f"{name}.tif", pixels, compression=name, predictor=name != "jpeg", photometric="rgb"
        )
    for suffix in SUFFIXES:
        photo.write(Photo([Frame(scene())]), tmp_path / f"a{suffix}")
    paths = [
        tmp_path / name
        for name in ("lzw.tif", "jpeg.tif", "zlib.tif", *(f"a{suffix}" for suffix in SUFFIXES))
    ]
    done = subprocess.run(
        [sys.executable, "-c", PLAIN_INSTALL, *paths], capture_output=True, text=True, check=True
    )
    *common, heic, jxl = done.stdout.splitlines()
    assert common == ["(48, 64, 3)"] * 8
    assert "'heic' extra" in heic
    assert "'jxl' extra" in jxl
