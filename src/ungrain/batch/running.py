"""Jobs in, outcomes out: in threads that share one engine, or on any other executor."""

import os
import time
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import fields, replace
from functools import lru_cache
from pathlib import Path
from queue import Empty, SimpleQueue
from threading import Condition, Lock

import numpy as np

from ungrain import atomic, files
from ungrain import photo as photos
from ungrain.batch.jobs import Job, Outcome, explain
from ungrain.controls import Controls
from ungrain.engine import load_engine

_PHOTOS_AT_ONCE = min(6, 3 + (os.process_cpu_count() or 1) // 8)
"""One being read, one in the network and one being written; more where the network has many cores."""
_ROOM = 400 << 20
"""No further photo is read while this many bytes of pixels are held."""


def run(jobs: Iterable[Job], executor: Executor | None = None) -> Generator[Outcome]:
    """Yield one outcome for each job, as it ends. A photo that fails does not stop the others.

    Closing the iterator drops the jobs that have not begun. Either way, every target is whole or absent.
    """
    jobs = list(jobs)
    pool = executor or ThreadPoolExecutor(_PHOTOS_AT_ONCE, "ungrain-batch")
    pending: dict[Future[Outcome], Job] = {}
    ended: SimpleQueue[Future[Outcome]] = SimpleQueue()
    try:
        for job in jobs:
            if skipped := _skipped(job):
                yield skipped
            else:
                future = pool.submit(_perform, _anchored(job))
                pending[future] = job
                future.add_done_callback(ended.put)
        if executor is None:
            # The model loads while the first photo is read, and a bad one stops the batch with one message.
            for model, device in {_engine_of(job) for job in pending.values()}:
                load_engine(model, device)
        while pending:
            with suppress(Empty):
                future = ended.get(timeout=0.5)  # on Windows, Ctrl-C cannot end an endless wait
                yield _outcome(future, pending.pop(future))
    finally:
        for future in pending:
            future.cancel()
        if executor is None:
            pool.shutdown(wait=False)
        atomic.sweep(job.target for job in jobs)


def _skipped(job: Job) -> Outcome | None:
    if job.overwrite or not job.target.is_file():
        return None
    return Outcome(job.source, job.target, "skipped", "its result exists")


def _anchored(job: Job) -> Job:
    """The same job for a worker with another working folder."""
    paths = {name: value.absolute() for name, value in job.settings.items() if isinstance(value, Path)}
    return replace(
        job, source=job.source.absolute(), target=job.target.absolute(), settings=job.settings | paths
    )


def _engine_of(job: Job) -> tuple[str | Path, str]:
    return job.settings.get("model", "fast"), job.settings.get("device", "cpu")


def _outcome(future: Future[Outcome], job: Job) -> Outcome:
    """The worker's outcome under the job's own paths, or a failure if the worker never gave one."""
    if future.cancelled():
        return Outcome(job.source, job.target, "failed", "the scheduler dropped the job or went away")
    if error := future.exception():
        return Outcome(job.source, job.target, "failed", f"its worker failed: {error}")
    return replace(future.result(), source=job.source, target=job.target)


def _perform(job: Job) -> Outcome:
    """The stages of `ungrain.denoise_file`, with a wait for memory before the photo is read."""
    if skipped := _skipped(job):  # a worker may die between writing a result and reporting it
        return skipped
    start = time.perf_counter()
    try:
        settings = dict(job.settings)
        if isinstance(mask := settings.get("mask"), str | Path):
            settings["mask"] = _mask(mask, Path(mask).stat().st_mtime_ns)
        controls = Controls(**{f.name: settings.pop(f.name) for f in fields(Controls) if f.name in settings})
        photos.check_output(job.target, quality=settings.get("quality"), depth=settings.get("depth"))
        files.check_target(job.source, job.target, overwrite=job.overwrite)
        with _memory.holding(job.source, settings.pop("max_pixels", photos.MAX_PIXELS)) as photo:
            result = files.write_denoised(photo, job.target, controls, **settings)
    except Exception as error:
        return Outcome(job.source, job.target, "failed", explain(error, job.source))
    return Outcome(job.source, job.target, "done", "", tuple(result.left_out), time.perf_counter() - start)


@lru_cache(maxsize=1)
def _mask(path: str | Path, _modified: int) -> np.ndarray | None:
    return files.load_mask(path)


class _Memory:
    """Lets photos into this process one at a time, so that small ones overlap and huge ones go alone."""

    def __init__(self) -> None:
        self._door, self._freed, self._held = Lock(), Condition(), 0

    @contextmanager
    def holding(self, source: Path, max_pixels: int) -> Iterator[photos.Photo]:
        with self._door:
            with self._freed:
                self._freed.wait_for(lambda: self._held < _ROOM)
            photo = photos.read(source, max_pixels=max_pixels)
            size = sum(frame.pixels.nbytes for frame in photo.frames)
            with self._freed:
                self._held += size
        try:
            yield photo
        finally:
            with self._freed:
                self._held -= size
                self._freed.notify()


_memory = _Memory()
