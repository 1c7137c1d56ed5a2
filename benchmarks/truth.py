"""Score the engine's own structures against a set's gold."""

import numpy as np
import polars as pl

from benchmarks.datasets import Dataset
from matchwell.api.evaluation import Evaluation, evaluate
from matchwell.api.results import DedupeResult, LinkResult
from matchwell.engine.deciding import decide_clusters, decide_links
from matchwell.engine.scoring import Scored
from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs
from matchwell.tables.records import Records


def evaluate_scored(scored: Scored, dataset: Dataset) -> Evaluation:
    if dataset.right is None:
        return evaluate(DedupeResult(scored, decide_clusters(scored)), dataset.gold)
    return evaluate(LinkResult(scored, decide_links(scored)), dataset.gold)


def _records_of(records: Records, side: int, ids: pl.Series) -> Array:
    known = records.tables[side].cells["id"]
    return ids.replace_strict(known, records.of_row[side], return_dtype=pl.Int32).to_numpy()


def gold_records(dataset: Dataset, records: Records) -> list[Array]:
    """The two records of every matching pair of rows."""
    assert dataset.gold is not None
    if dataset.right is not None:
        return [_records_of(records, side, dataset.gold[:, side]) for side in (0, 1)]
    gold = dataset.gold.with_columns(record=_records_of(records, 0, dataset.gold["id"]))
    gold = gold.join(gold, on="cluster").filter(pl.col("id") < pl.col("id_right"))
    return [gold["record"].to_numpy(), gold["record_right"].to_numpy()]


def truth_of(dataset: Dataset, records: Records, pairs: Pairs) -> Array:
    """For each pair of records, the share of its pairs of rows that match; NaN where unknown."""
    if dataset.gold is None:
        labels = pl.concat((dataset.splits or {}).values())
        at = pairs.find(*(_records_of(records, side, labels[:, side]) for side in (0, 1)))
        truth = np.full(len(pairs), np.nan, np.float32)
        truth[at[at >= 0]] = labels["label"].to_numpy()[at >= 0]
        return truth
    at = pairs.find(*gold_records(dataset, records))
    matching = np.bincount(at[at >= 0], minlength=len(pairs))
    return (matching / (records.copies[pairs.left] * records.copies[pairs.right])).astype(
        np.float32
    )
