"""Map arrays and boxes between a frame as stored and as displayed, for EXIF's eight orientations."""

import numpy as np

from ungrain.photo.model import Box

# From stored to displayed: swap the axes, then flip top and bottom, then flip left and right.
_STEPS = {
    1: (False, False, False),
    2: (False, False, True),
    3: (False, True, True),
    4: (False, True, False),
    5: (True, False, False),
    6: (True, False, True),
    7: (True, True, True),
    8: (True, True, False),
}
_INVERSE = {6: 8, 8: 6}


def to_displayed(array: np.ndarray, orientation: int) -> np.ndarray:
    """A view of a stored array, the way up that viewers show it."""
    swap, vertical, horizontal = _STEPS[orientation]
    array = array.swapaxes(0, 1) if swap else array
    return array[:: -1 if vertical else 1, :: -1 if horizontal else 1]


def to_stored(array: np.ndarray, orientation: int) -> np.ndarray:
    """The inverse of ``to_displayed``."""
    return to_displayed(array, _INVERSE.get(orientation, orientation))


def displayed_size(stored_shape: tuple[int, ...], orientation: int) -> tuple[int, int]:
    """Height and width on display."""
    height, width = stored_shape[:2]
    return (width, height) if _STEPS[orientation][0] else (height, width)


def stored_box(box: Box, stored_shape: tuple[int, ...], orientation: int) -> Box:
    """The stored pixels that are displayed in ``box``."""
    swap, vertical, horizontal = _STEPS[orientation]
    height, width = displayed_size(stored_shape, orientation)
    top, left, bottom, right = box
    if vertical:
        top, bottom = height - bottom, height - top
    if horizontal:
        left, right = width - right, width - left
    return (left, top, right, bottom) if swap else (top, left, bottom, right)


def displayed_box(box: Box, stored_shape: tuple[int, ...], orientation: int) -> Box:
    """The inverse of ``stored_box``."""
    return stored_box(box, displayed_size(stored_shape, orientation), _INVERSE.get(orientation, orientation))
