"""Which photos a batch takes, and where their results go."""

import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ungrain.batch.discovery import find_photos
from ungrain.batch.naming import fold
from ungrain.batch.planning import plan
from ungrain.errors import InputError

linux = pytest.mark.skipif(sys.platform != "linux", reason="needs links and case-sensitive names")


def targets(*inputs, output=None, **options):
    planned = plan(inputs, output and Path(output), **options)
    assert planned.settled == []
    return {job.source.as_posix(): job.target.as_posix() for job in planned.jobs}


def statuses(planned):
    return {outcome.source.as_posix(): outcome.status for outcome in planned.settled}


def test_a_folder_gives_its_photos_alone_in_natural_order(shoot):
    photos = shoot("IMG_9.JPG", "img_10.NEF", "Überblick.Tiff", "夜景.png")
    shoot(
        "IMG_9.xmp",
        "IMG_9.JPG.pp3",
        "._IMG_9.JPG",
        "IMG_9-denoised.JPG",
        "IMG_9-noise-map.png",
        "clip.mov",
        "sub.jpg/a.jpg",
    )
    assert find_photos(Path()) == photos


def test_subfolders_are_kept_but_not_hidden_ones_or_the_output(shoot):
    shoot("in/a.jpg", "in/day 2/b.jpg", "in/.cache/c.jpg", "in/@eaDir/a.jpg/thumb.jpg", "in/out/a.jpg")
    assert targets("in", output="in/out", recursive=True) == {
        "in/a.jpg": "in/out/a.jpg",
        "in/day 2/b.jpg": "in/out/day 2/b.jpg",
    }


def test_results_lie_beside_their_inputs_and_raw_becomes_dng(shoot):
    shoot("a.b.JPG", "a.b.CR2", "no suffix")
    assert targets("a.b.JPG", "a.b.CR2", "no suffix") == {
        "a.b.JPG": "a.b-denoised.JPG",
        "a.b.CR2": "a.b-denoised.dng",
        "no suffix": "no suffix-denoised.jpg",
    }


def test_a_pair_of_one_name_gets_the_same_two_results_together_or_alone(shoot):
    shoot("a.JPG", "a.CR2")
    both = targets(".", output="out", file_format="jpg")
    assert both == {"a.JPG": "out/a.jpg", "a.CR2": "out/a-CR2.jpg"}
    assert targets("a.CR2", output="out", file_format="jpg") == {"a.CR2": both["a.CR2"]}


def test_one_name_from_two_cards_is_told_apart_by_folder(shoot):
    shoot("one/DCIM/a.jpg", "one/DCIM/b.jpg", "two/DCIM/a.jpg")
    assert sorted(targets("one", "two", output="out", recursive=True).values()) == [
        "out/DCIM/a-one.jpg",
        "out/DCIM/a-two.jpg",
        "out/DCIM/b.jpg",
    ]


PATHS = st.builds(
    "{}/{}{}".format,
    st.sampled_from(["x", "X", "y", "x/y"]),
    st.sampled_from(["a", "A", "a-x", "a-CR2", "a-png", "\u00e9", "e\u0301"]),
    st.sampled_from([".jpg", ".JPG", ".png", ".CR2", ".dng"]),
)


@linux
@given(st.lists(PATHS, min_size=8, unique=True), st.sampled_from([None, "jpg", "tif"]), st.booleans())
def test_no_two_inputs_share_an_output_in_any_order(names, file_format, beside):
    with TemporaryDirectory() as root:
        paths = [Path(root, name) for name in names]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        options = {"output": None if beside else Path(root, "out"), "file_format": file_format}
        named = targets(*paths, **options)
        assert len({fold(target) for target in named.values()}) == len(paths)
        assert targets(*reversed(paths), **options) == named


@linux
def test_a_photo_named_twice_is_done_once_and_loops_of_links_end(shoot):
    shoot("in/z/a.jpg")
    Path("in/z/back").symlink_to("..")
    Path("in/alias").symlink_to("z")
    assert targets("in", "in/z/a.jpg", "in/alias/a.jpg", recursive=True) == {
        "in/z/a.jpg": "in/z/a-denoised.jpg"
    }


@linux
@pytest.mark.parametrize("link", [os.link, os.symlink])
@pytest.mark.parametrize("victim", ["a.jpg", "b.jpg", "mask.png"])
def test_no_input_is_a_target_through_a_link(shoot, link, victim):
    shoot("a.jpg", "b.jpg", "mask.png", "out/other.jpg")
    link(Path(victim).absolute(), "out/a.jpg")
    planned = plan(["a.jpg", "b.jpg"], Path("out"), overwrite=True, settings={"mask": Path("mask.png")})
    assert statuses(planned) == {"a.jpg": "failed"}
    assert [job.source.name for job in planned.jobs] == ["b.jpg"]


@pytest.mark.parametrize("output", [".", "a.jpg", "sub/../a.jpg"])
def test_an_input_is_not_its_own_target(shoot, output):
    shoot("a.jpg", "sub/b.jpg")
    assert statuses(plan(["a.jpg"], Path(output), overwrite=True)) == {"a.jpg": "failed"}


def test_a_wildcard_passes_over_sidecars_and_earlier_results(shoot):
    shoot("a.jpg", "a.xmp", "a-denoised.jpg", "[b].jpg")
    planned = plan(["a*", "[b].jpg"])
    assert statuses(planned) == {"a.xmp": "skipped", "a-denoised.jpg": "skipped"}
    assert [job.source.name for job in planned.jobs] == ["a.jpg", "[b].jpg"]
    assert statuses(plan(["a.jpg", "a-denoised.jpg"], overwrite=True))["a.jpg"] == "failed"
    assert targets("a-denoised.jpg") == {"a-denoised.jpg": "a-denoised-denoised.jpg"}


@linux
def test_what_is_no_file_fails_alone(shoot):
    shoot("a.jpg")
    Path("broken.jpg").symlink_to("gone.jpg")
    os.mkfifo("pipe.jpg")
    planned = plan([".", "missing.jpg"])
    assert statuses(planned) == dict.fromkeys(["broken.jpg", "pipe.jpg", "missing.jpg"], "failed")
    assert len(planned.jobs) == 1


@pytest.mark.parametrize(
    ("inputs", "output", "file_format", "cause"),
    [
        (["in"], "out.jpg", None, "one file, but there are 2"),
        (["in/a.jpg"], "out.bmp", None, "suffix must be"),
        (["in/a.jpg"], "out.nef", None, "suffix must be"),
        (["in/a.jpg"], "out.png", "jpg", "does not fit"),
        (["in/a.jpg"], "notes.txt", None, "is a file"),
        (["in"], "out", "gif", "cannot write"),
        (["."], "out", None, "-r looks in subfolders"),
        ([""], "out", None, "empty"),
    ],
)
def test_a_request_that_cannot_be_met_names_its_cause(shoot, inputs, output, file_format, cause):
    shoot("in/a.jpg", "in/b.jpg", "notes.txt")
    with pytest.raises(InputError, match=cause):
        plan(inputs, Path(output), file_format=file_format)
