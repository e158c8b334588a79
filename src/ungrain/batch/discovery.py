"""Which files in a folder are photos to denoise."""

import os
import re
import stat
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from ungrain import files, photo

SIDECAR_SUFFIXES = frozenset({".aae", ".acr", ".arp", ".dop", ".on1", ".pp3", ".thm", ".wav", ".xmp"})

_PREVIEW_FOLDERS = ("@eaDir", ".lrdata")  # Synology's and Lightroom's thumbnails


def find_photos(
    folder: Path,
    *,
    recursive: bool = False,
    avoid: Path | None = None,
    on_error: Callable[[Path, OSError], None] | None = None,
) -> list[Path]:
    """The photos in ``folder`` in the order of their names, without hidden files and earlier results.

    Links are followed, and no folder is read twice. The subfolder ``avoid`` is not entered. A folder that
    cannot be read goes to ``on_error``; without that, it raises.
    """
    seen = {avoid.resolve()} if avoid else set()

    def walk(here: Path) -> Iterator[Path]:
        seen.add(here.resolve())
        try:
            with os.scandir(here) as listing:
                entries = sorted((entry for entry in listing if not _is_hidden(entry)), key=_natural_order)
        except OSError as error:
            if on_error is None:
                raise
            on_error(here, error)
            return
        paths = [here / entry.name for entry in entries]
        folders = [path for path in paths if path.is_dir()]
        not_files = set(folders)
        yield from (
            path for path in paths if is_photo(path) and not is_result(path) and path not in not_files
        )
        if recursive:
            # A link goes after the folder that it may point to, which then keeps its own name.
            for path in sorted(folders, key=Path.is_symlink):
                if not path.name.endswith(_PREVIEW_FOLDERS) and path.resolve() not in seen:
                    yield from walk(path)

    return list(walk(folder))


def is_photo(path: Path) -> bool:
    """Whether the suffix is that of a format that ungrain reads."""
    return path.suffix.lower() in photo.SUFFIXES


def is_result(path: Path) -> bool:
    """Whether the name is one that ungrain gives to a result beside its input."""
    return path.stem.lower().endswith((files.MARK, files.MAP_MARK))


def _is_hidden(entry: os.DirEntry[str]) -> bool:
    if (
        sys.platform == "win32"
        and entry.stat(follow_symlinks=False).st_file_attributes & stat.FILE_ATTRIBUTE_HIDDEN
    ):
        return True
    return entry.name.startswith(".")


def _natural_order(entry: os.DirEntry[str]) -> tuple[list[str | int], str]:
    """Puts IMG_9 before IMG_10, whatever the letter case."""
    parts = re.split(r"([0-9]+)", entry.name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], entry.name
