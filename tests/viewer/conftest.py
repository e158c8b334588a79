import shutil
import socket
from contextlib import ExitStack, contextmanager
from threading import Thread

import pytest
import uvicorn
from starlette.testclient import TestClient

from ungrain.viewer.app import Viewer
from ungrain.viewer.guard import Guard


@pytest.fixture
def shoot(tmp_path):
    folder = tmp_path / "shoot"
    folder.mkdir()
    return folder


@pytest.fixture
def make_guard(tmp_path, shoot):
    """Each call is a fresh start of the viewer, with the same data folder."""

    def make(path=shoot, **options):
        (tmp_path / "scratch").mkdir(exist_ok=True)
        return Guard(Viewer(path, data=tmp_path / "data", scratch=tmp_path / "scratch", **options).app())

    return make


@pytest.fixture
def connect(make_guard):
    """A client that calls the app directly, with no socket."""

    def client(*path, **options):
        guard = make_guard(*path, **options)
        return TestClient(guard, f"http://127.0.0.1:8000/{guard.token}/api/")

    return client


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on PATH")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=["--disable-gpu", "--disable-quic"]
        )
        yield browser
        browser.close()


@contextmanager
def serving(guard):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        server = uvicorn.Server(uvicorn.Config(guard, log_level="error", lifespan="off", ws="none"))
        thread = Thread(target=server.run, args=[[listener]])
        thread.start()
        try:
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/{guard.token}/"
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture
def visit(browser, make_guard):
    """Start a viewer on a new port and open it. The page must raise nothing, and ask no other server."""
    faults = []
    with ExitStack() as stack:

        def open_page(*path, pixel_ratio=1, **options):
            address = stack.enter_context(serving(make_guard(*path, **options)))
            context = browser.new_context(
                viewport={"width": 900, "height": 720},
                device_scale_factor=pixel_ratio,
                permissions=["clipboard-read", "clipboard-write"],
            )
            stack.callback(context.close)
            page = context.new_page()
            page.on("pageerror", faults.append)
            page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
            page.on("request", lambda request: request.url.startswith(address) or faults.append(request.url))
            page.goto(address)
            return page

        yield open_page
    assert not faults
