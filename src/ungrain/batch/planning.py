"""From the paths that a user names to a list of jobs, without reading any photo."""

import glob
import mimetypes
import os
import stat
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

from ungrain import photo
from ungrain.batch.discovery import SIDECAR_SUFFIXES, find_photos, is_photo, is_result
from ungrain.batch.jobs import Job, Outcome, explain
from ungrain.batch.naming import fold, name_targets
from ungrain.errors import InputError, UngrainError

_SPELLINGS = {".jpeg": ".jpg", ".tiff": ".tif", ".heif": ".heic"}


@dataclass
class Plan:
    """The jobs to run, and the inputs whose outcome is known without running anything."""

    jobs: list[Job] = field(default_factory=list)
    settled: list[Outcome] = field(default_factory=list)


def plan(
    inputs: Iterable[str | Path],
    output: Path | None = None,
    *,
    recursive: bool = False,
    file_format: str | None = None,
    overwrite: bool = False,
    settings: dict[str, Any] | None = None,
) -> Plan:
    """Give each photo among ``inputs``, which are files and folders, a target of its own.

    ``output`` is a file if it has an image suffix, else a folder; without it, results go beside their inputs.
    A job's source keeps the spelling of its input. No job's target is an input, under any name.
    """
    settings = settings or {}
    suffix = _format_suffix(file_format) if file_format else None
    one_file = output is not None and _is_file_name(output, suffix)
    result = Plan()
    subfolders = _gather(list(_expand(inputs)), recursive, output, result.settled)
    if output is not None and one_file:
        if len(subfolders) > 1:
            raise InputError(f"{output} is one file, but there are {len(subfolders)} photos: name a folder")
        targets = dict.fromkeys(subfolders, output)
    else:
        targets = name_targets(
            {source: output and output / sub for source, sub in subfolders.items()}, suffix
        )

    mask = settings.get("mask")
    originals = set(map(_identity, [*targets, Path(mask)] if isinstance(mask, str | Path) else targets)) - {
        None
    }
    own_results = {
        _identity(target) for source, target in targets.items() if _identity(source) != _identity(target)
    }
    for source, target in targets.items():
        taken = _identity(target)
        if is_result(source) and _identity(source) in own_results:
            result.settled.append(Outcome(source, None, "skipped", "it is the result of another input"))
        elif taken in originals and (overwrite or not is_result(target) or taken == _identity(source)):
            reason = f"its result would replace {target}, which is an input: choose another place with -o"
            result.settled.append(Outcome(source, target, "failed", reason))
        else:
            result.jobs.append(Job(source, target, settings, overwrite))
    return result


def _gather(
    inputs: list[Path], recursive: bool, output: Path | None, settled: list[Outcome]
) -> dict[Path, Path]:
    """Each photo once, with its subfolder within the folder that was named."""

    def fail(path: Path, error: Exception) -> None:
        settled.append(Outcome(path, None, "failed", explain(error, path)))

    candidates: list[tuple[Path, Path]] = []
    for path in inputs:
        if path.is_dir():
            found = find_photos(path, recursive=recursive, avoid=output, on_error=fail)
            candidates += [(source, source.parent.relative_to(path)) for source in found]
        elif path.suffix.lower() in SIDECAR_SUFFIXES and len(inputs) > 1:  # from a shell's *
            settled.append(Outcome(path, None, "skipped", "it is a sidecar"))
        else:
            candidates.append((path, Path()))
    if not candidates and not settled:
        hint = "" if recursive else " (-r looks in subfolders)"
        raise InputError(f"no photos in {', '.join(map(str, inputs))}{hint}")

    resolve = cache(Path.resolve)
    photos: dict[object, tuple[Path, Path]] = {}
    for source, subfolder in candidates:
        try:
            status = source.stat()
            if not stat.S_ISREG(status.st_mode):
                raise InputError("it is not an ordinary file")
            photo.output_suffix(source)  # refuses what has neither the suffix nor the content of a photo
        except (OSError, UngrainError) as error:
            fail(source, error)
        else:
            photos.setdefault((resolve(source.parent), fold(source.name), status.st_ino), (source, subfolder))
    return dict(photos.values())


def _expand(inputs: Iterable[str | Path]) -> Iterator[Path]:
    """Expand wildcards, which Windows' shells leave to the program. A file of that very name comes first."""
    for name in map(str, inputs):
        if not name:
            raise InputError("an input is an empty name")
        matches = [] if os.path.lexists(name) else sorted(glob.glob(name))  # noqa: PTH207 (may be absolute)
        yield from map(Path, matches or [name])


def _format_suffix(name: str) -> str:
    suffix = f".{name.lower().lstrip('.')}"
    if suffix not in photo.WRITABLE_SUFFIXES:
        raise InputError(
            f"cannot write the format {name!r}: choose jpg, png, tif, webp, avif, heic, jxl or dng"
        )
    return suffix


def _is_file_name(output: Path, suffix: str | None) -> bool:
    """Whether ``output`` names one result, and not a folder for them. Refuses one that can be neither."""
    if output.is_dir():
        return False
    if is_photo(output) or (output.suffix and str(mimetypes.guess_file_type(output)[0]).startswith("image/")):
        photo.check_output(output)
        if suffix and len({_SPELLINGS.get(each, each) for each in (suffix, output.suffix.lower())}) > 1:
            raise InputError(f"the name {output} does not fit the format {suffix[1:]}")
        return True
    if output.exists():
        raise InputError(f"{output} is a file, where a folder for the results is needed")
    return False


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of one file, links included; None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
