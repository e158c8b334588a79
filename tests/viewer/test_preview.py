import gc
import io
import weakref

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from starlette.testclient import TestClient
from viewer.scenes import gap, noisy, save, upright

from ungrain import denoise, denoise_file, photo
from ungrain.files import FrameDenoiser
from ungrain.inspection.pictures import heat, shrunk
from ungrain.photo import icc
from ungrain.tiling import Box
from ungrain.viewer.edits import Edit, Stroke
from ungrain.viewer.mask import FEATHER, paint
from ungrain.viewer.preview import Preview, Previews
from ungrain.viewer.thumbnails import thumbnail

WHOLE = Box(0, 0, 160, 224)
PLAIN = Edit("fast")


@pytest.fixture
def preview(shoot):
    return Preview(save(shoot / "a.png"), "cpu")


@pytest.fixture
def rendered(monkeypatch):
    boxes, render = [], FrameDenoiser.render
    monkeypatch.setattr(FrameDenoiser, "render", lambda *call: boxes.append(call[2]) or render(*call))
    return boxes


def test_zoomed_out_is_the_full_size_result_shrunk(preview):
    assert gap(preview.patch("after", WHOLE, 4, PLAIN)[..., :3], shrunk(denoise(noisy()), 4)) <= 1


def test_only_what_is_asked_for_is_denoised_and_only_once(preview, rendered):
    preview.patch("before", WHOLE, 1, PLAIN)
    preview.patch("after", Box(0, 0, 160, 96), 1, PLAIN)
    preview.patch("after", WHOLE, 2, PLAIN)
    preview.patch("removed", WHOLE, 1, PLAIN)
    assert rendered == [(0, 0, 160, 96), (0, 96, 160, 224)]
    preview.patch("after", Box(32, 32, 64, 64), 1, Edit("fast", strength=2))
    assert rendered[2:] == [(32, 32, 64, 64)]


@pytest.mark.parametrize(("given_up", "boxes"), [(True, []), (False, [WHOLE])])
def test_a_patch_that_the_page_gave_up_is_not_denoised(make_guard, shoot, rendered, given_up, boxes):
    save(shoot / "a.png")
    guard = make_guard()

    async def app(scope, receive, send):
        news = [await receive(), {"type": "http.disconnect"}] if given_up else []

        async def replay():
            return news.pop(0) if news else await receive()

        await guard(scope, replay, send)

    address = f"http://127.0.0.1/{guard.token}/api/"
    id = TestClient(guard, address).get("session").json()["photos"][0]["id"]
    assert TestClient(guard, address).get(f"photos/{id}").status_code == 200
    TestClient(app, address).post(f"photos/{id}/patch", json={"layer": "after", "box": WHOLE, "shrink": 1})
    assert rendered == boxes


def test_the_noise_map_and_what_was_removed_follow_the_controls(preview):
    edit = Edit("fast", 1.5, colour=0, mask=(Stroke(((40, 40),), 40),))
    noise = preview.patch("noise", WHOLE, 1, edit)[..., :3]
    assert gap(noise[100:], heat(FrameDenoiser(preview.frame).noise()[100:] * [1.5, 0])) <= 2
    assert gap(noise[40:41, 40:41], heat(np.zeros((1, 1, 2)))) == 0
    removed = preview.patch("removed", WHOLE, 1, edit)[..., :3]
    assert (removed[30:50, 30:50] == 128).all()
    assert removed[100:].std() > 10


def test_only_two_photos_stay_in_memory(shoot):
    previews = Previews("cpu")
    paths = [save(shoot / f"{index}.png", noisy(8, 8)) for index in range(6)]
    opened = [weakref.ref(previews.open(path)) for path in paths]
    gc.collect()
    assert [bool(preview()) for preview in opened] == [False] * 4 + [True] * 2
    assert previews.open(paths[4]) is opened[4]()


def test_a_changed_file_is_read_again(shoot):
    previews = Previews("cpu")
    previews.open(save(shoot / "a.png"))
    assert previews.open(save(shoot / "a.png", noisy(8, 9))).frame.pixels.shape == (8, 9, 3)


@pytest.mark.parametrize(("name", "kind"), [("a.jpg", "JPEG"), ("a.png", "PNG"), ("misnamed.jpg", "PNG")])
def test_the_profile_and_orientation_are_applied(shoot, name, kind):
    """A linear profile shows a code of 55 as 128."""
    pixels = np.full((64, 96, 3), 55, np.uint8)
    path = save(shoot / name, pixels, 6, format=kind, icc_profile=icc.build(icc.PRIMARIES[icc.BT709], 1.0))
    assert abs(Preview(path, "cpu").patch("before", Box(0, 0, 32, 32), 1, PLAIN)[..., :3].mean() - 128) <= 1
    assert gap(upright(io.BytesIO(thumbnail(path))), np.full((96, 64, 3), 128)) <= 3


def test_every_format_shows_like_its_thumbnail(data):
    paths = [path for path in sorted(data.glob("formats/*/*")) if path.stat().st_size < 300_000]
    for path in (
        path for path in paths if "cmyk" not in path.name
    ):  # without a profile, CMYK has no one look
        preview = Preview(path, "cpu")
        height, width = preview.frame.pixels.shape[:2]
        whole = preview.patch("before", Box(0, 0, height, width), 4 if width > 500 else 1, PLAIN)
        shown = Image.fromarray(photo.to_displayed(whole, preview.frame.orientation))
        small = Image.open(io.BytesIO(thumbnail(path))).convert("RGBA")
        means = [np.array(image.convert("RGBa")).mean((0, 1)) for image in (shown, small)]
        assert np.abs(means[0] - means[1]).max() < 20, path  # WebP smears tiny coloured pictures
    assert len(paths) > 50


points = st.tuples(st.integers(-60, 160), st.integers(-60, 130))


@given(points, points, st.integers(1, 120))
def test_a_stroke_protects_its_core_and_nothing_past_its_radius(a, b, radius):
    mask = np.full((70, 100), 255, np.uint8)
    paint(mask, [Stroke((a, b), radius)])
    centres = np.dstack(np.mgrid[:70, :100][::-1]) + 0.5
    distance = np.linalg.norm(centres[:, :, None] - np.linspace(a, b, 300), axis=3).min(2)
    slack = 1 + radius / 8
    assert (mask[distance < radius * (1 - FEATHER) - slack] == 0).all()
    assert (mask[distance > radius + slack] == 255).all()


def test_opacity_erasing_and_inverting(preview):
    half, whole = Stroke(((50, 50),), 30, opacity=0.5), Stroke(((50, 50),), 30)
    erase = Stroke(((50, 50),), 30, erase=True)
    histories = [(half,), (half, half), (whole, erase), (whole,), (whole, "invert"), ("invert", erase), ()]
    masks = [preview.mask(Edit("fast", mask=steps)) for steps in histories]
    assert [mask[50, 50] for mask in masks] == [127, 63, 255, 0, 255, 255, 255]
    assert [mask[150, 150] for mask in masks] == [255, 255, 255, 255, 0, 0, 255]


def test_a_raw_file_shows_as_it_is_exported(data, tmp_path):
    pytest.importorskip("rawpy")
    (path,) = data.glob("formats/raw/*.KDC")
    box = Box(128, 256, 256, 384)
    exported = upright(denoise_file(path, tmp_path / "a.png", depth=8).target)
    assert gap(Preview(path, "cpu").patch("after", box, 1, PLAIN)[..., :3], exported[box.slices]) <= 2
    for raw in (path, data / "formats" / "raw" / "canon_eos_6d.dng"):  # the second holds a preview
        assert upright(io.BytesIO(thumbnail(raw))).shape[1] == 320
