"""The corrections that a DNG asks for on its mosaic. A linear DNG has none, so they are made here."""

import struct
from collections.abc import Iterator

import numpy as np

_MAP_POLYNOMIAL, _GAIN_MAP = 8, 9
_GAIN_HEADER = struct.Struct(">10I4dI")


def parse(opcodes: bytes | None) -> Iterator[tuple[int, bytes]]:
    """The number and the parameters of each opcode in a list."""
    at = 4
    while opcodes and at + 16 <= len(opcodes):
        number, _, _, size = struct.unpack_from(">4I", opcodes, at)
        yield number, opcodes[at + 16 : at + 16 + size]
        at += 16 + size


def unapplied(opcodes: bytes | None, *, lossy: bool) -> bool:
    """Whether a second list holds more than gain maps, and the curves that LibRaw applies to lossy files."""
    return any(n != _GAIN_MAP and not (lossy and n == _MAP_POLYNOMIAL) for n, _ in parse(opcodes))


def apply_gain_maps(pixels: np.ndarray, opcodes: bytes | None, mosaic: np.ndarray | None) -> None:
    """Undo the shading of a phone's or drone's lens, in place.

    ``pixels`` is linear with black at 0. ``mosaic`` gives the channel of each site in a corner of the
    sensor, for a file that had a mosaic: a map for one of the two greens then counts by half.
    """
    height, width, channels = pixels.shape
    for number, body in parse(opcodes):
        if number != _GAIN_MAP:
            continue
        top, left, bottom, right, plane, planes, down, across, *grid = _GAIN_HEADER.unpack_from(body)
        rows, columns, row_step, column_step, row_origin, column_origin, maps = grid
        gains = np.frombuffer(body, ">f4", rows * columns * maps, _GAIN_HEADER.size).reshape(
            rows, columns, maps
        )
        area = np.s_[top - top % down : bottom + down - 1, left - left % across : right + across - 1]
        vertical = _weights(height, rows, row_origin, row_step)[area[0]]
        horizontal = _weights(width, columns, column_origin, column_step)[area[1]]
        for channel in range(channels):
            if mosaic is None:
                share, index = float(plane <= channel < plane + planes), min(channel - plane, maps - 1)
            else:
                covered = mosaic[top % down :: down, left % across :: across]
                share, index = float(np.sum(covered == channel) / np.sum(mosaic == channel)), 0
            if share:
                pixels[(*area, channel)] *= (vertical @ gains[..., index] @ horizontal.T) ** share


def _weights(length: int, points: int, origin: float, step: float) -> np.ndarray:
    """Linear interpolation from a map's points to pixels, as a matrix."""
    place = (((np.arange(length) + 0.5) / length - origin) / (step or 1)).clip(0, points - 1)
    return (1 - np.abs(place[:, None] - np.arange(points))).clip(0).astype(np.float32)
