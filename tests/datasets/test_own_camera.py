import re
import shutil

import numpy as np
import pytest
from evaluation.pictures import save, scene, shot
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import ndimage

from ungrain.cli import main
from ungrain.datasets.registration import compare, preview
from ungrain.evaluation.pairs import list_pairs
from ungrain.evaluation.reading import read_upright
from ungrain.evaluation.scoring import evaluate

SIGMA = 0.04


def moved(picture, down, right):
    return ndimage.shift(picture, (down, right, 0), mode="nearest")


def burst(folder, count=6, seed=0, **tags):
    for number in range(count):
        save(folder / f"IMG_{number}.png", shot(scene(seed), SIGMA, 100 * seed + number), **tags)
    return folder


def make(shots, *options):
    return main(["pairs", str(shots), "-o", str(shots.parent / "pairs"), *map(str, options)])


def names(tmp_path):
    return [pair.name for pair in list_pairs(tmp_path / "pairs")]


def side(tmp_path, which, name):
    pixels = read_upright(tmp_path / "pairs" / which / f"{name}.png")
    return pixels / np.iinfo(pixels.dtype).max


def verdict(capsys, file_name):
    return re.search(rf"{re.escape(file_name)}: (.*)", capsys.readouterr().out)[1]


def test_a_bursts_clean_frame_is_the_mean_of_the_other_shots(tmp_path):
    assert make(burst(tmp_path / "my_desk", 10)) == 0
    assert names(tmp_path) == [f"my-desk_IMG_{number}" for number in range(4)]
    noisy, clean = (side(tmp_path, which, "my-desk_IMG_1") for which in ("noisy", "clean"))
    assert np.array_equal(noisy, shot(scene(), SIGMA, 1) / 255)
    assert (clean - scene()).std() == pytest.approx(SIGMA / 3, rel=0.05)
    assert abs(np.corrcoef((clean - scene()).ravel(), (noisy - scene()).ravel())[0, 1]) < 0.02


def with_visitor(picture):
    picture[30:46, 50:66] = 0.05
    return picture


@pytest.mark.parametrize(
    ("picture", "cause"),
    [
        (moved(scene(), 0, 1), r"shifted by 1\.\d px"),
        (moved(scene(), -12, 9), r"shifted by 15\.\d px"),
        (ndimage.rotate(scene(), 1, reshape=False, mode="nearest"), "shifted by"),
        (scene() * 1.1, r"brightness differs by \+(9|10)\.\d%"),
        (scene() * [1, 1, 0.9], r"brightness differs by -(9|10)\.\d%"),
        (with_visitor(scene()), "of the picture moved"),
        (scene(1), "shows something else|shifted|brightness"),
        (scene()[:64], "128x64, not 128x96"),
    ],
    ids=["1 px", "15 px", "turned", "brighter", "white balance", "visitor", "other scene", "cropped"],
)
def test_an_odd_first_shot_is_reported_and_left_out(tmp_path, capsys, picture, cause):
    save(burst(tmp_path / "desk") / "IMG_0.png", shot(picture, SIGMA))
    assert make(tmp_path / "desk") == 0
    assert re.search(f"left out: .*({cause})", verdict(capsys, "IMG_0.png"))
    assert names(tmp_path) == [f"desk_IMG_{number}" for number in (1, 2, 3, 4)]
    assert (side(tmp_path, "clean", "desk_IMG_1") - scene()).std() == pytest.approx(SIGMA / 2, rel=0.05)


def test_copies_and_damaged_files_are_reported(tmp_path, capsys):
    folder = burst(tmp_path / "desk", 3)
    shutil.copy(folder / "IMG_0.png", folder / "IMG_8.png")
    (folder / "IMG_9.jpg").write_bytes(b"")
    assert make(folder) == 0
    out = capsys.readouterr().out
    assert "IMG_8.png: left out: it is a copy of desk/IMG_0.png" in out
    assert "IMG_9.jpg: left out: cannot read it: it is empty" in out
    assert len(names(tmp_path)) == 3


def test_iso_tags_tell_clean_from_noisy_and_a_small_difference_in_brightness_is_corrected(tmp_path):
    for number, (iso, sigma, gain) in enumerate([(100, 0.005, 1), (6400, SIGMA, 1.03), (125, 0.005, 1)]):
        pixels = np.rot90(shot(scene() * gain, sigma, number))
        save(tmp_path / "shots" / "desk" / f"DSC_{number}.JPG", pixels, iso=iso, orientation=6)
    assert make(tmp_path / "shots") == 0
    assert names(tmp_path) == ["desk_DSC_1"]
    error = side(tmp_path, "clean", "desk_DSC_1") - scene() * 1.03
    assert abs(error.mean()) < 0.002
    assert error.std() < 0.007
    assert not Image.open(tmp_path / "pairs" / "noisy" / "desk_DSC_1.png").getexif()


def test_filed_pairs_are_checked_one_by_one(tmp_path, capsys):
    for name, noisy, clean in [
        ("good_1", shot(scene(), SIGMA), shot(scene(), 0.003, 1)),
        ("shifted_1", shot(moved(scene(), 2, 0), SIGMA), shot(scene(), 0.003, 1)),
        ("swapped_1", shot(scene(), 0.003, 1), shot(scene(), SIGMA)),
    ]:
        save(tmp_path / "shots" / "noisy" / f"{name}.png", noisy)
        save(tmp_path / "shots" / "clean" / f"{name}.png", clean)
    save(tmp_path / "shots" / "noisy" / "lone.png", shot(scene(), SIGMA))
    assert make(tmp_path / "shots") == 0
    out = capsys.readouterr().out
    assert re.search(r"shifted_1.png: left out: shifted by [12]\.\d px", out)
    assert "swapped_1.png: left out: it is less noisy" in out
    assert "lone.png: left out" in out
    assert names(tmp_path) == ["good_1"]


def test_all_of_a_scenes_filed_clean_shots_serve_its_noisy_ones(tmp_path):
    burst(tmp_path / "shots" / "desk" / "clean", 4)
    save(tmp_path / "shots" / "desk" / "noisy" / "high.png", shot(scene(), 0.1, 9))
    assert make(tmp_path / "shots") == 0
    assert (side(tmp_path, "clean", "desk_high") - scene()).std() == pytest.approx(SIGMA / 2, rel=0.08)


def test_two_untagged_shots_are_not_guessed_at(tmp_path, capsys):
    assert make(burst(tmp_path / "desk", 2)) == 1
    assert "a pair needs ISO tags or noisy/ and clean/" in verdict(capsys, "IMG_0.png")
    assert not (tmp_path / "pairs").exists()


def test_a_rerun_needs_overwrite_and_drops_a_pair_that_no_longer_passes(tmp_path):
    save(burst(tmp_path / "desk", 4) / "IMG_0.png", shot(moved(scene(), 1, 0), SIGMA))
    assert make(tmp_path / "desk", "--max-shift", 2) == 0
    assert make(tmp_path / "desk") == 1
    assert "desk_IMG_0" in names(tmp_path)
    assert make(tmp_path / "desk", "--overwrite") == 0
    assert "desk_IMG_0" not in names(tmp_path)


@given(st.integers(0, 50), st.floats(-10, 10), st.floats(-10, 10), st.floats(0.85, 1.15))
def test_shift_and_gain_are_measured(seed, down, right, gain):
    picture = scene(seed, (140, 170))
    later, first = (moved(picture, down, right) * gain)[12:-12, 12:-12], picture[12:-12, 12:-12]
    match = compare(preview(shot(later, 0.02, 1)), preview(shot(first, 0.02, 2)))
    assert match.shift == pytest.approx(np.hypot(down, right), abs=0.25)
    assert match.brightness == pytest.approx(gain - 1, abs=0.01)
    assert match.changed < 0.002


@given(
    st.integers(0, 999),
    st.sampled_from([0, 0.03, 0.5, 1]),
    st.sampled_from([(1, 1), (20, 17), (33, 40), (90, 120)]),
)
def test_noise_on_a_blank_wall_is_no_shift(seed, level, shape):
    first, second = (preview(shot(np.full((*shape, 3), level), 0.08, seed + n)) for n in (0, 1))
    assert compare(first, second).shift == 0


def test_a_shift_is_given_in_the_photos_own_pixels():
    picture = np.tile(scene(), (2, 17, 1))
    match = compare(preview(shot(picture[1:], SIGMA, 1)), preview(shot(picture[:-1], SIGMA, 2)))
    assert match.shift == pytest.approx(1, abs=0.25)


def test_from_bursts_to_a_model_that_fits_the_camera_better(tmp_path):
    """This camera's noise is in the green channel alone, which no shipped model has seen."""
    pytest.importorskip("torch")
    for seed, number in np.ndindex(2, 5):
        pixels = shot(scene(seed), np.array([0, 0.08, 0]), 10 * seed + number)
        save(tmp_path / "shots" / f"scene{seed}" / f"{number}.png", pixels)
    assert make(tmp_path / "shots") == 0
    pairs, run = str(tmp_path / "pairs"), tmp_path / "run"
    command = [
        "train",
        "--recipe",
        "finetune",
        "--from",
        "fast",
        "--pairs",
        pairs,
        "--steps",
        "8",
        "-o",
        str(run),
    ]
    assert main(command) == 0
    before, after = (evaluate(pairs, model, ssim=None) for model in ("fast", run / "model.onnx"))
    assert sum(score.psnr for score in after) > sum(score.psnr for score in before)
    assert main(["evaluate", pairs, "--model", str(run / "model.onnx")]) == 0
