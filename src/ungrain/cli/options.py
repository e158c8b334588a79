"""Options that several commands share."""

import argparse
from collections.abc import Callable
from pathlib import Path
from typing import Any


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model", default="fast", help="fast, best (cleaner but slower), or a model file (default: fast)"
    )
    add_device(parser)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device",
        default="cpu",
        choices=["cpu", "cuda", "mps"],
        help="where the network runs (default: cpu)",
    )


def add_training_data(parser: argparse.ArgumentParser) -> None:
    folders: dict[str, Any] = {
        "type": Path,
        "nargs": "+",
        "action": "extend",
        "default": [],
        "metavar": "DIR",
    }
    parser.add_argument("--clean", help="folders of clean photos, which get synthetic noise", **folders)
    parser.add_argument("--pairs", help="folders of real pairs, noisy/NAME beside clean/NAME", **folders)
    add_curves(parser)


def add_curves(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--curves",
        type=Path,
        metavar="FILE",
        help="DoRF response curves as a .mat file (default: a parametric family)",
    )


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    """An argument type for a number above zero."""

    def number(text: str) -> float:
        if not 0 < kind(text) < float("inf"):
            raise argparse.ArgumentTypeError(f"must be above 0, not {text}")
        return kind(text)

    return number
