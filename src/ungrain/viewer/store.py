"""Keeps each photo's edit in the user's data folder, so photo folders stay clean and may be read-only."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

import numpy as np

from ungrain import atomic
from ungrain.errors import InputError
from ungrain.photo import Frame, to_displayed, vips
from ungrain.viewer.edits import Edit
from ungrain.viewer.library import Entry

FORMAT = 1


class Store:
    """One JSON file for each edited photo. The first of ``models`` is that of a photo with no edit."""

    def __init__(self, folder: Path, models: list[str]) -> None:
        self._folder, self.models = folder, models
        self.default = Edit(models[0])

    def is_edited(self, entry: Entry) -> bool:
        return self._file(entry).exists()

    def load(self, entry: Entry) -> Edit:
        file = self._file(entry)
        try:
            stored = json.loads(file.read_bytes())
            if stored["format"] > FORMAT:
                raise InputError("they come from a newer ungrain")
            return Edit.from_json(stored["edit"], self.models)
        except FileNotFoundError:
            return self.default
        except (OSError, ValueError, KeyError, TypeError) as error:
            cause = error if isinstance(error, InputError | OSError) else f"{file} is damaged"
            raise InputError(f"its saved settings cannot be used: {cause}") from error

    def save(self, entry: Entry, edit: Edit) -> None:
        if edit == self.default:
            self._file(entry).unlink(missing_ok=True)
            return
        stored = {"format": FORMAT, "photo": entry.name, "edit": edit.to_json()}
        self._write(self._file(entry), json.dumps(stored).encode())

    def mask_file(self, edit: Edit, frame: Frame, mask: Callable[[], np.ndarray]) -> Path:
        """A PNG for ``--mask``. It is named by its content, so a copied command outlasts later painting."""
        content = [FORMAT, frame.pixels.shape[:2], frame.orientation, asdict(edit)["mask"]]
        file = self._folder / "masks" / f"{hashlib.sha256(json.dumps(content).encode()).hexdigest()[:16]}.png"
        if not file.exists():
            upright = vips.from_array(to_displayed(mask(), frame.orientation)[..., None])
            self._write(file, vips.save("png", upright, compression=3))
        return file

    def _file(self, entry: Entry) -> Path:
        return self._folder / "edits" / f"{entry.id}.json"

    def _write(self, file: Path, content: bytes) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with atomic.writing(file) as partial:
            partial.write_bytes(content)
