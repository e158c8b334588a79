"""Exports run in the background through the batch's own planner and runner, as ``ungrain denoise`` does."""

from dataclasses import dataclass, field
from pathlib import Path
from threading import Event, Lock, Thread
from typing import Any

from ungrain.batch import planning, running
from ungrain.batch.discovery import is_photo
from ungrain.batch.jobs import Outcome, explain
from ungrain.errors import InputError
from ungrain.files import MARK
from ungrain.viewer.edits import SLIDERS, Edit
from ungrain.viewer.library import Entry, Library
from ungrain.viewer.preview import Previews
from ungrain.viewer.store import Store


@dataclass(frozen=True)
class Order:
    """Photos whose ids are not in ``edits`` get their stored edit."""

    entries: list[Entry]
    edits: dict[str, Edit] = field(default_factory=dict)
    file_format: str | None = None
    overwrite: bool = False
    download: bool = False


class Exporter:
    """One photo at a time, which leaves the preview its share of the cores and the memory.

    Results go into ``output`` or beside their photos, and downloads into ``scratch``.
    """

    def __init__(
        self, library: Library, store: Store, previews: Previews, output: Path | None, scratch: Path
    ) -> None:
        if output and not output.is_dir() and (output.exists() or is_photo(output)):
            raise InputError(f"{output} names a file, where a folder for the exports is needed")
        self._library, self._store, self._previews, self._scratch = library, store, previews, scratch
        self.output = output and output.resolve()
        self.downloads: dict[str, Path] = {}
        self._busy, self._stopping = Lock(), Event()
        self._total = 0
        self._outcomes: list[dict[str, Any]] = []

    def start(self, order: Order) -> None:
        if not self._busy.acquire(blocking=False):
            raise InputError("an export is running already")
        self._total, self._outcomes = len(order.entries), []
        self._stopping.clear()
        Thread(target=self._run, args=[order]).start()

    def stop(self) -> None:
        """Returns once the photo that is being written is whole."""
        self._stopping.set()
        with self._busy:
            pass

    def status(self) -> dict[str, Any]:
        return {"running": self._busy.locked(), "total": self._total, "outcomes": list(self._outcomes)}

    def mask_file(self, entry: Entry, edit: Edit) -> Path | None:
        if not edit.mask:
            return None
        preview = self._previews.open(entry.path)
        return self._store.mask_file(edit, preview.frame, lambda: preview.mask(edit))

    def _run(self, order: Order) -> None:
        try:
            for entry in order.entries:
                if self._stopping.is_set():
                    break
                download = order.download or entry.dropped
                try:
                    outcome = self._export(self._library.check(entry), order, download)
                except Exception as error:  # one photo must not stop the rest
                    outcome = Outcome(entry.path, None, "failed", explain(error, entry.path))
                self._record(entry, outcome, download)
        finally:
            self._busy.release()

    def _export(self, entry: Entry, order: Order, download: bool) -> Outcome:
        edit = order.edits.get(entry.id) or self._store.load(entry)
        settings = {name: getattr(edit, name) for name in (*SLIDERS, "model")}
        plan = planning.plan(
            [entry.path],
            self._scratch / entry.id if download else self.output,
            file_format=order.file_format,
            overwrite=order.overwrite or download,
            settings=settings | {"mask": self.mask_file(entry, edit), "device": self._previews.device},
        )
        (outcome,) = [*plan.settled, *running.run(plan.jobs)]
        return outcome

    def _record(self, entry: Entry, outcome: Outcome, download: bool) -> None:
        target = outcome.target and outcome.target.name
        if download and outcome.target and outcome.status == "done":
            self.downloads[entry.id] = outcome.target
            target = download_name(entry, outcome.target)
        self._outcomes.append(
            {
                "id": entry.id,
                "name": entry.name,
                "status": outcome.status,
                "target": target,
                "note": entry.tidy(outcome.reason or " ".join(outcome.left_out)),
                "download": download,
            }
        )


def download_name(entry: Entry, result: Path) -> str:
    return f"{Path(entry.name).stem}{MARK}{result.suffix}".encode(errors="replace").decode()
