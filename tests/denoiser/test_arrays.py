import multiprocessing
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import hypothesis
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ungrain
from ungrain import tiling
from ungrain.controls import Controls
from ungrain.denoiser import Denoiser
from ungrain.errors import InputError, ModelError
from ungrain.models import locate
from ungrain.tiling import Box

DTYPES = ["uint8", "uint16", ">u2", "float16", "float32", "float64"]


def noisy(shape, dtype="uint8", seed=0):
    values = np.random.default_rng(seed).normal(0.5, 0.04, shape)
    return (values * np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else values).astype(dtype)


def difference(a, b):
    return np.abs(a.astype(float) - b).max()


@given(
    st.sampled_from([(1, 1), (2, 3), (1, 500), (37, 53)]),
    st.sampled_from([(), (1,), (2,), (3,), (4,)]),
    st.sampled_from(DTYPES),
    st.booleans(),
)
def test_shape_dtype_alpha_and_input_are_kept(size, channels, dtype, linear):
    image = noisy(size + channels, dtype)
    image.flags.writeable = False
    result = ungrain.denoise(image, linear=linear)
    assert (result.shape, result.dtype) == (image.shape, image.dtype)
    assert np.isfinite(result).all()
    if channels in ((2,), (4,)):
        np.testing.assert_array_equal(result[..., -1], image[..., -1])
    np.testing.assert_array_equal(ungrain.denoise(image, strength=0, linear=linear), image)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_gives_the_same_picture(dtype):
    image = noisy((48, 64, 3))
    top = np.iinfo(dtype).max if np.dtype(dtype).kind == "u" else 1
    result = ungrain.denoise((image * (top / 255)).astype(dtype))
    assert difference(result * (255 / top), ungrain.denoise(image)) <= 1.5


def test_nothing_is_shifted():
    image = noisy((37, 53, 3))
    image[11:20, 30:41] += 100
    bright = ungrain.denoise(image).mean(2) > 178
    np.testing.assert_array_equal(np.argwhere(bright)[[0, -1]], [[11, 30], [19, 40]])


def test_an_icon_is_not_taken_for_noise():
    icon = np.random.default_rng(0).integers(0, 2, (32, 32, 3), np.uint8) * 255
    np.testing.assert_array_equal(ungrain.denoise(icon), icon)


def test_memory_layout_does_not_matter():
    image = np.asfortranarray(noisy((40, 100, 3)))[::-1, ::2]
    np.testing.assert_array_equal(ungrain.denoise(image), ungrain.denoise(image.copy(order="C")))


@pytest.mark.parametrize("level", [-0.3, 1.5, 4.0])
def test_floats_outside_the_range_are_denoised_and_not_clipped(level):
    image = noisy((64, 64, 3), "float32") - 0.5 + level
    result = ungrain.denoise(image)
    assert result.mean() == pytest.approx(level, abs=0.01)
    assert result.std() < image.std() / 2


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((4, 4), np.int32), "dtype int32"),
        (np.zeros((4, 4), np.uint32), "dtype uint32"),
        (np.zeros((4, 4), bool), "dtype bool"),
        (np.zeros((3, 8, 8)), r"shape \(3, 8, 8\)"),
        (np.zeros(5), r"shape \(5,\)"),
        (np.zeros((0, 4)), "empty"),
        (np.array([[0, np.nan]]), "NaN"),
        (np.array([[0, -np.inf]]), "infinite"),
        ([[1.0]], "not list"),
    ],
)
def test_a_wrong_array_is_named(image, message):
    for function in (ungrain.denoise, ungrain.estimate_noise):
        with pytest.raises(InputError, match=message):
            function(image)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strength": -1}, "strength"),
        ({"colour": float("nan")}, "colour"),
        ({"mask": np.ones((3, 4))}, "mask has shape"),
        ({"mask": np.full((4, 4), 255.0)}, "between 0 and 1"),
        ({"device": "tpu"}, "tpu"),
        ({"model": "fastest"}, "fastest"),
        ({"model": __file__}, "not an ONNX model"),
    ],
)
def test_a_wrong_setting_is_named(options, message):
    with pytest.raises((InputError, ModelError), match=message):
        ungrain.denoise(np.zeros((4, 4)), **options)


def test_hidden_colour_does_not_bleed():
    image = noisy((50, 60, 4))
    image[:, 27:, 3] = 0
    other = image.copy()
    other[:, 27:, :3] = (255, 0, 255)
    result = ungrain.denoise(other)
    np.testing.assert_array_equal(result[:, :27], ungrain.denoise(image)[:, :27])
    np.testing.assert_array_equal(result[:, 27:], other[:, 27:])
    assert result[:, :27, :3].std() < image[:, :27, :3].std() / 2


@given(st.integers(0, 99), st.sampled_from(DTYPES), st.booleans())
def test_pixels_under_a_black_mask_stay_identical(edge, dtype, linear):
    image, mask = noisy((40, 130, 3), dtype), np.zeros((40, 130), np.uint8)
    mask[:, edge:] = 255
    result = ungrain.denoise(image, mask=mask, linear=linear)
    np.testing.assert_array_equal(result[:, :edge], image[:, :edge])
    assert result[:, -16:].astype(float).std() < image[:, -16:].astype(float).std() / 2


def test_hidden_colours_out_of_gamut_change_nothing():
    image = noisy((40, 40, 4), "float32")
    image[:8, :, 3] = 0
    expected = ungrain.denoise(image, linear=True)[8:]
    image[:8, :, 0] = -0.3
    np.testing.assert_array_equal(ungrain.denoise(image, linear=True)[8:], expected)


def test_a_grey_mask_is_a_lower_strength():
    image = noisy((40, 40, 3))
    assert (
        difference(ungrain.denoise(image, mask=np.full((40, 40), 0.5)), ungrain.denoise(image, strength=0.5))
        == 0
    )


@given(
    st.lists(st.integers(0, 40) | st.integers(0, 2500), min_size=6, max_size=6),
    st.sampled_from([(48, 16), (56, 16), (64, 32)]),
)
@hypothesis.example([0, 0, 9, 60000, 0, 0], (32, 16))
@hypothesis.example([0, 0, 3647, 5471, 0, 0], (56, 16))
@hypothesis.example([3, 5, 60000, 170, 9, 9], (56, 16))
@settings(max_examples=300)
def test_tiles_cover_a_box_once_and_read_one_shape_on_the_grid(lengths, model):
    halo, grid = model
    top, left, height, width, below, beside = lengths
    box = Box(top, left, top + height + 1, left + width + 1)
    image = Box(0, 0, box.bottom + below, box.right + beside)
    count, shapes = np.zeros(box.shape, np.uint8), set()
    for part, source in (tile for row in tiling.tile_rows(box, halo, grid, image) for tile in row):
        count[part.within(box)] += 1
        shapes.add(tuple(tiling.align(side, grid) for side in source.shape))
        assert min(part.shape) > 0
        assert source.top % grid == source.left % grid == 0
        for axis in (0, 1):
            assert 0 <= source[axis] <= max(0, part[axis] - halo)
            assert image[axis + 2] >= source[axis + 2] >= min(image[axis + 2], part[axis + 2] + halo)
    assert (count == 1).all()
    assert len(shapes) == 1


def test_bands_join_to_the_whole_and_can_be_abandoned(monkeypatch):
    monkeypatch.setattr(tiling, "SIDE", 64)
    denoiser = Denoiser(noisy((300, 100)))
    next(denoiser.bands())
    np.testing.assert_array_equal(
        np.concatenate(list(denoiser.bands(Controls(0.7)))), denoiser.render(Controls(0.7))
    )


def test_several_threads_at_once():
    images = [noisy((60 + 10 * seed, 90, 3), seed=seed) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        for image, result in zip(images, pool.map(ungrain.denoise, images), strict=True):
            np.testing.assert_array_equal(result, ungrain.denoise(image))


@pytest.mark.skipif(sys.platform != "linux", reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_process_can_denoise(tmp_path):
    image = noisy((40, 40, 3))
    for name in "abcd":  # a full cache of engines, of which the child must free none
        expected = ungrain.denoise(image, model=shutil.copy(locate("fast"), tmp_path / f"{name}.onnx"))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        np.testing.assert_array_equal(pool.apply_async(ungrain.denoise, (image,)).get(120), expected)


OFFLINE = """
import sys
sys.modules.update(dict.fromkeys(["torch", "onnx", "cv2", "scipy", "PIL"]))
def watch(event, details):
    if event.startswith(("socket.", "urllib.", "subprocess.", "os.fork", "os.posix_spawn")):
        print(event, details, flush=True)
        raise RuntimeError(event)
import pyvips  # looks for its library with a subprocess
sys.addaudithook(watch)
from ungrain.cli import main
status = main(["denoise", *sys.argv[1:]])
import os
assert os.environ["OPENVINO_TELEMETRY_OPTOUT"] == "1"
sys.exit(status)
"""


def test_denoising_needs_no_torch_and_opens_no_connection(tmp_path, example):
    # OpenVINO's telemetry also keeps quiet under CI=true, which would hide a fault here.
    environment = {
        name: value for name, value in os.environ.items() if name != "CI" and "TELEMETRY" not in name
    }
    environment["HOME"] = str(tmp_path)
    words = [sys.executable, "-c", OFFLINE, example, "-o", tmp_path / "out.jpg"]
    process = subprocess.run(words, env=environment, capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    assert not any(event in process.stdout for event in ("socket.", "urllib.", "subprocess.", "os.")), (
        process.stdout
    )
    assert (tmp_path / "out.jpg").exists()
    assert not (tmp_path / "intel").exists(), "telemetry keeps its identifier there"
