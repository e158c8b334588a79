"""Raw files in and out, judged by LibRaw's own development, darktable and exiftool."""

import os
import shutil
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import rawpy
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from photo.judges import distance, exiftool, lost, needs_exiftool, scene, shown, tags
from PIL import Image

from ungrain import denoise_file, photo
from ungrain.errors import PhotoError
from ungrain.photo import boxes, exif, ifd, raw_tags

BLACK, WHITE = 2048, 15000
NEUTRAL = np.array([0.45, 1, 0.65])
MATRIX = [0.6461, -0.1164, -0.0857, -0.3825, 1.1597, 0.2534, -0.0416, 0.154, 0.6039]
BAYER = np.array([[0, 1], [1, 2]])
X_TRANS = np.array(
    [list(map(int, row)) for row in ["110112", "112110", "201021", "112110", "110112", "021201"]]
)
SAMPLES = ["RAW_KODAK_DC50_é.KDC", "RAW_NIKON_D1.NEF", "canon_eos_6d.dng", "colorchart.dng"]


def rationals(values):
    return len(values), [part for value in values for part in (round(value * 10000), 10000)]


def mosaic(recorded, pattern=BAYER):
    y, x = np.indices(recorded.shape[:2])
    return recorded[y, x, pattern[y % len(pattern), x % len(pattern)]]


def write_raw(path, sites, pattern=BAYER, black=BLACK, extra=()):
    """A camera's DNG of ``sites``, which have black at 0 and saturation at 1."""
    levels = np.resize(black, (2, 2))
    level = levels[tuple(np.indices(sites.shape) % 2)]
    entries = {
        271: ("s", 0, "Maker"),
        272: ("s", 0, "Body"),
        50706: ("B", 4, (1, 4, 0, 0)),
        50708: ("s", 0, "Maker Body"),
        50713: ("H", 2, (2, 2)),
        50714: ("H", 4, levels.ravel().tolist()),
        50717: ("H", 1, WHITE),
    }
    if pattern is not None:
        entries |= {
            33421: ("H", 2, pattern.shape),
            33422: ("B", pattern.size, pattern.ravel().tolist()),
            50721: ("2i", *rationals(MATRIX)),
            50728: ("2I", *rationals(NEUTRAL)),
            50778: ("H", 1, 21),
        }
    entries |= dict(extra)
    codes = np.rint(sites * (WHITE - level) + level).clip(0, WHITE).astype(np.uint16)
    extratags = [(code, *entry) for code, entry in entries.items()]
    tifffile.imwrite(
        path, codes, photometric=1 if pattern is None else 32803, metadata=None, extratags=extratags
    )
    if pattern is None:
        with tifffile.TiffFile(path, mode="r+b") as file:
            file.pages[0].tags[262].overwrite(34892)
    return path


def light(height=96, width=120):
    return scene(height, width, dtype=np.float64) ** 2.2 * NEUTRAL


def high_iso(sites):
    """250 electrons at saturation and 3 of read noise: about ISO 25,600 on a full-frame sensor."""
    noise = np.random.default_rng(0).normal(size=sites.shape)
    return sites + noise * np.sqrt(sites.clip(0) / 250 + (3 / 250) ** 2)


def libraw(path):
    with rawpy.imread(str(path)) as raw:
        return raw.postprocess(
            use_camera_wb=True, no_auto_bright=True, adjust_maximum_thr=0, gamma=(2.4, 12.92), output_bps=16
        )


def recorded(path):
    """The samples of a linear DNG, with white at 1."""
    with tifffile.TiffFile(path) as file:
        return np.atleast_3d(file.pages[0].pages[0].asarray()) / 65535


def converted(source, suffix=".dng", **settings):
    return denoise_file(
        source, source.with_name(f"{source.stem}-out{suffix}"), **{"strength": 0} | settings
    ).target


@pytest.mark.parametrize(
    ("pattern", "black"),
    [(BAYER, 0), (BAYER[::-1], BLACK), (BAYER[:, ::-1], (500, 520, 520, 560)), (X_TRANS, 1024)],
)
def test_dng_and_tiff_have_the_colours_of_the_raw_file(tmp_path, pattern, black):
    truth = light(528, 528) if pattern is X_TRANS else light()  # LibRaw refuses a smaller one
    source = write_raw(tmp_path / "a.dng", mosaic(truth, pattern), pattern, black)
    inner = np.s_[8:-8, 8:-8]
    assert np.abs(recorded(converted(source)) - truth)[inner].max() < 0.003
    assert distance(libraw(tmp_path / "a-out.dng")[inner], libraw(source)[inner]) < 1
    assert distance(tifffile.imread(converted(source, ".tif"))[inner], libraw(source)[inner]) < 1


def test_a_monochrome_sensor_stays_grey(tmp_path):
    sites = light()[..., 1]
    source = write_raw(tmp_path / "a.dng", sites, None)
    assert np.abs(recorded(converted(source))[..., 0] - sites).max() < 0.001
    assert distance(libraw(tmp_path / "a-out.dng"), libraw(source)) < 1
    assert distance(tifffile.imread(converted(source, ".tif")), libraw(source)[..., 0]) < 1


def test_a_sensor_with_four_colours_keeps_its_look(tmp_path):
    filters = np.array([[0, 1, 0], [0, 0.9, 0.9], [0.8, 0, 0.8], [0.9, 0.9, 0]]) / 2
    extra = {
        33422: ("B", 4, (1, 3, 4, 5)),
        50710: ("B", 4, (1, 3, 4, 5)),
        50721: ("2i", *rationals((filters @ np.reshape(MATRIX, (3, 3))).ravel())),
        50728: ("2I", *rationals(filters @ NEUTRAL)),
    }
    source = write_raw(
        tmp_path / "a.dng", mosaic(light() @ filters.T, np.array([[0, 1], [2, 3]])), extra=extra
    )
    inner = np.s_[8:-8, 8:-8]
    assert distance(libraw(converted(source))[inner], libraw(source)[inner][..., :3]) < 1


@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_is_shown_as_the_raw_file_is(tmp_path, orientation):
    source = write_raw(tmp_path / "a.dng", mosaic(light()), extra={274: ("H", 1, orientation)})
    assert distance(libraw(converted(source)), libraw(source)) < 2
    assert distance(shown(converted(source, ".jpg")), libraw(source)) < 3


def test_shadows_keep_their_level_under_heavy_noise(tmp_path):
    levels = np.array([0, 0.001, 0.003, 0.01, 0.03, 0.3])
    wedge = np.tile(levels.repeat(64)[:, None] * NEUTRAL, (256, 1, 1))
    source = write_raw(tmp_path / "a.dng", high_iso(mosaic(wedge)))
    steps = recorded(converted(source, strength=1)).reshape(256, 6, 64, 3)[:, :5, 16:48]
    assert np.abs(steps.mean((0, 2)) - levels[:5, None] * NEUTRAL).max() < 0.001


@pytest.mark.parametrize("suffix", [".dng", ".tif"])
def test_the_noise_of_a_high_iso_comes_out_8_db_better(tmp_path, data, suffix):
    with rawpy.imread(str(data / "formats/raw/colorchart.dng")) as raw:
        sites = (raw.raw_image_visible[500:1012, 400:1168] - 2056.0) / (15000 - 2056)
    clean = libraw(write_raw(tmp_path / "clean.dng", sites))
    noisy = write_raw(tmp_path / "noisy.dng", high_iso(sites))
    target = converted(noisy, suffix, strength=1)
    result = libraw(target) if suffix == ".dng" else tifffile.imread(target)
    gain = 20 * np.log10(distance(libraw(noisy), clean) / distance(result, clean))
    assert gain >= 8


def test_highlights_stay_saturated_in_a_dng_and_white_when_developed(tmp_path):
    lamp = light()
    lamp[24:72, 32:88] = NEUTRAL * 1.8  # only red is short of saturation
    source = write_raw(tmp_path / "a.dng", high_iso(mosaic(lamp)))
    inside = np.s_[32:64, 40:80]
    samples = recorded(converted(source, strength=1))[inside]
    assert np.mean(samples[..., 1] == 1) > 0.75
    assert samples[..., 1].min() > 0.97
    assert samples[..., 0].mean() == pytest.approx(0.81, abs=0.02)
    assert tifffile.imread(converted(source, ".tif", strength=1))[inside].mean((0, 1)).min() > 0.99 * 65535


def test_the_lens_shading_of_a_phone_is_undone(tmp_path):
    corners = {0: [[1, 2], [1, 2]], 1: [[1, 1], [1.5, 1.5]], 2: [[1, 1], [1, 1]]}
    opcodes = struct.pack(">I", 4)
    for (top, left), channel in np.ndenumerate(BAYER):
        body = struct.pack(">10I4dI", top, left, 96, 120, 0, 1, 2, 2, 2, 2, 1, 1, 0, 0, 1)
        body += np.array(corners[channel], ">f4").tobytes()
        opcodes += struct.pack(">4I", 9, 0x01030000, 0, len(body)) + body
    y, x = (np.indices((96, 120)) + 0.5) / np.reshape([96, 120], (2, 1, 1))
    shaded = 0.3 / np.dstack([1 + x, 1 + y / 2, np.ones_like(x)])
    source = write_raw(tmp_path / "a.dng", mosaic(shaded), extra={51009: (7, len(opcodes), opcodes)})
    result = denoise_file(source, strength=0)
    assert np.abs(recorded(result.target) - 0.3)[8:-8, 8:-8].max() < 0.002
    assert result.left_out == []


def test_lens_corrections_go_into_a_dng_and_their_loss_elsewhere_is_told(tmp_path):
    warp = struct.pack(">5I", 1, 1, 0x01030000, 1, 68) + struct.pack(">I8d", 1, 1, 0.01, 0, 0, 0, 0, 0.5, 0.5)
    source = write_raw(tmp_path / "a.dng", mosaic(light()), extra={51022: (7, len(warp), warp)})
    with tifffile.TiffFile(converted(source)) as file:
        assert file.pages[0].pages[0].tags[51022].value == warp
    assert "lens corrections" in denoise_file(source, tmp_path / "a.tif", strength=0).left_out[0]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    return photo.read(write_raw(tmp_path_factory.mktemp("raw") / "a.dng", high_iso(mosaic(light()))))


@given(st.integers(0, 95), st.integers(0, 119), st.integers(1, 96), st.integers(1, 120))
def test_a_part_develops_as_it_does_in_the_whole(small, top, left, height, width):
    area, frame = np.s_[top : top + height, left : left + width], small.frames[0]
    part = photo.developed(replace(small, frames=[replace(frame, pixels=frame.pixels[area])]))
    assert distance(part.frames[0].pixels, photo.developed(small).frames[0].pixels[area]) < 0.01


def test_bad_raw_files_are_refused_with_their_cause(tmp_path):
    whole = write_raw(tmp_path / "a.dng", mosaic(light())).read_bytes()
    with pytest.raises(PhotoError, match="megapixels"):
        photo.read(tmp_path / "a.dng", max_pixels=10_000)
    with pytest.raises(PhotoError, match="16 bits"):
        converted(tmp_path / "a.dng", depth=8)
    for content in (b"", b"no photo" * 100, whole[:100], whole[: len(whole) // 2], whole[:-10]):
        (tmp_path / "b.dng").write_bytes(content)
        with pytest.raises(PhotoError, match=r"damaged|cut short|empty"):
            converted(tmp_path / "b.dng")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.dng", "b.dng"]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems keep names in Unicode")
def test_a_name_in_an_old_encoding_is_read(tmp_path):
    source = write_raw(tmp_path / "a.dng", mosaic(light())).rename(tmp_path / os.fsdecode(b"caf\xe9.dng"))
    assert recorded(converted(source)).shape == (96, 120, 3)


def described(note=b""):
    shot = {42036: ifd.tag(ifd.ASCII, "50mm F1.4")}
    if note:
        shot[ifd.MAKER_NOTE] = ifd.tag(ifd.UNDEFINED, note)
    return {271: ifd.tag(ifd.ASCII, "Canon"), ifd.EXIF: shot}


def block(directory):
    return ifd.Layout().header(8) + ifd.Layout().pack(directory, 8)


def containers():
    whole = block(described())
    preview = b"\xff\xd8\xff\xe1" + struct.pack(">H", len(whole) + 8) + exif.PREFIX + whole
    parts = boxes.box(b"CMT1", block({271: described()[271]})) + boxes.box(
        b"CMT2", block(described()[ifd.EXIF])
    )
    canon = boxes.box(b"uuid", bytes.fromhex("85c0b687820f11e08111f4ce462b6a48"), parts)
    return {
        "cr3": boxes.box(b"ftyp", b"crx ") + boxes.box(b"moov", canon),
        "raf": b"FUJIFILMCCD-RAW ".ljust(148, b"\0") + preview,
        "rw2": b"IIU\0".ljust(1536, b"\0") + preview,
        "mrw": b"\0MRM\0\0\1\0\0TTW\0\0\1\0" + whole,
        "orf": b"IIRO" + whole[4:],
    }


@pytest.mark.parametrize("kind", containers())
def test_camera_and_lens_are_found_in_every_container(kind):
    first = raw_tags.read(containers()[kind]).first
    assert (ifd.data(first, 271), ifd.data(first[ifd.EXIF], 42036)) == (b"Canon\0", b"50mm F1.4\0")


@needs_exiftool
@pytest.mark.parametrize("suffix", [".jpg", ".tif", ".dng"])
def test_a_long_maker_note_survives_and_hides_no_other_tag(tmp_path, suffix):
    source = write_raw(tmp_path / "a.dng", mosaic(light()))
    file = source.read_bytes()
    layout = ifd.Layout.of(file)
    first = layout.read(file, layout.first(file))[0]
    inner = {7: ifd.tag(ifd.ASCII, "Firmware 1.2.3"), 0x7777: ifd.tag(ifd.UNDEFINED, bytes(100_000))}
    mark = b"\xab" * len(layout.pack(inner, 0))
    file = layout.header(len(file)) + file[8:] + layout.pack(first | described(mark), len(file))
    source.write_bytes(file.replace(mark, layout.pack(inner, file.index(mark))))
    target = converted(source, suffix)
    assert exiftool("-s3", "-CanonFirmwareVersion", "-LensModel", target).splitlines() == [
        b"Firmware 1.2.3",
        b"50mm F1.4",
    ]
    if suffix == ".jpg":
        content = target.read_bytes()
        start = content.index(exif.PREFIX) + len(exif.PREFIX)
        assert ifd.data(exif.tags(content[start : start + 65527])[ifd.EXIF], 42036) == b"50mm F1.4\0"


@pytest.fixture(scope="module", params=SAMPLES)
def sample(request, data, tmp_path_factory):
    source = data / "formats/raw" / request.param
    return source, denoise_file(source, tmp_path_factory.mktemp("sample") / "out.dng", strength=0).target


def test_real_files_keep_their_colours_in_libraw(sample):
    before, after = map(libraw, sample)
    assert distance(before, after) < 3


@needs_exiftool
def test_real_files_keep_their_tags(sample):
    # What goes describes the mosaic, its noise or the old preview; some tags move to the EXIF directory.
    assert lost(*tags(*sample), but=("SubIFD", "IFD0", "KodakIFD")) == {}
    names = "Make Model ExposureTime FNumber ISO FocalLength LensID LensModel DateTimeOriginal ForwardMatrix1"
    before, after = (
        exiftool("-s", *(f"-{name}" for name in names.split()), path).splitlines() for path in sample
    )
    assert set(before) <= set(after)


def test_real_files_that_are_cut_short_are_refused(sample, tmp_path):
    cut = tmp_path / sample[0].name
    cut.write_bytes(sample[0].read_bytes()[:-40])
    with pytest.raises(PhotoError, match="cut short"):
        photo.read(cut)


@pytest.mark.skipif(not shutil.which("darktable-cli"), reason="needs darktable")
def test_darktable_shows_the_dng_as_it_shows_the_raw_file(tmp_path):
    source = write_raw(tmp_path / "a.dng", mosaic(light(240, 320)))
    pictures = []
    for path in (source, converted(source)):
        own = [
            "--configdir",
            tmp_path / "darktable",
            "--cachedir",
            tmp_path / "darktable",
            "--disable-opencl",
        ]
        own += ["--conf", "plugins/darkroom/workflow=none"]  # its default look differs with the kind of file
        command = ["darktable-cli", path, path.with_suffix(".png"), "--core", *own]
        subprocess.run(command, check=True, capture_output=True, timeout=120)
        pictures.append(np.asarray(Image.open(path.with_suffix(".png")))[8:-8, 8:-8])
    assert distance(*pictures) < 2
