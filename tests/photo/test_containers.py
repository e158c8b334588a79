"""What lies around the picture in JPEG, HEIC and AVIF: gain maps, views, previews and videos."""

import io

import numpy as np
import pytest
from photo.judges import distance, exiftool, needs_exiftool, scene, shown, stored
from PIL import Image, ImageSequence

from ungrain import photo
from ungrain.photo import Frame, Photo, boxes, heif_tiles, vips


def jpeg(pixels, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, options.pop("format", "JPEG"), quality=95, **options)
    return file.getvalue()


def test_a_second_picture_that_is_no_view_is_copied_and_its_index_mended(tmp_path):
    second = Image.fromarray(scene(24, 32))
    (tmp_path / "a.jpg").write_bytes(
        jpeg(scene(noise=0.1), format="MPO", save_all=True, append_images=[second])
    )
    source = photo.read(tmp_path / "a.jpg")
    assert len(source.frames) == 1
    assert photo.write(source, tmp_path / "b.jpg", quality=50) == []
    with Image.open(tmp_path / "a.jpg") as before, Image.open(tmp_path / "b.jpg") as after:
        before.seek(1)
        after.seek(1)
        np.testing.assert_array_equal(np.asarray(after), np.asarray(before))
    assert "after the picture" in photo.write(source, tmp_path / "b.png")[0]


def test_both_views_of_a_stereo_pair_are_frames(data, tmp_path):
    source = photo.read(data / "formats/jpeg/frozenpond.mpo")
    photo.write(source, tmp_path / "a.mpo", strips=lambda frame: [255 - frame.pixels])
    with Image.open(tmp_path / "a.mpo") as image:
        views = [np.asarray(view) for view in ImageSequence.Iterator(image)]
    assert len(views) == 2
    assert (
        max(distance(view, 255 - frame.pixels) for view, frame in zip(views, source.frames, strict=True)) < 2
    )


@needs_exiftool
@pytest.mark.parametrize("name", ["apple_gainmap_new.jpg", "seine_sdr_gainmap_srgb.jpg", "ultra-hdr.jpg"])
def test_jpeg_gain_maps_are_kept(data, tmp_path, name):
    path = data / "formats/jpeg" / name
    source = photo.read(path)
    assert photo.write(source, tmp_path / name) == []
    assert len(source.frames) == 1
    gain_map = exiftool("-b", "-MPImage2", path)
    assert gain_map.startswith(b"\xff\xd8")
    assert exiftool("-b", "-MPImage2", tmp_path / name) == gain_map
    before, after = (vips.pyvips.Image.new_from_file(file).get_fields() for file in (path, tmp_path / name))
    assert ("gainmap-data" in after) == ("gainmap-data" in before)
    cut = Photo([Frame(scene(), metadata=source.frames[0].metadata)])
    assert any("gain map" in note for note in photo.write(cut, tmp_path / "a.png"))


def test_a_motion_photos_video_and_a_comment_are_kept(tmp_path):
    video = b"\0\0\0\x18ftypmp42" + b"\xff\xd9\xff\xd8" * 9
    (tmp_path / "a.jpg").write_bytes(jpeg(scene(), comment="for Ana") + video)
    photo.write(photo.read(tmp_path / "a.jpg"), tmp_path / "b.jpg")
    assert (tmp_path / "b.jpg").read_bytes().endswith(b"\xff\xd9" + video)
    with Image.open(tmp_path / "b.jpg") as image:
        assert image.info["comment"] == b"for Ana"


@pytest.mark.parametrize(
    "quirk",
    [
        lambda file: file[:-2],
        lambda file: file[:-2] + bytes(20) + file[-2:],
        lambda file: file.replace(b"\xff\xdb", b"\0\0\xff\xdb", 1),
        lambda file: file.replace(b"JFIF\0\1", b"JFIF\0\2"),
        lambda file: file.replace(b"\x11\0\x3f\0", b"\x11\0\0\0", 1),
    ],
    ids=[
        "no end marker",
        "padded scan",
        "bytes between segments",
        "unknown JFIF version",
        "zeroed scan fields",
    ],
)
def test_jpegs_that_decoders_only_warn_of_are_read(tmp_path, quirk):
    clean = jpeg(scene(noise=0.05))
    assert quirk(clean) != clean
    (tmp_path / "clean.jpg").write_bytes(clean)
    (tmp_path / "odd.jpg").write_bytes(quirk(clean))
    np.testing.assert_array_equal(photo.read_rgb(tmp_path / "odd.jpg"), shown(tmp_path / "clean.jpg"))


@pytest.mark.parametrize("suffix", [".avif", ".heic"])
@pytest.mark.parametrize("channels", [1, 3, 4])
def test_large_pictures_become_grids_that_others_read(tmp_path, monkeypatch, suffix, channels):
    monkeypatch.setattr(heif_tiles, "_LARGEST_TILE", 64)
    pixels, path = scene(101, 131, channels), tmp_path / f"a{suffix}"
    photo.write(Photo([Frame(pixels, orientation=6)]), path)
    photo.write(photo.read(path), path)
    container = boxes.parse(path.read_bytes())
    assert len(container.items) == (14 if channels == 4 else 7)
    with Image.open(path) as image:
        assert image.mode == {1: "L", 3: "RGB", 4: "RGBA"}[channels]
    assert distance(shown(path)[..., :1], np.rot90(pixels, -1)[..., :1]) < 1.5
    np.testing.assert_array_equal(photo.read(path).frames[0].pixels[..., 3:], pixels[..., 3:])


def test_grey_avif_of_video_range_reaches_black_and_white(tmp_path):
    ramp = np.tile(np.arange(256, dtype=np.uint8), (16, 1))
    Image.fromarray(ramp).save(tmp_path / "a.avif", range="limited", subsampling="4:0:0", quality=100)
    container = boxes.parse((tmp_path / "a.avif").read_bytes())
    picture = container.items[container.primary]
    picture.properties = [entry for entry in picture.properties if entry[0] != b"colr"]
    (tmp_path / "b.avif").write_bytes(boxes.serialise(container))
    for name in ("a.avif", "b.avif"):
        assert distance(photo.read_rgb(tmp_path / name), shown(tmp_path / "a.avif")) < 1


def test_an_avif_animation_is_reported(tmp_path):
    Image.fromarray(scene()).save(
        tmp_path / "a.avif", save_all=True, append_images=[Image.fromarray(255 - scene())], speed=10
    )
    (note,) = photo.write(photo.read(tmp_path / "a.avif"), tmp_path / "b.avif")
    assert "animation" in note
    assert distance(stored(tmp_path / "b.avif"), shown(tmp_path / "a.avif")) < 2


def test_an_avif_gain_map_stays_in_its_container(data, tmp_path):
    path = data / "formats/avif/seine_sdr_gainmap_srgb.avif"
    assert photo.write(photo.read(path), tmp_path / "a.avif") == []
    before, after = boxes.parse(path.read_bytes()), boxes.parse((tmp_path / "a.avif").read_bytes())
    assert (after.primary, after.groups, b"tmap" in after.brands) == (before.primary, before.groups, True)
    (recipe,) = (number for number, item in before.items.items() if item.type == b"tmap")
    for number in (recipe, before.items[recipe].references[b"dimg"][1]):
        assert after.items[number] == before.items[number]
