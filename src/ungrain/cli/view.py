"""``ungrain view``."""

import argparse
from contextlib import suppress
from pathlib import Path

from ungrain.cli.options import add_model


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "path", nargs="?", type=Path, help="a photo or a folder (default: none; drop photos on the page)"
    )
    parser.add_argument(
        "-o", "--output", type=Path, metavar="FOLDER", help="where exports go (default: beside each photo)"
    )
    parser.add_argument("--port", type=int, default=0, help="the port on this computer (default: a free one)")
    parser.add_argument("--no-browser", action="store_true", help="only print the address")
    add_model(parser)


def run(args: argparse.Namespace) -> int:
    from ungrain.viewer.server import serve

    with suppress(KeyboardInterrupt):  # the ordinary way to end it
        serve(
            args.path,
            lambda address: print(f"The viewer is at {address}\nPress Ctrl-C to stop it.", flush=True),
            port=args.port,
            browser=not args.no_browser,
            output=args.output,
            model=args.model,
            device=args.device,
        )
    return 0
