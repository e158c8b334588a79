"""``ungrain pairs``."""

import argparse
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from ungrain.cli.options import positive
from ungrain.cli.printing import printable
from ungrain.cli.progress import progress

if TYPE_CHECKING:
    from ungrain.datasets.pairing import Shot


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "shots",
        type=Path,
        nargs="+",
        metavar="FOLDER",
        help="a burst, or low- and high-ISO shots, of one still scene; or a folder of such folders",
    )
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="PAIRS", help="where pairs go")
    parser.add_argument(
        "--max-shift",
        type=positive(float),
        default=0.5,
        metavar="PX",
        help="leave out shots that moved further (default: 0.5)",
    )
    parser.add_argument(
        "--max-brightness",
        type=positive(float),
        default=5.0,
        metavar="PERCENT",
        help="leave out shots whose brightness differs more; less is corrected (default: 5)",
    )
    parser.add_argument(
        "--per-scene", type=positive(int), default=4, metavar="N", help="pairs for each ISO (default: 4)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace existing pairs of the same names")


def run(args: argparse.Namespace) -> int:
    from ungrain.datasets.folders import pair_files
    from ungrain.datasets.pairing import Limits, make_pairs
    from ungrain.datasets.scenes import find_scenes
    from ungrain.evaluation.outputs import check_targets

    limits = Limits(args.max_shift, args.max_brightness / 100, args.per_scene)
    scenes = find_scenes(args.shots, args.output)
    check_targets(
        (path for scene in scenes for name in scene.shots for path in pair_files(args.output, name)),
        (path for scene in scenes for path in (*scene.shots.values(), *scene.clean)),
        args.overwrite,
    )
    pairs = left_out = 0
    with progress("Pairing", len(scenes)) as step:
        for scene in scenes:
            shots = make_pairs(scene, args.output, limits)
            print(printable(scene.name))
            for shot in shots:
                print(printable(f"  {shot.path}: {describe(shot)}"))
            pairs += sum(shot.paired for shot in shots)
            left_out += sum(bool(shot.faults) for shot in shots)
            step()
    if not pairs:
        print("ungrain: no pairs could be made; the list says why each shot was left out", file=sys.stderr)
        return 1
    print(printable(f"{pairs} pair{'s' * (pairs > 1)} in {args.output}; shots left out: {left_out}"))
    return 0


def describe(shot: Shot) -> str:
    if shot.faults or not shot.match:
        return f"left out: {'; '.join(shot.faults)}"
    uses = [use for use, done in ((f"pair {shot.name}", shot.paired), ("averaged", shot.averaged)) if done]
    figures = f"{shot.match.shift:.1f} px, {shot.match.brightness:+z.1%}"
    return f"{', '.join(uses) or 'not needed'} ({f'ISO {shot.iso}, ' if shot.iso else ''}{figures})"
