"""The viewer's speed and memory, measured on the real command in headless Chromium."""

import os
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import psutil
from playwright.sync_api import Page, sync_playwright

from benchmarks.common import apart, shape_of
from benchmarks.denoising import time_call

# Headless, a GPU would be emulated on the cores that are being measured.
_FLAGS = ["--disable-gpu", "--disable-quic"]

# From the slider's event until the frame that holds the last patch has been painted.
_TIME_A_CHANGE = """async (value) => {
    const frame = () => new Promise(requestAnimationFrame);
    const slider = Object.assign(document.getElementById("strength"), { value });
    const start = performance.now();
    for (const type of ["input", "change"]) slider.dispatchEvent(new Event(type));
    while (document.getElementById("stage").ariaBusy === "true") await frame();
    await new Promise((resolve) => setTimeout(resolve));
    return (performance.now() - start) / 1000;
}"""


@contextmanager
def viewer(path: Path, canvas: tuple[int, int]) -> Iterator[tuple[Page, psutil.Process]]:
    """``ungrain view`` with no stored edits, and its page, whose photo area has this width and height."""
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        raise SystemExit("this needs chromium on PATH")
    command = [sys.executable, "-m", "ungrain", "view", str(path), "--no-browser"]
    with (
        TemporaryDirectory() as data,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=chromium, args=_FLAGS) as browser,
        subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | {"UNGRAIN_DATA": data}) as server,
    ):
        try:
            page = browser.new_page(viewport={"width": canvas[0], "height": canvas[1]})
            page.set_default_timeout(300_000)
            page.goto(server.stdout.readline().decode().split()[-1])
            page.wait_for_selector("#facts:not(:empty)")
            stage = page.locator("#stage").bounding_box()
            width, height = 2 * canvas[0] - int(stage["width"]), 2 * canvas[1] - int(stage["height"])
            page.set_viewport_size({"width": width, "height": height})
            yield page, psutil.Process(server.pid)
        finally:
            server.terminate()


def settle(page: Page) -> None:
    """Wait until everything in view is up to date."""
    page.wait_for_selector("#facts:not(:empty)")
    page.wait_for_selector("#stage[aria-busy=false]")


def viewer_table(inputs):
    yield "Viewer", "Measured"
    with viewer(inputs.copies(inputs.photo(shape_of(45)), 1), (1600, 1000)) as (page, _):
        page.keyboard.press("a")
        page.keyboard.press("1")
        settle(page)
        redraw = statistics.median(page.evaluate(_TIME_A_CHANGE, 1.5 + index % 2 / 4) for index in range(9))
    whole = apart(time_call, "denoise", inputs.original, shape_of(45), 1)
    yield "A slider redraws 1600 x 1000 at 100% of a 45 MP photo", f"{redraw * 1000:.0f} ms"
    yield "That as a share of denoising the whole array", f"{redraw / whole:.3f}"

    megabytes = []
    with viewer(inputs.copies(inputs.photo(shape_of(2)), 500), (320, 240)) as (page, server):
        page.keyboard.press("1")
        for _ in range(500):
            settle(page)
            megabytes.append(server.memory_info().rss / 1e6)
            page.keyboard.press("ArrowRight")
    for count in (50, 250, 500):
        yield f"The server's peak while browsing {count} photos of 2 MP", f"{max(megabytes[:count]):.0f} MB"
