"""Further passes of a network over a picture. They need no training.

A network's errors depend on which way up a picture lies, on where its grid falls and on its size, so they
partly cancel between copies.

Pictures here have their channels last, as they lie in memory, or the exported graph would reorder them at
every step. Strengths are as the network takes them.
"""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional as F

from ungrain.colour import FROM_YCC, TO_YCC
from ungrain.models import ALIGN, CELL
from ungrain.networks.layout import channels_first, channels_last, halve, spread

Pass = Callable[[Tensor, Tensor], Tensor]
"""From an image and its strengths to a residual."""

TURNS: tuple[tuple[Callable[[Tensor], Tensor], int], ...] = (
    (lambda x: x.transpose(1, 2), CELL - 1),
    (lambda x: x.flip(1), CELL - 3),
)
"""Each turn undoes itself. Its shift is odd, and near a cell, so that the strengths stay in their places."""
PUT_BACK = 0.25
"""The share of the noise that a draft gets back, so that it is still like the photos of training."""
FULL_WEIGHT, HALF_WEIGHT = 0.5, 0.7
"""How far a draft moves toward each of its revisions."""
BLOTCH = 16
"""The half-size revision gives only colour this wide. Any finer, it would blur coloured edges."""


def turned(run: Pass, image: Tensor, strength: Tensor, turn: int) -> Tensor:
    """``run(image, strength)``, worked out on one of the copies and turned back."""
    rotate, shift = TURNS[turn]
    copy = F.pad(rotate(image), (0, 0, *(shift, ALIGN - shift) * 2), "reflect")
    strength = F.pad(channels_first(rotate(channels_last(strength))), (1,) * 4, "replicate")
    return rotate(run(copy, strength)[:, shift : shift - ALIGN, shift : shift - ALIGN])


def revised(run: Pass, image: Tensor, strength: Tensor, residual: Tensor) -> Tensor:
    """A better residual, from denoising a draft again: whole, and at half size for wide colour blotches."""
    draft = image + (1 - PUT_BACK) * residual
    # A strength below 1 must leave the same share of the first noise as it did in the first pass.
    again = PUT_BACK * strength / (1 - (1 - PUT_BACK) * strength.clamp(max=1))
    full = turned(run, draft, again, -1) - PUT_BACK * residual
    half = run(halve(draft), F.avg_pool2d(again, 2)) - PUT_BACK * halve(residual)
    return residual + FULL_WEIGHT * full + spread(half, HALF_WEIGHT * FROM_YCC[:, 1:] @ TO_YCC[1:], BLOTCH)
