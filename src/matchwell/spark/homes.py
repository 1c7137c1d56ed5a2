"""A shard's records, and how some of them travel to become a job elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import NamedTuple

import numpy as np

from matchwell.engine.model import Model
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.rarity import evenly_spaced, fit_knots, number_counts
from matchwell.spark.crew import Crew, Layout, grouped
from matchwell.tables.distinct import sorted_distinct, spans
from matchwell.tables.plain import Plain, stack
from matchwell.tables.records import Records, assemble, stand_in_rows
from matchwell.tables.tokens import Frequencies

_NUMBERS_POOLED = 100_000  # For each field's quantiles.


class Parcel(NamedTuple):
    numbers: Array
    plain: Plain
    copies: Array
    frequencies: Frequencies  # In the whole job, of these records' terms.


@dataclass(frozen=True)
class Home:
    """A stretch of one table's records, as a job that knows the whole job's frequencies."""

    job: Job
    shard: int
    layout: Layout
    facing_counts: Array
    """For each term, the records that have it in the table that these are compared with."""

    @property
    def first(self) -> int:
        return int(self.layout.firsts[self.shard])

    @property
    def side(self) -> int:
        return self.layout.side(self.shard)

    @property
    def asks(self) -> bool:
        """Whether this is of the smaller table, or the only one."""
        return self.side == self.layout.extent.asking_side

    def own(self, numbers: Array) -> Array:
        """Those of some records that live here, counted from the first."""
        return (numbers[self.layout.home(numbers) == self.shard] - self.first).astype(np.int32)

    def sampled(self, size: int, seed: int, among: int | None = None) -> Array:
        """A few more than this shard's part of `Records.sample`, by default of its own table."""
        records = self.job.records
        share = (1.2 * size + 50) / max(among or self.layout.extent[self.side], 1)
        filled = np.flatnonzero(~records.blank).astype(np.int32)
        return filled[records.luck(filled, seed) <= share * 2.0**64]

    def parcel(self, own: Array) -> Parcel:
        records, known = self.job.records, self.job.frequencies
        tokens, held = records.tokens, records.values[own]
        values = sorted_distinct(held[held >= 0])
        is_used = np.zeros(len(known.hashes), bool)
        is_used[tokens.value_term[values]] = True
        for start, terms in (
            (tokens.token_start, tokens.token_term),
            (tokens.char_start, tokens.grams),
        ):
            if len(terms):
                is_used[terms[spans(start[values], start[values + 1])]] = True
        frequencies = Frequencies(known.hashes[is_used], known.counts[is_used], known.total)
        return Parcel(self.first + own, records.plain.take(own), records.copies[own], frequencies)

    def emptied(self) -> "Home":
        """With no records: small enough for the driver, and enough to unpack parcels."""
        job, _ = self.unpack([])
        return replace(self, job=job, facing_counts=self.facing_counts[:0])

    def unpack(self, parcels: Sequence[Parcel]) -> tuple[Job, Array]:
        """The job of some parcels, which come in order, and its records' numbers."""
        parcels = [*parcels, self.parcel(np.empty(0, np.int32))]
        numbers, copies, hashes, counts = (
            np.concatenate(parts)
            for parts in zip(
                *(
                    (p.numbers, p.copies, p.frequencies.hashes, p.frequencies.counts)
                    for p in parcels
                ),
                strict=True,
            )
        )
        hashes, first = np.unique(hashes, return_index=True)
        known, extent = (
            Frequencies(hashes, counts[first], parcels[0].frequencies.total),
            self.layout.extent,
        )
        of_row = stand_in_rows(
            copies, None if extent.one_table else int((numbers < extent.left).sum())
        )
        records = assemble(stack([p.plain for p in parcels]), (), self.job.records.schema, of_row)
        return replace(self.job, records=records, known=known), numbers.astype(np.int32)

    def gathered(self, crew: Crew, numbers: Array) -> Job:
        return self.unpack(crew.fetched(numbers, self.parcel))[0]


def _counts_by_side(crew: Crew, own: Frequencies, side: int) -> Array:
    """For each term here, the records that have it in the left table and in the right."""
    by_share = dict(grouped((own.hashes >> np.uint64(8)) % np.uint64(crew.size)))
    asked = crew.exchange(
        lambda: {to: (own.hashes[at], own.counts[at], side) for to, at in by_share.items()}
    )

    def answers() -> dict[int, Array]:
        hashes = sorted_distinct(
            np.concatenate([own.hashes[:0], *(h for h, _, _ in asked.values())])
        )
        places = {to: np.searchsorted(hashes, wanted) for to, (wanted, _, _) in asked.items()}
        sums = np.zeros((len(hashes), 2), np.int32)
        for to, (_, counts, their_side) in asked.items():
            sums[places[to], their_side] += counts
        return {to: sums[at] for to, at in places.items()}

    found = np.empty((len(own.hashes), 2), np.int32)
    for sender, counts in crew.exchange(answers).items():
        found[by_share[sender]] = counts
    return found


def _summary(records: Records, share_count: int) -> tuple[int, list[tuple[Array, Array]]]:
    size, numbers = max(_NUMBERS_POOLED // share_count, 200), []
    for values, counts in number_counts(records):
        if len(values) > size:
            values, counts = evenly_spaced(values, counts, size), np.full(size, counts.sum() / size)
        numbers.append((values, counts))
    return len(records), numbers


def settle(left_shards: int, model: Model | None, seed: int, crew: Crew, records: Records) -> Home:
    """Number the records through all shards, and count their terms in the whole job."""

    def survey() -> tuple[Layout, Array]:
        sizes, numbers = zip(*crew.gathered(_summary(records, crew.size)), strict=True)
        by_field = [
            tuple(map(np.concatenate, zip(*f, strict=True))) for f in zip(*numbers, strict=True)
        ]
        return Layout(np.cumsum([0, *sizes]), left_shards), fit_knots(by_field)  # type: ignore[arg-type]

    layout, knots = crew.step(survey)
    extent, side = layout.extent, layout.side(crew.rank)
    counts = _counts_by_side(crew, records.frequencies, side)
    known = Frequencies(records.frequencies.hashes, reduce(np.add, counts.T), extent.records)
    job = Job(records, np.ones(records.values.shape[1]), knots, known, seed, whole=extent)
    if model:
        known = known.at_least(model.frequencies)
        job = Job(records, model.field_weights, model.knots, known, model.seed, whole=extent)
    return Home(job, crew.rank, layout, counts[:, 0 if extent.one_table else 1 - side].copy())
