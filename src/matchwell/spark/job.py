"""The first and last stages of every job: read the tables into shards, and resolve scores."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

from pyspark.sql import DataFrame

from matchwell.api.options import (
    Names,
    column_names,
)
from matchwell.api.results import describe_blockers, describe_columns
from matchwell.blocking.composite import WINDOW
from matchwell.engine.model import Model
from matchwell.engine.task import identified, schema_for
from matchwell.runtime import report
from matchwell.spark import resolving
from matchwell.spark.homes import Home, settle
from matchwell.spark.loading import Reader, Rows, Source, shard
from matchwell.spark.resolving import Kept, Resolver
from matchwell.spark.result import SparkResult
from matchwell.spark.sharded import Sharded
from matchwell.tables.records import Records


class ShardedJob:
    def __init__(
        self,
        frames: Sequence[DataFrame],
        id: str | None,
        columns: Names,
        ignore: Names,
        model: Model | None,
        seed: int,
    ) -> None:
        report("Reading")
        names = ["the table"] if len(frames) == 1 else ["the left table", "the right table"]
        self.sources = list(map(Source.of, frames, names))
        samples = [source.sample for source in self.sources]
        self.ids = tuple(side.column for side in identified(samples, id, model))
        for source, column in zip(self.sources, self.ids, strict=True):
            source.check_ids(column)
        self.schema = schema_for(
            samples, self.ids, column_names(columns), column_names(ignore), model
        )
        readers = [Reader.of(samples, self.schema, side) for side in range(len(samples))]
        rows, left_shards = shard(self.sources, readers)

        def read(shard: int, own: Any) -> Iterator[tuple[Rows, Records]]:
            return ((rows, readers[shard >= left_shards].records(rows.cells)) for rows in own)

        both = rows.like(rows.rdd.mapPartitionsWithIndex(read)).keep()
        self.kept = both.map(lambda own: Kept(own[0], own[1].of_row[0], own[1].blank))
        self._records = both.map(lambda own: own[1])
        self._settle = partial(settle, left_shards, model, seed)

    def homes(self, trigrams: bool) -> tuple[Sharded, Home]:
        """Every shard's home, and an emptied one."""
        report("Counting terms")

        def tokenised(records: Records) -> Records:
            records = records if trigrams else records.without_trigrams()
            _ = records.frequencies  # Made once, before the records are kept.
            return records

        homes = self._records.map(tokenised).keep().together(self._settle).keep()
        return homes, homes.first(Home.emptied)

    def finish(
        self, scores: Sharded, blank: Home, work: Any, blockers: Sequence[Any] = ()
    ) -> SparkResult:
        report("Resolving")
        empties = [source.sample.original.clear() for source in self.sources]
        resolver = Resolver(blank.layout, self.ids, empties, resolving.LARGEST_COMPONENT)
        outcomes = scores.zip(self.kept).keep().together(partial(work, resolver)).keep()
        counts: Counter[str] = sum(
            map(Counter, outcomes.collect(lambda own: own.counts)), Counter()
        )
        model, columns = outcomes.first(lambda own: (own.model, own.table.clear()))
        outcomes.release()
        sizes = [f"{sum(source.sizes):,} in {source.sample.name}" for source in self.sources]
        lines = [
            f"Rows:       {', '.join(sizes)}; {outcomes.size} shards",
            *describe_columns(self.schema),
        ]
        lines += [*describe_blockers(blockers), f"Candidates: {counts['candidates']:,}"]
        if counts["crowded"]:
            lines.append(
                f"Capped:     {counts['crowded']:,} key values, each to {WINDOW} pairs a record"
            )
        if counts["split"]:
            lines.append(
                f"Split:      {counts['split']:,} chains of over {resolver.largest:,} records, "
                "at their weakest pairs"
            )
        if model and model.one_table:
            lines.append(f"Clusters:   {counts['clusters']:,} (threshold {model.threshold:.2f})")
        elif model:
            lines.append(
                f"Matches:    {counts['matches']:,} "
                f"(threshold {model.threshold:.2f}, {model.cardinality})"
            )
        return SparkResult(outcomes, columns, model, "\n".join(lines))
