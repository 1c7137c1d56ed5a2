"""Lay out rows of the user's tables as the tables that we return."""

from collections.abc import Collection

import polars as pl

from matchwell.engine.task import Task


def free_name(name: str, taken: Collection[str]) -> str:
    """`name`, with a suffix if needed to differ from those taken, in any letter case."""
    folded = {other.casefold() for other in taken}
    while name.casefold() in folded:
        name += "_input"
    return name


def pair_frame(task: Task, pairs: pl.DataFrame, *, with_cells: bool = True) -> pl.DataFrame:
    """Ids in place of the `left` and `right` rows, the other columns, then both rows' cells."""
    sides = list(zip(("left", "right"), task.ids, strict=True))
    columns = {f"{side}_id": ids.typed.gather(pairs[side]) for side, ids in sides}
    for column in pairs.drop("left", "right"):
        columns[column.name] = (
            column.cast(pl.Float64).round(4) if column.dtype.is_float() else column
        )
    for side, ids in sides if with_cells else ():
        for column in ids.table.original:
            if column.name != ids.column:
                columns[free_name(f"{side}_{column.name}", columns)] = column.gather(pairs[side])
    return pl.DataFrame(columns)


def with_clusters(table: pl.DataFrame, clusters: pl.Series) -> pl.DataFrame:
    """Scripts find our column under `cluster`, so a user's column of that name makes way."""
    for name in table.columns:
        if name.casefold() == "cluster":
            table = table.rename({name: free_name(name, table.columns)})
    return table.with_columns(cluster=clusters)
