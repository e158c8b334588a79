"""``ungrain denoise`` and the runner under it."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ungrain
from ungrain import atomic, files
from ungrain.batch import running
from ungrain.batch.jobs import Job
from ungrain.cli import main

COMMAND = [sys.executable, "-m", "ungrain", "denoise"]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals, limits and terminals")


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image)


def listing(folder):
    return sorted(path.name for path in Path(folder).iterdir())


def test_a_bad_file_is_named_and_stops_nothing(shoot, capsys):
    _, bad, _ = shoot("in/a.png", "in/b.jpg", "in/c.png")
    bad.write_bytes(bad.read_bytes()[:700])
    assert main(["denoise", "in", "-o", "out"]) == 1
    printed = capsys.readouterr()
    (line,) = printed.err.splitlines()
    assert line.startswith(f"ungrain: {bad}: it is")
    assert "cut short" in line
    assert "2 done, 1 failed" in printed.out
    assert listing("out") == ["a.png", "c.png"]
    assert pixels("out/a.png").std() < pixels("in/a.png").std() / 2


def test_a_rerun_does_only_what_is_missing_unless_told_to_overwrite(shoot, capsys):
    shoot("a.png", "b.png")
    Path("a-denoised.png").write_bytes(b"mine")
    assert main(["denoise", ".", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (report["done"], report["skipped"], report["failed"]) == (1, 1, 0)
    assert [(photo["source"], photo["target"], photo["status"]) for photo in report["photos"]] == [
        ("a.png", "a-denoised.png", "skipped"),
        ("b.png", "b-denoised.png", "done"),
    ]
    assert Path("a-denoised.png").read_bytes() == b"mine"
    assert main(["denoise", ".", "--overwrite", "--strength", "0"]) == 0
    assert np.array_equal(pixels("a-denoised.png"), pixels("a.png"))
    assert len(listing(".")) == 4


def test_every_setting_reaches_the_photo(shoot):
    shoot("a.png")
    Image.fromarray(np.tile(np.uint8([0, 255]).repeat(16), (32, 1))).save("mask.png")
    settings = {"strength": 1.5, "luminance": 0.5, "colour": 0.8, "mask": "mask.png", "depth": 16}
    words = [word for name, value in settings.items() for word in (f"--{name}", str(value))]
    assert main(["denoise", "a.png", "--format", "TIF", *words]) == 0
    assert (
        Path("a-denoised.tif").read_bytes()
        == ungrain.denoise_file("a.png", "b.tif", **settings).target.read_bytes()
    )
    assert main(["denoise", "a.png", "-o", "low.jpg", "--quality", "30"]) == 0
    assert (
        Path("low.jpg").read_bytes() == ungrain.denoise_file("a.png", "c.jpg", quality=30).target.read_bytes()
    )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--strength", "-1"], "strength must be"),
        (["--strength", "nan"], "strength must be"),
        (["--quality", "0"], "quality must be"),
        (["--mask", "gone.png"], "gone.png"),
        (["--model", "gone"], "neither a file"),
        (["--model", "a.png"], "not an ONNX model"),
        (["--format", "jpg", "--depth", "16"], "holds 8 bits"),
    ],
)
def test_a_bad_setting_is_told_once(shoot, capsys, words, cause):
    shoot("a.png", "b.png")
    assert main(["denoise", ".", *words]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    ("limit", "status"), [("1023", 1), ("1024", 0), ("0.001MP", 1), ("1M", 0), ("1e9", 0)]
)
def test_the_pixel_limit_is_adjustable(shoot, limit, status):
    shoot("a.png")
    assert main(["denoise", "a.png", "--max-pixels", limit]) == status


def test_what_was_left_out_is_told(shoot, capsys):
    Image.new("RGBA", (8, 8), (9, 9, 9, 9)).save("a.png")
    assert main(["denoise", "a.png", "--format", "jpg"]) == 0
    assert "ransparen" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="other systems forbid such names")
def test_any_name_is_denoised_and_printed_as_text(shoot):
    names = ["\x1b[2J.png", os.fsdecode(b"caf\xe9.png"), "夜景.png", "x" * 251 + ".png"]
    shoot(*names)
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    printed = subprocess.run(
        [*COMMAND, ".", "-o", "out"], capture_output=True, check=True, env=environment, timeout=120
    )
    assert b"\x1b" not in printed.stdout
    assert listing("out") == sorted(names)


def test_a_plain_run_imports_nothing_that_it_does_not_use(shoot):
    shoot("a.jpg")
    code = "import sys, ungrain.cli; ungrain.cli.main(['denoise', 'a.jpg']); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True, timeout=120).split()
    assert Path("a-denoised.jpg").exists()
    assert not {"rich", "distributed", "rawpy", "torch", "PIL", "tifffile"} & set(modules)


@posix
def test_a_terminal_shows_the_time_left_while_json_goes_to_a_pipe(shoot):
    shoot("a.png", "b.png")
    screen, terminal = os.openpty()
    environment = os.environ | {"TERM": "xterm"}
    report = subprocess.check_output([*COMMAND, ".", "--json"], stderr=terminal, env=environment, timeout=120)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert b"Denoising" in shown
    assert b"left" in shown
    assert json.loads(report)["done"] == 2


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGKILL"])
def test_a_stopped_batch_leaves_whole_files_and_a_rerun_ends_it(shoot, capsys, stop):
    names = [f"{number:02}.png" for number in range(12)]
    shoot(*names, side=256)
    with subprocess.Popen(
        [*COMMAND, ".", "-o", "out"], stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        process.stdout.readline()
        process.send_signal(getattr(signal, stop))
        errors = process.communicate(timeout=120)[1]
    assert b"Traceback" not in errors
    assert process.returncode == {"SIGINT": 130, "SIGKILL": -9}[stop]
    before = {path: path.stat().st_ino for path in Path("out").glob("[!.]*")}
    assert 0 < len(before) < len(names)
    assert main(["denoise", ".", "-o", "out"]) == 0
    assert f"{len(before)} skipped" in capsys.readouterr().out
    assert listing("out") == names
    assert {pixels(f"out/{name}").shape for name in names} == {(256, 256, 3)}
    assert {path: path.stat().st_ino for path in before} == before


@posix
def test_a_disk_that_takes_no_more_leaves_nothing_half_written(shoot):
    shoot("small.png")
    shoot("large.png", side=200)
    code = (
        "import resource, sys, ungrain.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (20000, 20000));"
        "sys.exit(ungrain.cli.main(['denoise', '.', '-o', 'out', '--strength', '0']))"
    )
    result = subprocess.run([sys.executable, "-B", "-c", code], capture_output=True, text=True, timeout=120)
    assert result.returncode == 1
    assert "large.png: cannot write" in result.stderr
    assert listing("out") == ["small.png"]


def test_sweeping_spares_the_fresh_partial_files_of_other_runs(tmp_path):
    writers = {name: atomic.writing(tmp_path / name) for name in ("ours.jpg", "theirs.jpg", "old.jpg")}
    partials = {name: writer.__enter__() for name, writer in writers.items()}
    for path in [*partials.values(), tmp_path / ".ungrain-settings"]:
        path.touch()
        if path != partials["theirs.jpg"] and path != partials["ours.jpg"]:
            os.utime(path, (0, 0))
    atomic.sweep([tmp_path / "ours.jpg"])
    assert set(tmp_path.iterdir()) == {partials["theirs.jpg"], tmp_path / ".ungrain-settings"}


def test_each_job_has_its_own_settings_and_a_bug_fails_only_its_photo(shoot):
    (source,) = shoot("a.png")
    settings = {"same.png": {"strength": 0}, "clean.png": {}, "bug.png": {"no_such": 1}}
    outcomes = running.run(Job(source, Path(name), values) for name, values in settings.items())
    assert {o.target.name: o.status for o in outcomes} == {
        "same.png": "done",
        "clean.png": "done",
        "bug.png": "failed",
    }
    assert np.array_equal(pixels("same.png"), pixels(source))
    assert pixels("clean.png").std() < pixels(source).std() / 2


def test_small_photos_overlap(shoot, monkeypatch):
    together, write = threading.Barrier(2), files.write_denoised
    monkeypatch.setattr(files, "write_denoised", lambda *a, **k: (together.wait(60), write(*a, **k))[1])
    jobs = [Job(path, "out" / path) for path in shoot("a.png", "b.png")]
    assert [outcome.status for outcome in running.run(jobs)] == ["done", "done"]


def test_huge_photos_go_one_at_a_time(shoot, monkeypatch):
    events, write = [], files.write_denoised

    def watched(*arguments, **options):
        events.append("start")
        time.sleep(0.05)
        result = write(*arguments, **options)
        events.append("end")
        return result

    monkeypatch.setattr(files, "write_denoised", watched)
    monkeypatch.setattr(running, "_ROOM", 1000)
    list(running.run(Job(path, "out" / path) for path in shoot("a.png", "b.png", "c.png")))
    assert events == ["start", "end"] * 3
