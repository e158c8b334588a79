"""Camera response functions: measured (DoRF) or parametric."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ungrain import colour
from ungrain.errors import InputError


@dataclass(frozen=True, eq=False)
class Response:
    """An increasing curve f from irradiance to brightness, as a table. It clips outside its table."""

    irradiance: np.ndarray
    brightness: np.ndarray

    def __call__(self, irradiance: np.ndarray) -> np.ndarray:
        return np.interp(irradiance, self.irradiance, self.brightness).astype(np.float32)

    def invert(self, brightness: np.ndarray) -> np.ndarray:
        return np.interp(brightness, self.brightness, self.irradiance).astype(np.float32)


def _srgb(low: float, high: float) -> Response:
    brightness = np.linspace(low, high, round((high - low) * 256) + 1)
    return Response(colour.decode(brightness), brightness)


SRGB = _srgb(0, 1)
UNCLIPPED = _srgb(-1, 2)
"""What the denoiser applies to linear data: noise survives below black and above white."""


def parametric(rng: np.random.Generator) -> Response:
    """A power law with a linear toe, bent into an S. It maps 0.18 to about 0.25-0.65, as most cameras do."""
    power, toe, contrast = rng.uniform(0.3, 0.65), 10 ** rng.uniform(-2.7, -1.2), rng.uniform(-0.1, 0.8)
    level = np.linspace(0, 1, 129)
    irradiance = (toe**power + level * ((1 + toe) ** power - toe**power)) ** (1 / power) - toe
    return Response(irradiance.clip(0, 1), level + contrast * (level**2 * (3 - 2 * level) - level))


def read_curves(path: str | Path) -> list[Response]:
    """Read the DoRF curves (Grossberg and Nayar 2004) from a MATLAB file with a row a curve in I and B."""
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        tables = loadmat(path, appendmat=False)
        curves = [Response(*rows) for rows in zip(tables["I"], tables["B"], strict=True)]
    except (KeyError, ValueError, IndexError, OSError, MatReadError) as error:
        raise InputError(f"{path}: not a MATLAB file of response curves in I and B ({error})") from error
    if not all(np.all(np.diff([curve.irradiance, curve.brightness]) >= 0) for curve in curves):
        raise InputError(f"{path}: each row of I and B must be a curve that never falls")
    return curves
