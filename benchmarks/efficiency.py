"""How near the models come to the most arithmetic that the engine can do."""

import os
from concurrent.futures import ThreadPoolExecutor

from benchmarks.common import apart, seconds, shape_of
from benchmarks.denoising import MODELS, time_call

WIDTH, SIDE, LAYERS = 128, 64, 16


def efficiency(inputs):
    yield "Arithmetic, on all cores", "kMAC a pixel", "GMAC a second", "Share of the peak"
    peak = apart(_peak_rate, inputs.repeats)
    yield "Peak: 8-bit 3x3 convolutions that fit the cache", "", f"{peak / 1e9:.0f}", ""
    for model in MODELS:
        work = apart(_work_per_pixel, model)
        rate = work * 24e6 / apart(time_call, "denoise", inputs.original, shape_of(24), 1, model)
        yield f"`{model}`, `denoise` on 24 MP", f"{work / 1e3:.1f}", f"{rate / 1e9:.0f}", f"{rate / peak:.0%}"


def _work_per_pixel(model):
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    from ungrain.models import locate
    from ungrain.networks.model_file import load_model

    network = load_model(locate(model))[0].eval()
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network(torch.rand(1, 3, 960, 960), torch.ones(1, 2, 120, 120))
    return counter.get_total_flops() / 2 / 960**2


def _peak_rate(repeats):
    import numpy as np

    from ungrain.engine.cpu import ov

    ops, rng, cores = ov.opset13, np.random.default_rng(0), os.process_cpu_count()

    def quantise(x, low, high):
        return ops.fake_quantize(x, *np.float32([low, high, low, high]), high - low + 1)

    x = image = ops.parameter([1, WIDTH, SIDE, SIDE], np.float32)
    for _ in range(LAYERS):
        weights = quantise(ops.constant(rng.normal(size=(WIDTH, WIDTH, 3, 3)).astype("f")), -127, 127)
        x = ops.convolution(quantise(x, 0, 255), weights, [1, 1], [1, 1], [1, 1], [1, 1])
    config = {"NUM_STREAMS": cores, "INFERENCE_NUM_THREADS": cores, "INFERENCE_PRECISION_HINT": "f32"}
    compiled = ov.Core().compile_model(ov.Model([x], [image]), "CPU", config)
    requests, calls = [compiled.create_infer_request() for _ in range(cores)], 30

    def repeat(request):
        for _ in range(calls):
            request.infer(share_outputs=True)

    with ThreadPoolExecutor(cores) as pool:
        time = seconds(lambda: list(pool.map(repeat, requests)), repeats)
    return cores * calls * LAYERS * 9 * (WIDTH * SIDE) ** 2 / time
