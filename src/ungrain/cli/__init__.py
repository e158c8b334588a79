"""The ``ungrain`` command. Each subcommand is a module with ``add_arguments(parser)`` and ``run(args)``."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Any

from ungrain.cli.printing import printable
from ungrain.errors import UngrainError

COMMANDS = {
    "denoise": "remove the noise from photos or folders of photos",
    "view": "compare before and after in the browser, and tune the result",
    "inspect": "say how noisy a photo is, and draw its noise map",
    "evaluate": "score a model on pairs of noisy and clean photos",
    "submit": "write the submission files of the DND or SIDD benchmark",
    "synthesize": "make realistic noisy/clean pairs from clean photos",
    "pairs": "make training pairs from your own camera's bursts or low/high-ISO shots",
    "train": "train or fine-tune a model",
    "ablate": "run the paper's ablations, and write a table and a plot",
}


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import version

        print(f"ungrain {version('ungrain')}")
        parser.exit()


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status. Only that subcommand's module is imported."""
    words = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(prog="ungrain", description="Remove real camera noise from photographs.")
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    try:
        for name, summary in COMMANDS.items():
            command = commands.add_parser(
                name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
            )
            if words[:1] == [name]:
                module = import_module(f"ungrain.cli.{name}")
                module.add_arguments(command)
                command.set_defaults(run=module.run)
        args = parser.parse_args(words)
        return args.run(args)
    except (UngrainError, OSError) as error:
        print(f"ungrain: {printable(str(error))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("ungrain: interrupted", file=sys.stderr)
        return 130
