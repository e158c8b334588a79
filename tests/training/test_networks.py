import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from ungrain import denoiser, tiling
from ungrain.engine.gpu import TorchEngine
from ungrain.errors import InputError, ModelError
from ungrain.models import locate, shipped
from ungrain.networks import CBDNetConfig, SwiftConfig, build, layout
from ungrain.networks.growth import grow
from ungrain.networks.model_file import load_model, save_model
from ungrain.networks.passes import TURNS, revised, turned
from ungrain.training.recipe import Recipe, load_recipe

CONFIGS = {
    "swift": SwiftConfig(),
    "turned": SwiftConfig(widths=(16, 16, 16, 16), stride=2, informed=True, turns=2, deblotch=True),
    "lean": SwiftConfig(widths=(16, 16, 16, 16), lean=True),
    "revised": SwiftConfig(widths=(16, 16, 16, 16), lean=True, revise=True, deblotch=True),
    "retouched": SwiftConfig(widths=(16, 16, 16, 16), retouch=True),
    "cbdnet": CBDNetConfig(width=8, estimator=4),
    "blind": CBDNetConfig(width=8, estimator=0),
}


def kmac_per_pixel(network):
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(torch.rand(1, 3, 32, 32), torch.ones(1, 2, 4, 4))
    return counter.get_total_flops() / 2 / 32**2 / 1000


@pytest.fixture(scope="module", params=[*CONFIGS, *shipped()])
def model(request, tmp_path_factory):
    if request.param in shipped():
        return locate(request.param)
    torch.manual_seed(0)
    path, config = tmp_path_factory.mktemp("model") / "model.onnx", CONFIGS[request.param]
    save_model(build(config).state_dict(), config, [], path)
    return path


def test_cbdnet_is_the_papers_network():
    network = build(CBDNetConfig())
    widths = [
        m.out_channels for m in network.modules() if isinstance(m, nn.Conv2d) and m.kernel_size == (3, 3)
    ]
    assert widths == [*[32] * 4, 3, *[64] * 2, *[128] * 3, *[256] * 6, *[128] * 3, 64, 3]
    assert kmac_per_pixel(network) == pytest.approx(583, abs=1)


def test_the_fast_model_keeps_its_budget():
    assert kmac_per_pixel(load_model(locate("fast"))[0]) <= 22
    assert locate("fast").stat().st_size < 5e6


def test_the_best_model_keeps_its_budget():
    assert locate("best").stat().st_size < 15e6


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_model_was_made_by_the_shipped_recipes(name):
    start = ["fast", "fast-refine", "fast-lean", "fast-finish"]
    recipes = (
        start
        + {
            "fast": ["fast-slim", "fast-polish", "fast-polish", "fast-settle"],
            "best": ["best", "best-finish", "best-polish", "best-retouch"],
        }[name]
    )
    history = load_model(locate(name))[2].history
    assert [Recipe.model_validate(entry["recipe"]) for entry in history] == list(map(load_recipe, recipes))
    assert [entry["steps"] for entry in history] == [load_recipe(recipe).steps for recipe in recipes]


@settings(max_examples=5)
@given(
    st.tuples(*[st.integers(8, 20)] * 4), st.tuples(*[st.integers(1, 2)] * 4), st.booleans(), st.booleans()
)
def test_a_grown_network_starts_with_the_same_results(widths, encoder, informed, lean):
    torch.manual_seed(0)
    small = build(SwiftConfig(widths=(8, 8, 8, 8), encoder=(1, 1, 1, 1), lean=lean))
    nn.init.normal_(small.tone.layers[-1].weight)
    large = grow(small, build(SwiftConfig(widths=widths, encoder=encoder, informed=informed, lean=lean)))
    inputs = 0.3 + 0.1 * torch.rand(1, 3, 32, 32), torch.ones(1, 2, 4, 4)
    expected = small(*inputs).residual
    assert (large(*inputs).residual - expected).norm() < 0.01 * expected.norm()


def test_a_lean_network_takes_the_mean_of_the_four_kernels_that_enlarge_a_level():
    full = build(SwiftConfig(widths=(8, 8, 8, 8)))
    lean = grow(full, build(SwiftConfig(widths=(8, 8, 8, 8), lean=True)))
    torch.testing.assert_close(lean.unet.up[0].weight, sum(full.unet.up[0].weight.split(8)) / 4)
    assert grow(lean, full).unet.up[0].weight.equal(lean.unet.up[0].weight.repeat(4, 1, 1, 1))


def test_a_network_without_one_of_its_blocks_keeps_the_rest():
    full = build(SwiftConfig())
    before, after = full.state_dict(), grow(full, build(SwiftConfig(encoder=(0, 2, 1, 1)))).state_dict()
    assert len(after) == len(before) - 4
    assert all(weight.equal(before[name]) for name, weight in after.items())


def test_a_network_gains_a_retouch_that_can_learn_and_may_lose_it_again():
    plain, retouched = (build(SwiftConfig(widths=(8, 8, 8, 8), retouch=flag)) for flag in (False, True))
    assert all(weight.any() for weight in grow(plain, retouched).retouch.parameters())
    assert grow(retouched, plain).retouch is None


@pytest.mark.parametrize(
    "config",
    [
        SwiftConfig(widths=(16, 48, 64, 96)),
        SwiftConfig(estimator=48),
        CONFIGS["cbdnet"],
    ],
)
def test_a_network_that_cannot_grow_into_another_is_refused(config):
    with pytest.raises(InputError, match="cannot grow"):
        grow(build(SwiftConfig()), build(config))


@pytest.mark.parametrize("turn", range(len(TURNS)))
def test_a_turned_copy_comes_back_in_place_with_its_strengths(turn):
    image, strength = torch.rand(1, 32, 48, 3), torch.rand(1, 2, 4, 6)
    assert turned(lambda copy, _: copy, image, strength, turn).equal(image)
    cells = turned(lambda _, gains: layout.channels_last(nn.Upsample(None, 8)(gains)), image, strength, turn)
    assert cells[:, 4::8, 4::8].equal(layout.channels_last(strength))


@given(st.floats(0, 1))
def test_a_revision_leaves_the_share_of_the_noise_that_the_strength_asks_for(gamma):
    def perfect(image, strength):
        return (0.5 - image) * strength.mean()

    image, strength = torch.rand(1, 32, 64, 3), torch.full((1, 2, 4, 8), gamma)
    first = perfect(image, strength)
    torch.testing.assert_close(revised(perfect, image, strength, first), first)


@pytest.mark.parametrize("size", [(1, 1), (2, 5)])
def test_the_exported_enlargement_is_bilinear_up_to_its_borders(size, monkeypatch):
    monkeypatch.setattr(torch.jit, "is_tracing", lambda: True)
    cells = torch.rand(1, layout.PACKED, *size)
    with FlopCounterMode(display=False) as counter:
        enlarged = layout.enlarge_packed(cells, 4)
    assert torch.ops.aten.convolution in counter.get_flop_counts()["Global"]
    torch.testing.assert_close(enlarged, nn.functional.interpolate(cells, scale_factor=4, mode="bilinear"))


def test_a_float_model_runs_when_held_to_avx2(tmp_path):
    save_model(build(CONFIGS["cbdnet"]).state_dict(), CONFIGS["cbdnet"], [], tmp_path / "model.onnx")
    code = "import numpy, sys, ungrain; print(ungrain.denoise(numpy.ones((9, 9)), model=sys.argv[1]).shape)"
    command, held = [sys.executable, "-c", code, tmp_path / "model.onnx"], {"ONEDNN_MAX_CPU_ISA": "AVX2"}
    assert subprocess.check_output(command, env=os.environ | held, text=True) == "(9, 9)\n"


def test_a_model_file_gives_back_its_weights(model, tmp_path):
    network, config, info = load_model(model)
    save_model(network.state_dict(), config, info.history, tmp_path / "again.onnx")
    torch.testing.assert_close(
        load_model(tmp_path / "again.onnx")[0].state_dict(), network.state_dict(), atol=0, rtol=0
    )


def test_a_graph_that_differs_from_its_network_is_not_written(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_for_rows", lambda kernel: kernel.view(len(kernel), 1, kernel.shape[2], -1))
    with pytest.raises(ModelError, match="differ from PyTorch"):
        save_model(build(CONFIGS["lean"]).state_dict(), CONFIGS["lean"], [], tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())


def test_pytorch_and_openvino_agree(model, monkeypatch):
    rng = np.random.default_rng(0)
    image = (np.linspace(0.2, 0.8, 150)[:, None] + rng.normal(0, 0.04, (101, 150, 3))).astype(np.float32)
    mask = rng.random(image.shape[:2])
    expected = denoiser.denoise(image, mask=mask, model=model)
    monkeypatch.setattr(denoiser, "load_engine", lambda model, device: TorchEngine(model, "cpu"))
    assert (expected - image).std() > 1e-4
    assert (denoiser.denoise(image, mask=mask, model=model) - expected).std() < 0.05 * (
        expected - image
    ).std()


def test_a_model_compiled_for_one_shape_gives_the_same_result(model, monkeypatch):
    rng = np.random.default_rng(0)
    image, mask = rng.normal(0.5, 0.04, (101, 150, 3)), rng.random((101, 150))
    expected = denoiser.denoise(image, mask=mask, model=model)
    monkeypatch.setattr(tiling, "LARGE", 1)
    np.testing.assert_allclose(denoiser.denoise(image, mask=mask, model=model), expected, atol=1 / 255)


def test_the_papers_networks_say_what_they_cannot_do(tmp_path):
    save_model(build(CONFIGS["blind"]).state_dict(), CONFIGS["blind"], [], tmp_path / "blind.onnx")
    with pytest.raises(InputError, match="one strength"):
        denoiser.denoise(np.zeros((8, 8, 3)), colour=0.5, model=tmp_path / "blind.onnx")
    with pytest.raises(ModelError, match="no noise map"):
        denoiser.estimate_noise(np.zeros((8, 8, 3)), model=tmp_path / "blind.onnx")


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_a_missing_gpu_is_named():
    with pytest.raises(InputError, match="cuda is not available"):
        denoiser.denoise(np.zeros((8, 8, 3)), device="cuda")


def test_training_in_bfloat16_stays_close_to_float32():
    network = load_model(locate("fast"))[0]
    image = 0.5 + 0.03 * torch.randn(2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    exact = network(image, torch.ones(2, 2, 4, 4), views=2).residual
    with torch.autocast("cpu", torch.bfloat16):
        rounded = network(image, torch.ones(2, 2, 4, 4), views=2).residual
    assert rounded.dtype == torch.float32
    assert (rounded - exact).std() < 0.05 * exact.std()
