"""Compiled models: for one tile shape or for any, and in the cache."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import ungrain
from ungrain import tiling
from ungrain.engine.cpu import CpuEngine
from ungrain.engine.store import Store
from ungrain.models import locate

linux = pytest.mark.skipif(sys.platform != "linux", reason="sets the cache folder as Linux does")


def noisy(*shape):
    return np.random.default_rng(0).normal(0.5, 0.04, (*shape, 3)).astype(np.float32)


@pytest.fixture
def fresh(monkeypatch):
    """Denoise as a new process would, with its cache in a given folder."""
    monkeypatch.setattr("ungrain.denoiser.load_engine", lambda model, _: CpuEngine(locate(model).resolve()))

    def denoise(image, folder):
        monkeypatch.setenv("XDG_CACHE_HOME", str(folder))
        return ungrain.denoise(image)

    return denoise


def test_large_photos_of_several_shapes_at_once(monkeypatch):
    monkeypatch.setattr(tiling, "LARGE", 1)
    monkeypatch.setattr(tiling, "SIDE", 96)
    images = [noisy(*shape) for shape in [(130, 250), (250, 130), (130, 250), (40, 50)]]
    with ThreadPoolExecutor(4) as pool:
        for image, result in zip(images, list(pool.map(ungrain.denoise, images)), strict=True):
            np.testing.assert_array_equal(result, ungrain.denoise(image))


@linux
@pytest.mark.parametrize(("large", "name"), [(tiling.LARGE, "residual"), (1, "residual-48-64")])
def test_the_cache_changes_nothing_when_missing_damaged_or_unwritable(
    fresh, tmp_path, monkeypatch, large, name
):
    monkeypatch.setattr(tiling, "LARGE", large)
    image = noisy(40, 50)
    expected = fresh(image, tmp_path)
    (blob,) = tmp_path.glob(f"ungrain/*/{name}")
    written = blob.stat().st_ino
    np.testing.assert_array_equal(fresh(image, tmp_path), expected)
    assert blob.stat().st_ino == written
    blob.write_bytes(blob.read_bytes()[:-1000])
    np.testing.assert_array_equal(fresh(image, tmp_path), expected)
    np.testing.assert_array_equal(fresh(image, blob / "under a file"), expected)


@linux
def test_the_cache_drops_what_has_lain_unused_the_longest(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr("ungrain.engine.store.KEPT", 2)
    store = Store(b"key")
    for seconds, name in enumerate("ab"):
        store.write(name, name.encode())
        os.utime(next(tmp_path.glob(f"ungrain/*/{name}")), (seconds, seconds))
    assert store.read("a") == b"a"
    store.write("c", b"c")
    assert [store.read(name) for name in "abc"] == [b"a", None, b"c"]


SIGNAL_STACK = """
import ctypes, gc
from ungrain.engine.cpu import CpuEngine
from ungrain.models import locate

def signal_stack():
    stack = (ctypes.c_size_t * 3)()
    assert ctypes.CDLL(None).sigaltstack(None, stack) == 0
    return list(stack)

engines = [CpuEngine(locate("fast"))]
first = signal_stack()
engines.append(CpuEngine(locate("fast")))
assert signal_stack() == first
while engines:
    engines.pop(0).pool.shutdown()
    gc.collect()
    assert signal_stack() == first
"""


@linux
def test_engines_that_come_and_go_leave_the_stack_for_signals_alone():
    subprocess.run([sys.executable, "-c", SIGNAL_STACK], check=True)
