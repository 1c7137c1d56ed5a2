"""The distinct rows of one table or two, as integer arrays.

A record is a distinct row of plain values. Records are numbered in the order of their contents,
the left table's first, so nothing computed from them can depend on ids or on the order of rows.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
import polars as pl

from matchwell.runtime import Array
from matchwell.tables.distinct import dense_ranks
from matchwell.tables.plain import Plain, plain_rows
from matchwell.tables.schema import Schema
from matchwell.tables.table import Table
from matchwell.tables.tokens import Frequencies, Terms, Tokens


@dataclass(frozen=True)
class Records:
    tables: tuple[Table, ...]
    schema: Schema
    values: Array
    texts: pl.Series
    numbers: Array
    value_field: Array
    """These four are those of `Plain`, with a row for each record."""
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
        return len(self.of_row) == 1

    @property
    def plain(self) -> Plain:
        return Plain(self.values, self.texts, self.numbers, self.value_field)

    @property
    def tokens(self) -> Tokens:
        return self.terms.made[0]

    @property
    def frequencies(self) -> Frequencies:
        return self.terms.made[1]

    def without_trigrams(self) -> "Records":
        return replace(self, terms=self.terms.words)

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

    def luck(self, records: Array, seed: int) -> Array:
        """The records with the least are sampled first."""
        return (self.content_hash[records] + np.uint64(seed)) * np.uint64(0xD6E8FEB86659FD93)

    def sample(self, among: range, size: int, seed: int = 0) -> Array:
        """Up to `size` filled records of `among`, in an order that looks random."""
        records = np.arange(among.start, among.stop, dtype=np.int32)
        records = records[~self.blank[records]]
        keys = self.luck(records, seed)
        if len(records) > size:
            kept = keys <= np.partition(keys, size - 1)[size - 1]
            records, keys = records[kept], keys[kept]
        return records[np.argsort(keys, kind="stable")][:size]

    def excerpt(self, members: Array) -> "Records":
        """Only these ascending records. Its `of_row` keeps only how many rows each has."""
        left_count = None if self.one_table else int((members < self.left.stop).sum())
        of_row = stand_in_rows(self.copies[members], left_count)
        return assemble(self.plain.take(members), self.tables, self.schema, of_row)

    def values_of(self, field: int) -> slice:
        """Where a field's values are in `texts`."""
        return slice(
            *np.searchsorted(self.value_field, np.array([field, field + 1], np.int32)).tolist()
        )

    def column(self, field: int) -> pl.Series:
        """Every record's plain text in one field, null where it is missing."""
        positions = pl.Series(self.values[:, field])
        return self.texts.gather(positions.set(positions < 0, None))


def _ranks(columns: Sequence[Array]) -> Array:
    """For each row, the place of its values among the distinct rows in sorted order."""
    # One integer sorts fastest: it takes columns until it is full, and is then ranked to make room.
    keys = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        top = int(column.max(initial=0))
        below = int(column.min(where=column >= 0, initial=top)) - 1
        if int(keys.max(initial=0)) + 1 > (1 << 62) // (top - below + 1):
            keys = dense_ranks(keys).astype(np.int64)
        keys *= top - below + 1
        keys += np.maximum(column - below, 0)
    return dense_ranks(keys)


def stand_in_rows(copies: Array, left_count: int | None) -> list[Array]:
    """An `of_row` that tells only how many rows each record has, of one table or two."""
    rows = np.arange(len(copies), dtype=np.int32).repeat(copies.clip(max=100))
    return [rows] if left_count is None else np.split(rows, [np.searchsorted(rows, left_count)])


def assemble(
    plain: Plain, tables: Sequence[Table], schema: Schema, of_row: Sequence[Array]
) -> Records:
    """From rows that are distinct records already."""
    left = range(int(of_row[0].max(initial=-1)) + 1)
    right = range(left.stop if len(of_row) == 2 else 0, len(plain.values))
    return Records(tuple(tables), schema, *plain, Terms(plain), tuple(of_row), left, right)


def records_of(
    plain: Plain,
    tables: Sequence[Table],
    schema: Schema,
    heights: Sequence[int],
    apart: Array | None = None,
) -> Records:
    """Collapse identical rows, except those in `apart`, counted through both tables."""
    kept_apart = np.zeros(sum(heights), np.int32)
    if apart is not None:
        kept_apart[apart] = np.arange(1, len(apart) + 1)
    side = np.repeat(np.arange(len(heights), dtype=np.int8), heights)
    of_row = _ranks([side, *plain.values.T, kept_apart])
    values = np.empty((of_row.max(initial=-1) + 1, plain.values.shape[1]), np.int32)
    values[of_row] = plain.values
    return assemble(plain._replace(values=values), tables, schema, np.split(of_row, heights[:-1]))


def prepare(tables: Sequence[Table], schema: Schema, apart: Array | None = None) -> Records:
    heights = [table.cells.height for table in tables]
    return records_of(plain_rows(tables, schema), tables, schema, heights, apart)
