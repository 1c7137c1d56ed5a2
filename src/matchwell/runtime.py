"""How work is run: compiled kernels, threads and progress, the same way in every stage."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy.typing as npt
from llvmlite import ir
from numba.core import cgutils
from numba.core.caching import FunctionCache
from numba.extending import intrinsic

Array = npt.NDArray[Any]
Progress = Callable[[str, int, int], None]
"""Told the name of a stage, how much of it is done, and its total."""

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")
_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_progress: ContextVar[Progress | None] = ContextVar("progress", default=None)


class _Loader:
    """Numba's context, as far as loading needs it."""

    def __init__(self, context: object) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def refresh(self) -> None:
        """Readying the compiler takes half a second, and a compile does that for itself."""


class _QuickCache(FunctionCache):
    def load_overload(self, signature: object, context: object) -> object:
        return super().load_overload(signature, _Loader(context))

    def save_overload(self, signature: object, compiled: object) -> None:
        from filelock import FileLock

        # Without a lock, two processes that compile at once can mix up their entries.
        self._impl.locator.ensure_cache_path()
        with FileLock(Path(self.cache_path) / "kernels.lock"):
            super().save_overload(signature, compiled)


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile a function that works in arrays handed to it and allocates none of its own.

    Without allocation Numba can drop reference counting, which otherwise costs more than a short
    comparison does, and compiles in about half the time.
    """
    options = {"error_model": "numpy", "fastmath": {"contract"}, "_nrt": False}
    compiled = numba.njit(nogil=True, **options)(function)
    compiled._cache = _QuickCache(function)
    return compiled


@intrinsic
def prefetch(typing: object, array: Any, at: Any) -> object:
    """In a kernel, start to load `array[at]` into the cache. Any position is harmless."""

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: list) -> object:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        offset = context.cast(builder, arguments[1], signature.args[1], numba.int64)
        address = builder.bitcast(builder.gep(data, [offset]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        load = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(load, [address, *map(cgutils.int32_t, (0, 3, 1))])
        return context.get_dummy_value()

    return numba.void(array, at), generate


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


def _with_threads(threads: int, work: Callable[[_Item], _Result], item: _Item) -> _Result:
    with running(threads=threads):
        return work(item)


def each(
    work: Callable[[_Item], _Result],
    items: Sequence[_Item],
    stage: str | None = None,
    *,
    threaded: bool = True,
) -> list[_Result]:
    """Run `work` on each item in threads, and return the results in order."""
    if len(items) < 2 or not threaded:
        return list(map(work, items))
    results: list[_Result] = []
    pool = ThreadPoolExecutor(thread_count())
    try:
        # Work inside the threads obeys the same limit.
        limited = partial(_with_threads, thread_count(), work)
        for result in pool.map(limited, items):
            results.append(result)
            if stage:
                report(stage, len(results), len(items))
    finally:
        # Ctrl-C should not wait for the items that have not started.
        pool.shutdown(cancel_futures=True)
    return results


def in_chunks(
    work: Callable[[slice], _Result], total: int, size: int, stage: str | None = None
) -> list[_Result]:
    """Run `work` on each slice of `range(total)` in threads, and return the results in order.

    The slices do not depend on the thread count, so neither does any sum over the results.
    There is always at least one slice, so that results can be concatenated.
    """
    chunks = [slice(start, min(start + size, total)) for start in range(0, max(total, 1), size)]
    return each(work, chunks, stage)
