"""Lay out rows of the user's tables as the tables that we return."""

from collections.abc import Collection, Mapping, Sequence

import polars as pl

from matchwell.engine.task import Task
from matchwell.resolving.merging import Rule, choose_rows, group_rows
from matchwell.tables.ids import Ids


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


def merged_frame(
    ids: Ids, labels: pl.Series, rules: Mapping[str, Rule], placeholders: Sequence[str]
) -> pl.DataFrame:
    """The merged values, `cluster`, `cluster_size`, then the id that each value came from."""
    table, groups = ids.table, group_rows(labels)
    chosen = choose_rows(table.cells, groups, rules, id=ids.column, placeholders=placeholders)
    first_rows, sizes = groups.sort().rle().struct.unnest().select("value", "len")
    ours = {"cluster": labels.gather(first_rows), "cluster_size": sizes.cast(pl.Int64)}
    # Shortest first, since a column can take only a name that is made from a shorter one.
    names: dict[str, str] = {}
    taken = set(ours)
    for name in sorted(rules, key=lambda name: len(name.casefold())):
        makes_way = name.casefold() in taken
        names[name] = free_name(name, [*rules, *names.values()]) if makes_way else name
        taken.add(f"{names[name]}_from_id".casefold())
    values = {names[rows.name]: table.original[rows.name].gather(rows) for rows in chosen}
    for rows in chosen:
        if rows.name != ids.column:
            filled = rows.set(table.cells[rows.name].is_null().gather(rows), None)
            ours[f"{names[rows.name]}_from_id"] = ids.typed.gather(filled)
    return pl.DataFrame(values | ours)
