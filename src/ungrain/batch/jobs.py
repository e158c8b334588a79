"""What goes into a batch, and what comes out."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from ungrain.errors import UngrainError

Status = Literal["done", "skipped", "failed"]


@dataclass(frozen=True, eq=False)
class Job:
    """One photo to denoise. ``settings`` are keyword arguments of `ungrain.denoise_file`."""

    source: Path
    target: Path
    settings: dict[str, Any] = field(default_factory=dict)
    overwrite: bool = False


@dataclass(frozen=True)
class Outcome:
    """What became of one input. ``reason`` says why it was skipped or failed."""

    source: Path
    target: Path | None
    status: Status
    reason: str = ""
    left_out: tuple[str, ...] = ()
    seconds: float = 0.0


def explain(error: BaseException, source: Path) -> str:
    """The cause of a failure in words that follow the name of its ``source``."""
    if isinstance(error, UngrainError):
        return str(error).removeprefix(f"cannot read {source}: ")
    if isinstance(error, OSError) and error.strerror:
        about_source = error.filename in (None, source, str(source))
        return error.strerror if about_source else f"{error.filename}: {error.strerror}"
    if isinstance(error, MemoryError):
        return "not enough memory"
    return f"unexpected {type(error).__name__}: {error}"
