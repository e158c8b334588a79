import cv2
import numpy as np
import pytest

TINY = """
extends = "fast"
warmup = 2
[network]
widths = [16, 16, 16, 16]
estimator = 8
[data]
validation = 0.0
[[stages]]
steps = 4
learning_rate = 2e-3
patch = 32
batch = 4
[[stages]]
steps = 4
learning_rate = 2e-3
final_learning_rate = 0
patch = 16
batch = 4
"""


@pytest.fixture(scope="session")
def material(tmp_path_factory):
    """Clean photos, real pairs of three scenes, and a recipe small enough to run in a moment."""
    folder, rng = tmp_path_factory.mktemp("material"), np.random.default_rng(0)
    for name in ("clean", "pairs/clean", "pairs/noisy"):
        (folder / name).mkdir(parents=True)
    for index in range(6):
        photo = cv2.resize(rng.uniform(30, 225, (5, 6, 3)), (96, 80), interpolation=cv2.INTER_CUBIC)
        noisy = photo + rng.normal(0, 12, photo.shape)
        name = f"scene{index // 2}_{index}.png"
        for side, pixels in (("clean", photo), ("pairs/clean", photo), ("pairs/noisy", noisy)):
            cv2.imwrite(str(folder / side / name), pixels.clip(0, 255).astype(np.uint8))
    (folder / "tiny.toml").write_text(TINY)
    return folder
