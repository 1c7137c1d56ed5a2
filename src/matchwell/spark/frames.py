"""Results as Spark DataFrames."""

import pickle
from collections.abc import Iterable, Iterator

import polars as pl
import pyarrow as pa
from pyspark import RDD
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema
from pyspark.sql.types import StructType

_ROWS_AT_A_TIME = 100_000


def arrow_schema(schema: StructType) -> pa.Schema:
    return to_arrow_schema(schema, timezone="UTC")


def _arrow(table: pl.DataFrame) -> pa.Table:
    return table.to_arrow(compat_level=pl.CompatLevel.oldest())


def as_data_frame(tables: RDD, columns: pl.DataFrame) -> DataFrame:
    """From polars tables that all have these `columns`."""
    schema = from_arrow_schema(_arrow(columns).schema, prefer_timestamp_ntz=True)
    wanted = arrow_schema(schema)

    def pack(table: pl.DataFrame) -> list[tuple[bytes]]:
        return [(pickle.dumps(part),) for part in table.iter_slices(_ROWS_AT_A_TIME)]

    def unpack(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            for block in batch.column(0).to_pylist():
                yield from _arrow(pickle.loads(block)).cast(wanted).to_batches()

    packed = SparkSession.active().createDataFrame(tables.flatMap(pack), "block binary")
    return packed.mapInArrow(unpack, schema)
