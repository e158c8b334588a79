"""``ungrain ablate``."""

import argparse
import sys
from pathlib import Path

from ungrain.cli.options import add_device, add_training_data, positive
from ungrain.cli.train import show
from ungrain.errors import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_training_data(parser)
    add = parser.add_argument
    add("--test", type=Path, nargs="+", required=True, metavar="DIR", help="folders of pairs to score on")
    add(
        "--unseen",
        type=Path,
        metavar="DIR",
        help="clean photos, to score under light and heavy synthetic noise",
    )
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="DIR",
        help="gets the runs, the table and the plot",
    )
    add("--variants", nargs="+", metavar="RECIPE", help="recipes to compare (default: the paper's ten)")
    add("--steps", type=positive(int), default=1500, help="for each variant (default: %(default)s)")
    add("--width", type=positive(int), default=16, help="the paper has 64 (default: %(default)s)")
    add("--patch", type=positive(int), default=48, help="the paper has 128 (default: %(default)s)")
    add("--batch", type=positive(int), default=8, help="the paper has 32 (default: %(default)s)")
    add("--seed", type=int, default=0, help="another seed shows how much the scores vary by chance")
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    with needs_extra("train", "the ablation"):
        from ungrain.training.ablation import VARIANTS, ablate, narrowed
        from ungrain.training.ablation_report import markdown, write_report
        from ungrain.training.loop import Run

    recipes = {
        Path(name).name.removesuffix(".toml"): narrowed(name, args.width, args.patch, args.batch, args.seed)
        for name in args.variants or VARIANTS
    }
    first = next(iter(recipes.values()))
    shared = Run(
        first, args.output, args.clean, args.pairs, args.curves, steps=args.steps, device=args.device
    )
    table = {}
    for variant, scores in ablate(recipes, shared, args.test, args.unseen, show):
        table[variant] = scores
        write_report(table, args.output)
        print(f"{variant} is done ({len(table)} of {len(recipes)})", file=sys.stderr)
    print(markdown(table), end="")
    return 0
