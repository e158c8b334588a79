"""The mean of a network's results on turned and shifted copies of a picture.

A network's errors depend on which way up a picture lies and on where its grid falls, so they partly cancel.
"""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional as F

from ungrain.models import ALIGN, CELL

TURNS: tuple[tuple[Callable[[Tensor], Tensor], int], ...] = (
    (lambda x: x.transpose(2, 3), CELL - 1),
    (lambda x: x.flip(2, 3), CELL - 3),
)
"""Each turn undoes itself. Its shift is odd, and near a cell, so that the strengths stay in their places."""


def turned(run: Callable[[Tensor, Tensor], Tensor], image: Tensor, strength: Tensor, turn: int) -> Tensor:
    """``run(image, strength)``, worked out on one of the copies and turned back."""
    rotate, shift = TURNS[turn]
    margins = (shift, ALIGN - shift) * 2
    result = run(F.pad(rotate(image), margins, "reflect"), F.pad(rotate(strength), (1,) * 4, "replicate"))
    return rotate(result[..., shift : shift - ALIGN, shift : shift - ALIGN])
