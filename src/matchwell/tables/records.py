"""The distinct rows of one table or two, as integer arrays.

A record is a distinct row of plain values. Records are numbered in the order of their contents,
the left table's first, so nothing computed from them can depend on ids or on the order of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np
import polars as pl

from matchwell.runtime import Array, each
from matchwell.tables.distinct import Distinct, distinct, sorted_distinct
from matchwell.tables.schema import Field, Schema
from matchwell.tables.table import Table
from matchwell.tables.tokens import Frequencies, Terms, Tokens
from matchwell.tables.values import day_comes_first, plain_text, plain_values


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
    terms: Terms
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

    @property
    def tokens(self) -> Tokens:
        return self.terms.made[0]

    @property
    def frequencies(self) -> Frequencies:
        return self.terms.made[1]

    def without_trigrams(self) -> "Records":
        return replace(self, terms=replace(self.terms, trigrams=False))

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
        return reduce(np.maximum, self.values.T) < 0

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

    def excerpt(self, members: Array) -> "Records":
        """Only these records, in ascending order. Its `of_row` keeps only how many rows each has."""
        held = self.values[members]
        used = sorted_distinct(held[held >= 0])
        values = np.where(held < 0, -1, np.searchsorted(used, held)).astype(np.int32)
        rows = np.arange(len(members), dtype=np.int32).repeat(self.copies[members].clip(max=100))
        of_row = np.split(rows, [(members[rows] < self.left.stop).sum()][: len(self.tables) - 1])
        plain = self.texts.gather(used), self.numbers[used], self.value_field[used]
        return assemble(self.tables, self.schema, values, *plain, tuple(of_row))

    def column(self, field: int) -> pl.Series:
        """Every record's plain text in one field, null where it is missing."""
        positions = pl.Series(self.values[:, field])
        return self.texts.gather(positions.set(positions < 0, None))


def _cells(table: Table, names: Sequence[str]) -> Distinct:
    columns = [table.cells[table.column(name)] for name in names]
    if len(columns) == 1:
        return distinct(columns[0])
    if not columns:
        return Distinct(pl.Series([None], dtype=pl.String), np.zeros(table.cells.height, np.int32))
    # Each part is made plain first, so that a placeholder does not become a word of the whole.
    parts = [plain_text(column) for column in columns]
    return distinct(pl.select(pl.concat_str(parts, separator=" ", ignore_nulls=True)).to_series())


def _sorted_values(plain: pl.DataFrame) -> tuple[pl.DataFrame, Array]:
    """The distinct ones of some plain values, and each one's position among them, or -1."""
    order = plain["text"].arg_sort(nulls_last=True)[: plain["text"].count()]
    ordered = plain[order]
    is_new = ordered["text"].ne_missing(ordered["text"].shift())
    positions = np.full(len(plain), -1, np.int32)
    positions[order.to_numpy()] = is_new.to_numpy().cumsum() - 1
    return ordered.filter(is_new), positions


def encode(tables: Sequence[Table], field: Field) -> tuple[pl.DataFrame, Array]:
    """A field's distinct plain values in sorted order, and each row's position among them."""
    sides = [_cells(*side) for side in zip(tables, (field.left, field.right), strict=False)]
    plain = [
        plain_values(
            own.cells,
            field.kind,
            day_first=field.kind != "date" or day_comes_first(own.cells, other.cells),
        )
        for own, other in zip(sides, reversed(sides), strict=True)
    ]
    values, positions = _sorted_values(pl.concat(plain, rechunk=True))
    by_side = np.split(positions, [len(plain[0])])
    return values, np.concatenate([at[side.of_row] for at, side in zip(by_side, sides, strict=False)])


def _dense(keys: Array) -> Array:
    order, ranks = keys.argsort(), np.empty(len(keys), np.int32)
    ranks[order] = (np.diff(keys[order], prepend=-1) != 0).cumsum(dtype=np.int32) - 1
    return ranks


def _ranks(columns: Sequence[Array]) -> Array:
    """For each row, the place of its values among the distinct rows in sorted order."""
    # One integer sorts fastest: it takes columns until it is full, and is then ranked to make room.
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        span = int(column.max(initial=0)) + 2
        if int(keys.max(initial=0)) + 1 > (1 << 62) // span:
            keys = _dense(keys).astype(np.int64)
        keys *= span
        keys += column + 1
    return _dense(keys)


def prepare(tables: Sequence[Table], schema: Schema, apart: Array | None = None) -> Records:
    """Normalise and tokenise. Rows in `apart`, counted through both tables, are never collapsed."""
    heights = [table.cells.height for table in tables]
    # No field at all is one that is always missing.
    fields = schema.fields or [Field((), ())]
    plain, codes = zip(*each(partial(encode, tables), fields), strict=True)
    kept_apart = np.zeros(sum(heights), np.int32)
    if apart is not None:
        kept_apart[apart] = np.arange(1, len(apart) + 1)
    side = np.repeat(np.arange(len(tables), dtype=np.int8), heights)
    of_row = _ranks([side, *codes, kept_apart])
    a_row = np.empty(of_row.max(initial=-1) + 1, np.int32)
    a_row[of_row] = np.arange(len(of_row), dtype=np.int32)
    values, first = np.empty((len(a_row), len(fields)), np.int32), 0
    for field, (own, column) in enumerate(zip(plain, codes, strict=True)):
        column = column[a_row]
        values[:, field], first = np.where(column < 0, -1, column + first), first + len(own)

    every = pl.concat(plain, rechunk=True)
    value_field = np.arange(len(fields), dtype=np.int32).repeat(list(map(len, plain)))
    del plain, codes
    numbers = every["number"].fill_null(np.nan).to_numpy()
    by_table = tuple(np.split(of_row, heights[:-1]))
    return assemble(tuple(tables), schema, values, every["text"], numbers, value_field, by_table)


def assemble(
    tables: tuple[Table, ...],
    schema: Schema,
    values: Array,
    texts: pl.Series,
    numbers: Array,
    value_field: Array,
    of_row: tuple[Array, ...],
) -> Records:
    left = range(int(of_row[0].max(initial=-1)) + 1)
    right = range(left.stop if len(of_row) == 2 else 0, len(values))
    terms = Terms(texts, value_field, values)
    return Records(tables, schema, values, texts, numbers, value_field, terms, of_row, left, right)
