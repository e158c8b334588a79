"""The photos that the viewer may show. Requests name them by id, so no request ever carries a path."""

import hashlib
import os
from collections.abc import AsyncIterator
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from tempfile import mkdtemp

from ungrain.batch.discovery import find_photos, is_photo
from ungrain.errors import InputError

MAX_UPLOAD = 1 << 30
MAX_UPLOADS = 8 << 30


class UnknownPhotoError(InputError):
    """An id that stands for nothing in the opened folder."""


class TooLargeError(InputError):
    """A request past its limit."""


@dataclass(frozen=True)
class Entry:
    """``id`` is the same in every run: it comes from the path, or a dropped file's name and bytes."""

    id: str
    name: str
    path: Path
    dropped: bool = False

    def tidy(self, message: str) -> str:
        """A message with the photo's name for its path, which for a dropped file would mean nothing."""
        return message.replace(str(self.path), self.name)


class Library:
    """One photo, or those of one folder, and copies in ``scratch`` of whatever is dropped on the page."""

    def __init__(self, path: Path | None, scratch: Path) -> None:
        if path and not path.exists():
            raise InputError(f"{path}: no such photo or folder")
        self._folder = path.resolve() if path and path.is_dir() else None
        self._opened = _entries([path.parent.resolve() / path.name] if path and not self._folder else [])
        self._dropped: dict[str, Entry] = {}
        self._scratch = scratch
        self._uploaded = 0
        self.scan()

    def scan(self) -> list[Entry]:
        """Every photo, the folder's as they are now."""
        if self._folder:
            self._opened = _entries([path for path in find_photos(self._folder) if self._is_inside(path)])
        return [*self._opened.values(), *self._dropped.values()]

    def listed(self, id: str) -> Entry:
        """A photo of the last scan. `check` it before reading its file."""
        entry = self._dropped.get(id) or self._opened.get(id)
        if entry is None:
            raise UnknownPhotoError("it is not in the opened folder")
        return entry

    def check(self, entry: Entry) -> Entry:
        """Since the scan, a file may have gone, or a link been turned elsewhere."""
        if not (entry.dropped or self._is_inside(entry.path)):
            raise UnknownPhotoError("it is not in the opened folder any more")
        return entry

    async def add(self, name: str, declared: int, chunks: AsyncIterator[bytes]) -> Entry:
        """Take an upload. Of its name, only a known suffix reaches the disk."""
        name = PureWindowsPath(name).name  # splits at either kind of slash
        if not is_photo(Path(name)):
            raise InputError("not a kind of photo that ungrain reads")
        self._check_room(declared, self._uploaded + declared)
        path = Path(mkdtemp(dir=self._scratch), f"photo{Path(name).suffix}")
        digest, size = hashlib.sha256(name.encode()), 0
        try:
            with path.open("wb") as file:
                async for chunk in chunks:
                    size += len(chunk)
                    self._uploaded += len(chunk)
                    self._check_room(size, self._uploaded)
                    digest.update(chunk)
                    file.write(chunk)
            entry = Entry(digest.hexdigest()[:24], name, path, dropped=True)
            return self._dropped.setdefault(entry.id, entry)
        finally:
            if all(
                entry.path != path for entry in self._dropped.values()
            ):  # refused, cut off, or here already
                path.unlink(missing_ok=True)
                self._uploaded -= size

    def _check_room(self, size: int, total: int) -> None:
        if size > MAX_UPLOAD or total > MAX_UPLOADS:
            raise TooLargeError(
                f"a dropped file may have {MAX_UPLOAD >> 30} GiB, and all together {MAX_UPLOADS >> 30} GiB; "
                "open its folder with ungrain view"
            )

    def _is_inside(self, path: Path) -> bool:
        """Ordinary files only: reading a pipe would never end."""
        return path.is_file() and (self._folder is None or path.resolve().is_relative_to(self._folder))


def _entries(paths: list[Path]) -> dict[str, Entry]:
    ids = (hashlib.sha256(os.fsencode(path)).hexdigest()[:24] for path in paths)
    return {id: Entry(id, path.name, path) for id, path in zip(ids, paths, strict=True)}
