"""DND and SIDD, on small files in their real layouts."""

import base64
import csv

import h5py
import numpy as np
import pytest
from evaluation.pictures import scene, shot
from scipy.io import loadmat, savemat

import ungrain
from ungrain.cli import main
from ungrain.evaluation.metrics import psnr
from ungrain.evaluation.scoring import evaluate

BOXES = np.array([[1, 1, 32, 48], [11, 41, 42, 88], [65, 81, 96, 128]], float)


def matlab_73(path):
    """MATLAB puts a header of its own before the HDF5 data."""
    return h5py.File(path, "w", userblock_size=512)


def dnd_image(number):
    return shot(scene(number), 0.05, number) / np.float32(255)


@pytest.fixture
def dnd(tmp_path):
    folder = tmp_path / "dnd"
    (folder / "images_srgb").mkdir(parents=True)
    with matlab_73(folder / "info.mat") as info:
        boxes = [info.create_dataset(f"#refs#/{n}", data=BOXES[::n].T).ref for n in (1, -1)]
        info.create_dataset("info/boundingboxes", (1, 2), h5py.ref_dtype)[0] = boxes
    for number in (1, 2):
        with matlab_73(folder / "images_srgb" / f"{number:04}.mat") as file:
            file["InoisySRGB"] = dnd_image(number).T
    return folder


def blocks(sigma):
    return np.array([[shot(scene(3 * i + j, (32, 48)), sigma, j) for j in range(3)] for i in range(2)])


@pytest.fixture
def sidd(tmp_path):
    for key, sigma in [("BenchmarkNoisy", 0.04), ("ValidationNoisy", 0.05), ("ValidationGt", 0)]:
        savemat(tmp_path / f"{key}BlocksSrgb.mat", {f"{key}BlocksSrgb": blocks(sigma)}, do_compression=True)
    return tmp_path


def test_dnd_submission(dnd, tmp_path, capsys):
    assert main(["submit", "dnd", str(dnd), "-o", str(tmp_path / "out")]) == 0
    assert "expects 50 x 20" in capsys.readouterr().err
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["0001.mat", "0002.mat"]
    for number in (1, 2):
        file = loadmat(tmp_path / "out" / f"{number:04}.mat")
        assert (file["israw"].item(), file["eval_version"].item()) == (False, "1.0")
        assert file["Idenoised"].shape == (1, 3)
        crop = file["Idenoised"][0, 1]
        assert crop.dtype == np.float32
        assert np.array_equal(crop, ungrain.denoise(dnd_image(number)[10:42, 40:88]).clip(0, 1))


def test_dnd_boxes_are_each_images_own(dnd, tmp_path):
    assert main(["submit", "dnd", str(dnd), "-o", str(tmp_path / "out"), "--strength", "0"]) == 0
    assert np.array_equal(loadmat(tmp_path / "out" / "0001.mat")["Idenoised"][0, 0], dnd_image(1)[:32, :48])
    assert np.array_equal(loadmat(tmp_path / "out" / "0002.mat")["Idenoised"][0, 0], dnd_image(2)[64:, 80:])


def test_dnd_images_are_never_replaced_by_results_of_the_same_name(dnd, capsys):
    assert main(["submit", "dnd", str(dnd), "-o", str(dnd / "images_srgb"), "--overwrite"]) == 1
    assert "never replaced" in capsys.readouterr().err
    assert h5py.is_hdf5(dnd / "images_srgb" / "0001.mat")


def test_a_missing_dnd_image_is_named_before_any_work(dnd, tmp_path, capsys):
    (dnd / "images_srgb" / "0002.mat").unlink()
    assert main(["submit", "dnd", str(dnd), "-o", str(tmp_path / "out")]) == 1
    assert "0002.mat: no such file" in capsys.readouterr().err
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("data", "output", "written"),
    [(".", "out", "out/SubmitSrgb.csv"), ("BenchmarkNoisyBlocksSrgb.mat", "mine.csv", "mine.csv")],
)
def test_sidd_submission(sidd, data, output, written):
    assert main(["submit", "sidd", str(sidd / data), "-o", str(sidd / output)]) == 0
    header, *rows = csv.reader((sidd / written).read_text().splitlines())
    assert header == ["ID", "BLOCK"]
    assert [row[0] for row in rows] == list("012345")
    block = np.frombuffer(base64.b64decode(rows[3 * 1 + 2][1]), np.uint8).reshape(32, 48, 3)
    assert np.array_equal(block, ungrain.denoise(blocks(0.04)[1, 2]))


@pytest.mark.parametrize("name", [".", "ValidationNoisyBlocksSrgb.mat", "ValidationGtBlocksSrgb.mat"])
def test_sidd_validation_is_scored(sidd, name):
    scores = evaluate(sidd / name, ssim=None)
    assert [score.image for score in scores] == ["01_01", "01_02", "01_03", "02_01", "02_02", "02_03"]
    assert scores[3].psnr == psnr(ungrain.denoise(blocks(0.05)[1, 0]), blocks(0)[1, 0])


def test_sidd_saved_as_version_73_scores_the_same(sidd):
    before = evaluate(sidd)
    with matlab_73(sidd / "ValidationGtBlocksSrgb.mat") as file:
        file["ValidationGtBlocksSrgb"] = blocks(0).T
    assert evaluate(sidd) == before


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:5000]), "not a whole MATLAB file"),
        (lambda path: path.write_bytes(b""), "not a whole MATLAB file"),
        (lambda path: savemat(path, {"BenchmarkNoisyBlocksRaw": 1}), "no variable BenchmarkNoisyBlocksSrgb"),
        (lambda path: savemat(path, {"BenchmarkNoisyBlocksSrgb": blocks(0) / 255}), "must be uint8"),
    ],
)
def test_a_wrong_sidd_file_is_named(sidd, capsys, spoil, cause):
    spoil(sidd / "BenchmarkNoisyBlocksSrgb.mat")
    assert main(["submit", "sidd", str(sidd), "-o", str(sidd / "out")]) == 1
    assert cause in capsys.readouterr().err
    assert not (sidd / "out").exists()
