"""Folders of pairs: ``noisy/NAME`` beside ``clean/NAME``. No image library is needed to list them."""

from collections.abc import Set
from pathlib import Path
from typing import NamedTuple

from ungrain.errors import InputError

SUFFIXES = {".jpg", ".jpeg", ".png", ".tif", ".tiff", ".webp", ".bmp"}
"""What the trainer reads."""


class Pair(NamedTuple):
    name: str
    noisy: Path
    clean: Path


def list_photos(folder: Path, suffixes: Set[str] = SUFFIXES) -> list[Path]:
    """The photos in a folder and its subfolders, in a fixed order, without hidden files."""
    if not folder.is_dir():
        raise InputError(f"{folder}: no such folder")
    photos = sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in suffixes
        and not any(part[0] == "." for part in path.relative_to(folder).parts)
    )
    if not photos:
        raise InputError(f"{folder}: holds no photos ({', '.join(sorted(suffixes))})")
    return photos


def list_pairs(folder: Path, suffixes: Set[str] = SUFFIXES) -> list[Pair]:
    """Match the two sides by name. Suffixes may differ, as when a JPEG has a 16-bit mean as its truth."""
    noisy, clean = _by_name(folder / "noisy", suffixes), _by_name(folder / "clean", suffixes)
    for name in sorted(noisy.keys() ^ clean.keys()):
        lone, other = (noisy[name], "clean") if name in noisy else (clean[name], "noisy")
        raise InputError(f"{lone}: has no photo of the same name in {folder / other}")
    return [Pair(name, noisy[name], clean[name]) for name in noisy]


def _by_name(folder: Path, suffixes: Set[str]) -> dict[str, Path]:
    named: dict[str, Path] = {}
    for path in list_photos(folder, suffixes):
        name = path.relative_to(folder).with_suffix("").as_posix()
        if named.setdefault(name, path) != path:
            raise InputError(f"{path} and {named[name]} have the same name; keep one")
    return named
