from functools import cache

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ungrain.models import locate
from ungrain.networks.base import enlarge, to_ycc
from ungrain.networks.layout import enlarge_planes, unpack
from ungrain.networks.model_file import load_model

SIGMA = 0.04


@cache
def best():
    return load_model(locate("best"))[0]


@torch.no_grad()
def change(image, sigma=SIGMA, strengths=(1.0, 1.0)):
    cells = torch.ones(1, 1, image.shape[2] // 8, image.shape[3] // 8)
    levels = sigma * torch.tensor([1, 1, 0.6, 0.6, 0.3, 0.3])[:, None, None] * cells
    return unpack(
        best().retouch(image, levels, torch.tensor(strengths)[:, None, None] * cells), best().unpack
    )


def random(*shape, seed=0):
    return torch.rand(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("degrees", [0, 20, 45, 90, 125])
def test_a_wobbly_edge_is_straightened_whichever_way_it_runs(degrees):
    y, x = torch.meshgrid(*[torch.arange(128.0) - 64] * 2, indexing="ij")
    angle = torch.tensor(degrees).deg2rad()
    across, along = x * angle.cos() + y * angle.sin(), y * angle.cos() - x * angle.sin()
    straight, wobbly = (
        (0.4 + 0.1 * torch.tanh((across + size * torch.sin(along / 3.5)) / 3)).expand(1, 3, -1, -1)
        for size in (0, 0.15)
    )
    wobble = wobbly - straight
    left = wobble + change(wobbly) - change(straight)
    assert left[..., 32:-32, 32:-32].norm() < 0.7 * wobble[..., 32:-32, 32:-32].norm()


@given(st.tuples(*[st.floats(0, 1)] * 3), st.floats(0, 0.1))
def test_a_flat_colour_stays_as_it_is_up_to_its_borders(colour, sigma):
    assert change(torch.tensor(colour)[:, None, None].expand(1, 3, 32, 48), sigma).abs().max() < 1e-4


@given(st.floats(0.01, 30), st.integers(0, 99))
def test_detail_with_no_noise_is_left_alone(contrast, seed):
    assert change(contrast * random(1, 3, 32, 32, seed=seed), sigma=0).abs().max() < 0.1 / 255


@pytest.mark.parametrize(("strengths", "kept"), [((0, 1), [0]), ((1, 0), [1, 2]), ((0, 0), [0, 1, 2])])
def test_a_strength_of_zero_holds_its_channels(strengths, kept):
    moved = to_ycc(change(0.1 * random(1, 3, 32, 32), strengths=strengths)).abs().amax((0, 2, 3))
    assert (moved < 1e-7).nonzero().flatten().tolist() == kept


@pytest.mark.parametrize("size", [(1, 1), (2, 5)])
def test_the_exported_spreading_is_bilinear_up_to_its_borders(size, monkeypatch):
    cells = random(1, 3, *size)
    expected = enlarge(cells, 4)
    monkeypatch.setattr(torch.jit, "is_tracing", lambda: True)
    torch.testing.assert_close(enlarge_planes(cells, 4), expected)
