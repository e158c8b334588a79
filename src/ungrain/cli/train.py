"""``ungrain train``."""

import argparse
import sys
from pathlib import Path
from typing import Any

from ungrain.cli.options import add_device, add_training_data, positive
from ungrain.errors import needs_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--recipe", default="fast", help="a named recipe or a TOML file (default: fast)")
    add_training_data(parser)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="RUN",
        help="the run's folder; the same command resumes a stopped run",
    )
    parser.add_argument("--from", dest="start", metavar="MODEL", help="start from this model's weights")
    parser.add_argument("--steps", type=positive(int), help="fit the recipe's stages into this many steps")
    parser.add_argument("--minutes", type=positive(float), help="fit the recipe's stages into this much time")
    parser.add_argument(
        "--workers", type=int, help="loader processes (default: 0 on a CPU, else the spare cores)"
    )
    parser.add_argument("--compile", action="store_true", help="start slowly, for faster steps in a long run")
    add_device(parser)


def run(args: argparse.Namespace) -> int:
    with needs_extra("train", "training"):
        from ungrain.training.loop import Run, train
        from ungrain.training.recipe import load_recipe

    settings = {
        name: getattr(args, name)
        for name in ("clean", "pairs", "curves", "start", "steps", "minutes", "device", "workers", "compile")
    }
    print(train(Run(load_recipe(args.recipe), args.output, **settings), show))
    return 0


def show(record: dict[str, Any]) -> None:
    """One line of the log, for a person."""
    figures = dict(record)
    step, seconds, done = figures.pop("step"), figures.pop("seconds"), min(1, figures.pop("done"))
    words = [
        f"{name} {value:.4g}" if isinstance(value, float) else f"{name}: {value}"
        for name, value in figures.items()
    ]
    print(
        f"{done:4.0%}  step {step}  {seconds * (1 - done) / done / 60:.1f} min left",
        *words,
        sep="  ",
        file=sys.stderr,
    )
