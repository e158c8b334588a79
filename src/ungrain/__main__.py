"""The process behind ``ungrain`` and ``python -m ungrain``, with savings that a library may not make."""

import os
import sys
from contextlib import suppress

from ungrain.cli import main


def command() -> None:
    # OpenVINO imports its model converter if it can, which takes longer than the rest of it.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    if sys.argv[1:2] != ["denoise"]:
        sys.exit(main())
    # NumPy's own threads would have no work, yet they spin on every core as it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = main()
    # Every file is closed by now. Freeing the engine piece by piece would take as long as a small photo.
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


if __name__ == "__main__":
    command()
