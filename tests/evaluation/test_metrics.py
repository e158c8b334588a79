from statistics import fmean

import numpy as np
import pytest
from evaluation.pictures import scene, shot
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from ungrain.errors import InputError
from ungrain.evaluation.metrics import IDENTICAL, psnr, ssim, to_8_bits
from ungrain.evaluation.sets import open_set


def pairs(smallest):
    def make(seed, height, width, sigma):
        clean = scene(seed, (height, width))
        return shot(clean, sigma), shot(clean, 0)

    side = st.integers(smallest, 150)
    return st.builds(make, st.integers(0, 99), side, side, st.floats(0.01, 0.5))


@given(pairs(11))
def test_scores_agree_with_scikit_image(pair):
    expected = structural_similarity(
        *pair, channel_axis=2, gaussian_weights=True, use_sample_covariance=False
    )
    assert ssim(*pair) == pytest.approx(expected, abs=1e-5)
    assert psnr(*pair) == pytest.approx(peak_signal_noise_ratio(*pair))


@given(pairs(1))
def test_matlab_variant_is_a_3d_window_with_repeated_edges(pair):
    x, y = (side.astype(float) for side in pair)
    mx, my, xx, yy, xy = (
        ndimage.gaussian_filter(v, 1.5, mode="nearest", radius=5) for v in (x, y, x * x, y * y, x * y)
    )
    top = (2 * mx * my + 2.55**2) * (2 * (xy - mx * my) + 7.65**2)
    bottom = (mx**2 + my**2 + 2.55**2) * (xx + yy - mx**2 - my**2 + 7.65**2)
    assert ssim(*pair, "matlab") == pytest.approx((top / bottom).mean(), abs=1e-4)


@given(pairs(1), st.sampled_from(["channel", "matlab"]))
def test_identical_images_score_highest_and_order_does_not_matter(pair, variant):
    noisy, clean = pair
    assert psnr(noisy, noisy) == IDENTICAL
    assert ssim(noisy, noisy, variant) == pytest.approx(1, abs=1e-5)
    assert ssim(noisy, clean, variant) == pytest.approx(ssim(clean, noisy, variant), abs=1e-6)


def test_black_against_white_does_not_overflow():
    black = np.zeros((300, 300, 3), np.uint8)
    assert psnr(black, black + 255) == 0


def test_other_depths_are_rounded_and_clipped():
    assert to_8_bits(np.array([0, 128, 129, 65535], np.uint16)).tolist() == [0, 0, 1, 255]
    assert to_8_bits(np.array([-0.2, 0.499, 1.7])).tolist() == [0, 127, 255]


def test_floats_are_not_mistaken_for_codes():
    with pytest.raises(InputError, match="uint8"):
        psnr(scene(), scene())


def test_noisy_nam_reads_as_published(data):
    images = [read() for read in open_set(data / "test" / "nam").images.values()]
    assert round(fmean(psnr(*pair) for pair in images), 2) == 37.06
    assert round(fmean(ssim(*pair) for pair in images), 3) == 0.916
    assert round(fmean(ssim(*pair, "matlab") for pair in images), 3) == 0.976
