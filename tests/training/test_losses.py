import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ungrain.networks import Output
from ungrain.networks.base import to_ycc
from ungrain.networks.eight_bit import signed
from ungrain.training.batches import Batch
from ungrain.training.losses import (
    Objective,
    asymmetric,
    faint,
    measure_noise,
    squared_error,
    target_at_strength,
    total_variation,
)
from ungrain.training.recipe import load_recipe


def batch(count=2, strength=(1.0, 1.0), synthetic=True):
    clean = torch.full((count, 3, 32, 32), 0.5)
    noisy = clean + 0.05 * torch.randn(1, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    gains = torch.tensor(strength).view(1, 2, 1, 1).expand(count, 2, 4, 4)
    return Batch(
        noisy, clean, torch.full_like(clean, 0.1 * synthetic), torch.full((count,), synthetic), gains
    )


def terms(batch, recipe="cbdnet"):
    output = Output(torch.zeros_like(batch.noisy), torch.full_like(batch.noisy, 0.05), None, None)
    return {name: term.item() for name, term in Objective(load_recipe(recipe))(output, batch).items()}


def test_under_estimating_costs_more():
    truth = torch.tensor(0.10)
    assert asymmetric(torch.tensor(0.05), truth, 0.3) == pytest.approx(0.00175, rel=1e-4)
    assert asymmetric(torch.tensor(0.15), truth, 0.3) == pytest.approx(0.00075, rel=1e-4)


def test_total_variation_of_a_ramp():
    y, x = torch.meshgrid(torch.arange(4.0), torch.arange(6.0), indexing="ij")
    assert total_variation((2 * x + 3 * y)[None, None]) == 13


def test_drift_weighs_shifts_and_grids_but_hardly_noise():
    shift = torch.full((1, 3, 64, 64), 0.1)
    grid = shift * torch.tensor([1.0, -1.0]).repeat(32)
    noise = 0.1 * torch.randn(shift.shape, generator=torch.Generator().manual_seed(0))
    errors = squared_error(torch.cat([shift, grid, noise]), 5)
    assert errors.tolist() == pytest.approx([0.06, 0.06, 0.01], rel=0.06)


def test_the_papers_terms_do_not_depend_on_the_batch_size():
    assert terms(batch(1)) == pytest.approx(terms(batch(5)), rel=1e-4)
    assert terms(batch()) == pytest.approx(
        {"reconstruction": 0.0025, "asymmetric": 0.000875, "tv": 0}, rel=0.05
    )


def test_a_real_batch_drops_the_asymmetric_term():
    assert terms(batch(synthetic=False))["asymmetric"] == 0


def test_measured_white_noise_halves_at_each_scale():
    noise = 0.1 * torch.randn(1, 1, 256, 256, generator=torch.Generator().manual_seed(0)).expand(1, 3, -1, -1)
    np.testing.assert_allclose(measure_noise(noise).mean((0, 2, 3)), [0.1, 0, 0.05, 0, 0.025, 0], atol=1e-3)


@given(st.floats(0, 1), st.floats(0, 1))
def test_the_target_keeps_what_each_strength_leaves(luma, chroma):
    sample = batch(strength=(luma, chroma))
    noise = sample.noisy - sample.clean
    left = to_ycc(target_at_strength(sample, measure_noise(noise)[:, :2]) - sample.clean)
    expected = to_ycc(noise) * (1 - torch.tensor([luma, chroma, chroma])).view(3, 1, 1)
    torch.testing.assert_close(left, expected, atol=1e-5, rtol=0)


@given(st.floats(0, 0.05), st.floats(0, 0.05))
def test_faint_detail_stays_within_its_limits(luma, chroma):
    limits = torch.tensor([luma, chroma]).view(1, 2, 1, 1).expand(1, 2, 4, 4)
    found = to_ycc(faint(batch(1).noisy, 1, limits)).abs().amax((0, 2, 3))
    np.testing.assert_allclose(found, [luma, chroma, chroma], rtol=0.1, atol=1e-6)
    assert (found <= torch.tensor([luma, chroma, chroma]) + 1e-6).all()
    assert faint(batch(1).clean, 4, limits).abs().max() < 1e-6


def test_the_perceptual_loss_runs_on_the_real_vgg_weights():
    from ungrain.errors import ModelError
    from ungrain.training.perceptual import Perceptual

    try:
        perceptual = Perceptual()
    except ModelError as error:
        pytest.skip(f"needs the VGG-16 weights: {error}")
    sample = batch(1)
    assert perceptual.features(sample.clean).shape == (1, 256, 8, 8)
    assert perceptual(sample.clean, sample.clean) == 0
    result = sample.noisy.clone().requires_grad_()
    perceptual(result, sample.clean).backward()
    assert perceptual(result - 0.01 * result.grad / result.grad.std(), sample.clean) < perceptual(
        result, sample.clean
    )
    assert terms(sample, "cbdnet-perceptual")["perceptual"] > 0


def test_compiled_rounding_gives_the_same_values_and_gradients():
    def values_and_gradients(rounding):
        values = torch.linspace(-9, 9, 101).requires_grad_()
        rounded = rounding(values)
        return rounded.detach(), torch.autograd.grad(rounded.square().sum(), values)[0]

    compiled = torch.compile(signed, backend="aot_eager")
    torch.testing.assert_close(values_and_gradients(compiled), values_and_gradients(signed))
