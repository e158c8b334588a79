"""An executor on a Dask cluster whose workers see the same files under the same paths."""

import logging
from asyncio import CancelledError
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from contextlib import contextmanager

from ungrain.errors import InputError, needs_extra


@contextmanager
def connect(address: str, notify: Callable[[str], None]) -> Iterator[Executor]:
    """Join the scheduler at ``address``. Dask's own configuration gives the timeout and any TLS keys."""
    with needs_extra("cluster", "--scheduler"):
        from distributed import Client

    if not address.strip():  # Dask would start a cluster of its own
        raise InputError("the scheduler's address is empty")
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {address}: {error}") from error
    logging.getLogger("distributed.client").addFilter(_is_news)
    with client:
        if not client.nthreads():
            notify("the scheduler has no workers yet; the batch starts when one joins")
        yield client.get_executor(pure=False)


def _is_news(record: logging.LogRecord) -> bool:
    """Dask logs a traceback when it is closed while trying to reach a scheduler that went away."""
    return not (record.exc_info and isinstance(record.exc_info[1], CancelledError))
