"""``ungrain inspect``."""

import argparse
import json
import os
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from ungrain.cli.options import add_model
from ungrain.cli.printing import printable

if TYPE_CHECKING:
    from ungrain.inspection.measure import Inspection


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("photo", type=Path)
    parser.add_argument(
        "-o",
        "--output",
        type=Path,
        metavar="FILE_OR_FOLDER",
        help="where the picture goes (default: NAME-noise-map.png beside the photo)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing picture")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    add_model(parser)


def run(args: argparse.Namespace) -> int:
    from ungrain.files import check_target
    from ungrain.inspection.chart import chart_target, write_chart
    from ungrain.inspection.measure import inspect

    target = chart_target(args.photo, args.output)
    check_target(args.photo, target, overwrite=True)
    inspection = inspect(args.photo, model=args.model, device=args.device)
    picture = target if args.overwrite or not os.path.lexists(target) else None
    if not args.json:  # first, since the figures are of use even where the picture cannot be written
        show(args.photo, inspection)
    if picture:
        write_chart(inspection, picture)
    if args.json:
        names = ("width", "height", "luminance", "colour", "verdict")
        figures = {name: getattr(inspection, name) for name in names}
        curve = [asdict(band) for band in inspection.curve]
        print(
            json.dumps({"photo": str(args.photo), **figures, "curve": curve, "picture": picture}, default=str)
        )
    else:
        print(
            printable(f"Wrote {target}" if picture else f"{target} exists already; --overwrite replaces it")
        )
    return 0


def show(photo: Path, inspection: Inspection) -> None:
    print(printable(f"{photo} ({inspection.width} x {inspection.height}): {inspection.verdict}"))
    print("Standard deviation, in levels of 255:\n\n  brightness  luminance  colour")
    for band in inspection.curve:
        print(f"  {band.brightness:10.0f}  {band.luminance:9.1f}  {band.colour:6.1f}")
    print(f"  {'overall':>10}  {inspection.luminance:9.1f}  {inspection.colour:6.1f}\n")
