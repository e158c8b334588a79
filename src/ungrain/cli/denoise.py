"""``ungrain denoise``"""

import argparse
import io
import json
import os
import sys
import time
from collections import Counter
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from ungrain.batch.jobs import Job, Outcome
from ungrain.cli import options
from ungrain.cli.printing import printable
from ungrain.cli.progress import progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("inputs", nargs="+", metavar="INPUT", help="photos, or folders of photos")
    add(
        "-o",
        "--output",
        type=lambda text: Path(text).expanduser(),
        metavar="FILE_OR_FOLDER",
        help="a file if it has an image suffix, else a folder (default: NAME-denoised.EXT beside each input)",
    )
    add("-r", "--recursive", action="store_true", help="look in subfolders too")
    add("--overwrite", action="store_true", help="replace results that exist; an input is never replaced")
    add("--strength", type=float, default=1.0, help="0 changes nothing, 2 is very smooth (default: 1)")
    add("--luminance", type=float, default=1.0, help="a further factor for grain alone (default: 1)")
    add("--colour", "--color", type=float, default=1.0, help="a further factor for colour noise (default: 1)")
    add("--mask", type=Path, metavar="FILE", help="a grey picture: white is denoised, black is left alone")
    add("--format", help="jpg, png, tif, webp, avif, heic, jxl or dng (default: the input's; dng for raw)")
    add("--quality", type=int, metavar="1-100", help="for lossy formats (default: no visible loss)")
    add("--depth", type=int, choices=[8, 10, 12, 16, 32], help="bits a channel (default: the input's)")
    add("--max-pixels", type=_count, metavar="N", help="refuse larger photos, as in 800M (default: 500M)")
    options.add_model(parser)
    add("--scheduler", metavar="ADDRESS", help="run on the Dask cluster at this address")
    add("--json", action="store_true", help="print what became of every photo as JSON")


def run(args: argparse.Namespace) -> int:
    from ungrain.batch import planning, running

    if isinstance(sys.stdout, io.TextIOWrapper):  # a pipe's encoding may lack a name's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    start = time.perf_counter()
    plan = planning.plan(
        args.inputs,
        args.output,
        recursive=args.recursive,
        file_format=args.format,
        overwrite=args.overwrite,
        settings=_settings(args),
    )
    _check_formats(plan.jobs, args)
    outcomes = list(plan.settled)
    for outcome in outcomes:
        _tell(outcome, args)
    try:
        with ExitStack() as stack:
            executor = None
            if args.scheduler is not None:
                from ungrain.batch.cluster import connect

                executor = stack.enter_context(connect(args.scheduler, _warn))
            advance = stack.enter_context(progress("Denoising", len(plan.jobs)))
            for outcome in stack.enter_context(closing(running.run(plan.jobs, executor))):
                outcomes.append(outcome)
                _tell(outcome, args)
                advance()
    except KeyboardInterrupt:
        _sum_up(outcomes, args, time.perf_counter() - start)
        _warn("interrupted; the same command again does what is missing")
        os._exit(130)  # Python would wait for the photos under way, whose partial files are gone already
    _sum_up(outcomes, args, time.perf_counter() - start)
    return int(any(outcome.status == "failed" for outcome in outcomes))


def _count(text: str) -> int:
    """A number of pixels, as in 800000000, 8e8, 800M or 800MP."""
    number, mega, rest = text.upper().partition("M")
    try:
        count = int(float(number) * (1e6 if mega else 1))
    except ValueError, OverflowError:
        count = 0
    if count < 1 or rest not in ("", "P"):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of pixels, such as 800M")
    return count


def _settings(args: argparse.Namespace) -> dict[str, Any]:
    """Checked here, so that a bad one is told once and not for every photo."""
    from ungrain import files, models
    from ungrain.controls import Controls

    Controls(args.strength, args.luminance, args.colour, files.load_mask(args.mask))
    names = ("strength", "luminance", "colour", "mask", "device", "quality", "depth", "max_pixels")
    settings = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    # A shipped model goes by name, since a worker's copy of it lies elsewhere.
    return settings | {"model": args.model if args.model in models.shipped() else models.locate(args.model)}


def _check_formats(jobs: list[Job], args: argparse.Namespace) -> None:
    """Refuse at once a quality or depth that no result can have. In a mixed batch, single photos fail."""
    from ungrain import photo

    if len({job.target.suffix.lower() for job in jobs}) == 1:
        photo.check_output(jobs[0].target, quality=args.quality, depth=args.depth)


def _tell(outcome: Outcome, args: argparse.Namespace) -> None:
    if outcome.status == "failed":
        _warn(f"{outcome.source}: {outcome.reason}")
    elif args.json:
        return
    elif outcome.status == "skipped":
        hint = f" ({outcome.target}; --overwrite replaces it)" if outcome.target else ""
        print(printable(f"{outcome.source}: skipped, {outcome.reason}{hint}"), flush=True)
    else:
        print(printable(f"{outcome.source} -> {outcome.target}"), flush=True)
        for sentence in outcome.left_out:
            _warn(f"{outcome.source}: {sentence}")


def _sum_up(outcomes: list[Outcome], args: argparse.Namespace, seconds: float) -> None:
    counts = Counter(dict.fromkeys(("done", "skipped", "failed"), 0))
    counts.update(outcome.status for outcome in outcomes)
    if args.json:
        photos = [vars(outcome) for outcome in sorted(outcomes, key=lambda outcome: outcome.source)]
        print(json.dumps({**counts, "seconds": seconds, "photos": photos}, indent=2, default=str), flush=True)
    elif len(outcomes) > 1:
        print(
            f"{', '.join(f'{n} {status}' for status, n in counts.items() if n)} in {seconds:.1f} s",
            flush=True,
        )


def _warn(text: str) -> None:
    print(printable(f"ungrain: {text}"), file=sys.stderr, flush=True)
