"""The process behind ``ungrain`` and ``python -m ungrain``, with savings that a library may not make."""

import os
import sys
from contextlib import suppress


def command() -> None:
    denoising = sys.argv[1:2] == ["denoise"]
    if denoising and sys.platform == "linux":
        _restart_with_huge_pages()
    from ungrain.cli import main

    # OpenVINO imports its model converter if it can, which takes longer than the rest of it.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    if not denoising:
        sys.exit(main())
    # NumPy's own threads would have no work, yet they spin on every core as it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    status = main()
    # Every file is closed by now. Freeing the engine piece by piece would take as long as a small photo.
    with suppress(OSError):
        sys.stdout.flush()
    os._exit(status)


def _restart_with_huge_pages() -> None:
    """They spare the network's buffers most page faults, but glibc can be told only as a process starts.

    A mark of our own ends the restarts, since glibc may drop its variable from a privileged process.
    """
    if not os.environ.keys() & {"GLIBC_TUNABLES", "UNGRAIN_RESTARTED"}:
        settings = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", "UNGRAIN_RESTARTED": "1"}
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], os.environ | settings)


if __name__ == "__main__":
    command()
