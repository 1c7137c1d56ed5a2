"""Progress and summaries, which go to stderr so that results can go to stdout."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def tell(text: str) -> None:
    # A column name may hold escape codes, which a terminal would obey.
    print("".join(c if c.isprintable() or c == "\n" else " " for c in text), file=sys.stderr)


@contextmanager
def working(threads: int | None) -> Iterator[None]:
    """Limit threads and, on a terminal, show progress. Enter it before importing the API."""
    if threads and threads > 0:
        os.environ["POLARS_MAX_THREADS"] = str(threads)  # Read once, when polars is imported.
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TimeElapsedColumn

    columns = SpinnerColumn(), *Progress.get_default_columns()[:3], TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Starting")

        def show(stage: str, done: int, total: int) -> None:
            bar.update(task, description=stage, completed=done, total=total * 1.001)

        from matchwell.runtime import running

        with running(progress=show):
            yield
