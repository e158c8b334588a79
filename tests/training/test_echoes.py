from collections import Counter

import torch

from ungrain.training.batches import ECHO_DELAY, Batch, echoed


def numbered(number):
    """Each value gives the batch's number and its own place, alike in the pictures and in the cells."""
    cells = 10.0 * number + torch.arange(4).view(1, 1, 2, 2).repeat(1, 2, 1, 1)
    image = cells[:, :1].repeat(1, 3, 1, 1).repeat_interleave(8, 2).repeat_interleave(8, 3)
    return Batch(image, image, image, torch.tensor([True]), cells)


def test_a_batch_has_eight_ways_up_and_its_parts_turn_together():
    turned = [numbered(0).turned(way) for way in range(8)]
    assert len({tuple(batch.strength.flatten().tolist()) for batch in turned}) == 8
    for batch in turned:
        assert batch.noisy.equal(batch.clean)
        assert batch.noisy[:, :2, ::8, ::8].equal(batch.strength)


def test_each_batch_is_echoed_later_and_never_the_same_way_up():
    seen = [tuple(batch.strength.flatten().tolist()) for batch in echoed(map(numbered, range(100)), 2)]
    numbers = [values[0] // 10 for values in seen]
    assert len(set(seen)) == len(seen)
    assert {Counter(numbers)[number] for number in range(100 - 2 * ECHO_DELAY)} == {3}
    assert all(number not in numbers[step + 1 : step + ECHO_DELAY] for step, number in enumerate(numbers))


def test_without_echoes_batches_pass_as_they_are():
    batches = list(map(numbered, range(3)))
    assert all(a.noisy is b.noisy for a, b in zip(echoed(batches, 0), batches, strict=True))
