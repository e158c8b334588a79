"""Checks on where the research commands write, made before their slow work, and their CSV tables."""

import csv
import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from ungrain import atomic
from ungrain.errors import InputError
from ungrain.files import check_target


def check_targets(targets: Iterable[Path], inputs: Iterable[Path], overwrite: bool) -> None:
    """An existing file is replaced only on request, and an input never, under any of its names."""
    originals = {_identity(path): path for path in inputs if path.exists()}
    for target in targets:
        if not (nearest := next(folder for folder in target.absolute().parents if folder.exists())).is_dir():
            raise InputError(f"{target}: cannot be written, because {nearest} is a file")
        if target.exists():
            check_target(originals.get(_identity(target), os.devnull), target, overwrite=overwrite)


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino


def write_csv(target: Path, header: Sequence[str], rows: Iterable[Sequence[str | float | None]]) -> None:
    with (
        atomic.writing(target) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        csv.writer(file).writerows([header, *(map(_cell, row) for row in rows)])


def _cell(value: str | float | None) -> str | float | None:
    """A name that a spreadsheet would run as a formula gets an apostrophe."""
    if isinstance(value, str):
        return f"'{value}" if value.startswith(("=", "+", "-", "@", "\t", "\r")) else value
    return value and round(value, 6)
