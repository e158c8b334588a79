import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from ungrain.training.scenes import relit


@given(st.integers(0, 10**6))
def test_both_sides_and_all_views_of_a_pair_get_the_same_light(seed):
    pair = np.broadcast_to(np.float32([0.1, 0.2, 0.6, 0.05, 0.1, 0.3]), (4, 4, 6))
    first, second = relit([pair, pair / 2], np.random.default_rng(seed))
    np.testing.assert_allclose(first[..., :3], 2 * first[..., 3:], rtol=1e-6)
    np.testing.assert_allclose(first, 2 * second, rtol=1e-6)


def test_pairs_get_other_colours_but_white_stays_white():
    rng, pair = np.random.default_rng(0), np.float32([[[0.2, 0.4, 0.6] * 2]])
    reds = np.array([relit([pair], rng)[0][0, 0, 0] for _ in range(50)])
    assert reds.min() < 0.19
    assert reds.max() > 0.61
    assert all((relit([np.ones_like(pair)], rng)[0] == 1).all() for _ in range(50))
