"""Seconds and peak memory of the installed command on one photo in each format, as a Markdown table.

    python benchmarks/formats.py PHOTO [--megapixels 24] [--repeats 3]

PHOTO is tiled to the size wanted, so that its noise stays a camera's. Runs on Linux and macOS.
"""

import argparse
import math
import multiprocessing
import os
import shutil
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

CASES = {
    "JPEG": (".jpg", 8),
    "PNG, 8 bits": (".png", 8),
    "PNG, 16 bits": (".png", 16),
    "TIFF, 8 bits": (".tif", 8),
    "TIFF, 16 bits": (".tif", 16),
    "TIFF, float": (".tif", 32),
    "WebP": (".webp", 8),
    "AVIF": (".avif", 8),
    "HEIC": (".heic", 8),
    "JPEG XL": (".jxl", 8),
}


def make(original: Path, megapixels: float, path: Path, depth: int) -> None:
    import numpy as np

    from ungrain import photo

    pixels = photo.read_rgb(original)
    height = round(math.sqrt(megapixels * 1e6 / 1.5))
    width = round(height * 1.5)
    pixels = pixels[:height, :width]
    pixels = np.pad(
        pixels, [(0, height - pixels.shape[0]), (0, width - pixels.shape[1]), (0, 0)], "symmetric"
    )
    if depth > 8 and pixels.dtype == np.uint8:  # Fill the low bits, or the file would compress too well.
        pixels = pixels * np.uint16(256) + np.random.default_rng(0).integers(0, 256, pixels.shape, np.uint8)
    photo.write(photo.Photo([photo.Frame(pixels)], lossy=True), path, depth=depth)


def measure(command: list[str]) -> tuple[float, float]:
    """Seconds and megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{' '.join(command)} failed")
    return time.perf_counter() - start, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photo", type=Path)
    parser.add_argument("--megapixels", type=float, default=24)
    parser.add_argument("--repeats", type=int, default=3, help="the median time is shown")
    args = parser.parse_args()
    if not (ungrain := shutil.which("ungrain", path=Path(sys.executable).parent)):
        raise SystemExit("ungrain is not installed in this environment")
    print("| Format | Seconds | Peak memory, MB | Input, MB | Output, MB |\n|---|---|---|---|---|")
    # Inputs are made in another process: a child's peak memory is never reported below its parent's.
    with (
        TemporaryDirectory() as folder,
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as maker,
    ):
        for name, (suffix, depth) in CASES.items():
            source, target = Path(folder, f"in{suffix}"), Path(folder, f"out{suffix}")
            maker.submit(make, args.photo, args.megapixels, source, depth).result()
            command = [ungrain, "denoise", str(source), "-o", str(target), "--overwrite"]
            seconds, memory = zip(*(measure(command) for _ in range(args.repeats)), strict=True)
            sizes = " | ".join(f"{path.stat().st_size / 1e6:.1f}" for path in (source, target))
            print(f"| {name} | {statistics.median(seconds):.1f} | {max(memory):.0f} | {sizes} |", flush=True)


if __name__ == "__main__":
    main()
