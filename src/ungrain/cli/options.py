"""Options that several commands share."""

import argparse


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--model", default="fast", help="a shipped model's name, or a model file (default: fast)")
    add_device(parser)


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--device", default="cpu", choices=["cpu", "cuda", "mps"], help="where the network runs (default: cpu)"
    )
