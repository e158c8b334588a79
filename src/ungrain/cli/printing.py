"""What the research commands share in a terminal."""

from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def printable(text: str) -> str:
    """File names may hold control characters, which a terminal would obey."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in text)


def track(items: Iterable[T], verb: str, total: int | None = None) -> Iterable[T]:
    """Show a progress bar on standard error, if that is a terminal."""
    from rich import progress
    from rich.console import Console

    console = Console(stderr=True)
    return progress.track(
        items, verb, total, console=console, transient=True, disable=not console.is_terminal
    )
