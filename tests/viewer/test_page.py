"""The page in a real browser, used as a person would use it."""

import base64
import io
import os
import shlex

import numpy as np
import pytest
from PIL import Image
from viewer.scenes import gap, noisy, save, upright

from ungrain import denoise
from ungrain.cli import main
from ungrain.models import locate
from ungrain.tiling import Box

expect = pytest.importorskip("playwright.sync_api").expect
expect.set_options(timeout=30_000)


def settle(page):
    page.wait_for_selector("#facts:not(:empty)")
    page.wait_for_selector("#stage[aria-busy=false]")


def shown(page):
    """The pixels of the photo on the canvas, once it is up to date."""
    settle(page)
    file = page.evaluate("document.getElementById('canvas').toDataURL()").partition(",")[2]
    image = Image.open(io.BytesIO(base64.b64decode(file)))
    return np.array(image.crop(image.getbbox()))[..., :3]


def drag(page, start, stop):
    """Between two offsets from the middle of the canvas."""
    box = page.locator("#canvas").bounding_box()
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(x + start[0], y + start[1])
    page.mouse.down()
    page.mouse.move(x + stop[0], y + stop[1], steps=4)
    page.mouse.up()


def slide(page, name, value):
    page.get_by_role("slider", name=name, exact=True).fill(str(value))


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def export(page, button="Export"):
    press(page, button)
    expect(page.locator("#export-summary")).to_contain_text("Exported")


def patches(page):
    """A list that gathers the bodies of the requests for the result."""
    bodies = []
    page.on(
        "request",
        lambda request: '"after"' in (request.post_data or "") and bodies.append(request.post_data_json),
    )
    return bodies


def test_zoom_slide_paint_export_and_get_the_same_from_the_command(visit, shoot):
    source = save(shoot / "it's a photo.png", noisy(300, 400), orientation=6)
    page = visit()
    settle(page)
    press(page, "200%")
    doubled = shown(page)
    top = (800 - len(doubled)) // 2
    assert (
        gap(doubled[:, :200], upright(source).repeat(2, 0).repeat(2, 1)[top : top + len(doubled), :200]) == 0
    )
    press(page, "100%")
    slide(page, "Strength", 1.5)
    slide(page, "Luminance", 0.8)
    press(page, "Protect")
    settle(page)
    drag(page, (-100, -150), (-20, -100))
    press(page, "Result")
    preview = shown(page)
    export(page)
    result = shoot / "it's a photo-denoised.png"
    exported = upright(result)
    assert gap(preview, exported) <= 2
    painted, free = np.s_[65:85, 80:100], np.s_[250:, :]
    assert gap(exported[painted], upright(source)[painted]) == 0
    assert gap(exported[free], upright(source)[free]) > 10

    page.get_by_text("Command line", exact=True).click()
    press(page, "Copy")
    expect(page.locator("#copy")).to_have_text("Copied")
    content = result.read_bytes()
    result.unlink()
    assert main(shlex.split(page.evaluate("navigator.clipboard.readText()"))[1:]) == 0
    assert result.read_bytes() == content


def test_every_orientation_shows_upright(visit, shoot):
    paths = [save(shoot / f"{turn}.png", noisy(48, 80), turn) for turn in range(1, 9)]
    page = visit()
    settle(page)
    page.keyboard.down("\\")
    for path in paths:
        expect(page.locator("h1")).to_have_text(path.name)
        assert gap(shown(page), upright(path)) == 0
        page.keyboard.press("ArrowRight")


def test_the_split_and_the_key_for_the_original(visit, shoot):
    save(shoot / "a.png")
    before, after = noisy(), denoise(noisy())
    page = visit()
    assert gap(shown(page), np.hstack([before[:, :112], after[:, 112:]])) <= 2
    drag(page, (0, 0), (-60, 0))
    assert gap(shown(page), np.hstack([before[:, :52], after[:, 52:]])) <= 2
    press(page, "Result")
    page.keyboard.down(" ")
    assert gap(shown(page), before) == 0
    page.keyboard.up(" ")
    assert gap(shown(page), after) <= 2
    page.keyboard.press("r")
    assert gap(shown(page), (128 + 4 * (before.astype(int) - after)).clip(0, 255)) <= 4
    page.keyboard.press("n")
    expect(page.locator("#legend")).to_be_visible()


def test_a_dense_screen_gets_one_photo_pixel_to_each_of_its_own(visit, shoot):
    save(shoot / "a.png")
    page = visit(pixel_ratio=2)
    settle(page)
    page.keyboard.down("\\")
    settle(page)
    screen = np.array(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
    starts = np.argwhere((screen == noisy()[0, 0]).all(2))
    assert any(np.array_equal(screen[y : y + 160, x : x + 224], noisy()) for y, x in starts)


def test_only_the_view_is_denoised_and_stale_settings_are_dropped(visit, shoot):
    pixels = noisy(1100, 1400)
    save(shoot / "a.png", pixels, compress_level=1)
    page = visit()
    settle(page)
    page.keyboard.press("a")
    page.keyboard.press("1")
    height, width = shown(page).shape[:2]
    asked = patches(page)
    page.evaluate("""() => {
        const slider = document.getElementById("strength");
        for (let step = 0; step < 20; step++) {
            slider.stepUp();
            slider.dispatchEvent(new Event("input"));
        }
    }""")
    result = denoise(pixels, strength=2)
    top, left = (1100 - height) // 2, (1400 - width) // 2
    assert gap(shown(page), result[top : top + height, left : left + width]) <= 2
    boxes = [Box(*patch["box"]) for patch in asked if patch["edit"]["strength"] == 2]
    assert height * width <= sum(np.prod(box.shape) for box in boxes) <= (height + 64) * (width + 64)
    assert len({patch["edit"]["strength"] for patch in asked}) < 10
    drag(page, (0, 0), (150, -100))
    assert gap(shown(page), result[top + 100 : top + 100 + height, left - 150 : left - 150 + width]) <= 2


def test_settings_and_mask_come_back_on_another_port_and_can_be_undone(visit, shoot):
    save(shoot / "a.png")
    page = visit()
    settle(page)
    page.keyboard.press("a")
    slide(page, "Colour", 2)
    unpainted = shown(page)
    page.keyboard.press("b")
    with page.expect_response("**/edit"):
        drag(page, (-50, 0), (50, 0))
    painted = shown(page)
    assert gap(painted, unpainted) > 10

    page = visit()
    settle(page)
    page.keyboard.press("a")
    expect(page.get_by_role("slider", name="Colour")).to_have_value("2")
    assert gap(shown(page), painted) <= 2
    page.keyboard.press("Control+z")
    assert gap(shown(page), unpainted) <= 2
    press(page, "Redo")
    assert gap(shown(page), painted) <= 2


def test_a_dropped_photo_is_exported_as_a_download(visit, tmp_path):
    content = save(tmp_path / "a.png").read_bytes()
    page = visit(None)
    expect(page.get_by_text("Drop photos here")).to_be_visible()
    transfer = page.evaluate_handle(
        """bytes => {
            const transfer = new DataTransfer();
            transfer.items.add(new File(["text"], "notes.txt"));
            transfer.items.add(new File([new Uint8Array(bytes)], "夜 景.png"));
            return transfer;
        }""",
        list(content),
    )
    page.dispatch_event("#stage", "drop", {"dataTransfer": transfer})
    settle(page)
    expect(page.get_by_role("alert")).to_contain_text("notes.txt: not a kind of photo")
    with page.expect_download() as download:
        export(page)
    assert download.value.suggested_filename == "夜 景-denoised.png"
    assert gap(upright(download.value.path()), denoise(noisy())) == 0


@pytest.mark.skipif(os.name == "nt", reason="needs any character in names")
def test_a_bad_file_gives_a_message_and_names_stay_text(visit, shoot):
    name = "<img src=x onerror=throw(1)>.jpg"
    (shoot / name).write_bytes(save(shoot / "b.jpg").read_bytes()[:3000])
    (shoot / "b-denoised.jpg").write_text("earlier")
    page = visit()
    expect(page.locator("#notice h2")).to_have_text(f"{name} cannot be opened")
    expect(page.locator("#notice p")).to_contain_text("cut short")
    press(page, "b.jpg")
    assert shown(page).shape == (160, 224, 3)
    press(page, "Export all")
    expect(page.locator("#export-notes")).to_contain_text(f"{name}: it is ")
    export(page, "Replace")
    assert upright(shoot / "b-denoised.jpg").shape == (160, 224, 3)
    assert page.locator("img[src=x]").count() == 0


def test_the_model_can_be_chosen_and_every_control_has_a_name(visit, shoot, tmp_path):
    save(shoot / "a.png")
    (tmp_path / "mine.onnx").write_bytes(locate("fast").read_bytes())
    page = visit(model=str(tmp_path / "mine.onnx"))
    settle(page)
    page.keyboard.press("c")
    expect(page.locator("#command")).to_contain_text("mine.onnx")
    asked = patches(page)
    page.get_by_label("Model").select_option("fast")
    expect(page.locator("#command")).not_to_contain_text("--model")
    assert {patch["edit"]["model"] for patch in asked} == {"fast"}
    nameless = page.evaluate("""() => [...document.querySelectorAll("button, input, select, progress")]
        .filter((control) => !(control.ariaLabel || control.labels.length))
        .filter((control) => !control.matches("button:not(:empty)"))
        .map((control) => control.outerHTML)""")
    assert nameless == []
