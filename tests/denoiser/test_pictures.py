"""What the shipped models must do to pictures, and must not."""

from functools import partial
from itertools import pairwise

import cv2
import numpy as np
import pytest
from skimage import data as samples

import ungrain
from ungrain import tiling
from ungrain.camera.processing import blur, compress, resize, sharpen
from ungrain.colour import TO_YCC
from ungrain.denoiser import Denoiser
from ungrain.evaluation.metrics import psnr, to_8_bits
from ungrain.evaluation.pairs import list_pairs
from ungrain.evaluation.scoring import evaluate
from ungrain.models import shipped
from ungrain.photo import read_rgb


@pytest.fixture(params=shipped())
def model(request):
    return request.param


@pytest.fixture
def denoise(model):
    return partial(ungrain.denoise, model=model)


@pytest.fixture(scope="module")
def photo(example):
    return read_rgb(example)[150:550, 400:900]


def with_noise(clean, sigma, dtype=np.uint8):
    noisy = clean + np.random.default_rng(0).normal(0, sigma, clean.shape)
    return np.rint(noisy).clip(0, np.iinfo(dtype).max).astype(dtype)


def rms(a, b=0):
    return np.sqrt(np.mean((a.astype(float) - b) ** 2))


FLOORS = {
    "fast": {"nam": 43.2, "polyu": 38.6, "sidd": 40.2, "renoir": 40.9},
    "best": {"nam": 43.6, "polyu": 38.8, "sidd": 40.5, "renoir": 41.1},
}


@pytest.mark.parametrize("name", FLOORS["fast"])
def test_scores_on_real_pairs(data, model, name):
    floor = FLOORS[model][name]
    assert np.mean([score.psnr for score in evaluate(data / "test" / name, model, ssim=None)]) >= floor


def test_noise_free_photos_are_left_alone(data, model):
    scores = [score.psnr for score in evaluate(data / "test" / "noise-free", model, ssim=None)]
    assert np.mean(scores) >= 47
    assert min(scores) >= 38


EDITS = {
    **{
        f"jpeg {quality}": (partial(compress, quality=quality, sampling="420"), None)
        for quality in (90, 70, 40)
    },
    "halved": (partial(resize, height=256, width=256),) * 2,
    "enlarged": (partial(resize, height=768, width=768),) * 2,
    "sharpened": (partial(sharpen, amount=1, radius=1),) * 2,
}


@pytest.mark.parametrize("edit", EDITS)
def test_edited_photos_gain(data, denoise, edit):
    gains = []
    for pair in list_pairs(data / "test" / "renoir"):
        noisy, clean = (
            to_8_bits(change(read_rgb(path) / np.float32(255))) if change else read_rgb(path)
            for change, path in zip(EDITS[edit], pair[1:], strict=True)
        )
        gains.append(psnr(denoise(noisy), clean) - psnr(noisy, clean))
    assert np.mean(gains) >= 3


def test_specks_in_a_sharp_night_photo_are_not_taken_for_texture(data, denoise, model):
    noisy = read_rgb(data / "look" / "rni" / "stars.webp")
    before, after = (image[..., 1].astype("f") for image in (noisy, denoise(noisy)))
    sky = blur((blur(before, 1) < 70).astype("f"), 3) < 0.01
    grain = [np.median(np.abs(green - blur(green, 1.5))[sky]) for green in (before, after)]
    assert grain[1] < {"fast": 0.47, "best": 0.4}[model] * grain[0]


def test_tiles_leave_no_seams(photo, model, monkeypatch):
    denoiser = Denoiser(photo[:240], model=model)
    whole = denoiser.render().astype(int)
    assert np.abs(denoiser.render(box=(37, 101, 203, 333)) - whole[37:203, 101:333]).max() <= 2
    monkeypatch.setattr(tiling, "SIDE", 96)
    assert np.abs(denoiser.render() - whole).max() <= 2


@pytest.mark.parametrize("size", [(128, 128), (101, 150)])
def test_borders_keep_their_level(denoise, size):
    result = denoise(with_noise(np.full((*size, 3), 128), 10))
    for border in (result[:4], result[-4:], result[:, :4], result[:, -4:]):
        np.testing.assert_allclose(border.mean((0, 1)), 128, atol=1)
        assert border.std() < 3


@pytest.mark.parametrize("frame", [(0, 0, 0, 255), (255, 255, 255, 255), (128, 128, 128, 255), (9, 9, 9, 0)])
def test_a_plain_or_transparent_frame_does_not_hide_the_noise(denoise, photo, frame):
    framed = np.full((len(photo) + 256, photo.shape[1] + 256, 4), frame, np.uint8)
    framed[128:-128, 128:-128] = np.dstack([photo, np.full(photo.shape[:2], 255)])
    alone, inner = denoise(photo)[48:-48, 48:-48], denoise(framed)[176:-176, 176:-176, :3]
    assert rms(inner, alone) < 0.1 * rms(photo[48:-48, 48:-48], alone)


@pytest.mark.parametrize("colour", [(33, 25, 23), (0, 0, 0), (255, 255, 255), *np.eye(3) * 255])
def test_flat_colours_stay_flat(denoise, colour):
    assert np.abs(denoise(np.full((70, 90, 3), colour, np.uint8)) - np.array(colour)).max() <= 1


def test_text_and_a_fine_checker_stay_readable(denoise):
    text = cv2.putText(np.full((64, 256, 3), 255, np.uint8), "Quick brown fox", (4, 40), 0, 0.7, (0, 0, 0))
    assert psnr(denoise(text), text) > 38
    checker = (np.indices((64, 64, 3))[:2].sum(0) % 2 * 255).astype(np.uint8)
    assert np.abs(denoise(checker).astype(int) - checker).max() < 64


@pytest.mark.parametrize("sigma", [4, 10])
def test_a_colour_chart_keeps_its_colours(denoise, sigma):
    colours = np.random.default_rng(1).integers(30, 226, (4, 6, 3))
    result = denoise(with_noise(colours.repeat(64, 0).repeat(64, 1), sigma)).reshape(4, 64, 6, 64, 3)
    np.testing.assert_allclose(result.mean((1, 3)), colours, atol=1)


@pytest.mark.parametrize("sigma", [0.002, 0.005])
@pytest.mark.parametrize("linear", [False, True])
def test_deep_shadows_keep_their_level(denoise, linear, sigma):
    wedge = np.broadcast_to(np.linspace(0, 0.03, 7).repeat(64)[:, None], (128, 448, 3))
    noisy = with_noise(wedge * 65535, sigma * 65535, np.uint16)
    before, after = (
        image.reshape(128, 7, 64, 3)[:, :, 8:-8] / 65535 for image in (noisy, denoise(noisy, linear=linear))
    )
    # Black itself is clipped, so its true level lies between zero and the noisy mean.
    np.testing.assert_allclose(after.mean((0, 2, 3))[1:], before.mean((0, 2, 3))[1:], atol=1e-3)
    assert after[:, 0].mean() <= before[:, 0].mean() + 1e-3
    assert (after.std((0, 2, 3)) < before.std((0, 2, 3)) / 2).all()


def test_colours_out_of_gamut_are_cleaned(denoise):
    """In linear floats, red crosses zero all over this picture."""
    texture = blur(samples.grass()[:96, :96] / np.float32(255), 1.5)[..., None]
    clean = texture * np.float32([1, 0.5, 0.5]) + np.float32([-0.46, 0.2, 0.25])
    noisy = clean + np.random.default_rng(0).normal(0, 0.02, clean.shape)
    assert 0.3 < (clean[..., 0] < 0).mean() < 0.7
    assert rms(denoise(noisy, linear=True), clean) < 0.7 * 0.02


def test_a_clean_photo_out_of_gamut_keeps_its_colours(data, denoise):
    light = read_rgb(data / "formats" / "tiff" / "rgb32f_color.tiff")
    assert (light < 0).any(2).mean() > 0.3
    assert np.abs((denoise(light, linear=True) - light).mean((0, 1))).max() < 1 / 255


def test_each_strength_removes_more(photo, denoise):
    results = [denoise(photo, strength=strength) for strength in (0, 0.25, 0.5, 1, 1.5, 2)]
    removed = [rms(result, photo) for result in results]
    assert removed[0] == 0
    assert all(more >= 1.05 * less for less, more in pairwise(removed))
    assert rms(np.diff(results[5].astype(float), axis=1)) < rms(np.diff(results[3].astype(float), axis=1))


def test_luminance_and_colour_are_set_apart(denoise):
    image = with_noise(np.full((96, 96, 3), 128), 10) / 255
    before = (image @ TO_YCC.T).std((0, 1))
    for options, kept in (({"luminance": 0}, [True, False, False]), ({"colour": 0}, [False, True, True])):
        left = (denoise(image, **options) @ TO_YCC.T).std((0, 1)) / before
        np.testing.assert_allclose(left[kept], 1, atol=0.01)
        assert (left[np.logical_not(kept)] < 0.35).all()


@pytest.mark.parametrize("sigma", [3, 8, 20])
def test_the_noise_map_is_a_standard_deviation(model, sigma):
    noise = ungrain.estimate_noise(with_noise(np.full((100, 120, 3), 128), sigma), model=model)
    assert (noise.shape, noise.dtype) == ((100, 120, 2), np.float32)
    np.testing.assert_allclose(noise.mean((0, 1)) * 255, sigma * np.array([0.669, 0.640]), rtol=0.2)


@pytest.mark.parametrize("name", ["chelsea", "grass"])
def test_clean_fur_and_grass_are_nearly_unchanged(denoise, name):
    clean = getattr(samples, name)()
    assert rms(denoise(clean), clean) < 3.2  # 38 dB


def test_a_sky_does_not_turn_to_bands(denoise):
    ramp = np.broadcast_to(np.linspace(120, 128, 512)[:, None], (128, 512, 3))
    profile = denoise(with_noise(ramp, 4)).mean((0, 2))
    assert np.abs(profile - ramp[0, :, 0]).max() < 0.75
    assert np.abs(np.diff(profile)).max() < 0.5


def test_hot_pixels_go_and_stars_stay(denoise):
    sky, grid = np.zeros((192, 192, 3), np.float32), np.s_[16::32, 16::32]
    sky[grid] = 1
    sky = blur(sky, 3 / 2.355)
    sky *= 150 / sky.max()
    noisy = with_noise(sky + 15, 4)
    for index, (y, x) in enumerate(np.ndindex(5, 5)):
        noisy[32 + 32 * y, 32 + 32 * x, index % 3] = 255
    result = denoise(noisy) - 15.0
    stars = blur(sky, 1).max(2) > 2
    assert result[stars].sum() >= 0.9 * sky[stars].sum()
    assert np.abs(result[~stars]).max() < 30


@pytest.mark.parametrize("fault", ["rows", "blotches"])
def test_bands_and_blotches_are_reduced(denoise, fault):
    rng = np.random.default_rng(2)
    if fault == "rows":
        pattern = np.broadcast_to(rng.normal(0, 2, (192, 1, 1)), (192, 192, 3))
    else:
        pattern = resize(rng.normal(0, 3, (24, 24, 3)), 192, 192)
    error = denoise(with_noise(100 + pattern, 6)) - 100.0
    assert (error * pattern).sum() < 0.8 * (pattern**2).sum()


def test_a_flat_area_keeps_few_wide_blotches(denoise):
    noisy = with_noise(np.full((384, 384, 3), 128), 20) / np.float32(255)
    before, after = (
        (image @ TO_YCC.T).reshape(12, 32, 12, 32, 3).mean((1, 3)).std((0, 1))
        for image in (noisy, denoise(noisy))
    )
    assert (after / before < (0.55, 0.3, 0.3)).all()


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
@pytest.mark.parametrize("channels", [1, 3])
def test_grey_stays_grey_and_gains(denoise, dtype, channels):
    scale = np.iinfo(dtype).max / 255
    clean = blur(samples.camera()[64:320, 128:384].astype(float), 1)[..., None] * scale
    noisy = with_noise(clean, 10 * scale, dtype).repeat(channels, 2)
    result = denoise(noisy)
    assert (result == result[..., :1]).all()
    assert rms(result, clean) < rms(noisy, clean) / 2
