"""An inspection as one picture: the noise map, and beside it noise against brightness."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyvips

from ungrain import photo as photos
from ungrain.files import MAP_MARK
from ungrain.inspection.measure import Inspection
from ungrain.inspection.pictures import COLOURS, LEVELS, heat
from ungrain.photo import vips

_MARGIN, _TOP, _HEIGHT = 36, 76, 480
_WIDEST_MAP, _NARROWEST_PANEL, _PLOT = 760, 380, 480
_TEXT, _MUTED, _GRID = "#e2e2e2", "#9c9c9c", "#353535"
_LINES = {"luminance": "#e2e2e2", "colour": "#f7a83c"}


def chart_target(photo: Path, output: Path | None) -> Path:
    """As for results, an ``output`` with an image's suffix is a file, and any other is a folder."""
    if output and output.suffix.lower() in photos.SUFFIXES and not output.is_dir():
        return output
    return (output or photo.parent) / f"{photo.stem}{MAP_MARK}.png"


def write_chart(inspection: Inspection, target: Path) -> None:
    """The suffix of ``target`` chooses the format."""
    scale = min(_WIDEST_MAP / inspection.width, _HEIGHT / inspection.height)
    width, height = (max(1, round(side * scale)) for side in (inspection.width, inspection.height))
    panel = max(width, _NARROWEST_PANEL)
    plot_left = panel + 3 * _MARGIN
    drawing = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{plot_left + _PLOT + _MARGIN}" '
        f'height="{_TOP + _HEIGHT + 76}" font-family="sans-serif">'
        '<rect width="100%" height="100%" fill="#1e1e1e"/>'
        f'<g transform="translate({_MARGIN} {_TOP})">{"".join(_map_labels(inspection, panel))}</g>'
        f'<g transform="translate({plot_left} {_TOP})">{"".join(_plot(inspection))}</g></svg>'
    )
    noise = vips.from_array(heat(inspection.noise)).thumbnail_image(width, height=height, size="force")
    chart = pyvips.Image.svgload_buffer(drawing.encode())[:3].insert(
        noise, _MARGIN + (panel - width) // 2, _TOP + (_HEIGHT - height) // 2
    )
    photos.write(photos.Photo([photos.Frame(vips.to_array(chart))]), target)


def _map_labels(inspection: Inspection, width: int) -> Iterator[str]:
    figures = f"luminance {inspection.luminance:.1f}, colour {inspection.colour:.1f}"
    yield from _heading("Noise map", f"{inspection.verdict.capitalize()}: {figures}")
    places = np.linspace(0, 1, len(LEVELS))
    stops = (
        f'<stop offset="{at}" stop-color="{colour}"/>' for at, colour in zip(places, COLOURS, strict=True)
    )
    yield f'<linearGradient id="heat">{"".join(stops)}</linearGradient>'
    yield f'<rect y="{_HEIGHT + 10}" width="{width}" height="8" fill="url(#heat)"/>'
    for at, level in zip(places, LEVELS, strict=True):
        yield _text(at * width, _HEIGHT + 34, str(level))
    yield _text(width / 2, _HEIGHT + 56, "Standard deviation, in levels of 255")


def _plot(inspection: Inspection) -> Iterator[str]:
    yield from _heading("Noise against brightness", "Standard deviation, in levels of 255")
    peak = max([0.5, *(max(band.luminance, band.colour) for band in inspection.curve)])
    step = min(step for step in np.outer(10.0 ** np.arange(-1, 9), (1, 2, 5)).flat if peak / step < 6)
    levels = np.arange(peak // step + 2) * step
    across, up = _PLOT / 255, _HEIGHT / levels[-1]
    for level in levels:
        yield f'<path d="M0 {round(_HEIGHT - level * up) + 0.5}h{_PLOT}" stroke="{_GRID}"/>'
        yield _text(-8, _HEIGHT - level * up + 4, f"{level:g}", "end")
    for brightness in (0, 64, 128, 192, 255):
        yield _text(brightness * across, _HEIGHT + 22, str(brightness))
    yield _text(_PLOT / 2, _HEIGHT + 56, "Brightness, from black to white")
    for index, (name, colour) in enumerate(_LINES.items()):
        points = [(band.brightness * across, _HEIGHT - getattr(band, name) * up) for band in inspection.curve]
        path = " ".join(f"{x},{y}" for x, y in points)
        yield f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"/>'
        yield from (f'<circle cx="{x}" cy="{y}" r="3.5" fill="{colour}"/>' for x, y in points)
        yield f'<circle cx="{_PLOT - 82}" cy="{18 * index - 40}" r="3.5" fill="{colour}"/>'
        yield _text(_PLOT - 72, 18 * index - 36, name.capitalize(), "start")


def _heading(title: str, subtitle: str) -> Iterator[str]:
    yield _text(0, -38, title, "start", size=18, fill=_TEXT)
    yield _text(0, -18, subtitle, "start")


def _text(
    x: float, y: float, text: str, anchor: str = "middle", *, size: int = 13, fill: str = _MUTED
) -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" font-size="{size}" fill="{fill}">{text}</text>'
