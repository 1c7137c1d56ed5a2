"""Rows of plain values, where each distinct value is held once."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import polars as pl

from matchwell.runtime import Array, each
from matchwell.tables.distinct import Distinct, dense_ranks, distinct, sorted_distinct
from matchwell.tables.schema import Field, Schema
from matchwell.tables.table import Table
from matchwell.tables.values import day_comes_first, plain_text, plain_values, writes_decimal_commas


class Plain(NamedTuple):
    values: Array
    """For each row and field, a position in `texts`, or -1 where the value is missing."""
    texts: pl.Series
    """The distinct plain values, field after field, each field's sorted."""
    numbers: Array
    """Each value as a number (days for a date), or NaN."""
    value_field: Array

    def take(self, rows: Array) -> "Plain":
        held = self.values[rows]
        used = sorted_distinct(held[held >= 0])
        values = np.where(held < 0, -1, np.searchsorted(used, held)).astype(np.int32)
        return Plain(values, self.texts.gather(used), self.numbers[used], self.value_field[used])


def stack(parts: Sequence[Plain]) -> Plain:
    """The rows of all parts, whose own texts may repeat, be null, or be in any order."""
    texts = pl.concat([part.texts for part in parts])
    numbers = np.concatenate([part.numbers for part in parts])
    field = np.concatenate([part.value_field for part in parts])
    rank = texts.rank("dense").fill_null(0).to_numpy()
    filled = np.flatnonzero(rank)
    position = np.full(len(texts) + 1, -1, np.int32)
    position[filled] = dense_ranks(field[filled].astype(np.int64) << 32 | rank[filled])
    kept = np.empty(position.max() + 1, np.int64)
    kept[position[filled]] = filled
    firsts = np.cumsum([0, *(len(part.texts) for part in parts)])
    values = [
        position[np.where(part.values < 0, -1, part.values + first)]
        for part, first in zip(parts, firsts, strict=False)
    ]
    return Plain(np.concatenate(values), texts.gather(kept), numbers[kept], field[kept])


def _cells(table: Table, names: Sequence[str]) -> pl.Series:
    columns = [table.cells[table.column(name)] for name in names]
    if len(columns) == 1:
        return columns[0]
    if not columns:
        return pl.repeat(None, table.cells.height, dtype=pl.String, eager=True)
    # Each part is made plain first, so that a placeholder does not become a word of the whole.
    parts = [plain_text(column) for column in columns]
    return pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series()


def _distinct_cells(table: Table, names: Sequence[str]) -> Distinct:
    if len(names) == 1:
        return table.distinct(table.column(names[0]))
    return distinct(_cells(table, names))


def _sorted_values(plain: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
    """The distinct ones of some plain values, and each one's position among them, or -1."""
    order = plain["text"].arg_sort(nulls_last=True)[: plain["text"].count()]
    ordered = plain[order]
    is_new = ordered["text"].ne_missing(ordered["text"].shift())
    positions = np.full(len(plain), -1, np.int32)
    positions[order.to_numpy()] = is_new.to_numpy().cumsum() - 1
    return ordered.filter(is_new), positions


def encode(
    tables: Sequence[Table], field: Field, habit: bool | None = None
) -> tuple[pl.DataFrame, Array]:
    """A field's distinct plain values in sorted order, and each row's position among them."""
    names = field.left, field.right
    sides = [_distinct_cells(*side) for side in zip(tables, names, strict=False)]
    plain = []
    for own, other in zip(sides, reversed(sides), strict=True):
        asks = habit is None and field.kind == "date"
        day_first = day_comes_first(own.cells, other.cells) if asks else bool(habit)
        plain.append(plain_values(own.cells, field.kind, day_first=day_first, comma=bool(habit)))
    values, positions = _sorted_values(pl.concat(plain, rechunk=True))
    by_side = zip(np.split(positions, [len(plain[0])]), sides, strict=False)
    return values, np.concatenate([at[side.of_row] for at, side in by_side])


def fields_of(schema: Schema) -> Sequence[Field]:
    return schema.fields or [Field((), ())]  # No field at all is one that is always missing.


def plain_rows(tables: Sequence[Table], schema: Schema, usual: Sequence[bool] = ()) -> Plain:
    """The rows of one table or two, or of part of one with the `usual` habits."""
    fields = list(zip_longest(fields_of(schema), usual))
    plain, codes = zip(*each(lambda given: encode(tables, *given), fields), strict=True)
    values, first = np.empty((len(codes[0]), len(codes)), np.int32, order="F"), 0
    for field, (own, column) in enumerate(zip(plain, codes, strict=True)):
        values[:, field], first = np.where(column < 0, -1, column + first), first + len(own)
    every = pl.concat(plain, rechunk=True)
    value_field = np.arange(len(plain), dtype=np.int32).repeat(list(map(len, plain)))
    return Plain(values, every["text"], every["number"].fill_null(np.nan).to_numpy(), value_field)


def habits(tables: Sequence[Table], schema: Schema) -> list[bool]:
    """How the first table spells each field's dates or numbers, which a few rows may not show."""
    found = []
    for field in fields_of(schema):
        own, *other = (
            _distinct_cells(*side).cells
            for side in zip(tables, (field.left, field.right), strict=False)
        )
        is_date = field.kind == "date"
        found.append(
            day_comes_first(own, [own, *other][-1])
            if is_date
            else field.kind == "number" and writes_decimal_commas(own)
        )
    return found


def further_rows(table: Table, schema: Schema, usual: Sequence[bool]) -> Plain:
    """More rows for a table with the `usual` habits. Made for few rows, as it makes few calls."""
    fields, height = fields_of(schema), table.cells.height
    columns = [_cells(table, field.left) for field in fields]
    texts = [at for at, field in enumerate(fields) if field.kind == "text"]
    others = [at for at, field in enumerate(fields) if field.kind != "text"]
    parts = [plain_values(pl.concat([columns[at] for at in texts]), "text")] if texts else []
    for at in others:
        cells, kind = columns[at], fields[at].kind
        day_first = kind == "date" and day_comes_first(cells, cells, usual[at])
        parts.append(plain_values(cells, kind, day_first=day_first, comma=usual[at]))
    every, order = pl.concat(parts), np.array(texts + others, np.int32)
    values = np.arange(len(every)).reshape(len(fields), height).T[:, order.argsort()]
    numbers = every["number"].fill_null(np.nan).to_numpy()
    return stack([Plain(values, every["text"], numbers, order.repeat(height))])
