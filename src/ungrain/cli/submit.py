"""``ungrain submit``."""

import argparse
import sys
from functools import partial
from pathlib import Path

from ungrain.cli.options import add_model
from ungrain.cli.printing import printable
from ungrain.cli.progress import progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("benchmark", choices=["dnd", "sidd"])
    parser.add_argument(
        "data",
        type=Path,
        metavar="DATA",
        help="DND's folder, with info.mat and images_srgb; or BenchmarkNoisyBlocksSrgb.mat or its folder",
    )
    parser.add_argument(
        "-o", "--output", type=Path, required=True, metavar="OUT", help="a folder; for SIDD, or a .csv file"
    )
    add_model(parser)
    parser.add_argument("--strength", type=float, default=1.0, help="the strength to use (default: 1)")
    parser.add_argument("--overwrite", action="store_true", help="replace an earlier submission")


def run(args: argparse.Namespace) -> int:
    from ungrain.denoiser import denoise
    from ungrain.evaluation.outputs import check_targets

    method = partial(denoise, strength=args.strength, model=args.model, device=args.device)
    target = args.output
    if args.benchmark == "dnd":
        from ungrain.evaluation import dnd

        images = dnd.list_images(args.data)
        sources = [image.path for image in images]
        check_targets([target / source.name for source in sources], sources, args.overwrite)
        shape, full, steps = (
            (len(images), len(images[0].boxes)),
            dnd.SHAPE,
            dnd.submit(images, method, target),
        )
    else:
        from ungrain.evaluation import sidd

        target = target if target.suffix.lower() == ".csv" else target / sidd.SUBMISSION
        check_targets([target], [args.data], args.overwrite)
        blocks = sidd.read_blocks(args.data, sidd.BENCHMARK)
        shape, full, steps = blocks.shape[:2], sidd.SHAPE, sidd.submit(blocks, method, target)
    if shape != full:
        print(
            "ungrain: the data has {} x {} blocks, where the benchmark expects {} x {}".format(*shape, *full),
            file=sys.stderr,
        )
    with progress("Denoising", shape[0]) as step:
        for _ in steps:
            step()
    print(printable(str(target)))
    return 0
