import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from viewer.scenes import noisy, save

from ungrain import estimate_noise
from ungrain.cli import main
from ungrain.inspection.measure import inspect
from ungrain.inspection.pictures import COLOURS, LEVELS, heat, shrunk


def halves(dark_noise, bright_noise):
    """Dark on the left and bright on the right, with noise that is independent in each channel."""
    level, sigma = (np.repeat(pair, 192)[:, None] for pair in ([72, 184], [dark_noise, bright_noise]))
    return np.random.default_rng(0).normal(level, sigma, (192, 384, 3)).round().clip(0, 255).astype(np.uint8)


def test_the_curve_follows_the_noise_at_each_brightness(tmp_path):
    dark, bright = inspect(save(tmp_path / "a.png", halves(16, 6))).curve
    assert [dark.brightness, bright.brightness] == pytest.approx([72, 184], abs=1)
    assert dark.luminance > 1.5 * bright.luminance
    levels = 255 * estimate_noise(halves(16, 6))[:, :192]
    assert [dark.luminance, dark.colour] == pytest.approx(np.sqrt((levels**2).mean((0, 1))), rel=0.01)


def test_the_verdict_tells_clean_from_noisy(tmp_path):
    assert inspect(save(tmp_path / "clean.png", halves(0, 0))).verdict == "hardly any noise"
    assert "heavy" in inspect(save(tmp_path / "noisy.png", halves(16, 16))).verdict


def test_the_map_is_the_estimators_turned_upright(tmp_path):
    pixels = noisy(800, 48)
    inspection = inspect(save(tmp_path / "a.png", pixels, orientation=6))
    assert (inspection.width, inspection.height) == (800, 48)
    assert inspection.noise == pytest.approx(np.rot90(estimate_noise(pixels)[::8, ::8], -1), abs=1e-3)


def test_transparent_pixels_do_not_count(tmp_path):
    alpha = np.tile(np.repeat(np.uint8([0, 255]), 192), (192, 1))
    (band,) = inspect(save(tmp_path / "a.png", np.dstack([halves(16, 6), alpha]))).curve
    assert band.brightness == pytest.approx(184, abs=1)


@pytest.mark.parametrize("shape", [(1, 1, 3), (1, 500, 3), (37, 53), (9, 9, 4)])
def test_odd_photos_get_a_picture(tmp_path, shape):
    assert main(["inspect", str(save(tmp_path / "a.png", np.zeros(shape, np.uint8)))]) == 0
    assert Image.open(tmp_path / "a-noise-map.png").width > 900


def test_the_command_prints_the_figures_and_draws_map_and_curve(tmp_path, capsys):
    path = save(tmp_path / "a.png", halves(16, 6))
    assert main(["inspect", str(path), "-o", str(tmp_path / "out"), "--json"]) == 0
    printed, inspection = json.loads(capsys.readouterr().out), inspect(path)
    assert (printed["luminance"], len(printed["curve"])) == (inspection.luminance, 2)
    picture = np.array(Image.open(printed["picture"])).astype(int)
    for column, cell in ((200, 10), (600, 36)):
        assert np.abs(picture[316, column] - heat(inspection.noise)[12, cell]).max() < 25
    assert (picture[100:, 860:] == (0xF7, 0xA8, 0x3C)).all(2).sum() > 100  # the curve of the colour noise


def test_no_file_is_replaced_unasked(tmp_path, capsys):
    path, picture = save(tmp_path / "a.png"), tmp_path / "a-noise-map.png"
    original = path.read_bytes()
    picture.write_text("mine")
    assert main(["inspect", str(path)]) == 0
    assert (picture.read_text(), "overall" in capsys.readouterr().out) == ("mine", True)
    assert main(["inspect", str(path), "-o", str(path), "--overwrite"]) == 1
    assert path.read_bytes() == original
    assert main(["inspect", str(path), "--overwrite"]) == 0
    assert picture.read_bytes().startswith(b"\x89PNG")


def test_inspecting_and_viewing_need_no_extra(tmp_path):
    script = (
        "import sys\n"
        "sys.modules.update(dict.fromkeys(['PIL', 'matplotlib', 'cv2', 'scipy', 'torch', 'rawpy']))\n"
        "import ungrain.viewer.server, ungrain.cli; sys.exit(ungrain.cli.main())"
    )
    subprocess.run([sys.executable, "-c", script, "inspect", save(tmp_path / "a.png")], check=True)
    assert (tmp_path / "a-noise-map.png").exists()


def test_each_level_has_its_colour_and_more_noise_is_brighter():
    colours = heat(np.array([[[level / 255, 0] for level in LEVELS]]))[0]
    assert [f"#{bytes(colour).hex()}" for colour in colours] == list(COLOURS)
    assert (np.diff(colours @ [0.299, 0.587, 0.114]) > 0).all()


@given(st.integers(1, 20), st.integers(1, 20), st.integers(1, 9))
def test_shrinking_takes_the_mean_of_each_square(height, width, factor):
    pixels = np.random.default_rng(0).integers(0, 65536, (height, width, 2), np.uint16)
    means = [
        [pixels[y : y + factor, x : x + factor].mean((0, 1)) for x in range(0, width, factor)]
        for y in range(0, height, factor)
    ]
    assert np.abs(shrunk(pixels, factor) - means).max() < 0.51
