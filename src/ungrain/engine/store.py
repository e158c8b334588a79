"""Compiled models on disk. They only save time, so a missing, damaged or read-only one is passed over."""

import hashlib
from contextlib import suppress
from pathlib import Path

import platformdirs

from ungrain.atomic import writing

KEPT = 12
"""Files for each model: its three outputs, and the tile shapes of a few cameras."""


class Store:
    def __init__(self, key: bytes) -> None:
        """``key`` holds everything that the stored bytes depend on."""
        root = platformdirs.user_cache_path("ungrain", appauthor=False)
        self._folder = root / hashlib.sha256(key).hexdigest()[:20]

    def read(self, name: str) -> bytes | None:
        with suppress(OSError):
            stored = (self._folder / name).read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                with suppress(OSError):
                    (self._folder / name).touch()
                return stored[32:]
        return None

    def write(self, name: str, data: bytes) -> None:
        """Store it, and drop what has lain unused the longest."""
        with suppress(OSError):
            with writing(self._folder / name) as partial:
                partial.write_bytes(hashlib.sha256(data).digest() + data)
            for path in sorted(self._folder.iterdir(), key=_used)[:-KEPT]:
                path.unlink()


def _used(path: Path) -> int:
    return path.stat().st_mtime_ns
