"""Tags and profiles, with exiftool as the judge."""

import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from photo.judges import SUFFIXES, exiftool, lost, needs_exiftool, scene, tags
from PIL import Image

from ungrain import photo
from ungrain.photo import Colour, Frame, Metadata, Photo, exif, icc, ifd, photoshop, xmp

P3 = icc.build(icc.PRIMARIES[icc.DISPLAY_P3], None)


def camera_exif(order, note_at):
    """EXIF whose maker note, as Canon's, holds offsets from the start of the block."""
    lens = b"EF50mm f/1.8 STM\0\0"
    note = struct.pack(order + "HHHIII", 1, 0x95, 2, len(lens), note_at + 18, 0) + lens
    layout, at = ifd.Layout(order), note_at + len(note)
    shot = {
        ifd.MAKER_NOTE: ifd.tag(ifd.UNDEFINED, note)._replace(offset=note_at),
        34855: ifd.tag(ifd.SHORT, 6400),
    }
    place = {1: ifd.tag(ifd.ASCII, "N"), 2: ifd.tag(ifd.RATIONAL, [48, 51, 29.5])}
    first = {
        271: ifd.tag(ifd.ASCII, "Canon"),
        272: ifd.tag(ifd.ASCII, "Canon EOS R"),
        ifd.EXIF: shot,
        ifd.GPS: place,
    }
    first |= exif.resolution_tags((300, 300))
    return layout.header(at).ljust(note_at, b"\0") + note + layout.pack(first, at, pinned=True)


@pytest.fixture(scope="module", params="<>")
def camera(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("camera") / "a.jpg"
    Image.fromarray(scene()).save(path, exif=exif.PREFIX + camera_exif(request.param, 100), icc_profile=P3)
    exiftool(
        "-overwrite_original", "-xmp:title=Nuit étoilée 夜", "-xmp:rating=4", "-iptc:keywords=night", path
    )
    return path


@needs_exiftool
def test_tags_survive_into_every_format_and_back(camera, tmp_path):
    notes, paths = {}, []
    for suffix in SUFFIXES:
        paths += [tmp_path / f"b{suffix}", tmp_path / f"back{suffix}.jpg"]
        notes[suffix] = photo.write(photo.read(camera), paths[-2])
        photo.write(photo.read(paths[-2]), paths[-1])
        assert photo.read(paths[-1]).frames[0].colour.icc == P3
    before, *after = tags(camera, *paths)
    assert before["Canon:LensModel"] == "EF50mm f/1.8 STM"
    assert {
        "GPS:GPSLatitude",
        "XMP-dc:Title",
        "IPTC:Keywords",
        "ICC_Profile:RedMatrixColumn",
    } <= before.keys()
    for number, suffix in enumerate(SUFFIXES):
        holds_iptc = suffix in (".jpg", ".png", ".tif")
        excused = () if holds_iptc else ("IPTC",)
        assert ["IPTC" in note for note in notes[suffix]] == ([] if holds_iptc else [True])
        # exiftool does not look inside JPEG XL's codestream, where the profile is.
        assert lost(before, after[2 * number], excused + ("ICC",) * (suffix == ".jxl")) == {}, suffix
        assert lost(before, after[2 * number + 1], excused) == {}, suffix


@needs_exiftool
def test_a_maker_note_far_into_a_tiff_or_on_a_later_page_is_moved_with_its_offsets(tmp_path):
    far, near = (Frame(scene(), metadata=Metadata(camera_exif("<", at))) for at in (200_000, 100))
    photo.write(Photo([far]), tmp_path / "far.tif")
    photo.write(photo.read(tmp_path / "far.tif"), tmp_path / "far.jpg")
    photo.write(Photo([Frame(scene()), near]), tmp_path / "pages.tif")
    assert (tmp_path / "far.jpg").stat().st_size < 10_000
    for found in tags(tmp_path / "far.jpg", tmp_path / "pages.tif"):
        assert found["Canon:LensModel"] == "EF50mm f/1.8 STM"
        assert "ExifTool:Warning" not in found


@needs_exiftool
def test_metadata_larger_than_a_jpeg_segment(tmp_path):
    caption = "long " * 40_000 + "end"
    Image.fromarray(scene()).save(tmp_path / "a.png", icc_profile=P3 + bytes(150_000))
    (tmp_path / "caption").write_text(caption)
    exiftool("-overwrite_original", f"-xmp:description<={tmp_path / 'caption'}", tmp_path / "a.png")
    for source, target in (("a.png", "b.jpg"), ("b.jpg", "c.jpg"), ("c.jpg", "d.tif")):
        assert photo.write(photo.read(tmp_path / source), tmp_path / target) == []
        with Image.open(tmp_path / target) as image:
            assert image.info["icc_profile"] == P3 + bytes(150_000)
    assert [found["XMP-dc:Description"] for found in tags(tmp_path / "c.jpg", tmp_path / "d.tif")] == [
        caption
    ] * 2


@pytest.mark.parametrize("origin", [".jpg", ".png", ".tif"])
@pytest.mark.parametrize("suffix", SUFFIXES)
def test_resolution_survives(tmp_path, origin, suffix):
    Image.fromarray(scene()).save(tmp_path / f"a{origin}", dpi=(300, 240))
    photo.write(photo.read(tmp_path / f"a{origin}"), tmp_path / f"b{suffix}")
    photo.write(photo.read(tmp_path / f"b{suffix}"), tmp_path / "c.png")
    with Image.open(tmp_path / "c.png") as image:
        assert image.info["dpi"] == pytest.approx((300, 240), abs=0.02)


@needs_exiftool
@pytest.mark.parametrize(
    "name",
    [
        "jpeg/DSCN0010.jpg",
        "jpeg/canon_hdr_NO.jpg",
        "jpeg/Olympus_PEN_E-P3.jpg",
        "jpeg/paris_extended_xmp.jpg",
    ],
)
def test_real_maker_notes_survive_every_format_and_the_way_back_from_tiff(data, tmp_path, name):
    source = photo.read(data / "formats" / name)
    source = replace(source, frames=[replace(frame, pixels=scene()) for frame in source.frames])
    paths = [tmp_path / f"a{suffix}" for suffix in SUFFIXES]
    for path in paths:
        photo.write(source, path)
    photo.write(photo.read(tmp_path / "a.tif"), tmp_path / "back.tif.jpg")
    paths.append(tmp_path / "back.tif.jpg")
    before, *after = tags(data / "formats" / name, *paths)
    for path, found in zip(paths, after, strict=True):
        excused = ("IFD1",) * (".tif" in path.name) + ("IFD0:Orientation",) * (path.suffix == ".webp")
        excused += ("IPTC",) * (path.suffix not in (".jpg", ".png", ".tif"))
        assert lost(before, found, excused) == {}, path.name


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_broken_exif_and_profile_are_no_reason_to_refuse_a_photo(tmp_path, suffix):
    frame = Frame(
        scene(),
        Colour(icc=None if suffix == ".jxl" else b"nonsense" * 30),
        metadata=Metadata(b"II*\0\xff\xff\0\0"),
    )
    photo.write(Photo([frame]), tmp_path / f"a{suffix}")
    result = photo.read(tmp_path / f"a{suffix}").frames[0]
    assert result.orientation == 1
    np.testing.assert_array_equal(photo.to_srgb(result.pixels, result.colour), result.pixels)


values = st.one_of(
    st.binary(min_size=1, max_size=30).map(lambda data: ifd.tag(ifd.UNDEFINED, data)),
    st.lists(st.integers(0, 65535), min_size=1, max_size=5).map(lambda numbers: ifd.tag(ifd.SHORT, numbers)),
    st.lists(st.floats(-1e6, 1e6), min_size=1, max_size=3).map(
        lambda numbers: ifd.tag(ifd.SRATIONAL, numbers)
    ),
)
directories = st.dictionaries(st.integers(0, 30000), values, max_size=6)


@given(directories, directories, st.sampled_from("<>"), st.booleans())
def test_directories_read_back_as_packed(first, child, order, big):
    layout = ifd.Layout(order, big)
    file = layout.header(16).ljust(16, b"\0") + layout.pack(first | {ifd.EXIF: child}, 16, 1234)
    found, following = ifd.Layout.of(file).read(file, layout.first(file))
    assert following == 1234
    for before, after in ((child, found.pop(ifd.EXIF)), (first, found)):
        assert {code: ifd.numbers(after, code) for code in after} == {
            code: ifd.numbers(before, code) for code in before
        }


@given(st.sampled_from("<>"), st.lists(st.integers(1, 8), min_size=1, max_size=3))
def test_setting_the_orientation_moves_nothing(order, changes):
    block = original = camera_exif(order, 100)
    for orientation in changes:
        block = exif.with_orientation(block, orientation)
        assert exif.orientation(exif.tags(block)) == orientation
    assert block[8 : len(original)] == original[8:]


@given(st.binary(min_size=1, max_size=40), st.binary(max_size=9))
def test_iptc_comes_out_of_photoshops_blocks_as_it_went_in(records, path):
    others = struct.pack(">4sHHI", b"8BIM", 2000, 0, len(path)) + path + bytes(len(path) % 2)
    assert photoshop.split(photoshop.join(records, others)) == (records, others)


def test_xmp_follows_pixels_that_were_turned_upright():
    assert (
        xmp.upright(b'tiff:Orientation="6" <tiff:Orientation>8<')
        == b'tiff:Orientation="1" <tiff:Orientation>1<'
    )
