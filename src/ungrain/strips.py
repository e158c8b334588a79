"""Large pictures travel as strips of whole rows, so that no stage needs a second copy."""

from collections.abc import Iterable, Iterator

import numpy as np

_STRIP_PIXELS = 1 << 20


def strip_rows(width: int, multiple: int = 1) -> int:
    """A height at which a strip's temporary copies stay small."""
    return max(1, _STRIP_PIXELS // width // multiple) * multiple


def regroup(strips: Iterable[np.ndarray], rows: int) -> Iterator[np.ndarray]:
    """Cut and join strips so that all but the last have ``rows`` rows."""
    held: list[np.ndarray] = []
    missing = rows
    for strip in strips:
        while len(strip) >= missing:
            yield np.concatenate([*held, strip[:missing]]) if held else strip[:missing]
            held, strip, missing = [], strip[missing:], rows
        if len(strip):
            held.append(strip)
            missing -= len(strip)
    if held:
        yield np.concatenate(held)


def gather(strips: Iterable[np.ndarray], shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """Join strips without holding them all beside the result."""
    whole, top = np.empty(shape, dtype), 0
    for strip in strips:
        whole[top : top + len(strip)] = strip
        top += len(strip)
    return whole
