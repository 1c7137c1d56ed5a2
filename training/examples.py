"""Turn a job with known answers into what the prior learns from."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks.datasets import Dataset
from benchmarks.truth import truth_of
from matchwell.blocking.topk import TopK
from matchwell.matching.evidence import Evidence, gather
from matchwell.runtime import Array
from matchwell.similarity.weighing import unweighed, weigh
from matchwell.tables.reading import read_table
from matchwell.tables.records import prepare
from matchwell.tables.schema import align


@dataclass(frozen=True)
class Example:
    name: str
    family: str
    evidence: Evidence
    truth: Array
    """For each pair of records, the share of its pairs of rows that match; NaN where unknown."""


def example(dataset: Dataset) -> Example | None:
    """None where the job is too small to have a candidate."""
    tables = [read_table(table) for table in (dataset.left, dataset.right) if table is not None]
    schema = align(tables, ids=["id"] * len(tables))
    if not schema.fields:
        return None
    job = weigh(unweighed(prepare(tables, schema)))
    pairs = TopK().block(job)
    if len(pairs) < 2:
        return None
    evidence = replace(gather(job, pairs), fields=np.empty(0))
    return Example(dataset.name, dataset.family, evidence, truth_of(dataset, job.records, pairs))
