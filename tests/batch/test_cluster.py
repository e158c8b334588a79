"""The same batch on real Dask processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import ungrain
from ungrain.cli import main

distributed = pytest.importorskip("distributed")

DASK = [sys.executable, "-m", "dask"]
LOCAL = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def cluster(tmp_path_factory):
    """The address, the scheduler's process, and a function that starts a worker in another working folder."""
    folder = tmp_path_factory.mktemp("cluster")
    processes = []

    def start(*words):
        processes.append(subprocess.Popen([*DASK, *words, *LOCAL], cwd=folder, stderr=subprocess.DEVNULL))
        return processes[-1]

    try:
        scheduler = start("scheduler", "--port", "0", "--scheduler-file", "scheduler.json")
        note = folder / "scheduler.json"
        while not (note.exists() and note.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        address = json.loads(note.read_text())["address"]
        yield (
            address,
            scheduler,
            lambda: start("worker", address, "--no-nanny", "--nthreads", "1", "--local-directory", "."),
        )
    finally:
        for process in processes:
            process.kill()
            process.wait()


def batch(address):
    command = [sys.executable, "-m", "ungrain", "denoise", "in", "-o", "out", "--scheduler", address]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def test_every_output_is_whole_when_a_worker_is_killed_mid_batch(shoot, cluster):
    address, _, start_worker = cluster
    sources = shoot(*(f"in/{number:02}.png" for number in range(24)), side=192)
    Path("in/bad.jpg").write_bytes(b"\xff\xd8\xff")
    victim, _ = start_worker(), start_worker()
    with distributed.Client(address, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=120)
        name = next(name for name, pid in client.run(os.getpid).items() if pid == victim.pid)
        with batch(address) as process:
            process.stdout.readline()
            assert client.processing()[name]
            victim.kill()
            errors = process.communicate(timeout=180)[1]
    assert process.returncode == 1
    assert "bad.jpg: it is" in errors
    assert sorted(path.name for path in Path("out").iterdir()) == [source.name for source in sources]
    for source in sources:
        expected = ungrain.denoise(np.asarray(Image.open(source)))
        assert np.abs(np.asarray(Image.open(f"out/{source.name}"), int) - expected).max() <= 1


def test_a_batch_waits_for_workers_and_ends_if_the_scheduler_dies(shoot, cluster, monkeypatch):
    address, scheduler, _ = cluster
    shoot("in/a.png")
    monkeypatch.setenv("DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT", "3s")
    with distributed.Client(address, set_as_default=False) as client:
        process = batch(address)
        assert "no workers yet" in process.stderr.readline()
        while not client.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)):
            assert process.poll() is None
            time.sleep(0.1)
    scheduler.kill()
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 1
    assert "a.png: the scheduler" in errors
    assert "Traceback" not in errors


def test_a_scheduler_that_is_not_there_is_named(shoot, capsys):
    import dask

    shoot("a.png")
    with socket.socket() as unused, dask.config.set({"distributed.comm.timeouts.connect": "0.3s"}):
        unused.bind(("127.0.0.1", 0))
        assert main(["denoise", "a.png", "--scheduler", f"127.0.0.1:{unused.getsockname()[1]}"]) == 1
    assert "cannot reach a Dask scheduler" in capsys.readouterr().err
