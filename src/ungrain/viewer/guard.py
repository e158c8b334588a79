"""Lets through only the page that the command opened.

Any website can make a browser send requests to loopback, and so can any user of the computer. The token keeps
both out. It is the first part of every path, and not a cookie, which browsers would send to every other port.
"""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

ADDRESS = "127.0.0.1"

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    """ASGI middleware that checks Host, Origin and the token, and mounts ``app`` under the token."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app
        self.token = secrets.token_urlsafe(18)
        self.invitation = secrets.token_urlsafe(18)
        """Leads to the token, once. The browser is started with it, since others can read a command line."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._choose(scope)({**scope, "root_path": f"/{self.token}"}, receive, send_with_headers)

    def _choose(self, scope: Scope) -> ASGIApp:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        name, _, port = host.partition(":")
        # Any port will do, since an SSH tunnel may change it. Another name would be DNS rebinding.
        if name not in (ADDRESS, "localhost") or (port and not port.isdigit()):
            return PlainTextResponse(f"The viewer answers only as {ADDRESS} or localhost.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("The viewer answers only its own page.", 403)
        given, slash, _ = scope["path"].removeprefix("/").partition("/")
        if _same(given, self.invitation):
            self.invitation = secrets.token_urlsafe(18)
            return RedirectResponse(f"/{self.token}/")
        if not _same(given, self.token):
            return PlainTextResponse("Open the whole address that ungrain view printed when it started.", 403)
        return self._app if slash else RedirectResponse(f"/{self.token}/")


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(), secret.encode())
