"""The viewer's speed and memory, measured on the real command in headless Chromium.

    python benchmarks/viewer.py [--megapixels 45] [--photos 500] [--photo-megapixels 6]

Needs the dev extra, and chromium on PATH.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil
from playwright.sync_api import Page, sync_playwright

import ungrain
from ungrain import photo

EXAMPLE = Path(__file__).resolve().parents[1] / "examples" / "noisy.jpg"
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


def write_photo(path: Path, megapixels: float) -> np.ndarray:
    """The example photo, mirrored out to 3:2 at this size."""
    pixels = photo.read_rgb(EXAMPLE)
    height, width = (round((megapixels * 1e6 * ratio) ** 0.5) for ratio in (2 / 3, 3 / 2))
    pixels = np.pad(pixels, [(0, height), (0, width), (0, 0)], "symmetric")[:height, :width].copy()
    photo.write(photo.Photo([photo.Frame(pixels)]), path)
    return pixels


def measure_redraw(megapixels: float = 45, changes: int = 9) -> dict[str, float]:
    """Seconds for a slider to redraw 1600 x 1000 at 100% (the median), and to denoise the whole array."""
    with TemporaryDirectory() as folder:
        pixels = write_photo(Path(folder, "photo.jpg"), megapixels)
        with viewer(Path(folder), (1600, 1000)) as (page, _):
            page.keyboard.press("a")
            page.keyboard.press("1")
            settle(page)
            times = [page.evaluate(_TIME_A_CHANGE, 1.5 + index % 2 / 4) for index in range(changes)]
    ungrain.denoise(pixels[:1024, :1024])  # loads the model
    start = time.perf_counter()
    ungrain.denoise(pixels)
    whole, redraw = time.perf_counter() - start, statistics.median(times)
    return {"megapixels": megapixels, "redraw_s": redraw, "whole_s": whole, "share": redraw / whole}


def measure_browsing(photos: int = 500, megapixels: float = 6) -> dict[str, float]:
    """The server's peak resident megabytes over the first tenth of the photos, and over all of them.

    Each photo is opened, and 640 x 480 of it denoised at 100%; memory is read after each.
    """
    with TemporaryDirectory() as folder:
        write_photo(Path(folder, "0.jpg"), megapixels)
        for index in range(1, photos):
            Path(folder, f"{index}.jpg").hardlink_to(Path(folder, "0.jpg"))
        with viewer(Path(folder), (640, 480)) as (page, server):
            page.keyboard.press("1")
            megabytes = []
            for _ in range(photos):
                settle(page)
                megabytes.append(server.memory_info().rss / 1e6)
                page.keyboard.press("ArrowRight")
    early = max(megabytes[: max(1, photos // 10)])
    return {"photos": photos, "megapixels": megapixels, "first_tenth_mb": early, "all_mb": max(megabytes)}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--megapixels", type=float, default=45, help="of the photo for the redraw")
    parser.add_argument("--photos", type=int, default=500, help="how many to browse")
    parser.add_argument("--photo-megapixels", type=float, default=6, help="of each photo that is browsed")
    args = parser.parse_args()
    print(json.dumps(measure_redraw(args.megapixels)), flush=True)
    print(json.dumps(measure_browsing(args.photos, args.photo_megapixels)))
