"""Time ungrain through each interface, and print Markdown tables. Needs the dev extra, on Linux or macOS.

    python -m benchmarks PHOTO [PART...]

PHOTO is a noisy camera JPEG. It is mirrored out to each size, so that its noise stays a camera's.
"""

import argparse
import compileall
from pathlib import Path
from tempfile import TemporaryDirectory

import ungrain
from benchmarks import denoising, efficiency, research, viewer
from benchmarks.common import Inputs

PARTS = {
    "peers": denoising.peers,
    "sizes": denoising.sizes,
    "formats": denoising.formats,
    "batch": denoising.batch,
    "library": denoising.library,
    "efficiency": efficiency.efficiency,
    "viewer": viewer.viewer_table,
    "research": research.research,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("photo", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(PARTS)} (default: all)")
    parser.add_argument("--repeats", type=int, default=3, help="the median time is shown (default: 3)")
    args = parser.parse_args()
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"no such part: {', '.join(unknown)}")
    # As pip does on install. Where Python may not write bytecode, each run would compile the checkout again.
    compileall.compile_dir(Path(ungrain.__file__).parent, quiet=1)
    with TemporaryDirectory() as folder:
        inputs = Inputs(args.photo, Path(folder), args.repeats)
        for part in args.parts or PARTS:
            for number, row in enumerate(PARTS[part](inputs)):
                print(f"| {' | '.join(row)} |", flush=True)
                if number == 0:
                    print(f"|---|{'---:|' * (len(row) - 1)}")
            print()
