"""Records together with what was fitted to them: how rare each term is, and each field's weight."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array
from matchwell.similarity.rarity import information, quantiles
from matchwell.similarity.search import Neighbours, build_index, search
from matchwell.similarity.vectors import Vectors, cosines, vectorise
from matchwell.tables.records import Records
from matchwell.tables.tokens import Frequencies

DEPTH = 20
"""Neighbours kept for each record."""


class Extent(NamedTuple):
    """How many records each table has. With one table, both numbers are the same."""

    left: int
    right: int
    one_table: bool

    @property
    def records(self) -> int:
        return self.left if self.one_table else self.left + self.right

    @property
    def pairs(self) -> float:
        return self.left * self.right / (1 + self.one_table)

    @property
    def asking_side(self) -> int:
        """The smaller table, 0 or 1."""
        return int(self.right < self.left)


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
    surroundings: Neighbours | None = None
    """Each record's `DEPTH` neighbours, where they are known without a search.

    Only its best two need be records of this job: the rest may be numbered on from those.
    """
    focus: Array | None = None
    """In one table, the only records whose neighbours are wanted. The rest are there as rivals."""
    whole: Extent | None = None
    """Of the whole job, where these records are only some of its own."""

    @property
    def extent(self) -> Extent:
        records = self.records
        return self.whole or Extent(len(records.left), len(records.right), records.one_table)

    @property
    def by_size(self) -> tuple[range, range]:
        """The records here of the smaller table and of the larger."""
        sides = self.records.left, self.records.right
        return sides[self.extent.asking_side], sides[1 - self.extent.asking_side]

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
        return self.surroundings or self.nearest(DEPTH)

    @cached_property
    def neighbour_count(self) -> int:
        return int(self.neighbours.records.max(initial=len(self.records))) + 1

    def nearest(self, depth: int) -> Neighbours:
        """For every record, its `depth` nearest in the other table, or in the only one."""
        left, right = self.records.left, self.records.right
        found = Neighbours.none(len(self.records), depth)
        for queries, among in [(left, right), (right, left)][: len(self.records.of_row)]:
            index = build_index(self.vectors, len(self.idf), among)
            asked = np.arange(queries.start, queries.stop, dtype=np.int32)
            asked = asked if self.focus is None else self.focus
            part = search(self.vectors, index, asked, depth)
            found.records[asked], found.cosines[asked] = part
        return found

    def cosines(self, first: Array, second: Array) -> Array:
        return cosines(self.vectors, len(self.idf), first, second)
