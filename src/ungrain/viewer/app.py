"""What the page can ask of the server."""

import mimetypes
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Lock, Semaphore
from typing import Any

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import FileResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from ungrain import models
from ungrain import photo as photos
from ungrain.batch.jobs import explain
from ungrain.controls import MAX_STRENGTH
from ungrain.engine import load_engine
from ungrain.errors import InputError, PhotoError
from ungrain.inspection.pictures import COLOURS, LEVELS
from ungrain.tiling import Box
from ungrain.viewer.calls import REFUSALS, Call, as_json, endpoint
from ungrain.viewer.command import arguments, command_line
from ungrain.viewer.edits import Edit
from ungrain.viewer.exports import Exporter, Order, download_name
from ungrain.viewer.library import MAX_UPLOAD, Entry, Library, UnknownPhotoError
from ungrain.viewer.preview import REMOVED_GAIN, Preview, Previews
from ungrain.viewer.store import Store
from ungrain.viewer.thumbnails import thumbnail

FORMATS = {
    "jpg": "JPEG",
    "png": "PNG",
    "tif": "TIFF",
    "webp": "WebP",
    "avif": "AVIF",
    "heic": "HEIC",
    "jxl": "JPEG XL",
}

mimetypes.add_type(
    "text/javascript", ".js"
)  # Windows' registry may say otherwise, and then modules do not load


class Viewer:
    """Edits are kept in ``data``, and dropped files and downloads in ``scratch``."""

    def __init__(
        self,
        path: Path | None,
        *,
        data: Path,
        scratch: Path,
        output: Path | None = None,
        model: str = "fast",
        device: str = "cpu",
    ) -> None:
        self.library = Library(path, scratch)
        engine = load_engine(model, device)
        engine.prepare("residual")
        # A patch keeps two cores busy, and a browser opens only six connections.
        self._patches_at_once = min(4, -(-engine.workers // 2))
        self._network, self._thumbnails = Semaphore(self._patches_at_once), Lock()
        first = model if model in models.shipped() else str(Path(model).resolve())
        self._store = Store(data, list(dict.fromkeys([first, *models.shipped()])))
        self._previews = Previews(device)
        self.exporter = Exporter(self.library, self._store, self._previews, output, scratch)

    def app(self) -> Starlette:
        handlers = [
            ("GET", "session", self._session),
            ("GET", "photos/{id}", self._open),
            ("GET", "photos/{id}/thumbnail", self._thumbnail),
            ("POST", "photos/{id}/patch", self._patch),
            ("PUT", "photos/{id}/edit", self._save),
            ("POST", "photos/{id}/command", self._command),
            ("GET", "photos/{id}/download", self._download),
            ("PUT", "edits", self._apply_to_all),
            ("POST", "export", self._export),
            ("GET", "export", lambda _: self.exporter.status()),
            ("DELETE", "export", lambda _: self.exporter.stop()),
        ]
        routes = [
            *(
                Route(f"/api/{path}", endpoint(handler), methods=[method])
                for method, path, handler in handlers
            ),
            Route("/api/dropped", self._drop, methods=["POST"]),
            Mount(
                "/", StaticFiles(directory=Path(__file__).with_name("page"), html=True, follow_symlink=True)
            ),
        ]
        return Starlette(routes=routes, exception_handlers=REFUSALS)

    def _session(self, _: Call) -> dict[str, Any]:
        return {
            "photos": [self._describe(entry) for entry in self.library.scan()],
            "models": [{"value": model, "label": Path(model).name} for model in self._store.models],
            "formats": [{"value": value, "label": label} for value, label in FORMATS.items()],
            "legend": {"levels": LEVELS, "colours": COLOURS},
            "lanes": self._patches_at_once + 1,  # one more waits its turn, so that no core idles
            "exporting": self.exporter.status()["running"],
            "maxStrength": MAX_STRENGTH,
            "maxUpload": MAX_UPLOAD,
            "removedGain": REMOVED_GAIN,
        }

    def _open(self, call: Call) -> dict[str, Any]:
        entry, photo = self._entry(call), self._preview(call).photo
        try:
            edit, warning = self._store.load(entry), None
        except InputError as error:
            edit, warning = self._store.default, f"{entry.name}: {error}. Any change here replaces them."
        frame = photo.frames[0]
        height, width = frame.pixels.shape[:2]
        return {
            "width": width,
            "height": height,
            "orientation": frame.orientation,
            "facts": _facts(photo),
            "edit": edit.to_json(),
            "warning": warning,
        }

    def _thumbnail(self, call: Call) -> Response:
        with call.turn(self._thumbnails):
            return Response(thumbnail(self._entry(call).path), media_type="image/webp")

    def _patch(self, call: Call) -> Response:
        """Bare RGBA bytes: on loopback, sending them is quicker than any encoding, and exact."""
        box, layer, shrink = call.field("box", list), call.field("layer", str), call.field("shrink", int)
        if [type(edge) for edge in box] != [int] * 4:
            raise InputError("box must be four whole numbers")
        turn = partial(call.turn, self._network)
        pixels = self._preview(call).patch(
            layer, Box(*box), shrink, self._edit(call.body.get("edit", {})), turn
        )
        return Response(pixels.tobytes(), media_type="application/octet-stream")

    def _save(self, call: Call) -> dict[str, bool]:
        entry = self._entry(call)
        self._store.save(entry, self._edit(call.body))
        return {entry.id: self._store.is_edited(entry)}

    def _apply_to_all(self, call: Call) -> dict[str, bool]:
        edit, entries = self._edit(call.body), self.library.scan()
        for entry, old in [(entry, self._load(entry)) for entry in entries]:  # all or none
            self._store.save(entry, replace(edit, mask=old.mask))
        return {entry.id: self._store.is_edited(entry) for entry in entries}

    def _command(self, call: Call) -> str:
        entry, edit = self._entry(call), self._edit(call.body.get("edit", {}))
        mask = self.exporter.mask_file(entry, edit)
        return command_line(arguments(entry, edit, mask, self.exporter.output, _format(call)))

    def _export(self, call: Call) -> dict[str, Any]:
        order = Order(
            [self.library.listed(str(id)) for id in call.field("ids", list)],
            {id: self._edit(edit) for id, edit in call.field("shown", dict, {}).items()},
            _format(call),
            overwrite=call.field("overwrite", bool, False),
            download=call.field("download", bool, False),
        )
        self.exporter.start(order)
        return self.exporter.status()

    def _download(self, call: Call) -> Response:
        entry = self._entry(call)
        if (result := self.exporter.downloads.get(entry.id)) is None:
            raise UnknownPhotoError("it has not been exported as a download")
        return FileResponse(result, filename=download_name(entry, result))

    async def _drop(self, request: Request) -> Response:
        name, size = request.query_params.get("name", ""), int(request.headers.get("content-length", 0))
        return as_json(self._describe(await self.library.add(name, size, request.stream())))

    def _describe(self, entry: Entry) -> dict[str, Any]:
        return {"id": entry.id, "name": entry.name, "edited": self._store.is_edited(entry)}

    def _entry(self, call: Call) -> Entry:
        return self.library.check(self.library.listed(call.request.path_params["id"]))

    def _edit(self, fields: Any) -> Edit:
        return Edit.from_json(fields, self._store.models)

    def _load(self, entry: Entry) -> Edit:
        try:
            return self._store.load(entry)
        except InputError as error:
            raise InputError(f"{entry.name}: {error}") from error

    def _preview(self, call: Call) -> Preview:
        entry = self._entry(call)
        try:
            return self._previews.open(entry.path, call.turn)
        except PhotoError as error:
            raise PhotoError(entry.tidy(explain(error, entry.path))) from error


def _format(call: Call) -> str | None:
    name = call.field("format", str, "")
    if name and name not in FORMATS:
        raise InputError(f"format must be one of {', '.join(FORMATS)}")
    return name or None


def _facts(photo: photos.Photo) -> list[str]:
    frame = photo.frames[0]
    height, width = photos.displayed_size(frame.pixels.shape, frame.orientation)
    kind = "raw" if photo.raw else f"{frame.depth}-bit {photo.format}"
    pages = [f"first of {len(photo.frames)} pictures"] if len(photo.frames) > 1 else []
    return [f"{width} \N{MULTIPLICATION SIGN} {height}", kind, *pages]
