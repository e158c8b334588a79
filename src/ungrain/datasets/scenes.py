"""Which of a camera's shots belong together. No photo is read here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ungrain import photo
from ungrain.batch.discovery import find_photos
from ungrain.batch.naming import fold
from ungrain.datasets.folders import SIDES, check_apart, distinct, scene_name
from ungrain.errors import InputError


class Scene(NamedTuple):
    name: str
    shots: dict[str, Path]
    """The shots that may become the noisy side of a pair, by that pair's name."""
    clean: list[Path]
    """Shots that the user filed as clean. Without any, their ISO tells the shots apart."""


def find_scenes(inputs: Sequence[Path], output: Path) -> list[Scene]:
    """Each folder of photos is a scene. So is one with noisy/ and clean/, or each pair of names in it."""
    check_apart(inputs, output)
    folders: dict[Path, tuple[str, dict[str, dict[str, Path]]]] = {}
    for root in inputs:
        if not root.is_dir():
            raise InputError(
                f"{root} is a file: put the shots of each scene in a folder, and name the folders"
            )
        # Where the camera saved both, its JPEG comes last and replaces the raw file of the same shot.
        for path in sorted(find_photos(root, recursive=True, avoid=output), key=_is_developed):
            folder, side, stem = _place(path, root)
            name = scene_name(Path(root.resolve().name) if folder == root else folder.relative_to(root))
            folders.setdefault(folder.resolve(), (name, defaultdict(dict)))[1][side][stem] = path
    if not folders:
        raise InputError(f"no photos in {', '.join(map(str, inputs))}")
    names = distinct(name for name, _ in folders.values())
    scenes = [
        scene
        for name, (_, sides) in zip(names, folders.values(), strict=True)
        for scene in _split(name, sides["noisy"], sides["clean"], alone=len(folders) == 1)
    ]
    pairs = iter(distinct(name for scene in scenes for name in scene.shots))
    return [scene._replace(shots={next(pairs): path for path in scene.shots.values()}) for scene in scenes]


def _is_developed(path: Path) -> bool:
    return path.suffix.lower() not in photo.RAW_SUFFIXES


def _place(path: Path, root: Path) -> tuple[Path, str, str]:
    """A photo's scene folder, its side (if it is filed under one), and its name there."""
    parts = path.relative_to(root).with_suffix("").parts
    for depth, part in enumerate(parts[:-1]):
        if fold(part) in SIDES:
            return root.joinpath(*parts[:depth]), fold(part), "_".join(parts[depth + 1 :])
    return path.parent, "noisy", path.stem


def _split(name: str, noisy: dict[str, Path], clean: dict[str, Path], *, alone: bool) -> Iterator[Scene]:
    """Names that both sides have are pairs of their own. With none, all clean shots serve each noisy one."""
    if not noisy.keys() & clean.keys():
        yield Scene(name, {f"{name}_{stem}": path for stem, path in noisy.items()}, list(clean.values()))
        return
    for stem in noisy | clean:
        pair = stem if alone else f"{name}_{stem}"
        yield Scene(
            pair, {pair: noisy[stem]} if stem in noisy else {}, [clean[stem]] if stem in clean else []
        )
