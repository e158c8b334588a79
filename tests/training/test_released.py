"""Files that format 1's release wrote, from a tiny network trained on the example photo."""

import shutil
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file

from ungrain import denoiser
from ungrain.engine.gpu import TorchEngine
from ungrain.networks.model_file import load_model
from ungrain.training.checkpoint import read_progress
from ungrain.training.loop import Run, train
from ungrain.training.recipe import load_recipe

RELEASED = Path(__file__).parents[1] / "released"


def test_a_format_1_model_is_rebuilt_as_its_own_graph_runs(monkeypatch):
    noise = np.random.default_rng(0).normal(0, np.linspace(0.01, 0.1, 160)[:, None], (96, 160, 3))
    image, model = (0.4 + noise).astype(np.float32), RELEASED / "model-1.onnx"
    stored = denoiser.denoise(image, model=model)
    monkeypatch.setattr(denoiser, "load_engine", lambda model, device: TorchEngine(model, "cpu"))
    assert (denoiser.denoise(image, model=model) - stored).std() < 0.02 * (stored - image).std()


def test_a_format_1_run_resumes_though_the_model_that_it_started_from_has_changed(example, tmp_path):
    (tmp_path / "examples").mkdir()
    shutil.copy(example, tmp_path / "examples")
    checkpoint = shutil.copy(RELEASED / "checkpoint-1.safetensors", tmp_path / "checkpoint.safetensors")
    before, log = load_file(RELEASED / "checkpoint-1.safetensors"), []
    assert read_progress(checkpoint).step == 35
    run = Run(load_recipe(RELEASED / "recipe-1.toml"), tmp_path, [tmp_path / "examples"], start="fast")
    network, config, info = load_model(train(run, log.append))
    assert [record["step"] for record in log] == [36, 40]
    assert (config, [entry["steps"] for entry in info.history]) == (run.recipe.network, [40, 40])
    for name, weight in network.state_dict().items():
        torch.testing.assert_close(weight, before[f"network/{name}"], atol=0.15, rtol=0)
