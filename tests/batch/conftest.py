from pathlib import Path

import numpy as np
import pytest
from PIL import Image


@pytest.fixture
def shoot(tmp_path, monkeypatch):
    """Makes small noisy photos, each of its own grey, in a working folder. Returns their paths."""
    monkeypatch.chdir(tmp_path)
    greys = iter(np.random.default_rng(0).permutation(200) + 28)

    def make(*names, side=32):
        paths = [Path(name) for name in names]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            pixels = np.random.default_rng(0).normal(next(greys), 8, (side, side, 3)).clip(0, 255)
            kind = Image.registered_extensions().get(path.suffix.lower(), "JPEG")
            Image.fromarray(pixels.astype(np.uint8)).save(path, kind)
        return paths

    return make
