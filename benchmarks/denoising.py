"""The command, batches and the library. Each function yields a table's header and then its rows."""

import os
import statistics
import sys
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.common import apart, mirrored, seconds, shape_of

NON_LOCAL_MEANS = """
import sys, cv2
cv2.imwrite(sys.argv[2], cv2.fastNlMeansDenoisingColored(cv2.imread(sys.argv[1]), None, 3, 3, 7, 21))
"""
IMPORTS = "import os; os.environ['OPENVINO_TELEMETRY_OPTOUT'] = '1'; import numpy, openvino"
MODELS = ("fast", "best")
SIZES = {
    **{f"{megapixels} MP": shape_of(megapixels) for megapixels in (0.25, 2, 24, 100, 240)},
    "3001 x 4003": (3001, 4003),
    "1201 x 20001": (1201, 20001),
}
FORMATS = {
    "JPEG": (".jpg", 8),
    "PNG, 8 bits": (".png", 8),
    "PNG, 16 bits": (".png", 16),
    "TIFF, 8 bits": (".tif", 8),
    "TIFF, 16 bits": (".tif", 16),
    "TIFF, float": (".tif", 32),
    "WebP": (".webp", 8),
    "AVIF": (".avif", 8),
    "HEIC": (".heic", 8),
    "JPEG XL": (".jxl", 8),
    "Raw to DNG": (".dng", 16),
}


def peers(inputs):
    yield "24 MP JPEG, file to file", "Seconds", "Peak MB", "Speed"
    photo = inputs.photo(shape_of(24))
    peer = sys.executable, "-c", NON_LOCAL_MEANS, photo, inputs.folder / "nlm.jpg"
    runners = {"OpenCV non-local means": partial(inputs.measure, *peer, repeats=1)}
    for label, env in (("", {}), (", held to AVX2", {"ONEDNN_MAX_CPU_ISA": "AVX2"})):
        for model in MODELS:
            inputs.denoise(photo, 1, model, env)  # fills the cache of compiled models
            runners[f"`{model}`{label}"] = partial(inputs.denoise, photo, 1, model, env)
    runners["`fast`, the first photo of its size"] = partial(_first_of_its_size, inputs, photo)
    # They take turns, so that a machine whose speed drifts treats them alike.
    turns = [{name: runner() for name, runner in runners.items()} for _ in range(inputs.repeats)]
    results = {
        name: (statistics.median(turn[name][0] for turn in turns), max(turn[name][1] for turn in turns))
        for name in runners
    }
    results["The paper's network, one run"] = inputs.denoise(photo, 1, apart(_papers_network, inputs.folder))
    for name, (time, peak) in results.items():
        yield name, f"{time:.2f}", f"{peak:.0f}", f"{results['OpenCV non-local means'][0] / time:.2f}x"


def _first_of_its_size(inputs, photo):
    with TemporaryDirectory() as folder:
        inputs.denoise(inputs.photo(shape_of(0.25)), 1, env={"XDG_CACHE_HOME": folder})
        return inputs.denoise(photo, 1, env={"XDG_CACHE_HOME": folder})


def _papers_network(folder):
    """Untrained, which makes it no faster."""
    from ungrain.networks import CBDNetConfig, build
    from ungrain.networks.model_file import save_model

    save_model(build(CBDNetConfig()).state_dict(), CBDNetConfig(), [], folder / "cbdnet.onnx")
    return folder / "cbdnet.onnx"


def sizes(inputs):
    def row(name, *results):
        return name, *(text for time, peak in results for text in (f"{time:.2f}", f"{peak:.0f}"))

    yield "Whole command, JPEG", *(text for model in MODELS for text in (f"`{model}`, seconds", "Peak MB"))
    yield *row("Importing NumPy and OpenVINO alone", inputs.measure(sys.executable, "-c", IMPORTS)), "", ""
    small, empty = inputs.photo(shape_of(0.25)), {"XDG_CACHE_HOME": str(inputs.folder / "cache")}
    yield row("0.25 MP, the first run after install", *(inputs.denoise(small, 1, m, empty) for m in MODELS))
    for name, shape in SIZES.items():
        photo, pixels = inputs.photo(shape), shape[0] * shape[1]
        if pixels > 5e7:  # `best` would take minutes
            yield *row(name, inputs.denoise(photo, 1)), "", ""
        else:
            yield row(name, *(inputs.denoise(photo, None, model) for model in MODELS))


def formats(inputs):
    yield "Whole command, 24 MP", "Seconds", "Peak MB"
    for name, kind in FORMATS.items():
        time, peak = inputs.denoise(inputs.photo(shape_of(24), *kind))
        yield name, f"{time:.1f}", f"{peak:.0f}"


def batch(inputs):
    yield "Batch of JPEGs", "Seconds a photo", "Peak MB", "Against the array alone"
    for count, megapixels in ((6, 24), (500, 0.25)):
        shape = shape_of(megapixels)
        time, peak = inputs.denoise(inputs.copies(inputs.photo(shape), count), repeats=1)
        with patch.dict(os.environ, GLIBC_TUNABLES="glibc.malloc.hugetlb=1"):  # as the command has it
            alone = apart(time_call, "denoise", inputs.original, shape, inputs.repeats)
        yield (
            f"{count} of {megapixels} MP",
            f"{time / count:.3f}",
            f"{peak:.0f}",
            f"{time / count / alone:.2f}x",
        )


def library(inputs):
    yield "Library, warm, seconds", "`denoise`", "`estimate_noise`"
    for megapixels in (0.25, 2, 24):
        arguments = inputs.original, shape_of(megapixels), inputs.repeats
        yield (
            f"{megapixels} MP",
            *(f"{apart(time_call, name, *arguments):.2f}" for name in ("denoise", "estimate_noise")),
        )


def time_call(name, original, shape, repeats, model="fast"):
    import ungrain

    pixels = mirrored(original, shape)
    return seconds(lambda: getattr(ungrain, name)(pixels, model=model), repeats)
