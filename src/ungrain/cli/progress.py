"""A progress bar with the time left, on standard error. Only a terminal gets one, or pays for the import."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def progress(verb: str, total: int | None) -> Iterator[Callable[[], None]]:
    """Yield the function that counts one step. What is printed meanwhile appears above the bar."""
    if not sys.stderr.isatty():
        yield lambda: None
        return
    from rich import progress as bars
    from rich.console import Console

    with bars.Progress(
        bars.SpinnerColumn(),
        verb,
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeRemainingColumn(),
        "left",
        console=Console(stderr=True, soft_wrap=True, highlight=False),
        refresh_per_second=4,
        speed_estimate_period=600,  # a step can take minutes
        transient=True,
        redirect_stdout=sys.stdout.isatty(),
    ) as bar:
        task = bar.add_task(verb, total=total)
        bar.advance(task, 0)  # the speed is measured from here, so the first step gives an estimate
        yield lambda: bar.advance(task)
