"""``ungrain evaluate``."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from ungrain.cli.options import add_model, positive
from ungrain.cli.printing import printable
from ungrain.cli.progress import progress

if TYPE_CHECKING:
    from ungrain.evaluation.scoring import Score
    from ungrain.evaluation.sets import ImageSet

PAPER_SWEEP = [0.7, 1.0, 1.3]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sets",
        type=Path,
        nargs="+",
        metavar="FOLDER",
        help="pairs (noisy/NAME beside clean/NAME), SIDD's validation .mat files, or clean photos alone",
    )
    add_model(parser)
    strength = parser.add_mutually_exclusive_group()
    strength.add_argument("--strength", type=float, default=1.0, help="the strength to score (default: 1)")
    strength.add_argument(
        "--sweep", type=float, nargs="*", metavar="S", help="score several strengths (alone: 0.7 1 1.3)"
    )
    parser.add_argument(
        "--ssim",
        choices=["channel", "matlab", "none"],
        default="channel",
        help="each channel alone (the default), or MATLAB's 3-D window, as in SIDD papers",
    )
    parser.add_argument(
        "--baselines",
        nargs="*",
        metavar="NAME",
        help="also score nlm, wavelet or bm3d, given an estimated sigma (alone: all that are installed)",
    )
    parser.add_argument("--csv", type=Path, metavar="FILE", help="write each image's scores")
    parser.add_argument(
        "--sheet", type=Path, metavar="FILE", help="draw noisy, result and truth side by side"
    )
    parser.add_argument(
        "--sheet-rows", type=positive(int), default=8, metavar="N", help="images of each set (default: 8)"
    )
    parser.add_argument("--overwrite", action="store_true", help="replace an existing CSV file or sheet")


def run(args: argparse.Namespace) -> int:
    from ungrain.errors import InputError
    from ungrain.evaluation import sheet
    from ungrain.evaluation.outputs import check_targets, write_csv
    from ungrain.evaluation.scoring import Methods, score_image
    from ungrain.evaluation.sets import open_set
    from ungrain.models import locate

    baselines = []
    if args.baselines is not None:
        from ungrain.evaluation.baselines import choose

        baselines = choose(args.baselines)
    strengths = [args.strength] if args.sweep is None else list(dict.fromkeys(args.sweep)) or PAPER_SWEEP
    methods = Methods(args.model, args.device, strengths, baselines)
    ssim = None if args.ssim == "none" else args.ssim
    sets = [open_set(path) for path in args.sets]
    inputs = [locate(args.model), *(file for images in sets for file in images.files)]
    check_targets(filter(None, (args.csv, args.sheet)), inputs, args.overwrite)
    contact = args.sheet and sheet.Sheet(args.sheet)
    if contact and sum(min(args.sheet_rows, len(images.images)) for images in sets) > sheet.MAX_ROWS:
        raise InputError(f"a contact sheet holds {sheet.MAX_ROWS} rows at most: lower --sheet-rows")

    rows = []
    for images in sets:
        names, scores = list(images.images), []
        shown = sheet.spread(names, min(args.sheet_rows, len(names))) if contact else set()
        with progress("Scoring", len(names)) as step:
            for name in names:
                for scored in score_image(images, name, methods, ssim):
                    scores.append(scored.score)
                    if name in shown:
                        contact.add(scored)
                if name in shown:
                    contact.end_row()
                step()
        show(images, scores, ssim)
        rows += [(str(images.path), *score, ssim) for score in scores]
    if args.csv:
        write_csv(args.csv, ["set", "image", "method", "strength", "psnr", "ssim", "ssim_variant"], rows)
    if contact:
        contact.write()
    return 0


def show(images: ImageSet, scores: list[Score], ssim: str | None) -> None:
    from ungrain.evaluation.metrics import SSIM_VARIANTS
    from ungrain.evaluation.scoring import summarise

    count = len(images.images)
    kind = "pair" if images.paired else "clean photo"
    print(printable(f"{images.path}: {count} {kind}{'s' * (count > 1)}"), end="")
    print("" if images.paired else ", each scored against itself (higher is less changed)")
    summaries = summarise(scores)
    width = max(len("method"), *(len(printable(summary.method)) for summary in summaries))
    print(f"  {'method':{width}}  strength  PSNR dB{'    SSIM' * bool(ssim)}  worst PSNR")
    for method, strength, psnr, similarity, worst in summaries:
        cells = [
            printable(method).ljust(width),
            ("" if strength is None else f"{strength:g}").rjust(8),
            f"{psnr:7.2f}",
            *([f"{similarity:.4f}"] if ssim else []),
            f"{worst.psnr:.2f} {printable(worst.image)}",
        ]
        print("", *cells, sep="  ")
    variant = f"; SSIM: {SSIM_VARIANTS[ssim]}" if ssim else ""
    print(f"  Means over images, on 8-bit RGB{variant}.\n", flush=True)
