from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ungrain.camera import NOISE_MODELS, Camera, bayer, draw_camera, read_curves, shoot
from ungrain.camera.processing import NoiseReduction
from ungrain.camera.response import SRGB, UNCLIPPED, parametric
from ungrain.colour import TO_YCC
from ungrain.errors import InputError

seeds = st.integers(0, 2**32)


def flat(level, side=256):
    return np.full((side, side, 3), level, np.float32)


def noise_of(level, camera):
    return shoot(flat(level), camera, np.random.default_rng(0)).noisy - level


def test_the_papers_noise_has_the_papers_moments():
    shot = shoot(flat(0.25), Camera(sigma_s=0.08, sigma_c=0.03), np.random.default_rng(0))
    noise = shot.noisy - 0.25
    assert noise.mean() == pytest.approx(0, abs=5e-4)
    assert noise.std() == pytest.approx(0.050, abs=5e-4)
    assert np.mean(noise**4) / noise.var() ** 2 == pytest.approx(3, abs=0.05)
    np.testing.assert_allclose(shot.sigma, 0.05, rtol=1e-5)


@pytest.mark.parametrize("level", [0.0, 0.1, 0.9])
def test_variance_grows_linearly_with_light_in_each_channel(level):
    sigma_s, sigma_c = np.array([0.02, 0.08, 0.16]), np.array([0.06, 0.01, 0.03])
    variance = noise_of(level, Camera(sigma_s, sigma_c)).var((0, 1))
    np.testing.assert_allclose(variance, level * sigma_s**2 + sigma_c**2, rtol=0.03)


@pytest.mark.parametrize("pattern", bayer.PATTERNS)
def test_noise_is_added_to_the_mosaic_in_irradiance(pattern):
    shot = shoot(SRGB(flat(0.25)), Camera(0.08, 0.03, SRGB, pattern), np.random.default_rng(0))
    measured = bayer.mosaic(SRGB.invert(shot.noisy), pattern)
    assert measured.mean() == pytest.approx(0.25, abs=1e-3)
    assert measured.std() == pytest.approx(0.05, rel=0.02)
    green = shot.noisy[..., 1]
    assert np.corrcoef(green[:, 1:].ravel(), green[:, :-1].ravel())[0, 1] > 0.15
    np.testing.assert_allclose(shot.sigma, 0.05, rtol=1e-3)


@pytest.mark.parametrize("pattern", bayer.PATTERNS)
def test_the_mosaic_follows_its_name(pattern):
    cell = bayer.mosaic(np.broadcast_to([0, 1, 2], (2, 2, 3)), pattern)
    assert "".join("RGB"[value] for value in cell.ravel()) == pattern


@pytest.mark.parametrize("demosaic", bayer.DEMOSAICERS.values())
@pytest.mark.parametrize("pattern", bayer.PATTERNS)
def test_demosaicing_restores_colour_ramps(pattern, demosaic):
    y, x = np.mgrid[:21, :30] / 50
    image = np.dstack([x, 0.2 + y, 1 - x + 0.3 * y]).astype(np.float32)
    restored = demosaic(bayer.mosaic(image, pattern), pattern)
    np.testing.assert_allclose(restored[3:-3, 3:-3], image[3:-3, 3:-3], atol=1e-5)


def test_malvar_has_the_published_gains():
    raw = np.zeros((12, 12), np.float32)
    raw[6, 6] = 1  # a red site
    np.testing.assert_allclose(bayer.malvar(raw, "RGGB")[6, 6], [1, 1 / 2, 3 / 4])
    np.testing.assert_allclose(bayer.malvar(raw, "GRBG")[6, 6], [5 / 8, 1, 5 / 8])


def test_the_papers_cameras_cover_its_ranges():
    rng = np.random.default_rng(0)
    cameras = [draw_camera(NOISE_MODELS["hg+isp+jpeg"], rng) for _ in range(600)]
    for values, top in (([c.sigma_s for c in cameras], 0.16), ([c.sigma_c for c in cameras], 0.06)):
        np.testing.assert_allclose(np.percentile(values, [0, 50, 100]), [0, top / 2, top], atol=top * 0.04)
    assert {camera.pattern for camera in cameras} == set(bayer.PATTERNS)
    assert {camera.jpegs[0][0] for camera in cameras} == set(range(60, 101))


@given(seeds, st.sampled_from(list(NOISE_MODELS)), st.integers(1, 40), st.integers(1, 40))
def test_every_model_is_seeded_and_keeps_the_shape(seed, model, height, width):
    clean = np.random.default_rng(seed).random((height, width, 3))

    def make():
        rng = np.random.default_rng(seed)
        return shoot(clean, draw_camera(NOISE_MODELS[model], rng), rng)

    for first, second in zip(make(), make(), strict=True):
        assert (first.shape, first.dtype) == (clean.shape, np.float32)
        assert np.isfinite(first).all()
        np.testing.assert_array_equal(first, second)


@given(seeds)
def test_parametric_curves_rise_and_invert(seed):
    curve, levels = parametric(np.random.default_rng(seed)), np.linspace(0, 1, 50)
    assert (np.diff(curve(levels)) > 0).all()
    np.testing.assert_allclose(curve(curve.invert(levels)), levels, atol=1e-5)


def test_noise_reduction_leaves_less_and_coarser_colour_noise():
    plain = Camera(0.04, 0.005, SRGB, "RGGB")
    reduced = replace(plain, reduction=NoiseReduction((0.2, 0.4, 0.2), (0.7, 2), 1, 3))
    before, after = ((noise_of(0.5, camera) @ TO_YCC.T)[..., 1] for camera in (plain, reduced))
    assert after.std() < before.std() / 2
    assert np.corrcoef(after[2:].ravel(), after[:-2].ravel())[0, 1] > 0.8


@pytest.mark.parametrize(("level", "share"), [(0.0, 0.5), (0.3, 1), (1.0, 1)])
def test_the_clean_side_can_take_the_tone_that_noise_gives(level, share):
    shot = shoot(flat(level), Camera(0.1, 0.03, SRGB, keep_tone=True), np.random.default_rng(0))
    assert abs(shot.noisy.mean() - level) > 0.005
    assert shot.clean.mean() - level == pytest.approx(share * (shot.noisy.mean() - level), rel=0.25)


def test_the_colour_matrix_carries_the_noise_of_a_bright_channel_into_a_dark_one():
    matrix = np.array([[1.5, -0.5, 0], [0, 1, 0], [0, -0.5, 1.5]])
    noise = noise_of(np.float32([0, 0.9, 0]), Camera(0.05, matrix=matrix))
    # The sensor sees 0.3, 0.9 and 0.3.
    np.testing.assert_allclose(noise.std((0, 1)), 0.05 * np.sqrt(matrix**2 @ [0.3, 0.9, 0.3]), rtol=0.02)


def test_a_panorama_can_take_the_tone_too():
    shot = shoot(
        np.full((2, 40_000, 3), 0.3), Camera(0.1, 0.03, SRGB, keep_tone=True), np.random.default_rng(0)
    )
    assert shot.clean.mean() == pytest.approx(shot.noisy.mean(), abs=0.003)


def test_jitter_moves_edges_and_leaves_flat_areas():
    ramp = flat(0.2)
    ramp[:, 128:] += np.linspace(0, 0.5, 128, dtype=np.float32)[:, None]
    reduction = NoiseReduction((0, 0, 0), (0, 0), 0, 0, jitter=(0.25, 1))
    change = reduction(np.zeros_like(ramp), ramp, np.random.default_rng(0))
    assert not change[:, :120].any()
    assert change[:, 136:-8].std() == pytest.approx(0.25 * 0.5 / 127, rel=0.1)


def test_the_clean_side_can_lose_the_colour_resolution_of_a_save():
    stripes = flat(0.5, 32) + np.float32([[0.2, -0.1, 0], [-0.2, 0.1, 0]] * 16)
    camera = Camera(jpegs=[(95, "420")], keep_sampling=True)
    noisy, clean, _ = shoot(stripes, camera, np.random.default_rng(0))
    assert np.abs(noisy - stripes).max() > 0.15
    assert np.abs(noisy - clean).max() < 0.02


def test_unclipped_noise_keeps_black_at_black():
    assert noise_of(0.0, Camera(0, 0.01, UNCLIPPED)).mean() == pytest.approx(0, abs=1e-3)
    assert noise_of(0.0, Camera(0, 0.01, SRGB)).mean() > 0.02


def test_reads_the_201_dorf_curves(data):
    curves = read_curves(data / "dorf" / "201_CRF_data.mat")
    assert len(curves) == 201
    levels = np.linspace(0.05, 0.95, 19)
    for curve in curves:
        np.testing.assert_allclose(curve(curve.invert(levels)), levels, atol=2e-3)
    assert draw_camera(NOISE_MODELS["hg+isp"], np.random.default_rng(0), curves).response in curves


def test_a_wrong_curve_file_is_named(tmp_path):
    (tmp_path / "curves.mat").write_text("not curves")
    with pytest.raises(InputError, match=r"curves\.mat"):
        read_curves(tmp_path / "curves.mat")


@pytest.mark.parametrize("count", [0.5, 4, 100])
def test_whole_photons_keep_the_mean_and_variance_and_are_lopsided_when_few(count):
    level = count * 0.05**2
    camera = Camera(0.05, 0, pattern="RGGB", demosaic_scene=False, photons=True)
    noise = bayer.mosaic(noise_of(level, camera), "RGGB") / (0.05 * level**0.5)
    assert noise.mean() == pytest.approx(0, abs=0.02)
    assert noise.var() == pytest.approx(1, abs=0.03)
    assert np.mean(noise**3) == pytest.approx(count**-0.5, abs=0.08)


def test_a_black_level_that_is_too_high_takes_photons_from_every_site():
    camera = Camera(0.05, 0, pattern="RGGB", demosaic_scene=False, photons=True, lost=0.5)
    assert noise_of(0.01, camera).mean() == pytest.approx(-0.5 * 0.05**2, rel=0.05)
