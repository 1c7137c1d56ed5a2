"""Turn a job with known answers into what the prior learns from."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from benchmarks.datasets import Dataset
from matchwell.blocking.topk import TopK
from matchwell.matching.evidence import Evidence, gather
from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.weighing import weigh
from matchwell.tables.reading import read_table
from matchwell.tables.records import Records, prepare
from matchwell.tables.schema import align


@dataclass(frozen=True)
class Example:
    name: str
    family: str
    evidence: Evidence
    truth: Array
    """For each pair of records, the share of its pairs of rows that match; NaN where unknown."""


def _records_of(records: Records, side: int, ids: pl.Series) -> Array:
    known = records.tables[side].cells["id"]
    return ids.replace_strict(known, records.of_row[side], return_dtype=pl.Int32).to_numpy()


def _truth(dataset: Dataset, records: Records, pairs: Pairs) -> Array:
    if dataset.gold is None:
        labels = pl.concat((dataset.splits or {}).values())
        at = pairs.find(*(_records_of(records, side, labels[:, side]) for side in (0, 1)))
        truth = np.full(len(pairs), np.nan, np.float32)
        truth[at[at >= 0]] = labels["label"].to_numpy()[at >= 0]
        return truth
    if dataset.right is None:
        gold = dataset.gold.with_columns(record=_records_of(records, 0, dataset.gold["id"]))
        gold = gold.join(gold, on="cluster").filter(pl.col("record") < pl.col("record_right"))
        ends = [gold["record"].to_numpy(), gold["record_right"].to_numpy()]
    else:
        ends = [_records_of(records, side, dataset.gold[:, side]) for side in (0, 1)]
    at = pairs.find(*ends)
    matching = np.bincount(at[at >= 0], minlength=len(pairs))
    return (matching / (records.copies[pairs.left] * records.copies[pairs.right])).astype(
        np.float32
    )


def example(dataset: Dataset) -> Example | None:
    """None where the job is too small to have a candidate."""
    tables = [read_table(table) for table in (dataset.left, dataset.right) if table is not None]
    schema = align(tables, ids=["id"] * len(tables))
    if not schema.fields:
        return None
    job = weigh(prepare(tables, schema))
    pairs = TopK().block(job)
    if len(pairs) < 2:
        return None
    evidence = replace(gather(job, pairs), fields=np.empty(0))
    return Example(dataset.name, dataset.family, evidence, _truth(dataset, job.records, pairs))
