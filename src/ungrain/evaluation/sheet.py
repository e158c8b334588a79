"""A contact sheet: a row an image, with the noisy input, each result and the truth at full size."""

import html
from pathlib import Path

import numpy as np
import pyvips

from ungrain import photo
from ungrain.evaluation.scoring import Scored

SIDE = 256
MAX_ROWS = 200
"""With more, the sheet would near the tallest that a JPEG can be."""
_CAPTION, _GAP, _PAPER = 40, 6, 32


class Sheet:
    """Keeps only the middle of each picture, unscaled: shrinking would hide the noise."""

    def __init__(self, target: Path) -> None:
        photo.check_output(target)
        self.target = target
        self._rows: list[np.ndarray] = []
        self._cells: list[np.ndarray] = []
        self._truth: list[np.ndarray] = []

    def add(self, scored: Scored) -> None:
        """Put a result in the current row."""
        image, method, strength, psnr, _ = scored.score
        label = Path(method).name if strength is None else f"{Path(method).name} at {strength:g}"
        self._cells.append(_cell(scored.result, label, f"{psnr:.2f} dB"))
        self._truth = self._truth or [_cell(scored.truth, "truth", image)]

    def end_row(self) -> None:
        self._rows.append(np.hstack(self._cells + self._truth))
        self._cells, self._truth = [], []

    def write(self) -> None:
        """Rows are set to the right, so that a set with no noisy input keeps its truth in the same column."""
        width = max(row.shape[1] for row in self._rows)
        rows = [
            np.pad(row, [(0, 0), (width - row.shape[1], 0), (0, 0)], constant_values=_PAPER)
            for row in self._rows
        ]
        photo.write(photo.Photo([photo.Frame(np.vstack(rows))]), self.target)


def spread(names: list[str], count: int) -> set[str]:
    """``count`` names at even steps, since neighbours in a set tend to show one scene."""
    return {names[index * len(names) // count] for index in range(count)}


def _cell(pixels: np.ndarray, *lines: str) -> np.ndarray:
    top, left = (max(0, length - SIDE) // 2 for length in pixels.shape[:2])
    middle = pixels[top : top + SIDE, left : left + SIDE]
    cell = np.full((SIDE + _CAPTION, SIDE + _GAP, 3), _PAPER, np.uint8)
    cell[: len(middle), : middle.shape[1]] = middle
    words = "\n".join("".join(char if char.isprintable() else "?" for char in line[-34:]) for line in lines)
    ink = np.atleast_2d(pyvips.Image.text(html.escape(words), font="sans 12", dpi=72).numpy())
    ink = ink[: _CAPTION - 6, : SIDE - 2, None]
    cell[SIDE + 4 : SIDE + 4 + len(ink), 2 : 2 + ink.shape[1]] = np.maximum(ink, _PAPER)
    return cell
