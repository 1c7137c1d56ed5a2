"""Records together with what was fitted to them: how rare each term is, and each field's weight."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matchwell.runtime import Array
from matchwell.similarity.rarity import information, quantiles
from matchwell.similarity.search import Neighbours, best_of, build_index, search
from matchwell.similarity.vectors import Vectors, cosines, vectorise
from matchwell.tables.records import Records
from matchwell.tables.tokens import Frequencies

DEPTH = 20
"""Neighbours kept for each record."""


@dataclass(frozen=True)
class Job:
    """What every blocker and matcher is given."""

    records: Records
    field_weights: Array
    """How well each field identifies a record, up to 1."""
    knots: Array
    """For each field, evenly spaced quantiles of its numbers or dates; NaN where it has none."""
    known: Frequencies | None = None
    """A saved model's frequencies, so that a small batch is weighed as the whole table was."""
    seed: int = 0
    surroundings: Array | None = None
    """Each record's `DEPTH` neighbours, padded with -1, where they are known without a search."""
    focus: Array | None = None
    """In one table, the only records whose neighbours are wanted. The rest are there as rivals."""

    @cached_property
    def frequencies(self) -> Frequencies:
        return self.records.frequencies.at_least(self.known)

    @property
    def most_information(self) -> float:
        """The nats in a term that only one record has."""
        return float(np.log(self.frequencies.total + 2))

    @cached_property
    def idf(self) -> Array:
        return information(self.frequencies)

    @cached_property
    def quantiles(self) -> Array:
        return quantiles(self.records, self.knots)

    @cached_property
    def vectors(self) -> Vectors:
        return vectorise(self.records, self.idf, self.field_weights.astype(np.float32))

    @cached_property
    def neighbours(self) -> Neighbours:
        if (records := self.surroundings) is None:
            return self.nearest(DEPTH)
        held, cosines = records >= 0, np.zeros(records.shape, np.float32)
        cosines[held] = self.cosines(np.nonzero(held)[0].astype(np.int32), records[held])
        return best_of([Neighbours(records, cosines)], len(records), DEPTH)

    def nearest(self, depth: int) -> Neighbours:
        """For every record, its `depth` nearest in the other table, or in the only one."""
        left, right = self.records.left, self.records.right
        shape = len(self.records), depth
        found = Neighbours(np.full(shape, -1, np.int32), np.zeros(shape, np.float32))
        for queries, among in [(left, right), (right, left)][: len(self.records.of_row)]:
            index = build_index(self.vectors, len(self.idf), among)
            asked = np.arange(queries.start, queries.stop, dtype=np.int32)
            asked = asked if self.focus is None else self.focus
            part = search(self.vectors, index, asked, depth)
            found.records[asked], found.cosines[asked] = part
        return found

    def cosines(self, first: Array, second: Array) -> Array:
        return cosines(self.vectors, len(self.idf), first, second)
