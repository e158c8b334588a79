import csv
import subprocess
import sys

import numpy as np
import pytest
from evaluation.pictures import pair_folder, save, scene, shot
from PIL import Image

import ungrain
from ungrain.cli import main
from ungrain.evaluation import baselines, sheet
from ungrain.evaluation.metrics import psnr, ssim
from ungrain.evaluation.scoring import evaluate


@pytest.fixture
def pairs(tmp_path):
    return pair_folder(tmp_path / "pairs")


def table(folder, *options):
    target = folder.parent / "scores.csv"
    assert main(["evaluate", str(folder), "--csv", str(target), "--overwrite", *map(str, options)]) == 0
    with target.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_library_scores_are_those_of_the_denoised_photo(pairs):
    result, truth = ungrain.denoise(shot(scene(0), 0.05)), shot(scene(0), 0)
    first, second = evaluate(pairs)
    assert (first.image, second.image) == ("a_1", "b_1")
    assert (first.psnr, first.ssim) == (psnr(result, truth), ssim(result, truth))
    assert evaluate(pairs, ssim=None)[0] == first._replace(ssim=None)


@pytest.mark.parametrize(("variant", "words"), [("channel", "per channel"), ("matlab", "MATLAB's 3-D")])
def test_output_has_the_mean_of_the_noisy_input_and_names_the_variant(pairs, capsys, variant, words):
    rows = table(pairs, "--ssim", variant)
    sides = [(shot(scene(seed), 0.05, seed), shot(scene(seed), 0)) for seed in (0, 1)]
    out = capsys.readouterr().out
    line = next(line for line in out.splitlines() if "noisy input" in line)
    assert f"{np.mean([psnr(*pair) for pair in sides]):.2f}" in line
    assert f"{np.mean([ssim(*pair, variant) for pair in sides]):.4f}" in line
    assert words in out
    assert {row["ssim_variant"] for row in rows} == {variant}


def test_sweep_defaults_to_the_papers_strengths_and_zero_changes_nothing(pairs):
    assert [row["strength"] for row in table(pairs, "--sweep")[:4]] == ["", "0.7", "1.0", "1.3"]
    noisy, off, on = (float(row["psnr"]) for row in table(pairs, "--sweep", 0, 1)[:3])
    assert noisy == off < on


def test_baselines_gain(pairs):
    noisy, _, *others = table(pairs, "--baselines", "nlm", "wavelet")[:4]
    assert [row["method"] for row in others] == ["nlm", "wavelet"]
    assert all(float(row["psnr"]) > float(noisy["psnr"]) + 2 for row in others)


@pytest.mark.parametrize("channels", [[0, 1, 2], [0, 0, 0]], ids=["colour", "grey"])
def test_bm3d_gains(channels):
    pytest.importorskip("bm3d")
    noisy, truth = (shot(scene(shape=(7, 64)), sigma)[..., channels] for sigma in (0.05, 0))
    assert psnr(baselines.run("bm3d", noisy, 0.05 * 255), truth) > psnr(noisy, truth) + 2


def test_sigma_is_estimated_for_noise_that_neighbours_share():
    noisy = shot(np.full((128, 128, 3), 0.5), 10 / 255).repeat(2, 0).repeat(2, 1)
    assert baselines.estimate_sigma(noisy) == pytest.approx(10, rel=0.15)


@pytest.mark.parametrize("name", ["nlm", "wavelet"])
@pytest.mark.parametrize("kind", ["black", "grey", "tiny"])
def test_baselines_do_no_harm_to_plain_images(name, kind):
    truth = np.full((1, 3, 3) if kind == "tiny" else (64, 64, 3), 0 if kind == "black" else 128, np.uint8)
    noisy = shot(truth[..., :1] / 255, 0.03).repeat(3, 2) if kind == "grey" else truth
    assert psnr(baselines.run(name, noisy, baselines.estimate_sigma(noisy)), truth) >= psnr(noisy, truth)


def test_sheet_shows_noisy_result_and_truth_unscaled(pairs, tmp_path):
    table(pairs, "--sheet", tmp_path / "sheet.png")
    rows = np.split(np.asarray(Image.open(tmp_path / "sheet.png")), 2)
    noisy = shot(scene(1), 0.05, 1)
    expected = (noisy, ungrain.denoise(noisy), shot(scene(1), 0))
    for cell, picture in zip(np.split(rows[1], 3, axis=1), expected, strict=True):
        assert np.array_equal(cell[:96, :128], picture)
        assert cell[sheet.SIDE :].max() > 128  # the caption


def test_clean_photos_alone_give_the_mean_and_the_worst(tmp_path, capsys):
    save(tmp_path / "photos" / "smooth.png", shot(scene(), 0))
    save(tmp_path / "photos" / "grainy.png", shot(scene(), 0.05))
    grainy, smooth = table(tmp_path / "photos")
    out = capsys.readouterr().out
    assert float(grainy["psnr"]) < float(smooth["psnr"])
    assert f"{float(grainy['psnr']):.2f} grainy.png" in out
    assert "2 clean photos" in out


def test_sides_may_differ_in_format_depth_channels_and_orientation(tmp_path):
    grey = shot(scene(), 0)[..., 0]
    save(
        tmp_path / "p" / "noisy" / "a.PNG", np.rot90(np.dstack([grey] * 3 + [grey * 0 + 255])), orientation=6
    )
    save(tmp_path / "p" / "clean" / "a.png", grey.astype(np.uint16) * 257)
    (tmp_path / "p" / "clean" / "._a.png").write_bytes(b"resource fork")
    assert float(table(tmp_path / "p")[0]["psnr"]) == 100


@pytest.mark.skipif(sys.platform == "win32", reason="Windows forbids these names")
def test_names_stay_text(tmp_path, capsys):
    folder = pair_folder(tmp_path / "p", ["=1+1<b>&\x1b[2J,é"])
    assert table(folder, "--sheet", tmp_path / "s.jpg")[0]["image"] == "'=1+1<b>&\x1b[2J,é"
    assert "\x1b" not in capsys.readouterr().out


def test_no_file_is_replaced_unasked_and_an_input_never(pairs, tmp_path, capsys):
    photo = pairs / "clean" / "a_1.png"
    before = photo.read_bytes()
    (tmp_path / "old.csv").write_text("mine")
    assert main(["evaluate", str(pairs), "--sheet", str(photo), "--overwrite"]) == 1
    assert main(["evaluate", str(pairs), "--csv", str(tmp_path / "old.csv")]) == 1
    assert (photo.read_bytes(), (tmp_path / "old.csv").read_text()) == (before, "mine")
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda folder: (folder / "clean" / "b_1.png").unlink(), "no photo of the same name"),
        (lambda folder: save(folder / "clean" / "b_1.png", shot(scene(), 0)[:50]), "128x96 and 128x50"),
        (lambda folder: (folder / "noisy" / "a_1.png").write_bytes(b""), "a_1.png: it is empty"),
        (lambda folder: (folder / "clean").rename(folder / "truth"), "clean: no such folder"),
    ],
)
def test_a_broken_set_is_named(pairs, capsys, spoil, cause):
    spoil(pairs)
    assert main(["evaluate", str(pairs)]) == 1
    assert cause in capsys.readouterr().err


def test_a_folder_of_sets_is_not_taken_for_clean_photos(pairs, capsys):
    assert main(["evaluate", str(pairs.parent)]) == 1
    assert "name each set's own folder" in capsys.readouterr().err


def test_a_plain_install_scores_and_names_the_extra_for_the_rest(pairs, tmp_path):
    script = """
import sys
sys.modules.update(dict.fromkeys(["torch", "cv2", "scipy", "PIL", "skimage", "h5py", "pywt", "matplotlib"]))
from ungrain.cli import main
pairs, out = sys.argv[1:]
files = ["--csv", out + ".csv", "--sheet", out + ".png"]
assert main(["evaluate", pairs, "--sweep", "--ssim", "matlab", *files]) == 0
assert main(["evaluate", pairs, "--baselines"]) == 1
for command in (["submit", "dnd"], ["submit", "sidd"], ["synthesize"], ["pairs"]):
    assert main([*command, pairs, "-o", out]) == 1
"""
    done = subprocess.run(
        [sys.executable, "-c", script, pairs, tmp_path / "o"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("needs the 'research' extra") == 5
