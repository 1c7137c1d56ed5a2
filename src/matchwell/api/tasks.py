"""From the tables and options that every verb takes to the engine's task."""

from typing import Any

from matchwell.api.options import Names, column_names
from matchwell.engine.task import Task, read_task


def task_of(left: object, right: object, *, columns: Names, ignore: Names, **options: Any) -> Task:
    """With no `right`, the task is one of one table. `options` are those of `read_task`."""
    sources = [left] if right is None else [left, right]
    return read_task(sources, columns=column_names(columns), ignore=column_names(ignore), **options)
