"""DeepMatcher's joined form: a line per pair, with both records under `left_` and `right_`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from matchwell.errors import InputError
from matchwell.tables.header import usable_name
from matchwell.tables.ids import identify
from matchwell.tables.reading import read_table
from matchwell.tables.table import Table, as_kind

_PREFIXES = (("left_", "right_"), ("ltable_", "rtable_"))


def _halves(table: Table) -> list[dict[str, str]] | None:
    """For each side, its columns with their prefix and without; None unless `table` is joined."""
    for prefixes in _PREFIXES:
        left, right = (
            {
                name: "id" if name.lower() == f"{prefix}id" else usable_name(name[len(prefix) :])
                for name in table.cells.columns
                if name.lower().startswith(prefix)
            }
            for prefix in prefixes
        )
        if set(left.values()) - {"id"} and set(right.values()) - {"id"}:
            return [left, right]
    return None


def is_joined(table: Table) -> bool:
    return _halves(table) is not None


def _side(parts: Sequence[pl.DataFrame], files: Sequence[Table], side: str) -> Table:
    for part, file in zip(parts, files, strict=True):
        if set(part.columns) != set(parts[0].columns):
            odd = ", ".join(sorted(set(part.columns) ^ set(parts[0].columns)))
            raise InputError(
                f"{files[0].name} and {file.name} have different {side} columns: {odd}. "
                "Give every file the same ones."
            )
    rows = pl.concat(parts, how="diagonal").unique(maintain_order=True)
    if len(torn := rows.filter(pl.col("id").is_duplicated())):
        raise InputError(
            f"The {side} id {torn['id'][0]!r} stands for different records on different lines of "
            f"{' and '.join(file.name for file in files)}. Correct it, or delete that id column."
        )
    return replace(files[0], name=f"the {side} half of {files[0].name}", cells=rows, original=rows)


def split_joined(files: Sequence[Table]) -> tuple[Table, Table, list[Table]]:
    """The left table, the right table, and each file as `left_id, right_id` and any `label`.

    A half with no id of its own takes its line's: the `id` cell or the row number, to which each
    file but the first adds its own position, as in `2:17`.
    """
    parts: list[list[pl.DataFrame]] = [[], []]
    pairs = []
    for position, file in enumerate(files, 1):
        if (halves := _halves(file)) is None:
            raise InputError(
                f"{file.name} is not in the joined form. It needs both records on each line, "
                "in columns such as left_title and right_title."
            )
        for side, names in zip(parts, halves, strict=True):
            half = file.cells[list(names)].rename(names)
            if "id" not in half.columns:
                line = identify(file).text
                half.insert_column(
                    0, (line if position == 1 else f"{position}:" + line).alias("id")
                )
            side.append(half)
        cells = pl.DataFrame({"left_id": parts[0][-1]["id"], "right_id": parts[1][-1]["id"]})
        if label := file.find("label"):
            cells = cells.with_columns(label=file.cells[label])
        pairs.append(replace(file, cells=cells, original=cells))
    return _side(parts[0], files, "left"), _side(parts[1], files, "right"), pairs


@dataclass(frozen=True)
class Joined:
    left: Any
    right: Any
    pairs: tuple[Any, ...]
    """For each file, `left_id, right_id` and any `label`, line for line."""


def read_joined(file: object, *more: object) -> Joined:
    """Part joined files or data frames, such as train, valid and test, into what `link` takes."""
    files = [read_table(each, name=f"table {at}") for at, each in enumerate((file, *more), 1)]
    left, right, pairs = split_joined(files)
    frames = [as_kind(table.cells, files[0].kind) for table in (left, right, *pairs)]
    return Joined(frames[0], frames[1], tuple(frames[2:]))
