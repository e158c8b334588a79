"""A name of its own for every result.

A rerun skips the results that exist, so a name must not pass from one photo to another between runs. That is
why rivals are told apart by what they are (format, folder, exact name) and never numbered, and why the other
photos in a folder count as rivals even when they are not in the batch.
"""

import os
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import takewhile
from pathlib import Path

from ungrain import files, photo
from ungrain.batch.discovery import is_photo


def name_targets(folders: Mapping[Path, Path | None], suffix: str | None = None) -> dict[Path, Path]:
    """The target of each source, given the folder that it goes to; None puts it beside the source."""
    stems = _stems_within_folders(list(folders), suffix)
    resolve = cache(Path.resolve)

    def target(source: Path) -> Path:
        folder = folders[source]
        mark = "" if folder else files.MARK
        return (folder or source.parent) / f"{stems[source]}{mark}{_suffix(source, suffix)}"

    def clashes() -> Iterator[list[Path]]:
        targets = {source: target(source) for source in folders}
        return _groups(
            {source: fold(str(resolve(path.parent) / path.name)) for source, path in targets.items()}
        )

    for rivals in clashes():
        places = [resolve(source.parent).parts for source in rivals]
        shared = len(list(takewhile(lambda parts: len(set(parts)) == 1, zip(*places, strict=False))))
        for source, place in zip(rivals, places, strict=True):
            if len(place) > shared > 0:
                stems[source] += f"-{place[shared]}"
    while remaining := [source for rivals in clashes() for source in rivals]:
        for source in remaining:
            stems[source] += _fingerprint(str(resolve(source.parent) / source.name))
    return {source: target(source) for source in folders}


def fold(name: str) -> str:
    """The name as memory cards, macOS and Windows compare it: blind to case and to how accents are coded."""
    return unicodedata.normalize("NFD", name).casefold()


def _stems_within_folders(sources: list[Path], suffix: str | None) -> dict[Path, str]:
    """Tell IMG_1.CR2 from IMG_1.JPG where both become JPEGs, and a.jpg from A.JPG."""
    photos = {*sources, *_namesakes(sources)}
    stems = {path: path.stem if is_photo(path) else path.name for path in photos}

    def clashes() -> Iterator[list[Path]]:
        return _groups({path: (path.parent, fold(stems[path] + _suffix(path, suffix))) for path in photos})

    for rivals in clashes():
        for path in rivals:
            if is_photo(path) and path.suffix.lower() != _suffix(path, suffix).lower():
                stems[path] += f"-{path.suffix[1:]}"
    for rivals in clashes():
        for path in rivals:
            stems[path] += _fingerprint(path.name)
    return {source: stems[source] for source in sources}


def _namesakes(sources: list[Path]) -> Iterator[Path]:
    """The other photos that share a folder and a stem with one of the sources."""
    stems = {(source.parent, fold(source.stem)) for source in sources}
    typed = {(source.parent, fold(source.name)): source for source in sources}
    for folder in {source.parent for source in sources}:
        with suppress(OSError):  # a folder may let its files be read, but not listed
            for path in folder.iterdir():
                if (folder, fold(path.stem)) in stems and is_photo(path):
                    # Where case is ignored, a source that was typed in another case is not its own rival.
                    source = typed.get((folder, fold(path.name)))
                    if not (source and path.exists() and source.samefile(path)):
                        yield path


def _suffix(source: Path, chosen: str | None) -> str:
    return chosen or photo.output_suffix(source)


def _fingerprint(text: str) -> str:
    return f"-{zlib.crc32(os.fsencode(text)):08x}"


def _groups(keys: Mapping[Path, object]) -> Iterator[list[Path]]:
    """The sets of paths that share a key."""
    groups = defaultdict(list)
    for path, key in keys.items():
        groups[key].append(path)
    return (group for group in groups.values() if len(group) > 1)
