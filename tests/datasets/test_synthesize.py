import json
from pathlib import Path

import numpy as np
import pytest
from evaluation.pictures import save, scene, shot
from hypothesis import given
from hypothesis import strategies as st
from scipy.io import savemat

from ungrain.batch.naming import fold
from ungrain.camera import NOISE_MODELS
from ungrain.cli import main
from ungrain.datasets.folders import distinct, scene_name
from ungrain.evaluation.metrics import psnr, to_8_bits
from ungrain.evaluation.pairs import list_pairs
from ungrain.evaluation.reading import read_upright


@pytest.fixture
def photos(tmp_path):
    for seed in (1, 2):
        save(tmp_path / "photos" / f"IMG_{seed}.png", shot(scene(seed), 0))
    return tmp_path / "photos"


def synthesize(source, output, *options):
    return main(["synthesize", str(source), "-o", str(output), *map(str, options)])


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


@pytest.mark.parametrize("noise", NOISE_MODELS)
def test_every_noise_model_makes_pairs_whose_scene_is_their_photo(photos, tmp_path, noise):
    assert synthesize(photos, tmp_path / "out", "--noise", noise, "--count", 2) == 0
    pairs = list_pairs(tmp_path / "out")
    assert [pair.name for pair in pairs] == ["IMG-1_1", "IMG-1_2", "IMG-2_1", "IMG-2_2"]
    scores = {psnr(*(to_8_bits(read_upright(side)) for side in pair[1:])) for pair in pairs}
    assert len(scores) == 4
    assert 12 < min(scores) <= max(scores) < 60


def test_the_map_and_the_camera_describe_the_noise(photos, tmp_path):
    out = tmp_path / "out"
    synthesize(photos, out, "--noise", "HG")
    noisy, clean, sigma = (read_upright(out / side / "IMG-1_1.png") for side in ("noisy", "clean", "sigma"))
    assert np.array_equal(clean, shot(scene(1), 0))
    camera = json.loads((out / "cameras" / "IMG-1_1.json").read_text())["camera"]
    expected = np.sqrt(clean / 255 * np.square(camera["sigma_s"]) + np.square(camera["sigma_c"]))
    assert sigma / 65535 == pytest.approx(expected, abs=1e-5)
    assert ((noisy / 255 - clean / 255) / expected).std() == pytest.approx(1, abs=0.03)


def test_a_pair_depends_on_the_seed_and_not_on_the_other_photos(photos, tmp_path):
    synthesize(photos, tmp_path / "all")
    synthesize(photos / "IMG_2.png", tmp_path / "one")
    synthesize(photos / "IMG_2.png", tmp_path / "other", "--seed", 1)
    every, one, other = (contents(tmp_path / name) for name in ("all", "one", "other"))
    assert len(one) == 4
    assert one.items() <= every.items()
    assert one["noisy/IMG-2_1.png"] != other["noisy/IMG-2_1.png"]


def test_response_curves_come_from_the_named_file(photos, tmp_path):
    light = np.linspace(0, 1, 9)
    savemat(tmp_path / "curves.mat", {"I": [light], "B": [light**0.5]})
    assert synthesize(photos, tmp_path / "out", "--curves", tmp_path / "curves.mat") == 0
    camera = json.loads((tmp_path / "out" / "cameras" / "IMG-1_1.json").read_text())["camera"]
    assert camera["response"]["brightness"] == pytest.approx(light**0.5)


@pytest.mark.parametrize("noise", ["hg+isp+jpeg", "rich"])
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (1, 50), (37, 53)])
def test_any_size_of_grey_16_bit_photo(tmp_path, shape, noise):
    source = save(tmp_path / "a.png", np.full(shape, 30001, np.uint16))
    assert synthesize(source, tmp_path / "out", "--noise", noise, "--count", 4) == 0
    for pair in list_pairs(tmp_path / "out"):
        assert read_upright(pair.noisy).shape == (*shape, 3)
        assert read_upright(pair.clean) == pytest.approx(np.full((*shape, 3), 30001), abs=2)


def test_namesakes_all_get_pairs_and_a_damaged_photo_stops_no_other(photos, tmp_path, capsys):
    save(photos / "img-1.jpg", shot(scene(3), 0))
    (photos / "IMG_0.jpg").write_bytes(b"not a photo")
    assert synthesize(photos, tmp_path / "out") == 1
    assert "IMG_0.jpg" in capsys.readouterr().err
    assert len({fold(pair.name) for pair in list_pairs(tmp_path / "out")}) == 3


def test_a_rerun_needs_overwrite_and_does_not_feed_on_its_own_output(photos):
    assert synthesize(photos, photos / "out") == 0
    first = contents(photos)
    assert synthesize(photos, photos / "out", "--seed", 5) == 1
    assert synthesize(photos, photos / "out", "--overwrite") == 0
    assert contents(photos) == first


@pytest.mark.parametrize(
    ("options", "cause"), [(["--noise", "poisson"], "not one of g, hg"), (["--seed", "-1"], "0 or more")]
)
def test_bad_settings_are_named(photos, tmp_path, capsys, options, cause):
    assert synthesize(photos, tmp_path / "out", *options) == 1
    assert cause in capsys.readouterr().err


def test_pairs_are_not_written_among_the_originals(photos, tmp_path):
    before = contents(photos.rename(tmp_path / "clean"))
    assert synthesize(tmp_path / "clean", tmp_path, "--overwrite") == 1
    assert contents(tmp_path / "clean") == before


@given(st.lists(st.text("aA_-2.", min_size=1, max_size=4), max_size=12))
def test_scene_names_are_distinct_visible_and_free_of_underscores(words):
    names = distinct(scene_name(Path(word)) for word in words)
    assert len({fold(name) for name in names}) == len(words)
    assert not any("_" in name or name.startswith(".") for name in names)
