import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from threading import Event, Timer

import pytest
from hypothesis import given
from hypothesis import strategies as st
from viewer.scenes import gap, noisy, save, stroke, upright

from ungrain import denoise, files
from ungrain.cli import main
from ungrain.models import locate
from ungrain.viewer.command import command_line

posix = pytest.mark.skipif(os.name == "nt", reason="needs bash, signals and any bytes in names")


def ids(client):
    return [photo["id"] for photo in client.get("session").json()["photos"]]


def export(client, **order):
    status = client.post("export", json={"ids": ids(client)} | order).json()
    while status["running"]:
        time.sleep(0.02)
        status = client.get("export").json()
    return status["outcomes"]


def words_in_bash(line):
    printed = subprocess.run(["bash", "-c", f"printf '%s\\0' {line}"], capture_output=True, check=True).stdout
    return [os.fsdecode(word) for word in printed.split(b"\0")[:-1]]


def test_each_photo_is_exported_with_its_own_settings_and_a_bad_one_stops_nothing(connect, shoot):
    save(shoot / "a.png"), save(shoot / "c.png"), (shoot / "b.png").write_text("no photo")
    client = connect()
    client.put(f"photos/{ids(client)[2]}/edit", json={"strength": 0.5})
    outcomes = export(client)
    assert [outcome["status"] for outcome in outcomes] == ["done", "failed", "done"]
    assert outcomes[1]["note"].startswith("it is not a JPEG")
    assert gap(upright(shoot / "a-denoised.png"), denoise(noisy())) == 0
    assert gap(upright(shoot / "c-denoised.png"), denoise(noisy(), strength=0.5)) == 0


def test_a_result_is_replaced_only_on_request_and_an_original_never(connect, shoot):
    original = save(shoot / "a.png").read_bytes()
    (shoot / "a-denoised.png").write_text("earlier")
    assert export(connect())[0]["status"] == "skipped"
    assert (shoot / "a-denoised.png").read_text() == "earlier"
    assert export(connect(), overwrite=True)[0]["status"] == "done"
    assert export(connect(output=shoot), overwrite=True)[0]["status"] == "failed"
    assert (shoot / "a.png").read_bytes() == original


def test_stopping_leaves_whole_files(connect, shoot, monkeypatch):
    save(shoot / "a.png"), save(shoot / "b.png")
    begun, go_on, write = Event(), Event(), files.write_denoised

    def held(*arguments, **options):
        begun.set()
        go_on.wait()
        return write(*arguments, **options)

    monkeypatch.setattr(files, "write_denoised", held)
    client = connect()
    order = {"ids": ids(client)}
    client.post("export", json=order)
    begun.wait()
    second = client.post("export", json=order)
    Timer(0.5, go_on.set).start()
    client.delete("export")
    assert "running already" in second.text
    assert sorted(path.name for path in shoot.iterdir()) == ["a-denoised.png", "a.png", "b.png"]


@posix
@pytest.mark.parametrize("name", ["-it's $(a) `b` é.jpg", "line\nbreak\x1b\udcff.jpg"])
def test_the_command_writes_the_same_file_as_the_export(connect, shoot, tmp_path, name):
    try:
        save(shoot / name, orientation=7)
    except OSError:
        pytest.skip("this file system takes only Unicode names")
    model = tmp_path / "my model.onnx"
    model.write_bytes(locate("fast").read_bytes())
    client = connect(output=tmp_path / "out put", model=str(model))
    (id,) = ids(client)
    edit = {"strength": 1.35, "luminance": 0.7, "mask": [stroke((20, 30), (120, 90), opacity=0.8)]}
    line = client.post(f"photos/{id}/command", json={"edit": edit, "format": "png"}).json()
    client.post(f"photos/{id}/command", json={"edit": {"mask": ["invert"]}})  # later painting changes nothing
    assert export(client, shown={id: edit}, format="png")[0]["status"] == "done"
    (result,) = (tmp_path / "out put").iterdir()
    exported = result.read_bytes()
    result.unlink()
    assert line.isprintable()
    assert main(words_in_bash(line)[1:]) == 0
    assert result.read_bytes() == exported


@posix
@given(st.lists(st.binary().map(lambda word: os.fsdecode(word.replace(b"\0", b"'"))), min_size=1))
def test_any_words_survive_the_shell(words):
    assert words_in_bash(command_line(words)) == words


def test_quoting_for_powershell():
    words = ["ungrain", r"C:\a.jpg", "Ann's $5 \u2019.jpg"]
    assert command_line(words, powershell=True) == "ungrain C:\\a.jpg 'Ann''s $5 \u2019\u2019.jpg'"


def test_edits_outlast_a_restart_and_stay_out_of_the_folder(connect, shoot):
    content = save(shoot / "a.png").read_bytes()
    edit = {"model": "fast", "strength": 2, "luminance": 1, "colour": 0.5, "mask": [stroke((1, 2)), "invert"]}
    first, second = connect(), connect(shoot / ".." / "shoot" / "a.png")
    for client in (first, second):
        client.post("dropped?name=b.png", content=content)
    for id in ids(first):
        first.put(f"photos/{id}/edit", json=edit)
    assert [second.get(f"photos/{id}").json()["edit"] for id in ids(second)] == [edit, edit]
    assert [path.name for path in shoot.iterdir()] == ["a.png"]


def test_applying_to_all_keeps_each_mask(connect, shoot):
    save(shoot / "a.png"), save(shoot / "b.png")
    client = connect()
    client.put(f"photos/{ids(client)[1]}/edit", json={"mask": ["invert"]})
    client.put("edits", json={"strength": 2, "mask": [stroke((1, 2))]})
    edits = [client.get(f"photos/{id}").json()["edit"] for id in ids(client)]
    assert [(edit["strength"], edit["mask"]) for edit in edits] == [(2, []), (2, ["invert"])]


@pytest.mark.parametrize(("content", "words"), [('{"format": 2}', "newer ungrain"), ('{"form', "damaged")])
def test_unusable_settings_are_told_of_and_not_exported_as_defaults(connect, shoot, tmp_path, content, words):
    save(shoot / "a.png")
    client = connect()
    (id,) = ids(client)
    client.put(f"photos/{id}/edit", json={"strength": 2})
    (file,) = (tmp_path / "data").rglob("*.json")
    assert json.loads(file.read_text())["format"] == 1
    file.write_text(content)
    assert words in client.get(f"photos/{id}").json()["warning"]
    assert words in export(client)[0]["note"]
    assert file.read_text() == content


@posix
@pytest.mark.parametrize("stop", ["SIGINT", "SIGTERM"])
def test_the_command_prints_its_address_and_leaves_no_copies(shoot, tmp_path, stop):
    (temporary := tmp_path / "temporary").mkdir()
    environment = os.environ | {"UNGRAIN_DATA": str(tmp_path / "data"), "TMPDIR": str(temporary)}
    command = [sys.executable, "-m", "ungrain", "view", shoot, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, env=environment) as viewer:
        try:
            address = viewer.stdout.readline().decode().split()[-1]
            direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            direct.open(f"{address}api/dropped?name=a.jpg", b"private").close()
            copies = list(temporary.rglob("*.jpg"))
        finally:
            viewer.send_signal(getattr(signal, stop))
        assert (viewer.communicate()[1], viewer.returncode) == (b"", 0)
    assert address.startswith("http://127.0.0.1:")
    assert [copy.exists() for copy in copies] == [False]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["absent"], "no such photo or folder"),
        (["--port", "70000"], "cannot listen on port 70000"),
        (["--model", "absent"], "neither a file nor a shipped model"),
        (["-o", "one.jpg"], "a folder for the exports"),
    ],
)
def test_a_bad_start_names_its_cause(options, words, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert main(["view", "--no-browser", *options]) == 1
    assert words in capsys.readouterr().err
