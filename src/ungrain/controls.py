"""How much noise to remove, and where: the same in the library, the command and the viewer."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from ungrain.errors import InputError

MAX_STRENGTH = 10.0


@dataclass(frozen=True, eq=False)
class Controls:
    """Factors on the estimated noise map. They multiply, and 0 leaves the photo as it is.

    ``mask`` is an HxW array on the image's own pixel grid: bool, uint8, uint16, or float with white at 1.
    """

    strength: float = 1.0
    luminance: float = 1.0
    colour: float = 1.0
    mask: np.ndarray | None = None

    def __post_init__(self) -> None:
        for name in ("strength", "luminance", "colour"):
            value = getattr(self, name)
            if not isinstance(value, Real) or not 0 <= float(value) <= MAX_STRENGTH:
                raise InputError(f"{name} must be a number from 0 to {MAX_STRENGTH:g}, not {value!r}")

    @property
    def gains(self) -> tuple[float, float]:
        """The factors on the luma and the chroma noise, where the mask is white."""
        return self.strength * self.luminance, self.strength * self.colour
