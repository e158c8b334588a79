"""Code one picture for HEIC or AVIF: as a grid of tiles if it is large, and with its alpha exact.

Phones write grids too. A tile suits hardware decoders, keeps the encoder's memory small, and can be coded
while the rows below it are still being made.
"""

import struct
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ungrain.photo import boxes
from ungrain.photo.boxes import Container, Item
from ungrain.photo.outgoing import Page

Encoder = Callable[[np.ndarray, int, int | None, bool], bytes]
"""From pixels, their depth, a quality (None for lossless) and whether to halve the chroma, to a file."""

_LARGEST_TILE = 2048
_BLOCK = 64


def code(encode: Encoder, page: Page, quality: int | None, halve: bool) -> Container:
    height, width, _ = page.shape
    tiled = max(height, width) > _LARGEST_TILE
    rows, columns = (_tile_side(side) if tiled else side for side in (height, width))
    halve = halve and not (tiled and (height % 2 or width % 2))  # A grid's halved chroma needs even sides.
    colours, alphas = [], []
    for strip in page.strips(rows):
        for left in range(0, width, columns):
            tile = strip[:, left : left + columns]
            tile = np.pad(tile, [(0, rows - len(tile)), (0, columns - tile.shape[1]), (0, 0)], "edge")
            colours.append(
                boxes.parse(encode(tile[..., :-1] if page.has_alpha else tile, page.depth, quality, halve))
            )
            if page.has_alpha:
                # The codecs lose as much of alpha as of colour, so it comes from a lossless copy of its own.
                tile[..., :-1] = 0
                alphas.append(alpha_of(encode(tile, page.depth, None, False)))
    result = Container(colours[0].brands, 0, {})
    across = -(-width // columns)
    result.primary = _add_plane(result, colours, height, width, across)
    if alphas:
        alpha = result.items[_add_plane(result, alphas, height, width, across)]
        alpha.references[b"auxl"], alpha.hidden = [result.primary], True
    return result


def alpha_of(file: bytes) -> Container:
    """A file of one picture, with that picture's alpha in its place."""
    container = boxes.parse(file)
    number = next(number for number, item in container.items.items() if b"auxl" in item.references)
    return Container(
        container.brands, number, {**container.items, number: replace(container.items[number], hidden=False)}
    )


def _tile_side(side: int) -> int:
    count = -(-side // _LARGEST_TILE)
    return -(-side // (count * _BLOCK)) * _BLOCK


def _add_plane(result: Container, tiles: list[Container], height: int, width: int, across: int) -> int:
    numbers = [_add(result, tile, tile.primary) for tile in tiles]
    if len(numbers) == 1:
        return numbers[0]
    properties = [(b"ispe", struct.pack(">4xII", width, height), False)]
    properties += [entry for entry in result.items[numbers[0]].properties if entry[0] in (b"pixi", b"auxC")]
    for number in numbers:
        result.items[number].hidden = True
    layout = struct.pack(">4BII", 0, 1, len(numbers) // across - 1, across - 1, width, height)
    result.items[len(result.items) + 1] = Item(
        b"grid", layout, properties=properties, references={b"dimg": numbers}
    )
    return len(result.items)


def _add(result: Container, source: Container, number: int) -> int:
    item = source.items[number]
    parts = [_add(result, source, part) for part in item.references.get(b"dimg", ())]
    result.items[len(result.items) + 1] = replace(item, references={b"dimg": parts} if parts else {})
    return len(result.items)
