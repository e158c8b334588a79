"""``ungrain synthesize``."""

import argparse
import sys
from pathlib import Path

from ungrain.cli.options import add_curves, positive
from ungrain.cli.printing import printable
from ungrain.cli.progress import progress
from ungrain.errors import PhotoError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("clean", type=Path, nargs="+", metavar="CLEAN", help="clean photos, or their folders")
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER", help="where pairs go")
    parser.add_argument(
        "--noise",
        type=str.lower,
        default="hg+isp",
        metavar="MODEL",
        help="the paper's g, hg, g+isp, hg+isp (the default) or hg+isp+jpeg; or the wider rich",
    )
    parser.add_argument("--seed", type=int, default=0, help="the same seed gives the same pairs (default: 0)")
    parser.add_argument(
        "--count", type=positive(int), default=1, metavar="N", help="pairs from each photo (default: 1)"
    )
    add_curves(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace existing pairs of the same names")


def run(args: argparse.Namespace) -> int:
    from ungrain.datasets.synthesis import Synthesis, list_sources
    from ungrain.evaluation.outputs import check_targets

    synthesis = Synthesis(args.output, args.noise, args.seed, args.count, args.curves)
    sources = list_sources(args.clean, args.output)
    targets = (target for scene in sources for target in synthesis.targets(scene))
    check_targets(targets, sources.values(), args.overwrite)
    failed = 0
    with progress("Adding noise", len(sources)) as step:
        for scene, source in sources.items():
            try:
                synthesis.write(scene, source)
            except PhotoError as error:
                print(printable(f"ungrain: {error}"), file=sys.stderr)
                failed += 1
            step()
    count = (len(sources) - failed) * args.count
    print(printable(f"{count} pair{'s' * (count != 1)} with {args.noise} noise in {args.output}"))
    return 1 if failed else 0
