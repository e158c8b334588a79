"""The layouts in which other programs write TIFF."""

import numpy as np
import pytest
import tifffile
from photo.judges import distance, scene, stored

from ungrain import photo
from ungrain.errors import PhotoError
from ungrain.photo import ifd, tiff

LAYOUTS = [
    {},
    {"compression": "lzw", "predictor": True, "rowsperstrip": 5},
    {"compression": "zlib", "predictor": True, "byteorder": ">"},
    {"compression": "packbits", "tile": (16, 32), "bigtiff": True},
    {"compression": "zstd", "tile": (16, 16)},
    {"compression": "lzw", "tile": (16, 16), "planarconfig": "separate"},
    {"rowsperstrip": 7, "planarconfig": "separate", "byteorder": ">"},
]


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.float32, np.float64])
@pytest.mark.parametrize("channels", [1, 4])
def test_layouts(tmp_path, monkeypatch, options, dtype, channels):
    monkeypatch.setattr("ungrain.strips._STRIP_PIXELS", 900)
    pixels = scene(37, 53, channels, dtype, noise=0.02)
    laid = np.moveaxis(pixels, 2, 0) if "planarconfig" in options else pixels
    kind = {
        "photometric": "rgb" if channels > 2 else "minisblack",
        "extrasamples": ["unassalpha"] * (1 - channels % 2),
    }
    layout = {"planarconfig": "contig"} | options | ({"planarconfig": None} if channels == 1 else {})
    tifffile.imwrite(tmp_path / "a.tif", laid.squeeze(), metadata=None, **kind, **layout)
    source = photo.read(tmp_path / "a.tif")
    np.testing.assert_array_equal(source.frames[0].pixels, pixels, strict=True)
    assert photo.write(source, tmp_path / "b.tif") == []
    np.testing.assert_array_equal(stored(tmp_path / "b.tif"), pixels, strict=True)


@pytest.mark.parametrize("bits", [1, 4, 10, 12, 14])
def test_odd_depths_go_up(tmp_path, bits):
    codes = (
        np.random.default_rng(0)
        .integers(0, 2**bits, (9, 13))
        .astype("?" if bits == 1 else "u1" if bits < 8 else "u2")
    )
    tifffile.imwrite(tmp_path / "a.tif", codes, bitspersample=bits, photometric="minisblack")
    white = 255 if bits < 8 else 65535
    np.testing.assert_array_equal(
        photo.read_rgb(tmp_path / "a.tif")[..., 0], np.rint(codes * (white / (2**bits - 1)))
    )


def test_jpeg_compression_white_as_zero_and_palettes(tmp_path):
    grey, palette = scene(channels=1)[..., 0], scene(1, 256)[0]
    tifffile.imwrite(tmp_path / "jpeg.tif", scene(), compression="jpeg", compressionargs={"level": 98})
    tifffile.imwrite(tmp_path / "white.tif", grey, photometric="miniswhite")
    tifffile.imwrite(tmp_path / "palette.tif", grey, colormap=palette.T * np.uint16(257))
    assert distance(photo.read_rgb(tmp_path / "jpeg.tif"), scene()) < 1.5
    np.testing.assert_array_equal(photo.read_rgb(tmp_path / "white.tif")[..., 0], 255 - grey)
    np.testing.assert_array_equal(photo.read_rgb(tmp_path / "palette.tif"), palette[grey])


def test_a_saved_selection_is_not_transparency_and_is_kept(tmp_path):
    pixels = scene(channels=5)
    tifffile.imwrite(
        tmp_path / "a.tif", pixels, photometric="rgb", extrasamples=[0, 0], planarconfig="contig"
    )
    source = photo.read(tmp_path / "a.tif")
    assert not source.frames[0].has_alpha
    assert photo.write(source, tmp_path / "b.tif") == []
    np.testing.assert_array_equal(stored(tmp_path / "b.tif"), pixels)
    assert "further channels" in photo.write(source, tmp_path / "b.png")[0]


def test_a_preview_is_not_a_page_and_layers_are_reported(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as file:
        file.write(scene(8, 8), subfiletype=1)
        file.write(scene(), extratags=[(37724, 7, 8, b"8BIMLayr", True), (33550, 12, 3, (1.5, 1.5, 0), True)])
    notes = photo.write(photo.read(tmp_path / "a.tif"), tmp_path / "b.tif")
    assert "layers" in notes[0]
    with tifffile.TiffFile(tmp_path / "b.tif") as file:
        (page,) = file.pages
        assert (page.shape, page.tags[33550].value, 37724 in page.tags) == ((48, 64, 3), (1.5, 1.5, 0), False)


def test_the_writer_makes_bigtiff(tmp_path):
    with (tmp_path / "a.tif").open("wb") as file:
        writer = tiff.Writer(file, None, big=True)
        fields = {256: 3, 257: 1, 258: 8, 262: 1}
        writer.add({code: ifd.tag(ifd.SHORT, value) for code, value in fields.items()}, [b"\1\2\3"])
        writer.finish()
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        assert (file.is_bigtiff, file.asarray().tolist()) == (True, [[1, 2, 3]])


def test_signed_samples_are_refused_by_name(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((4, 5), np.int16))
    with pytest.raises(PhotoError, match="signed integers"):
        photo.read(tmp_path / "a.tif")
