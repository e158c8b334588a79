"""Inputs and stopwatches.

The measuring process stays small, since a child's peak memory is never reported below its parent's. So
whatever needs NumPy runs `apart`, and imports it there.
"""

import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path


def apart(function, *arguments):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def shape_of(megapixels):
    """Height and width at 3:2."""
    return tuple(round((megapixels * 1e6 * ratio) ** 0.5) for ratio in (2 / 3, 3 / 2))


def mirrored(original, shape):
    import numpy as np

    from ungrain import photo

    pixels = photo.read_rgb(original)[: shape[0], : shape[1]]
    return np.pad(pixels, [(0, shape[0] - len(pixels)), (0, shape[1] - pixels.shape[1]), (0, 0)], "symmetric")


def seconds(action, repeats):
    """The median time of a call, after one that warms it up."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def _write(original, shape, path, depth):
    import numpy as np
    import tifffile

    from ungrain import colour, photo

    pixels = mirrored(original, shape)
    if path.suffix == ".dng":
        y, x = np.indices(shape, sparse=True)
        sites = colour.decode(pixels[y, x, y % 2 + x % 2] / np.float32(255)) * 15000 + 512
        tags = [
            (33421, "H", 2, (2, 2)),  # the Bayer pattern's size and colours
            (33422, "B", 4, (0, 1, 1, 2)),
            (50706, "B", 4, (1, 4, 0, 0)),  # the DNG version, camera, black, white and colour matrix
            (50708, "s", 0, "Benchmark"),
            (50714, "H", 1, 512),
            (50717, "H", 1, 15512),
            (50721, "2i", 9, [part for value in (1, 0, 0, 0, 1, 0, 0, 0, 1) for part in (value, 1)]),
        ]
        tifffile.imwrite(path, sites.astype(np.uint16), photometric="cfa", extratags=tags)
        return
    if depth > 8:  # Fill the low bits, or the file would compress too well.
        pixels = pixels * np.uint16(256) + np.random.default_rng(0).integers(0, 256, pixels.shape, np.uint8)
    photo.write(photo.Photo([photo.Frame(pixels)], lossy=True), path, depth=depth)


@dataclass(frozen=True)
class Inputs:
    original: Path
    folder: Path
    repeats: int

    def photo(self, shape, suffix=".jpg", depth=8):
        path = self.folder / f"{shape[0]}x{shape[1]}-{depth}{suffix}"
        if not path.exists():
            apart(_write, self.original, shape, path, depth)
        return path

    def copies(self, photo, count):
        folder = self.folder / f"{photo.stem}-{count}"
        folder.mkdir(exist_ok=True)
        for index in range(len(list(folder.iterdir())), count):
            (folder / f"{index}{photo.suffix}").hardlink_to(photo)
        return folder

    def measure(self, *command, repeats=None, env=None):
        """A process's median seconds and peak megabytes."""
        times, peaks = [], []
        for _ in range(repeats or self.repeats):
            start = time.perf_counter()
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL, env=os.environ | (env or {}))
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            if process.returncode:
                raise SystemExit(f"{' '.join(map(str, command))} failed")
            times.append(time.perf_counter() - start)
            peaks.append(usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)
        return statistics.median(times), max(peaks)

    def denoise(self, source, repeats=None, model="fast", env=None):
        command = Path(sys.executable).with_name("ungrain"), "denoise", source, "--model", model
        return self.measure(*command, "-o", self.folder / "out", "--overwrite", repeats=repeats, env=env)
