"""Brush strokes to a mask. The preview, the export and the command's mask file all come from here."""

from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from ungrain.photo import vips
from ungrain.viewer.edits import Step, Stroke

FEATHER = 0.4
"""The outer share of a brush's radius, over which it fades."""
_SAMPLES = 12  # to a radius; a soft edge needs no more, so a large brush costs no more than a small one


def paint(mask: np.ndarray, steps: Iterable[Step]) -> None:
    """Apply steps to an HxW uint8 mask, in which 255 is fully denoised."""
    for step in steps:
        if isinstance(step, Stroke):
            _paint_stroke(mask, step)
        else:
            np.invert(mask, out=mask)


def _paint_stroke(mask: np.ndarray, stroke: Stroke) -> None:
    points = np.array(stroke.points)[:, ::-1]
    start = np.floor(points.min(0) - stroke.radius).clip(0, mask.shape).astype(int)
    stop = np.ceil(points.max(0) + stroke.radius).clip(0, mask.shape).astype(int)
    part = mask[start[0] : stop[0], start[1] : stop[1]]
    if not part.size:
        return
    step = int(np.clip(stroke.radius // _SAMPLES, 1, max(part.shape)))
    coarse = _coverage((points - start) / step, stroke.radius / step, -(-(stop - start) // step))
    coverage = vips.from_array(np.rint(coarse * (255 * stroke.opacity)).astype(np.uint8)[..., None])
    coverage = coverage.resize(step, kernel="linear").crop(0, 0, part.shape[1], part.shape[0])
    painted = coverage.ifthenelse(255 * stroke.erase, vips.from_array(part[..., None]), blend=True)
    part[...] = vips.to_array(painted)[..., 0]


def _coverage(points: np.ndarray, radius: float, shape: np.ndarray) -> np.ndarray:
    """1 along a path of (row, column), falling to 0 at ``radius`` from it."""
    distance = np.full(shape, radius, np.float32)
    for a, b in _pieces(points, max(32, 4 * radius)):
        top, left = np.floor(np.minimum(a, b) - radius).clip(0, shape).astype(int)
        bottom, right = np.ceil(np.maximum(a, b) + radius).clip(0, shape).astype(int)
        rows, columns = np.ogrid[top:bottom, left:right]
        y, x, (dy, dx) = rows + 0.5 - a[0], columns + 0.5 - a[1], b - a
        along = ((y * dy + x * dx) / (dy * dy + dx * dx or 1)).clip(0, 1)
        near = distance[top:bottom, left:right]
        np.minimum(near, np.hypot(y - along * dy, x - along * dx), out=near)
    return ((1 - distance / np.float32(radius)) / FEATHER).clip(0, 1)


def _pieces(points: np.ndarray, longest: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The path in short segments, so that the work grows with its length and not with its area."""
    for a, b in pairwise([points[0], *points]):
        yield from pairwise(np.linspace(a, b, int(np.abs(b - a).max() / longest) + 2))
