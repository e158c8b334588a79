"""From HTTP requests to plain functions that run in threads, and from what they return to responses."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any

from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from ungrain.errors import InputError, UngrainError
from ungrain.viewer.library import TooLargeError, UnknownPhotoError

MAX_BODY = 16 << 20
_STATUSES: dict[type, int] = {UnknownPhotoError: 404, TooLargeError: 413}


@dataclass(frozen=True)
class Call:
    """A request whose JSON body has been read."""

    request: Request
    body: dict[str, Any]
    loop: asyncio.AbstractEventLoop

    def field(self, name: str, kind: type, default: Any = None) -> Any:
        value = self.body.get(name, default)
        if type(value) is not kind:
            raise InputError(f"{name} must be of type {kind.__name__}")
        return value

    @contextmanager
    def turn(self, lane: AbstractContextManager[object] | None = None) -> Iterator[None]:
        """Wait for a lane, then drop the request if the page has given it up meanwhile."""
        with lane or nullcontext():
            if asyncio.run_coroutine_threadsafe(self.request.is_disconnected(), self.loop).result():
                raise ClientDisconnect
            yield


def endpoint(handler: Callable[[Call], Any]) -> Callable[[Request], Awaitable[Response]]:
    """The handler returns a response, or something to send as JSON."""

    async def respond(request: Request) -> Response:
        result = await run_in_threadpool(
            handler, Call(request, await _body(request), asyncio.get_running_loop())
        )
        return result if isinstance(result, Response) else as_json(result)

    return respond


def as_json(content: Any) -> Response:
    """In ASCII, which can also spell file names that are not valid Unicode."""
    return Response(json.dumps(content), media_type="application/json")


async def _body(request: Request) -> dict[str, Any]:
    data = bytearray()
    async for chunk in request.stream():
        data += chunk
        if len(data) > MAX_BODY:
            raise TooLargeError(f"a request may have {MAX_BODY >> 20} MiB")
    try:
        body = json.loads(data or "{}")
    except (ValueError, RecursionError) as error:
        raise InputError("the request is not JSON") from error
    if not isinstance(body, dict):
        raise InputError("the request is not a JSON object")
    return body


def _refuse(_: Request, error: Exception) -> Response:
    status = _STATUSES.get(type(error), 400)
    message = "not enough memory" if isinstance(error, MemoryError) else str(error)
    return Response(message.encode(errors="replace"), status, media_type="text/plain")


REFUSALS: dict[Any, Callable[[Request, Exception], Response]] = dict.fromkeys(
    (UngrainError, OSError, MemoryError, ClientDisconnect), _refuse
)
