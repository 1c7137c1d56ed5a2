"""From Spark DataFrames to shards of rows, each a stretch of the table in the order of contents."""

import pickle
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import chain
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, functions

from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.spark.crew import grouped
from matchwell.spark.frames import arrow_schema
from matchwell.spark.sharded import Sharded
from matchwell.tables.plain import habits, plain_rows
from matchwell.tables.reading import read_table
from matchwell.tables.records import Records, records_of
from matchwell.tables.schema import Schema
from matchwell.tables.table import ENDING_NUMBER, Census, Table

SHARD_ROWS = 125_000
LEAST_SHARDS = 4
_SAMPLE_ROWS = 20_000
_BLOCK_ROWS = 100_000


class Rows(NamedTuple):
    cells: pl.DataFrame
    numbers: Array  # Each row's place in its table.


def blocks(frame: DataFrame) -> RDD:
    """The rows as polars tables of bounded size, in order."""

    names, schema = frame.columns, arrow_schema(frame.schema)

    def pack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        held: list[pa.RecordBatch] = []
        for batch in chain(batches, [None]):
            if batch is not None:
                held.append(batch)
            if held and (batch is None or sum(map(len, held)) >= _BLOCK_ROWS):
                table = pa.Table.from_batches(held).rename_columns(names).cast(schema)
                block = pickle.dumps(pl.from_arrow(table))
                yield pa.record_batch([pa.array([block])], ["block"])
                held = []

    # Spark would take a dot in a name for a path into a struct.
    plain = frame.toDF(*(f"c{at}" for at in range(len(names))))
    return plain.mapInArrow(pack, "block binary").rdd.map(lambda row: pickle.loads(row[0]))


def _smallest(rows: pl.DataFrame) -> pl.DataFrame:
    return rows[rows.hash_rows().arg_sort()[:_SAMPLE_ROWS]]


def _census(frame: DataFrame, name: str) -> Census:
    cell = functions.trim(frame["`" + name.replace("`", "``") + "`"].cast("string"))
    number = functions.regexp_extract(cell, ENDING_NUMBER, 1).try_cast("long")
    found = frame.select(functions.nullif(cell, functions.lit("")).alias("cell"), number.alias("n"))
    counted = [
        "count(*)",
        "count(distinct cell)",
        "count(distinct n)",
        "coalesce(max(n) - min(n), 0)",
    ]
    return Census(*found.selectExpr(*counted).collect()[0])


@dataclass(frozen=True)
class Source:
    blocks: RDD
    sizes: list[int]  # The rows in each partition.
    sample: Table

    @classmethod
    def of(cls, frame: DataFrame, name: str) -> "Source":
        if len(set(frame.columns)) < len(frame.columns):
            raise InputError(f"{name} has two columns of one name. Rename or drop one of them.")
        empty = pl.DataFrame(arrow_schema(frame.schema).empty_table())

        def survey(partition: int, own: Iterable[pl.DataFrame]) -> list:
            sample, size = empty, 0
            for block in own:
                sample, size = (
                    _smallest(pl.concat([sample, block], how="vertical_relaxed")),
                    size + len(block),
                )
            return [(sample, {partition: size})]

        def merge(first: tuple, second: tuple) -> tuple:
            return _smallest(pl.concat([first[0], second[0]], how="vertical_relaxed")), first[
                1
            ] | second[1]

        parts = blocks(frame)
        depth = 2 if parts.getNumPartitions() > 16 else 1
        sample, sizes = parts.mapPartitionsWithIndex(survey).treeAggregate(
            (empty, {}), merge, merge, depth
        )
        table = read_table(sample, name=name)
        if sum(sizes.values()) > len(sample):
            table = replace(table, census=cache(partial(_census, frame)))
        return cls(parts, [sizes[partition] for partition in sorted(sizes)], table)

    def check_ids(self, column: str | None) -> None:
        if column and self.sample.census:
            rows, distinct, *_ = self.sample.census(column)
            if distinct < rows:
                raise InputError(
                    f"{self.sample.name} has {rows - distinct:,} empty or repeated ids in column "
                    f"{column!r}. Give every row its own id, or name another column as the id."
                )


class Reader(NamedTuple):
    """Turns any rows of one table into records."""

    schema: Schema
    own: Schema  # With this table's columns on the left.
    habits: list[bool]

    @classmethod
    def of(cls, samples: Sequence[Table], schema: Schema, side: int) -> "Reader":
        own = schema
        if side:
            own = Schema(tuple(replace(f, left=f.right, right=f.left) for f in schema.fields))
        return cls(schema, own, habits([*samples[side:], *samples[:side]], own))

    def records(self, cells: pl.DataFrame) -> Records:
        plain = plain_rows([read_table(cells)], self.own, self.habits)
        return records_of(plain, (), self.schema, [len(cells)])

    def for_sorting(self, sample: pl.DataFrame, shard_count: int) -> "Reader":
        """With only as many of the first fields as it takes to cut even shards."""
        values = self.records(sample).values
        for count in range(1, len(self.own.fields)):
            ties = np.unique(values[:, :count], axis=0, return_counts=True)[1]
            if ties.max(initial=0) * shard_count <= len(values) / 2:
                return Reader(self.schema, Schema(self.own.fields[:count]), self.habits[:count])
        return self


def _route(
    reader: Reader,
    fences: pl.DataFrame,
    first_shard: int,
    firsts: Array,
    partition: int,
    own: Iterable[pl.DataFrame],
) -> Iterator[tuple[int, Rows]]:
    first = firsts[partition]
    for block in own:
        place = reader.records(pl.concat([fences, block], how="vertical_relaxed")).of_row[0]
        shards = np.searchsorted(place[: len(fences)], place[len(fences) :], "right")
        for shard, at in grouped(shards):
            yield first_shard + shard, Rows(block[at], first + at)
        first += len(block)


def shard(sources: Sequence[Source], readers: Sequence[Reader]) -> tuple[Sharded, int]:
    """Each shard's rows, and how many shards the left table has. Identical rows share a shard."""
    rows = sum(sum(source.sizes) for source in sources)
    size = min(SHARD_ROWS, max(1, -(-rows // LEAST_SHARDS)))
    routed = []
    empties: list[pl.DataFrame] = []
    for source, reader in zip(sources, readers, strict=True):
        sample, count = source.sample.original, max(1, -(-sum(source.sizes) // size))
        reader = reader.for_sorting(sample, count)
        order = np.argsort(reader.records(sample).of_row[0], kind="stable")
        fences = sample[order[np.arange(1, count) * len(order) // count]]
        route = partial(_route, reader, fences, len(empties), np.cumsum([0, *source.sizes]))
        routed.append(source.blocks.mapPartitionsWithIndex(route))
        left_shards = len(empties) or count
        empties += [sample.clear()] * count

    def read(shard: int, parts: Iterable[Rows]) -> Rows:
        cells, numbers = zip(Rows(empties[shard], np.empty(0, np.int64)), *parts, strict=True)
        order = np.argsort(every := np.concatenate(numbers))
        return Rows(pl.concat(cells, how="vertical_relaxed", rechunk=True)[order], every[order])

    mail = routed[0].context.union(routed)
    return Sharded.delivered(mail, len(empties), read, []), left_shards
