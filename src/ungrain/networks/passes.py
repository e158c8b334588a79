"""Further passes of a network over a picture. They need no training.

A network's errors depend on which way up a picture lies and on where its grid falls, so they partly cancel
between copies.

Pictures here have their channels last, as they lie in memory, or the exported graph would reorder them at
every step. Strengths are as the network takes them.
"""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional as F

from ungrain.models import ALIGN, CELL
from ungrain.networks.base import edged
from ungrain.networks.layout import channels_first, channels_last

Pass = Callable[[Tensor, Tensor], Tensor]
"""From an image and its strengths to a residual."""

TURNS: tuple[tuple[Callable[[Tensor], Tensor], int], ...] = (
    (lambda x: x.transpose(1, 2), CELL - 1),
    (lambda x: x.flip(1), CELL - 3),
)
"""Each turn undoes itself. Its shift is odd, and near a cell, so that the strengths stay in their places."""
PUT_BACK = 0.25
"""The share of the noise that a draft gets back, so that it is still like the photos of training."""
REVISION_WEIGHT = 0.55
"""How far a draft moves toward its revision."""


def turned(run: Pass, image: Tensor, strength: Tensor, turn: int) -> Tensor:
    """``run(image, strength)``, worked out on one of the copies and turned back."""
    rotate, shift = TURNS[turn]
    copy = F.pad(rotate(image), (0, 0, *(shift, ALIGN - shift) * 2), "reflect")
    strength = edged(channels_first(rotate(channels_last(strength))))
    return rotate(run(copy, strength)[:, shift : shift - ALIGN, shift : shift - ALIGN])


def revised(run: Pass, image: Tensor, strength: Tensor, residual: Tensor) -> Tensor:
    """A better residual, from denoising a draft again."""
    draft = image + (1 - PUT_BACK) * residual
    # A strength below 1 must leave the same share of the first noise as it did in the first pass.
    again = PUT_BACK * strength / (1 - (1 - PUT_BACK) * strength.clamp(max=1))
    return residual + REVISION_WEIGHT * (turned(run, draft, again, -1) - PUT_BACK * residual)
