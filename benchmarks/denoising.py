"""The command, batches and the library. Each function yields a table's header and then its rows."""

import statistics
import sys

from benchmarks.common import apart, mirrored, seconds, shape_of

NON_LOCAL_MEANS = """
import sys, cv2
cv2.imwrite(sys.argv[2], cv2.fastNlMeansDenoisingColored(cv2.imread(sys.argv[1]), None, 3, 3, 7, 21))
"""
IMPORTS = "import os; os.environ['OPENVINO_TELEMETRY_OPTOUT'] = '1'; import numpy, openvino"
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
    # The two take turns, so that a machine whose speed drifts treats them alike.
    turns = [(inputs.measure(*peer, repeats=1), inputs.denoise(photo, 1)) for _ in range(inputs.repeats)]
    theirs, ours = (
        (statistics.median(time for time, _ in runs), max(peak for _, peak in runs))
        for runs in zip(*turns, strict=True)
    )
    for name, (time, peak) in {"OpenCV non-local means": theirs, "ungrain": ours}.items():
        yield name, f"{time:.2f}", f"{peak:.0f}", f"{theirs[0] / time:.2f}x"


def sizes(inputs):
    yield "Whole command, JPEG", "Seconds", "Peak MB"
    time, peak = inputs.measure(sys.executable, "-c", IMPORTS)
    yield "Importing NumPy and OpenVINO alone", f"{time:.2f}", f"{peak:.0f}"
    for name, shape in SIZES.items():
        time, peak = inputs.denoise(inputs.photo(shape), repeats=1 if shape[0] * shape[1] > 5e7 else None)
        yield name, f"{time:.2f}", f"{peak:.0f}"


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


def time_call(name, original, shape, repeats):
    import ungrain

    pixels = mirrored(original, shape)
    return seconds(lambda: getattr(ungrain, name)(pixels), repeats)
