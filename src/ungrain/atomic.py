"""Write whole files or none."""

import os
import re
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PARTIAL = re.compile(r"\.ungrain-(?P<target>[0-9a-f]{8})-[0-9a-f]{12}(\.[^.]*)?")
_ABANDONED_AFTER = 24 * 60 * 60  # seconds


def _mark(target: Path) -> str:
    """Stands for the target's name, which may be too long to be part of another."""
    return f"{zlib.crc32(os.fsencode(target.name)):08x}"


@contextmanager
def writing(target: Path) -> Iterator[Path]:
    """Yield a hidden path beside ``target``, which takes its place only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".ungrain-{_mark(target)}-{os.urandom(6).hex()}{target.suffix}")
    try:
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)


def sweep(targets: Iterable[Path]) -> None:
    """Remove the partial files that killed writers of ``targets`` left, and any beside them a day old.

    Newer partial files of other targets stay: another run may be writing them.
    """
    marks: dict[Path, set[str]] = {}
    for target in targets:
        marks.setdefault(target.parent, set()).add(_mark(target))
    for folder, done in marks.items():
        for path in folder.glob(".ungrain-*"):
            match = _PARTIAL.fullmatch(path.name)
            with suppress(OSError):  # tidying up must not fail a run that has done its work
                if match and (
                    match["target"] in done or time.time() - path.stat().st_mtime > _ABANDONED_AFTER
                ):
                    path.unlink()
