"""Some consecutive rows of a saved table, with their own index. A shard never changes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from matchwell.runtime import Array
from matchwell.similarity.job import DEPTH, Job
from matchwell.similarity.search import (
    BUDGET,
    RESCORED,
    Index,
    Neighbours,
    best_of,
    build_index,
    search,
)
from matchwell.similarity.vectors import Vectors, translated
from matchwell.tables.plain import Plain
from matchwell.tables.tokens import Frequencies


@dataclass(frozen=True)
class Shard:
    plain: Plain  # A row for each record.
    of_row: Array
    a_row: Array
    frequencies: Frequencies
    vectors: Vectors
    postings: Vectors

    @classmethod
    def of(cls, job: Job) -> "Shard":
        records = job.records
        postings = build_index(job.vectors, len(job.idf), records.left).postings
        rows = records.of_row[0], records.a_row.astype(np.int32)
        return cls(records.plain, *rows, records.frequencies, job.vectors, postings)

    def __len__(self) -> int:
        return len(self.of_row)

    @cached_property
    def _index(self) -> Index:
        cost = np.diff(self.postings.start).astype(np.int32)
        return Index(self.postings, cost, 0, len(self.a_row))

    @cached_property
    def copies(self) -> Array:
        return np.bincount(self.of_row)

    def nearest(self, job: Job, effort: int) -> Neighbours:
        """For each of the job's records, a row of each of the likest records here."""
        asking = translated(job.vectors, self.frequencies.find(job.frequencies.hashes))
        queries = np.arange(len(job.records), dtype=np.int32)
        found = search(
            self.vectors,
            self._index,
            queries,
            DEPTH,
            budget=effort * BUDGET,
            rescored=effort * RESCORED,
            asking=asking,
        )
        return Neighbours(np.where(found.records < 0, -1, self.a_row[found.records]), found.cosines)


class Shards:
    """The rows of several shards, numbered straight through."""

    def __init__(self, parts: Sequence[Shard]) -> None:
        self.parts = list(parts)
        self.firsts = np.cumsum([0, *map(len, parts)])

    def __len__(self) -> int:
        return int(self.firsts[-1])

    def frequencies(self, hashes: Array, more: Frequencies) -> Frequencies:
        """Of some terms, in all shards and `more`."""
        every = [more, *(part.frequencies for part in self.parts)]
        counts = reduce(np.add, (each.of(hashes) for each in every))
        return Frequencies(hashes, counts, sum(each.total for each in every))

    def nearest(self, job: Job, effort: int = 1) -> Neighbours:
        found = []
        for part, first in zip(self.parts, self.firsts, strict=False):
            if len(part):
                rows, cosines = part.nearest(job, effort)
                found.append(Neighbours(np.where(rows < 0, -1, rows + first), cosines))
        return best_of(found, len(job.records), DEPTH)

    def take(self, rows: Array) -> tuple[list[Plain], Array]:
        """The values of ascending `rows`, shard by shard, and how many copies each row has."""
        plain, copies = [], [np.empty(0, np.int64)]
        by_shard = np.split(rows, np.searchsorted(rows, self.firsts[1:-1]))
        for part, first, own in zip(self.parts, self.firsts, by_shard, strict=False):
            if len(own):
                plain.append(part.plain.take(records := part.of_row[own - first]))
                copies.append(part.copies[records])
        return plain, np.concatenate(copies)
