"""Pixels, depth, alpha, orientation and frames, through every format."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from photo.judges import SUFFIXES, distance, scene, shown, stored
from PIL import Image, ImageOps, ImageSequence

from ungrain import photo
from ungrain.photo import Frame, Photo

shapes = st.tuples(st.integers(1, 20), st.integers(1, 20), st.integers(1, 4))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("round")


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jxl"])
@given(pixels=arrays(st.sampled_from([np.uint8, np.uint16]), shapes))
def test_lossless_formats_return_the_same_pixels(folder, suffix, pixels):
    path = folder / f"a{suffix}"
    assert photo.write(Photo([Frame(pixels)]), path) == []
    np.testing.assert_array_equal(photo.read(path).frames[0].pixels, pixels, strict=True)
    np.testing.assert_array_equal(stored(path).reshape(pixels.shape), pixels)


@pytest.mark.parametrize("suffix", [".tif", ".jxl"])
@pytest.mark.parametrize("dtype", [np.float16, np.float32])
def test_floats_keep_their_type_and_their_highlights(tmp_path, suffix, dtype):
    pixels = scene(dtype=dtype) * dtype(8) - dtype(2)
    photo.write(Photo([Frame(pixels, photo.LINEAR)]), tmp_path / f"a{suffix}")
    frame = photo.read(tmp_path / f"a{suffix}").frames[0]
    np.testing.assert_array_equal(frame.pixels, pixels, strict=True)
    assert frame.colour.transfer == "linear"


@settings(max_examples=25)
@given(
    arrays(
        np.float32,
        st.tuples(*[st.integers(1, 20)] * 2, st.integers(1, 4)),
        elements=st.floats(-8, 8, width=32),
    )
)
def test_jpeg_xl_holds_floats_of_either_sign(tmp_path_factory, pixels):
    path = tmp_path_factory.mktemp("signs") / "a.jxl"
    photo.write(Photo([Frame(pixels, photo.LINEAR)]), path)
    np.testing.assert_array_equal(photo.read(path).frames[0].pixels, pixels, strict=True)


@pytest.mark.parametrize("suffix", [".webp", ".avif", ".heic", ".jxl"])
@pytest.mark.parametrize("channels", [3, 4])
def test_quality_100_is_lossless_and_stays_so(tmp_path, suffix, channels):
    pixels = scene(37, 53, channels, noise=0.05)
    photo.write(Photo([Frame(pixels)], lossy=True), tmp_path / f"a{suffix}", quality=100)
    photo.write(photo.read(tmp_path / f"a{suffix}"), tmp_path / f"b{suffix}")
    np.testing.assert_array_equal(stored(tmp_path / f"b{suffix}"), pixels)


@pytest.mark.parametrize("suffix", [".jpg", ".webp", ".avif", ".heic", ".jxl"])
def test_default_quality_shows_no_loss_and_a_lower_one_is_smaller(tmp_path, suffix):
    source = Photo([Frame(scene(128, 128, noise=0.003))], lossy=True)
    usual, small = tmp_path / f"a{suffix}", tmp_path / f"b{suffix}"
    photo.write(source, usual)
    photo.write(source, small, quality=30)
    assert distance(shown(usual), source.frames[0].pixels) < 1.5
    assert small.stat().st_size < usual.stat().st_size


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 500), (37, 53)])
def test_tiny_and_odd_sizes(tmp_path, suffix, shape):
    pixels = np.full((*shape, 3), (200, 120, 40), np.uint8)
    photo.write(Photo([Frame(pixels)], lossy=True), tmp_path / f"a{suffix}")
    assert distance(photo.read_rgb(tmp_path / f"a{suffix}"), pixels) < 2


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".avif", ".heic", ".jxl"])
@pytest.mark.parametrize("channels", [2, 4])
def test_alpha_is_identical_in_lossy_formats_too(tmp_path, suffix, channels):
    pixels = scene(channels=channels)
    pixels[..., -1] = np.random.default_rng(0).integers(0, 256, pixels.shape[:2])
    photo.write(Photo([Frame(pixels)], lossy=True), tmp_path / f"a{suffix}")
    np.testing.assert_array_equal(stored(tmp_path / f"a{suffix}")[..., -1], pixels[..., -1])
    np.testing.assert_array_equal(
        photo.read(tmp_path / f"a{suffix}").frames[0].pixels[..., -1], pixels[..., -1]
    )


def test_jpeg_puts_white_behind_transparency_and_says_so(tmp_path):
    pixels = np.zeros((16, 16, 4), np.uint8)
    (note,) = photo.write(Photo([Frame(pixels)]), tmp_path / "a.jpg")
    assert "Transparency" in note
    assert shown(tmp_path / "a.jpg").min() == 255


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".avif", ".heic", ".jxl"])
def test_grey_stays_one_channel(tmp_path, suffix):
    pixels = scene(channels=1)
    photo.write(Photo([Frame(pixels)], lossy=True), tmp_path / f"a{suffix}")
    assert distance(photo.read(tmp_path / f"a{suffix}").frames[0].pixels, pixels) < 1
    assert distance(stored(tmp_path / f"a{suffix}"), pixels) < 1


@pytest.mark.parametrize("suffix", [".avif", ".heic", ".jxl"])
@pytest.mark.parametrize("depth", [10, 12])
@pytest.mark.parametrize("channels", [1, 3])
def test_odd_depths_are_kept(tmp_path, suffix, depth, channels):
    pixels = scene(channels=channels, dtype=np.uint16)
    photo.write(Photo([Frame(pixels)]), tmp_path / f"a{suffix}", depth=depth, quality=100)
    first = photo.read(tmp_path / f"a{suffix}")
    assert photo.write(first, tmp_path / f"b{suffix}", quality=100) == []
    frame = photo.read(tmp_path / f"b{suffix}").frames[0]
    assert frame.depth == depth
    assert np.abs(frame.pixels.astype(int) - pixels).max() <= 2 ** (15 - depth) + 1
    np.testing.assert_array_equal(frame.pixels, first.frames[0].pixels)


def test_a_loss_of_depth_is_reported_unless_asked_for(tmp_path):
    source = Photo([Frame(scene(dtype=np.uint16))])
    assert photo.write(source, tmp_path / "a.jpg") == ["16 bits a channel became 8 bits, the most in JPEG."]
    assert photo.write(source, tmp_path / "a.png", depth=8) == []
    np.testing.assert_array_equal(stored(tmp_path / "a.png"), np.rint(source.frames[0].pixels / 257))


@pytest.mark.parametrize("suffix", SUFFIXES)
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_into_every_format_and_back(tmp_path, suffix, orientation):
    source, target, back = tmp_path / "a.jpg", tmp_path / f"b{suffix}", tmp_path / "c.jpg"
    tags = Image.Exif()
    tags[274] = orientation
    Image.fromarray(scene()).save(source, exif=tags, quality=98)
    photo.write(photo.read(source), target)
    photo.write(photo.read(target), back)
    assert distance(shown(target), shown(source)) < 2
    assert distance(shown(back), shown(source)) < 2


def test_webp_from_another_format_is_upright_because_browsers_disregard_its_tag(tmp_path):
    photo.write(Photo([Frame(scene(), orientation=6)]), tmp_path / "a.webp")
    np.testing.assert_array_equal(stored(tmp_path / "a.webp"), np.rot90(scene(), -1))


@given(st.integers(1, 8), st.lists(st.integers(0, 6), min_size=4, max_size=4))
def test_boxes_and_arrays_turn_as_pillow_turns_them(orientation, corners):
    pixels = np.arange(7 * 9, dtype=np.uint8).reshape(7, 9)
    image = Image.fromarray(pixels)
    image.getexif()[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(image))
    np.testing.assert_array_equal(photo.to_displayed(pixels, orientation), upright)
    np.testing.assert_array_equal(photo.to_stored(upright, orientation), pixels)
    assert photo.displayed_size(pixels.shape, orientation) == upright.shape
    (top, bottom), (left, right) = sorted(corners[:2]), sorted(corners[2:])
    box = photo.stored_box((top, left, bottom, right), pixels.shape, orientation)
    part = pixels[box[0] : box[2], box[1] : box[3]]
    np.testing.assert_array_equal(photo.to_displayed(part, orientation), upright[top:bottom, left:right])
    assert photo.displayed_box(box, pixels.shape, orientation) == (top, left, bottom, right)


@pytest.mark.parametrize("origin", [".png", ".webp"])
@pytest.mark.parametrize("suffix", [".png", ".webp", ".jxl"])
def test_animations_keep_frames_timing_and_loops(tmp_path, origin, suffix):
    pictures = [scene(channels=4) for _ in range(3)]
    pictures[1][5:15, 10:30] = 255
    pictures[2][30:, :8] = (9, 9, 9, 255)
    first, *rest = map(Image.fromarray, pictures)
    first.save(
        tmp_path / f"a{origin}",
        save_all=True,
        append_images=rest,
        duration=[40, 70, 100],
        loop=3,
        lossless=True,
    )
    assert photo.write(photo.read(tmp_path / f"a{origin}"), tmp_path / f"b{suffix}") == []
    result = photo.read(tmp_path / f"b{suffix}")
    assert ([frame.duration for frame in result.frames], result.loops) == ([40, 70, 100], 3)
    np.testing.assert_array_equal([frame.pixels for frame in result.frames], pictures)
    if suffix != ".jxl":
        with Image.open(tmp_path / f"b{suffix}") as image:
            np.testing.assert_array_equal(
                [np.asarray(frame) for frame in ImageSequence.Iterator(image)], pictures
            )


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_pages_are_kept_or_their_loss_is_reported(tmp_path, suffix):
    pages = [scene(64, 64), scene(70, 80)]
    notes = photo.write(Photo([Frame(page) for page in pages]), tmp_path / f"a{suffix}")
    frames = photo.read(tmp_path / f"a{suffix}").frames
    if suffix in (".tif", ".avif", ".heic"):
        assert notes == []
        assert max(distance(frame.pixels, page) for frame, page in zip(frames, pages, strict=True)) < 1.5
    else:
        assert len(frames) == 1
        assert "first of 2" in notes[0]


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_format_is_found_by_content(tmp_path, suffix):
    photo.write(Photo([Frame(scene())]), tmp_path / f"a{suffix}")
    for name in ("wrong.JPG", "none"):
        (tmp_path / name).write_bytes((tmp_path / f"a{suffix}").read_bytes())
        assert distance(photo.read_rgb(tmp_path / name), scene()) < 1.5
    assert photo.output_suffix(tmp_path / "none") == suffix


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_strips_of_any_height_make_the_same_file(tmp_path, monkeypatch, suffix):
    pixels = scene(150, 70, noise=0.02)
    photo.write(Photo([Frame(pixels)]), tmp_path / f"a{suffix}")
    monkeypatch.setattr("ungrain.strips._STRIP_PIXELS", 700)
    blank = Photo([Frame(np.zeros_like(pixels))])
    photo.write(blank, tmp_path / f"b{suffix}", strips=lambda _: np.split(pixels, [1, 7, 100]))
    np.testing.assert_array_equal(stored(tmp_path / f"b{suffix}"), stored(tmp_path / f"a{suffix}"))
