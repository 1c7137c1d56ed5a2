"""How work is run: compiled kernels, threads and progress, the same way in every stage."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import numba
import numpy.typing as npt

Array = npt.NDArray[Any]
Progress = Callable[[str, int, int], None]
"""Told the name of a stage, how much of it is done, and its total."""

_Result = TypeVar("_Result")
_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that works in arrays handed to it and allocates none of its own.

    Without allocation Numba can drop reference counting, which otherwise costs more than a short
    comparison does, and compiles in about half the time.
    """
    options = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
    return numba.njit(cache=True, nogil=True, **options)(function)


@contextmanager
def running(*, threads: int | None = None, progress: Progress | None = None) -> Iterator[None]:
    """Set the thread count and the progress listener for the work inside; None changes nothing."""
    threads_token = _threads.set(threads or _threads.get())
    progress_token = _progress.set(progress or _progress.get())
    try:
        yield
    finally:
        _threads.reset(threads_token)
        _progress.reset(progress_token)


def thread_count() -> int:
    return _threads.get() or numba.config.NUMBA_DEFAULT_NUM_THREADS


def report(stage: str, done: int = 0, total: int = 1) -> None:
    if listener := _progress.get():
        listener(stage, done, total)


def in_chunks(
    work: Callable[[slice], _Result], total: int, size: int, stage: str | None = None
) -> list[_Result]:
    """Run `work` on each slice of `range(total)` in threads, and return the results in order.

    The slices do not depend on the thread count, so neither does any sum over the results.
    There is always at least one slice, so that results can be concatenated.
    """
    chunks = [slice(start, min(start + size, total)) for start in range(0, max(total, 1), size)]
    if len(chunks) == 1:
        return [work(chunks[0])]
    results = []
    pool = ThreadPoolExecutor(thread_count())
    try:
        for chunk, result in zip(chunks, pool.map(work, chunks), strict=True):
            results.append(result)
            if stage:
                report(stage, chunk.stop, total)
    finally:
        # Ctrl-C should not wait for the chunks that have not started.
        pool.shutdown(cancel_futures=True)
    return results
