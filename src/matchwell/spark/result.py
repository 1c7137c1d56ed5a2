"""What the verbs return on Spark."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from pyspark.sql import DataFrame

from matchwell.api.frames import free_name
from matchwell.engine.model import Model
from matchwell.spark import resolving
from matchwell.spark.frames import as_data_frame
from matchwell.spark.sharded import Sharded


@dataclass(frozen=True, repr=False)
class SparkResult:
    outcomes: Sharded
    columns: pl.DataFrame
    model: Model | None
    summary: str

    @cached_property
    def table(self) -> DataFrame:
        return as_data_frame(self.outcomes.rdd.map(lambda own: own.table), self.columns)

    def in_order(self) -> DataFrame:
        """The table, sorted as on one machine, which takes a shuffle."""
        place = free_name("place", self.columns.columns)

        def placed(own: resolving.Outcome) -> pl.DataFrame:
            # Lines of one left row keep the order that they have in their shard.
            lines = own.order.astype(np.int64) << 30 | np.arange(len(own.order))
            return own.table.with_columns(pl.Series(place, lines))

        columns = self.columns.with_columns(pl.Series(place, [], pl.Int64))
        return as_data_frame(self.outcomes.rdd.map(placed), columns).sort(place).drop(place)

    @property
    def matches(self) -> DataFrame:
        return self.table

    clusters = matches

    def __repr__(self) -> str:
        return self.summary
