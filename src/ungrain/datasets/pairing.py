"""From the shots of one still scene to pairs: check each against the others, and average the clean frame."""

import hashlib
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from ungrain import photo
from ungrain.datasets import registration
from ungrain.datasets.folders import pair_files, write_pair
from ungrain.datasets.scenes import Scene
from ungrain.errors import PhotoError
from ungrain.evaluation.reading import read_upright, upright
from ungrain.photo import exif, ifd
from ungrain.photo.samples import to_float

SHORTEST_BURST = 3
"""Two shots with nothing to tell them apart may as well be a low/high-ISO pair that lost its tags."""
_MAX_CHANGED = 0.002
_ISO = 34855


@dataclass(frozen=True)
class Limits:
    shift: float
    """In pixels."""
    brightness: float
    """Relative, in code values. A smaller difference is taken out of the clean frame."""
    pairs: int
    """For each ISO of a scene. More of one scene teach little, and each may fill 200 MB."""


@dataclass(eq=False)
class Shot:
    """One file, and what became of it."""

    path: Path
    name: str | None = None
    """Of the pair that it may make."""
    iso: int | None = None
    size: tuple[int, ...] = ()
    preview: registration.Preview = field(init=False, repr=False)
    match: registration.Match | None = None
    faults: list[str] = field(default_factory=list)
    """Why it was left out."""
    averaged: bool = False
    paired: bool = False


def make_pairs(scene: Scene, output: Path, limits: Limits) -> list[Shot]:
    """Write a scene's sound pairs, and return what was found in each shot."""
    noisy = [Shot(path, name) for name, path in scene.shots.items()]
    clean = [Shot(path) for path in scene.clean]
    shots = clean + noisy
    _survey(shots)
    noisy, clean = _sound(noisy), _sound(clean)
    if not scene.clean:
        noisy, clean = _by_iso(noisy)
    burst = noisy is clean
    if clean:
        _compare(clean, [] if burst else noisy, limits)
    noisy, clean = _sound(noisy), _sound(clean)
    if noisy and len(clean) >= (SHORTEST_BURST if burst else 1):
        _write(noisy, clean, output, limits)
    else:
        for shot in _sound(shots):
            shot.faults.append(
                f"a burst needs {SHORTEST_BURST} sound shots, and a pair needs ISO tags or noisy/ and clean/"
                if burst
                else "no sound shot is left to pair it with"
            )
    for shot in shots:
        if shot.name and not shot.paired:  # an earlier run's pair, which the user asked to overwrite
            for path in pair_files(output, shot.name):
                path.unlink(missing_ok=True)
    return shots


def _sound(shots: list[Shot]) -> list[Shot]:
    return [shot for shot in shots if not shot.faults]


def _survey(shots: list[Shot]) -> None:
    """Keep only a preview of each shot, so that a long burst fits in memory."""
    seen: dict[bytes, Path] = {}
    for shot in shots:
        try:
            source = photo.read(shot.path)
        except PhotoError as error:
            shot.faults.append(str(error).replace(f" {shot.path}", " it"))
            continue
        pixels = upright(source)
        shot.iso, shot.size, shot.preview = _iso(source), pixels.shape[1::-1], registration.preview(pixels)
        if (first := seen.setdefault(hashlib.sha256(pixels.data).digest(), shot.path)) != shot.path:
            shot.faults.append(f"it is a copy of {first.parent.name}/{first.name}")


def _iso(source: photo.Photo) -> int | None:
    tags = exif.tags(source.frames[0].metadata.exif).get(ifd.EXIF)
    values = ifd.numbers(tags, _ISO) if isinstance(tags, dict) else []
    return int(values[0]) if values and values[0] >= 1 else None


def _by_iso(shots: list[Shot]) -> tuple[list[Shot], list[Shot]]:
    """Noisy and clean shots. Those within a stop of the lowest ISO are clean; in a burst, all are both."""
    lowest = min((shot.iso for shot in shots if shot.iso), default=0)
    high = [shot for shot in shots if shot.iso and shot.iso >= 2 * lowest]
    if not high:
        return shots, shots
    for shot in shots:
        if not shot.iso:
            shot.faults.append("it has no ISO tag to say whether it is noisy or clean")
    return high, [shot for shot in shots if shot.iso and shot.iso < 2 * lowest]


def _compare(clean: list[Shot], noisy: list[Shot], limits: Limits) -> None:
    """Measure every shot against the most typical clean one: the first is often the one that shook."""
    size = Counter(shot.size for shot in clean).most_common(1)[0][0]
    fitting = [shot for shot in clean + noisy if shot.size == size]
    oddness = dict(zip(fitting, registration.oddness([shot.preview for shot in fitting]), strict=True))
    reference = min(clean, key=lambda shot: oddness.get(shot, np.inf))
    for shot in clean + noisy:
        if shot.size != size:
            shot.faults.append("its size is {}x{}, not {}x{}".format(*shot.size, *size))
            continue
        shot.match = match = registration.compare(shot.preview, reference.preview)
        if match.shift > limits.shift:
            shot.faults.append(f"shifted by {match.shift:.1f} px")
        if abs(match.brightness) > limits.brightness:
            shot.faults.append(f"brightness differs by {match.brightness:+.1%}")
        if not shot.faults and match.changed > _MAX_CHANGED:
            shot.faults.append(f"{match.changed:.1%} of the picture moved or shows something else")
        if not shot.faults and shot in noisy and shot.preview.grain < 0.8 * reference.preview.grain:
            shot.faults.append("it is less noisy than the clean shot: are the two swapped?")


def _write(noisy: list[Shot], clean: list[Shot], output: Path, limits: Limits) -> None:
    """A burst's shot is left out of its own clean frame, or a model would learn to keep some noise."""
    total = np.zeros((*clean[0].size[::-1], 3), np.float32)
    for shot in clean:
        total += to_float(read_upright(shot.path)) / _gains(shot)
        shot.averaged = True
    written: Counter[int | None] = Counter()
    for shot in noisy:
        if shot.name and written[shot.iso] < limits.pairs:
            pixels = read_upright(shot.path)
            truth = total * _gains(shot)
            if shot.averaged:
                truth -= to_float(pixels)
            truth /= len(clean) - shot.averaged
            write_pair(output, shot.name, pixels, truth)
            written[shot.iso] += 1
            shot.paired = True


def _gains(shot: Shot) -> np.ndarray:
    assert shot.match
    return shot.match.gains
