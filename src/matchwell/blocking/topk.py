"""The default blocker: each record's nearest records by TF-IDF cosine."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.similarity.job import Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.search import build_index, search
from matchwell.tables.records import Records

POSTINGS = 3000
RESCORED = 50
_DEPTH = 20  # Neighbours looked at when no k is given.
_STRONG = 0.5  # A cosine at which records may well be in one cluster.


class _Offers(NamedTuple):
    query: Array
    found: Array
    rank: Array
    cosine: Array


@dataclass(frozen=True, kw_only=True)
class TopK:
    k: int | None = None
    """Candidates per row of the smaller table, on average. None chooses from the data."""

    def __post_init__(self) -> None:
        if self.k is not None and self.k < 1:
            raise InputError(f"k={self.k} allows no candidates. Use 1 or more, or leave it out.")

    def block(self, job: Job) -> Pairs:
        records = job.records
        smaller, larger = sorted((records.left, records.right), key=len)
        if not smaller:
            return Pairs.none()
        depth = 3 * self.k if self.k else _DEPTH
        searches = [_nearest(job, smaller, larger, depth)]
        if not records.one_table:
            # Many rows of the larger table may belong to one of the smaller, so they ask too.
            searches.append(_nearest(job, larger, smaller, depth * len(smaller) // len(larger) + 2))
        offers = _Offers(*map(np.concatenate, zip(*searches, strict=True)))

        best = np.zeros(len(records), np.float32)
        best[offers.query[offers.rank == 0]] = offers.cosine[offers.rank == 0]
        # A candidate deserves its place by how near it comes to the best of both its records.
        merit = offers.cosine / best[offers.query]
        merit *= (offers.cosine / np.maximum(best[offers.found], offers.cosine)) ** 0.7
        from_larger = np.arange(len(merit)) >= len(searches[0].query)
        if self.k:
            merit /= (1 + np.where(from_larger, self.k, offers.rank)) ** 0.3
            return _best(job, offers, merit, self.k)

        kept = (offers.rank < 2) | (~from_larger & (offers.rank < 5))
        kept |= merit > np.where(offers.cosine > _STRONG, 0.3, 0.2 + 0.04 * offers.rank)
        pairs = Pairs.of(offers.query[kept], offers.found[kept])
        return Pairs.union([pairs, _walks(job, offers)]) if records.one_table else pairs


def _nearest(job: Job, queries: range, among: range, k: int) -> _Offers:
    index = build_index(job.vectors, len(job.idf), among)
    asked = np.arange(queries.start, queries.stop, dtype=np.int32)
    found = search(job.vectors, index, asked, k, budget=POSTINGS, rescored=max(RESCORED, k))
    held = found.records >= 0
    ranks = np.broadcast_to(np.arange(held.shape[1], dtype=np.int32), held.shape)
    return _Offers(
        asked.repeat(held.sum(axis=1)), found.records[held], ranks[held], found.cosines[held]
    )


def _best(job: Job, offers: _Offers, merit: Array, k: int) -> Pairs:
    pairs = Pairs.of(offers.query, offers.found)
    pair_merit = np.zeros(len(pairs), np.float32)
    np.maximum.at(pair_merit, pairs.find(offers.query, offers.found), merit)
    return within_budget(job.records, pairs, pair_merit, k)


def within_budget(records: Records, pairs: Pairs, merit: Array, k: int) -> Pairs:
    """The pairs of most merit, up to `k` pairs of rows for each row of the smaller table."""
    budget, copies = k * min(map(len, records.of_row)), records.copies
    order = np.argsort(-merit, kind="stable")
    spent = (copies[pairs.left] * copies[pairs.right])[order].clip(max=budget // 10 + 1).cumsum()
    return pairs[np.sort(order[spent <= budget])]


def _walks(job: Job, offers: _Offers) -> Pairs:
    """Pairs a few strong steps apart.

    A cluster larger than k is seen only through its nearest pairs, which flatter it. These pairs
    sample the rest, and put any bridge between two clusters to the test.
    """
    strong = offers.cosine > _STRONG
    found = offers.found[strong]
    degree = np.bincount(offers.query[strong], minlength=len(job.records))
    start = degree.cumsum() - degree
    origin = at = np.flatnonzero(degree).repeat(2)
    draw = np.random.default_rng(job.seed)
    reached = []
    for _ in range(4):
        step = start[at] + (draw.random(len(at)) * degree[at]).astype(np.int64)
        at = np.where(degree[at] > 0, found[step.clip(max=len(found) - 1)], at)
        reached.append(Pairs.of(origin, at))
    return Pairs.union(reached[1::2])
