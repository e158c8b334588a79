import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from ungrain.networks import SwiftConfig, build
from ungrain.networks.blotches import Blotches

SIGMA = 0.01


def evened(colour, sigma=SIGMA):
    return colour + Blotches()(colour, torch.full_like(colour, sigma))


def mottled(height, width, size, seed=0):
    return size * torch.randn(1, 3, height, width, generator=torch.Generator().manual_seed(seed))


def test_faint_blotches_go_from_colour_more_than_from_brightness():
    blotches = mottled(6, 6, 0.1 * SIGMA).repeat_interleave(4, 2).repeat_interleave(4, 3)
    luma, blue, red = evened(blotches).std((0, 2, 3)) / blotches.std((0, 2, 3))
    assert max(blue, red) < 0.4 < luma < 0.7


@pytest.mark.parametrize("channel", range(3))
def test_no_colour_crosses_an_edge_or_comes_from_beyond_the_image(channel):
    colour = torch.full((1, 3, 12, 20), 0.3)
    colour[:, channel, :, 7:] += 2 * SIGMA
    torch.testing.assert_close(evened(colour), colour, atol=1e-7, rtol=0)


def test_a_gentle_slope_keeps_its_pitch():
    colour = torch.linspace(0, 2 * SIGMA, 40).expand(1, 3, 8, 40)
    torch.testing.assert_close(evened(colour)[..., 10:-10], colour[..., 10:-10], atol=1e-6, rtol=0)


@given(st.integers(1, 12), st.integers(1, 12), st.floats(0, 3), st.floats(0, 0.1), st.integers(0, 99))
def test_no_cell_moves_by_much_more_than_its_noise(height, width, size, sigma, seed):
    colour = mottled(height, width, size**4, seed)
    assert (evened(colour, sigma) - colour).abs().max() <= 3.5 * sigma + 1e-5


def test_training_does_not_see_the_filter():
    plain, filtered = (build(SwiftConfig(widths=(8, 8, 8, 8), deblotch=flag)) for flag in (False, True))
    filtered.load_state_dict(plain.state_dict())
    inputs = 0.5 + mottled(64, 64, SIGMA), torch.ones(1, 2, 8, 8)
    assert filtered(*inputs).residual.equal(plain(*inputs).residual)
    assert not filtered.eval()(*inputs).residual.equal(plain.eval()(*inputs).residual)
