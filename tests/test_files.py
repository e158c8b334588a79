"""Files to files, through the real network: nothing changes but the noise."""

import os

import numpy as np
import pytest
import tifffile
from photo.judges import SUFFIXES, distance, scene, shown, stored, unit
from PIL import Image

from ungrain import colour, denoise, denoise_file, files, photo
from ungrain.controls import Controls
from ungrain.errors import InputError, PhotoError
from ungrain.photo import LINEAR, Colour, Frame, Photo, icc, samples

NOISE = 0.03
PROPHOTO = icc.build((0.3457, 0.3585, 0.7347, 0.2653, 0.1596, 0.8404, 0.0366, 0.0001), 1.8)
ENCODINGS = {
    "grey": (1, np.uint8, Colour()),
    "16-bit grey": (1, np.uint16, Colour()),
    "16-bit": (3, np.uint16, Colour()),
    "alpha": (4, np.uint8, Colour()),
    "premultiplied": (4, np.uint16, Colour(premultiplied=True)),
    "cmyk": (4, np.uint8, Colour("cmyk")),
    "cmyk and alpha": (5, np.uint16, Colour("cmyk")),
    "lab": (3, np.uint16, Colour("lab")),
    "linear": (3, np.float32, LINEAR),
    "pq": (3, np.uint16, Colour(cicp=(icc.BT2020, icc.PQ))),
    "hlg": (3, np.uint16, Colour(cicp=(icc.BT2020, icc.HLG))),
}


def encoded(name, noise):
    """The scene in one encoding, with noise that is even to the eye."""
    channels, dtype, encoding = ENCODINGS[name]
    values = scene(96, 128, channels, np.float32, noise)
    if channels > (4 if encoding.model == "cmyk" else 3):
        values[..., -1] = scene(96, 128, 1, np.float32)[..., 0]
    if encoding.premultiplied:
        values[..., :-1] *= values[..., -1:]
    if encoding.model == "lab":
        values[..., 1:] = 0.5 + (values[..., 1:] - 0.5) / 3
    if encoding.transfer in ("linear", "pq"):
        values = colour.decode(values)
    return Frame(samples.cast(samples.linear_to_pq(values) if name == "pq" else values, dtype), encoding)


@pytest.fixture
def source(tmp_path):
    Image.fromarray(scene(noise=NOISE)).save(tmp_path / "夜 é.png")
    return tmp_path / "夜 é.png"


def lossless(folder, name):
    return folder / ("a.png" if name in ("pq", "hlg") else "a.tif")


@pytest.mark.parametrize("name", ENCODINGS)
def test_every_encoding_is_denoised_in_its_own_depth_and_model(tmp_path, name):
    noisy, clean = encoded(name, NOISE), encoded(name, 0).pixels
    path = lossless(tmp_path, name)
    photo.write(Photo([noisy]), path)
    result = denoise_file(path)
    frame = photo.read(result.target).frames[0]
    assert (result.left_out, frame.colour, frame.pixels.dtype) == ([], noisy.colour, clean.dtype)
    assert distance(frame.pixels, clean) < 0.6 * distance(noisy.pixels, clean)
    np.testing.assert_allclose(
        unit(frame.pixels).mean((0, 1)), unit(noisy.pixels).mean((0, 1)), atol=1.5 / 255
    )
    np.testing.assert_array_equal(frame.pixels[..., frame.colours :], noisy.pixels[..., frame.colours :])
    np.testing.assert_array_equal(stored(denoise_file(path, strength=0, overwrite=True).target), stored(path))


@pytest.mark.parametrize("name", ENCODINGS)
def test_a_preview_equals_the_export(name, tmp_path):
    frame = encoded(name, NOISE)
    controls, denoiser = Controls(strength=1.2), files.FrameDenoiser(frame)
    written = files.write_denoised(Photo([frame]), lossless(tmp_path, name), controls)
    export = photo.read(written.target).frames[0].pixels
    assert (
        np.abs(unit(denoiser.render(controls, (11, 23, 70, 99))) - unit(export[11:70, 23:99])).max()
        <= 2 / 255
    )
    assert denoiser.noise((11, 23, 70, 99)).shape == (59, 76, 2)


def test_a_file_gives_what_its_array_gives(source):
    result = denoise_file(source, strength=0.7, colour=1.5)
    assert result.target == source.with_name("夜 é-denoised.png")
    np.testing.assert_array_equal(stored(result.target), denoise(stored(source), strength=0.7, colour=1.5))


def test_shadows_of_a_linear_tiff_keep_their_level(tmp_path):
    levels = np.repeat(np.linspace(0, 0.03, 6), 64)[None, :, None]
    noisy = (levels + np.random.default_rng(0).normal(0, 0.002, (64, 384, 3))).astype(np.float32)
    tifffile.imwrite(tmp_path / "a.tif", noisy, photometric="rgb")
    before, after = (
        x.reshape(64, 6, 64, 3)[:, :, 8:-8] for x in (noisy, stored(denoise_file(tmp_path / "a.tif").target))
    )
    np.testing.assert_allclose(after.mean((0, 2, 3)), before.mean((0, 2, 3)), atol=0.001)
    assert after.std((0, 2, 3)).mean() < before.std((0, 2, 3)).mean() / 2


def test_holes_in_a_float_tiff_stay_holes_and_spread_nowhere(tmp_path):
    pixels = scene(dtype=np.float32, noise=0.01)
    pixels[3, 4], pixels[20, 20, 1] = np.nan, np.inf
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb")
    np.testing.assert_array_equal(
        np.isfinite(stored(denoise_file(tmp_path / "a.tif").target)), np.isfinite(pixels)
    )


@pytest.mark.parametrize(
    ("suffix", "profile"),
    [(".jpg", icc.build(icc.PRIMARIES[icc.DISPLAY_P3], None)), (".tif", PROPHOTO)],
    ids=["P3", "ProPhoto"],
)
def test_wide_gamut_colours_are_denoised_not_clipped(tmp_path, suffix, profile):
    green = np.array([30, 220, 30])
    noisy = np.rint(green + np.random.default_rng(0).normal(0, 7, (96, 96, 3))).astype(np.uint8)
    Image.fromarray(noisy).save(
        tmp_path / f"a{suffix}",
        icc_profile=profile,
        **{".jpg": {"quality": 98, "subsampling": 0}}.get(suffix, {}),
    )
    with Image.open(denoise_file(tmp_path / f"a{suffix}").target) as image:
        assert image.info["icc_profile"] == profile
        np.testing.assert_allclose(np.mean(image, (0, 1)), green, atol=1.5)
        assert np.std(image, (0, 1)).max() < 3.5


def test_a_palettes_transparency_is_identical_and_hidden_colour_does_not_bleed(tmp_path):
    results = []
    for hidden in ((255, 0, 255), (0, 255, 0)):
        indices = np.random.default_rng(0).integers(1, 20, (48, 64), np.uint8)
        indices[:, :30] = 0
        image = Image.fromarray(indices)
        image.putpalette([*hidden, *np.repeat(range(101, 120), 3)])
        image.save(tmp_path / "a.png", transparency=0)
        results.append(stored(denoise_file(tmp_path / "a.png", overwrite=True).target))
        np.testing.assert_array_equal(results[-1][..., 3], (indices > 0) * 255)
    np.testing.assert_array_equal(results[0][:, 30:], results[1][:, 30:])


def test_every_page_is_denoised(tmp_path):
    sizes = [(64, 64), (70, 90)]
    photo.write(Photo([Frame(scene(*size, noise=NOISE)) for size in sizes]), tmp_path / "a.tif")
    target = denoise_file(tmp_path / "a.tif").target
    for number, size in enumerate(sizes):
        assert distance(tifffile.imread(target, key=number), scene(*size)) < 0.6 * 255 * NOISE


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_the_suffix_chooses_the_format(source, suffix):
    target = denoise_file(str(source), str(source.parent / "new" / f"b{suffix.upper()}")).target
    assert distance(shown(target.rename(target.with_suffix(suffix))), scene()) < 0.6 * 255 * NOISE


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("shrink", [1, 4])
def test_a_mask_lies_over_the_photo_as_displayed(tmp_path, orientation, shrink):
    photo.write(Photo([Frame(scene(noise=NOISE), orientation=orientation)]), tmp_path / "a.png")
    before = shown(tmp_path / "a.png")
    mask = np.zeros((before.shape[0] // shrink, before.shape[1] // shrink, 3), np.uint8)
    mask[: 24 // shrink, : 20 // shrink] = 255
    Image.fromarray(mask).save(tmp_path / "mask.png")
    changed = (shown(denoise_file(tmp_path / "a.png", mask=tmp_path / "mask.png").target) != before).any(2)
    assert changed[:20, :16].mean() > 0.9
    assert not changed[28:].any()
    assert not changed[:, 24:].any()


@pytest.mark.parametrize(
    ("mask", "cause"),
    [
        (np.ones((64, 48), bool), "same proportions"),
        (np.ones((48, 64, 3)), "HxW"),
        (np.full((24, 32), 255.0), "between 0 and 1"),
    ],
)
def test_a_mask_that_does_not_fit_is_refused(source, mask, cause):
    with pytest.raises(InputError, match=cause):
        denoise_file(source, mask=mask)
    assert list(source.parent.iterdir()) == [source]


@pytest.mark.parametrize("link", [None, os.symlink, os.link])
def test_the_source_is_never_replaced(source, link):
    original, target = source.read_bytes(), source.with_name("link.png") if link else source
    if link:
        link(source, target)
    for one, other in ((source, target), (target, source)):
        with pytest.raises(InputError, match="never replaced"):
            denoise_file(one, other, overwrite=True)
    assert source.read_bytes() == original


def test_an_existing_target_is_replaced_only_on_request(source):
    target = source.with_name("b.png")
    target.write_bytes(b"precious")
    with pytest.raises(InputError, match="exists already"):
        denoise_file(source, target)
    assert target.read_bytes() == b"precious"
    assert stored(denoise_file(source, target, overwrite=True).target).shape == (48, 64, 3)


def test_a_failure_halfway_leaves_the_old_target_and_nothing_else(source, monkeypatch):
    def full_disk(self, controls):
        yield scene()[:10]
        raise OSError(28, "No space left on device")

    target = source.with_name("b.png")
    target.write_bytes(b"precious")
    monkeypatch.setattr(files.FrameDenoiser, "bands", full_disk)
    with pytest.raises(PhotoError, match=r"b\.png: No space"):
        denoise_file(source, target, overwrite=True)
    assert (target.read_bytes(), len(list(source.parent.iterdir()))) == (b"precious", 2)


def test_default_targets(source):
    assert files.default_target("shoot/IMG_1.JPG").as_posix() == "shoot/IMG_1-denoised.JPG"
    assert files.default_target("a.b.NEF").name == "a.b-denoised.dng"
    assert files.default_target(source.rename(source.with_name("scan.001"))).name == "scan.001-denoised.png"
