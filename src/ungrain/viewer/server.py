"""Runs the viewer on loopback until it is interrupted."""

import os
import signal
import socket
import sys
import webbrowser
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Thread

import platformdirs
import uvicorn

from ungrain.errors import InputError
from ungrain.viewer.app import Viewer
from ungrain.viewer.guard import ADDRESS, Guard


def serve(
    path: Path | None,
    announce: Callable[[str], None],
    *,
    port: int = 0,
    browser: bool = True,
    output: Path | None = None,
    model: str = "fast",
    device: str = "cpu",
) -> None:
    """``announce`` gets the page's address once that can be opened. Port 0 is any free one."""
    data = Path(os.environ.get("UNGRAIN_DATA") or platformdirs.user_data_dir("ungrain", appauthor=False))
    with (
        _listen(port) as listener,
        TemporaryDirectory(prefix="ungrain-", ignore_cleanup_errors=True) as scratch,
    ):
        viewer = Viewer(
            path,
            data=data.absolute() / "viewer",
            scratch=Path(scratch),
            output=output,
            model=model,
            device=device,
        )
        guard = Guard(viewer.app())
        origin = f"http://{ADDRESS}:{listener.getsockname()[1]}"
        config = uvicorn.Config(
            guard,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            timeout_graceful_shutdown=5,
        )
        # Leave by an exception, so that the copies of dropped photos are removed.
        for name in {"SIGTERM", "SIGHUP"} & set(dir(signal)):
            signal.signal(getattr(signal, name), lambda *_: sys.exit())
        announce(f"{origin}/{guard.token}/")
        if browser:  # in a thread, since some browsers are waited for
            Thread(target=webbrowser.open, args=[f"{origin}/{guard.invitation}"], daemon=True).start()
        try:
            uvicorn.Server(config).run([listener])
        finally:
            viewer.exporter.stop()


def _listen(port: int) -> socket.socket:
    try:
        listener = socket.create_server((ADDRESS, port))
    except (OSError, OverflowError) as error:
        cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else "no such port"
        raise InputError(f"cannot listen on port {port}: {cause}") from error
    # Connections inherit this. Without it, a small answer can wait 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
