"""Colour encodings: on the screen, and into formats that cannot hold them."""

import io

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from photo.judges import SUFFIXES, distance, scene, shown, unit
from PIL import Image, ImageCms, PngImagePlugin
from skimage.color import lab2rgb

from ungrain import colour, photo
from ungrain.photo import LINEAR, Colour, Frame, Photo, icc, samples

P3 = icc.build(icc.PRIMARIES[icc.DISPLAY_P3], None)
HDR = Colour(cicp=(icc.BT2020, icc.PQ))


def test_built_profiles_mean_what_the_standards_say():
    """Littlecms is the judge. sRGB's red is (0.9175, 0.2003, 0.1386) in Display P3."""
    red = Image.new("RGB", (1, 1), (255, 0, 0))
    converted = ImageCms.profileToProfile(
        red, ImageCms.createProfile("sRGB"), ImageCms.ImageCmsProfile(io.BytesIO(P3))
    )
    assert converted.getpixel((0, 0)) == (234, 51, 35)
    for named in (Colour(icc=P3), Colour(cicp=(icc.DISPLAY_P3, icc.SRGB))):
        np.testing.assert_allclose(photo.to_srgb(np.asarray(converted), named)[0, 0], (255, 0, 0), atol=2)


@pytest.mark.parametrize("encoding", [LINEAR, Colour(icc=icc.build(icc.PRIMARIES[icc.BT709], 1.0))])
@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_linear_light_is_known_and_shown_with_its_curve(encoding, dtype):
    assert encoding.transfer == "linear"
    assert distance(photo.to_srgb(samples.cast(colour.decode(unit(scene())), dtype), encoding), scene()) < 0.3


def test_lab_cmyk_grey_and_premultiplied_on_the_screen():
    lab = np.array([[[128, 128, 128], [140, 168, 158], [200, 108, 118]]], np.uint8)
    expected = lab2rgb((lab - [0, 128, 128]) * [100 / 255, 1, 1])
    assert distance(photo.to_srgb(lab, Colour("lab")), expected) < 3  # The judge's white is D65.
    assert photo.to_srgb(np.array([[[255, 0, 0, 51]]], np.uint8), Colour("cmyk")).tolist() == [
        [[0, 204, 204]]
    ]
    assert photo.to_srgb(np.array([[[20, 51]]], np.uint8), Colour(premultiplied=True)).tolist() == [
        [[100, 100, 100, 51]]
    ]


@pytest.mark.parametrize("transfer", [icc.PQ, icc.HLG])
def test_hdr_highlights_roll_off_on_the_screen(transfer):
    signal = np.linspace(0, 0.85, 18, dtype=np.float32).reshape(1, -1, 1).repeat(3, 2)
    ramp = photo.to_srgb(signal, Colour(cicp=(icc.BT2020, transfer)), np.uint16)[0, :, 1].astype(int)
    assert ramp[0] == 0
    assert (np.diff(ramp) > 0).all()


def test_pq_matches_its_published_levels():
    np.testing.assert_allclose(
        samples.linear_to_pq(np.array([100, 203, 1000]) / 203), [0.508, 0.581, 0.752], atol=1e-3
    )


@given(st.floats(0.001, 1))
def test_pq_is_undone(signal):
    assert samples.linear_to_pq(samples.pq_to_linear(np.float32([signal])))[0] == pytest.approx(
        signal, abs=1e-4
    )


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize(
    "frame",
    [
        Frame(scene(dtype=np.uint16) // 2, HDR, bits=10),
        Frame(scene(), Colour(cicp=(icc.DISPLAY_P3, icc.SRGB))),
        Frame(scene(dtype=np.float32), LINEAR),
        Frame(scene(dtype=np.float32), Colour(cicp=(icc.BT2020, icc.LINEAR))),
        Frame(scene(dtype=np.float64)),
        Frame(scene(channels=4) // 2, Colour("cmyk")),
        Frame(scene() // 4 + 96, Colour("lab")),
        Frame(scene(channels=1), Colour(icc=icc.build(icc.PRIMARIES[icc.BT709], 1.5, grey=True))),
    ],
    ids=["pq", "p3", "linear", "wide linear", "encoded floats", "cmyk", "lab", "grey profile"],
)
def test_every_encoding_looks_the_same_in_every_format(tmp_path, suffix, frame):
    notes = photo.write(Photo([frame]), tmp_path / f"a{suffix}")
    result = photo.read(tmp_path / f"a{suffix}").frames[0]
    assert (
        distance(photo.to_srgb(result.pixels, result.colour), photo.to_srgb(frame.pixels, frame.colour)) < 2
    )
    converted = (result.colour.model, result.colour.transfer) != (frame.colour.model, frame.colour.transfer)
    assert not converted or any("converted to sRGB" in note for note in notes)


def test_a_lossy_jpeg_xl_keeps_colours_outside_srgb(tmp_path):
    green = np.full((32, 32, 3), (20, 230, 20), np.uint8)
    wide = icc.build((0.3457, 0.3585, 0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001), 1.8)
    for profile in (P3, wide):
        photo.write(Photo([Frame(green, Colour(icc=profile))]), tmp_path / "a.jxl", quality=95)
        assert distance(photo.read_rgb(tmp_path / "a.jxl"), green) < 3


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float16, np.float32])
@pytest.mark.parametrize("channels", [1, 2, 3, 4])
@pytest.mark.parametrize("gamma", [1.0, 1.8, None])
def test_a_lossy_jpeg_xl_comes_back_in_its_own_profile(tmp_path, dtype, channels, gamma):
    wide = (0.3457, 0.3585, 0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001)
    profile = icc.build(wide, gamma, grey=channels < 3)
    values = np.full((32, 32, channels), (0.3, 0.8, 0.2, 0.6)[:channels], np.float32)
    photo.write(
        Photo([Frame(samples.cast(values, dtype), Colour(icc=profile))]), tmp_path / "a.jxl", quality=95
    )
    frame = photo.read(tmp_path / "a.jxl").frames[0]
    assert frame.pixels.dtype == dtype
    assert (frame.colour.transfer == "linear") == (gamma == 1)
    np.testing.assert_allclose(samples.to_float(frame.pixels), values, atol=0.02)


def test_a_pngs_gamma_is_heeded_and_kept_as_it_was(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add(b"gAMA", (100_000).to_bytes(4))
    chunks.add_text("Title", "Dusk")
    Image.new("RGB", (8, 8), (55, 55, 55)).save(tmp_path / "a.png", pnginfo=chunks)
    source = photo.read(tmp_path / "a.png")
    assert photo.to_srgb(source.frames[0].pixels, source.frames[0].colour).max() == 128
    photo.write(source, tmp_path / "b.png")
    with Image.open(tmp_path / "b.png") as image:
        assert image.info == {"gamma": 1.0, "Title": "Dusk"}


def test_cmyk_jpeg_has_no_ink_at_zero(tmp_path):
    Image.new("CMYK", (16, 16), (200, 0, 50, 10)).save(tmp_path / "a.jpg", quality=100)
    photo.write(photo.read(tmp_path / "a.jpg"), tmp_path / "b.tif")
    photo.write(photo.read(tmp_path / "b.tif"), tmp_path / "c.jpg")
    np.testing.assert_allclose(tifffile.imread(tmp_path / "b.tif")[0, 0], (200, 0, 50, 10), atol=1)
    assert distance(shown(tmp_path / "c.jpg"), shown(tmp_path / "a.jpg")) < 1.5
