"""The distinct rows of one table or two, as integer arrays.

A record is a distinct row of plain values. Records are numbered in the order of their contents,
the left table's first, so nothing computed from them can depend on ids or on the order of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from matchwell.runtime import Array
from matchwell.tables.schema import Field, Schema
from matchwell.tables.table import Table
from matchwell.tables.tokens import Frequencies, Tokens, count_terms, tokenise
from matchwell.tables.values import day_comes_first, plain_values


@dataclass(frozen=True)
class Records:
    tables: tuple[Table, ...]
    schema: Schema
    values: Array
    """For each record and field, a position in `texts`, or -1 where the value is missing."""
    texts: pl.Series
    """The distinct plain values, field after field."""
    numbers: Array
    """Each value as a number (days for a date), or NaN."""
    value_field: Array
    tokens: Tokens
    frequencies: Frequencies
    of_row: tuple[Array, ...]
    """For each table, the record of each of its rows."""
    left: range
    right: range
    """The records of each table. With one table, both are all of its records."""

    def __len__(self) -> int:
        return len(self.values)

    @property
    def one_table(self) -> bool:
        return len(self.tables) == 1

    @cached_property
    def copies(self) -> Array:
        """How many rows each record stands for."""
        return np.bincount(np.concatenate(self.of_row), minlength=len(self))

    @cached_property
    def a_row(self) -> Array:
        """For each record, the first of its rows in its own table."""
        rows = np.empty(len(self), np.int64)
        for records in self.of_row:
            rows[records[::-1]] = np.arange(len(records))[::-1]
        return rows

    @cached_property
    def blank(self) -> Array:
        return self.values.max(axis=1) < 0

    @cached_property
    def content_hash(self) -> Array:
        """A hash of each record's values, for samples and ties that ignore row order."""
        value_hash = np.append(self.frequencies.hashes[self.tokens.value_term], np.uint64(1))
        total = np.zeros(len(self), np.uint64)
        for column in self.values.T:
            total = total * np.uint64(0x9E3779B97F4A7C15) + value_hash[column]
            total ^= total >> np.uint64(31)
        return total

    def sample(self, among: range, size: int, seed: int = 0) -> Array:
        """Up to `size` filled records of `among`, in an order that looks random."""
        records = np.arange(among.start, among.stop, dtype=np.int32)
        records = records[~self.blank[records]]
        keys = (self.content_hash[records] + np.uint64(seed)) * np.uint64(0xD6E8FEB86659FD93)
        if len(records) > size:
            kept = keys <= np.partition(keys, size - 1)[size - 1]
            records, keys = records[kept], keys[kept]
        return records[np.argsort(keys, kind="stable")][:size]

    def column(self, field: int) -> pl.Series:
        """Every record's plain text in one field, null where it is missing."""
        positions = pl.Series(self.values[:, field])
        return self.texts.gather(positions.set(positions < 0, None))


def _cells(table: Table, names: Sequence[str]) -> pl.Series:
    columns = [table.cells[table.column(name)] for name in names]
    if len(columns) == 1:
        return columns[0].rename("cell")
    if not columns:
        return pl.repeat(None, table.cells.height, dtype=pl.String, eager=True).rename("cell")
    # Each part is made plain first, so that a placeholder does not become a word of the whole.
    parts = [plain_values(column, "text")["text"] for column in columns]
    return pl.select(cell=pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()


def encode(tables: Sequence[Table], field: Field) -> tuple[pl.DataFrame, Array]:
    """A field's distinct plain values in sorted order, and each row's position among them."""
    cells = [_cells(*side) for side in zip(tables, (field.left, field.right), strict=False)]
    distinct = [column.drop_nulls().unique() for column in cells]
    plain = [
        plain_values(
            own, field.kind, day_first=field.kind != "date" or day_comes_first(own, other)
        ).with_columns(own)
        for own, other in zip(distinct, reversed(distinct), strict=True)
    ]
    values = pl.concat(plain).drop_nulls("text").group_by("text").agg(pl.col("number").max())
    values = values.sort("text").with_row_index("position")
    positions = [
        column.to_frame().join(
            side.join(values, on="text").select("cell", "position"),
            on="cell",
            how="left",
            maintain_order="left",
        )["position"]
        for column, side in zip(cells, plain, strict=True)
    ]
    return values, pl.concat(positions).cast(pl.Int32).fill_null(-1).to_numpy()


def prepare(tables: Sequence[Table], schema: Schema, apart: Array | None = None) -> Records:
    """Normalise and tokenise. Rows in `apart`, counted through both tables, are never collapsed."""
    heights = [table.cells.height for table in tables]
    keys = {"side": np.repeat(np.arange(len(tables), dtype=np.int32), heights)}
    parts = [pl.DataFrame(schema={"text": pl.String, "number": pl.Float64, "field": pl.Int32})]
    for position, field in enumerate(schema.fields):
        distinct, codes = encode(tables, field)
        keys[str(position)] = np.where(codes < 0, -1, codes + sum(map(len, parts)))
        parts.append(distinct.select("text", "number", field=pl.lit(position, pl.Int32)))
    keys.setdefault(
        "0", np.full(sum(heights), -1)
    )  # No field at all is one that is always missing.
    keys["apart"] = np.zeros(sum(heights), np.int32)
    if apart is not None:
        keys["apart"][apart] = np.arange(1, len(apart) + 1)

    rows = pl.DataFrame(keys).with_row_index("row").sort(list(keys))
    ordered = rows.drop("row").to_numpy(order="c")
    is_new = np.ones(len(ordered), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    of_row = np.empty(len(ordered), np.int32)
    of_row[rows["row"].to_numpy()] = is_new.cumsum() - 1
    values = np.ascontiguousarray(ordered[is_new, 1:-1], np.int32)
    left_count = int((ordered[is_new, 0] == 0).sum())

    distinct = pl.concat(parts, rechunk=True)
    value_field = distinct["field"].to_numpy().copy()
    tokens, hashes = tokenise(distinct["text"], value_field)
    return Records(
        tables=tuple(tables),
        schema=schema,
        values=values,
        texts=distinct["text"],
        numbers=distinct["number"].fill_null(np.nan).to_numpy(),
        value_field=value_field,
        tokens=tokens,
        frequencies=count_terms(tokens, hashes, values),
        of_row=tuple(np.split(of_row, heights[:-1])),
        left=range(left_count),
        right=range(left_count if len(tables) == 2 else 0, len(values)),
    )
