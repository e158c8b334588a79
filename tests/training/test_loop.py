import json
import pickle
import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import ungrain
from ungrain.cli import main
from ungrain.errors import InputError, ModelError, UngrainError
from ungrain.evaluation.scoring import evaluate
from ungrain.models import locate
from ungrain.networks.model_file import load_model
from ungrain.training.batches import Batches
from ungrain.training.loop import Run, train
from ungrain.training.photos import Photos
from ungrain.training.recipe import load_recipe

KILLED_IN_THE_FIFTH_CHECKPOINT = """
import os, sys
from pathlib import Path
from ungrain.training import checkpoint
from ungrain.training.loop import Run, train
from ungrain.training.recipe import load_recipe

material, folder = map(Path, sys.argv[1:])
save, saves = checkpoint.save_file, []

def dying(tensors, path, metadata):
    save(tensors, path, metadata)
    saves.append(path)
    if len(saves) == 5:
        os.truncate(path, 1000)
        os._exit(9)

checkpoint.save_file = dying
recipe = load_recipe(material / "tiny.toml")
train(Run(recipe, folder, [material / "clean"], [material / "pairs"], checkpoint_seconds=0))
"""


@pytest.fixture
def run(material, tmp_path):
    return Run(
        load_recipe(material / "tiny.toml"), tmp_path / "run", [material / "clean"], [material / "pairs"]
    )


def weights(run):
    return load_file(run.folder / "checkpoint.safetensors")


def log(run):
    return [json.loads(line) for line in (run.folder / "log.jsonl").read_text().splitlines()]


def command(material, folder, *more):
    data = ["--clean", material / "clean", "--pairs", material / "pairs"]
    return [str(word) for word in ("train", "--recipe", material / "tiny.toml", *data, "-o", folder, *more)]


def test_training_learns_to_denoise(run, material):
    recipe = load_recipe(material / "tiny.toml", {"data": {"validation": 0.3, "real": 0.5}})
    run = replace(run, recipe=recipe, steps=120)
    model = train(run)
    scores = [record["psnr_real"] for record in log(run) if "psnr_real" in record]
    assert len(scores) == 10
    assert scores[-1] > scores[0] + 1
    assert np.mean([score.psnr for score in evaluate(material / "pairs", model, ssim=None)]) > 26.5 + 2


def test_a_run_killed_during_a_checkpoint_resumes_exactly(run, material, tmp_path):
    train(run)
    killed = replace(run, folder=tmp_path / "killed")
    process = subprocess.run([sys.executable, "-c", KILLED_IN_THE_FIFTH_CHECKPOINT, material, killed.folder])
    assert process.returncode == 9
    resumed = []
    train(killed, resumed.append)
    assert resumed[0]["step"] == 5
    torch.testing.assert_close(weights(killed), weights(run), atol=0, rtol=0)


def test_loader_workers_change_nothing(run, tmp_path):
    fed = replace(run, folder=tmp_path / "fed", workers=2)
    train(run), train(fed)
    torch.testing.assert_close(weights(fed), weights(run), atol=0, rtol=0)


def test_a_nan_batch_is_skipped_and_a_black_one_is_harmless(run, monkeypatch):
    make = Batches.__getitem__

    def spoilt(self, key):
        batch = make(self, key)
        if key[0] in (2, 4):
            batch.noisy.fill_(float("nan") if key[0] == 2 else 0), batch.clean.zero_()
        return batch

    monkeypatch.setattr(Batches, "__getitem__", spoilt)
    train(run)
    assert [record["step"] for record in log(run) if "skipped" in record] == [3]
    assert all(tensor.isfinite().all() for tensor in weights(run).values())


def test_a_diverged_run_stops_and_keeps_its_last_good_checkpoint(run, monkeypatch):
    make = Batches.__getitem__

    def spoilt(self, key):
        batch = make(self, key)
        return batch._replace(noisy=batch.noisy * float("nan")) if key[0] > 2 else batch

    monkeypatch.setattr(Batches, "__getitem__", spoilt)
    with pytest.raises(UngrainError, match="diverged"):
        train(replace(run, steps=500, checkpoint_seconds=0))
    assert all(tensor.isfinite().all() for tensor in weights(run).values())


def test_starting_from_the_shipped_model_keeps_its_weights_and_history(run, material):
    recipe = load_recipe(
        material / "tiny.toml", {"stages": [{"steps": 1, "learning_rate": 0, "patch": 32, "batch": 2}]}
    )
    network, _, info = load_model(train(replace(run, recipe=recipe, start="fast")))
    shipped, _, shipped_info = load_model(locate("fast"))
    torch.testing.assert_close(network.state_dict(), shipped.state_dict(), atol=0, rtol=0)
    assert info.history[:-1] == shipped_info.history
    assert info.history[-1]["start"] == "fast"


@pytest.mark.parametrize("part", ["denoiser", "retouch"])
def test_only_the_part_that_a_recipe_names_learns(run, material, part):
    stages = [{"steps": 2, "learning_rate": 1e-3, "patch": 32, "batch": 2}]
    recipe = load_recipe(material / "tiny.toml", {"trains": part, "stages": stages})
    before = load_model(locate("best"))[0].state_dict()
    after = load_model(train(replace(run, recipe=recipe, start="best")))[0].state_dict()
    changed = {name.split(".")[0] for name in before if not before[name].equal(after[name])}
    assert changed == ({"retouch"} if part == "retouch" else {"estimator", "unet", "tone"})


def test_a_retouch_that_the_network_lacks_cannot_be_trained(run, material):
    with pytest.raises(InputError, match=r"needs network\.retouch"):
        train(replace(run, recipe=load_recipe(material / "tiny.toml", {"trains": "retouch"})))


def test_a_budget_in_minutes_ends_the_run(material, tmp_path, capsys):
    assert main(command(material, tmp_path, "--minutes", "0.005")) == 0
    assert capsys.readouterr().out.strip() == str(tmp_path / "model.onnx")
    assert load_model(tmp_path / "model.onnx")[2].history[-1]["budget"] == {"steps": None, "minutes": 0.005}


def test_another_plan_does_not_take_over_a_folder(run):
    model = train(run).read_bytes()
    with pytest.raises(InputError, match="differs in budget"):
        train(replace(run, steps=9))
    (run.folder / "checkpoint.safetensors").unlink()
    with pytest.raises(InputError, match="already holds"):
        train(run)
    assert (run.folder / "model.onnx").read_bytes() == model


def test_no_file_runs_code_when_loaded(run, tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    run.folder.mkdir()
    path = run.folder / "checkpoint.safetensors"
    path.write_bytes(pickle.dumps(Payload()))
    for load in (
        lambda: train(run),
        lambda: load_model(path),
        lambda: ungrain.denoise(np.zeros((4, 4)), model=path),
    ):
        with pytest.raises(ModelError):
            load()
    assert not (tmp_path / "ran").exists()


def test_two_processes_train_one_model(material, tmp_path, run):
    launch = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--master-addr=127.0.0.1"]
    subprocess.run([*launch, "-m", "ungrain", *command(material, tmp_path / "two")], check=True)
    network, _, info = load_model(tmp_path / "two" / "model.onnx")
    assert (info.history[-1]["processes"], info.history[-1]["steps"]) == (2, 8)
    alone = load_model(train(run))[0]
    assert not torch.equal(network.unet.stem.weight, alone.unet.stem.weight), "the second process must count"


def test_the_trainer_needs_neither_pyvips_nor_openvino(material, tmp_path):
    script = (
        "import sys, ungrain.cli as c; sys.modules.update(pyvips=None, openvino=None); sys.exit(c.main())"
    )
    subprocess.run([sys.executable, "-c", script, *command(material, tmp_path, "--steps", "1")], check=True)
    assert (tmp_path / "model.onnx").exists()


@pytest.mark.parametrize(("alternate", "expected"), [(True, [4, 0, 4, 0]), (False, [2, 2, 2, 2])])
def test_real_and_synthetic_batches_alternate_or_mix(run, tmp_path, alternate, expected):
    recipe = load_recipe("cbdnet", {"data": {"alternate": alternate, "validation": 0.3}})
    batches = Batches(Photos(run.clean, run.pairs, tmp_path / "store"), recipe.data, (), [0])
    assert [batches[step, run.recipe.stages[0]].synthetic.sum() for step in range(4)] == expected
    assert len(batches.held_pairs) == 2
    assert not {item.scene for item in batches.pairs} & {item.scene for item in batches.held_pairs}


def test_a_broken_training_photo_is_named(run, tmp_path):
    folder = shutil.copytree(run.clean[0], tmp_path / "clean")
    (folder / "broken.png").write_bytes(b"\x89PNG")
    with pytest.raises(InputError, match=r"broken\.png"):
        train(replace(run, clean=[folder]))
    assert not list(run.folder.iterdir())


def test_the_ablation_writes_a_table_and_a_plot(material, tmp_path, capsys):
    words = [
        "ablate",
        "--clean",
        material / "clean",
        "--pairs",
        material / "pairs",
        "--test",
        material / "pairs",
    ]
    words += ["--unseen", material / "clean", "-o", tmp_path, "--variants", "cbdnet-jpeg", "cbdnet-blind"]
    assert main([*map(str, words), "--steps", "2", "--width", "4", "--patch", "16", "--batch", "2"]) == 0
    header, _, *rows = capsys.readouterr().out.splitlines()
    assert header == "| PSNR, dB | pairs | light | heavy |"
    assert [row.split()[1] for row in rows] == ["cbdnet-jpeg", "cbdnet-blind"]
    light, heavy = map(float, rows[0].strip("|").split("|")[2:])
    assert light > heavy + 5
    assert (tmp_path / "ablation.png").read_bytes().startswith(b"\x89PNG")
    assert len((tmp_path / "ablation.csv").read_text().splitlines()) == 3
