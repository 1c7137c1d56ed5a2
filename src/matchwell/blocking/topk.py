"""The default blocker: each record's nearest records by TF-IDF cosine."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.similarity.job import DEPTH, Extent, Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.search import Neighbours
from matchwell.team import ALONE, Team

_STRONG = 0.5  # A cosine at which records may well be in one cluster.
_MOST_NEIGHBOURS = 300_000_000


@dataclass(frozen=True, kw_only=True)
class TopK:
    k: int | None = None
    """Candidates per row of the smaller table, on average. None chooses from the data."""

    def __post_init__(self) -> None:
        if self.k is not None and self.k < 1:
            raise InputError(f"k={self.k} allows no candidates. Use 1 or more, or leave it out.")

    def depth(self, extent: Extent) -> int:
        """How many neighbours each record needs."""
        return max(DEPTH, min(3 * (self.k or 0), max(extent[:2])))

    def block(self, job: Job) -> Pairs:
        records, depth = job.records, self.depth(job.extent)
        smaller, _ = job.by_size
        if not smaller:
            return Pairs.none()
        if depth > DEPTH and depth * len(records) > _MOST_NEIGHBOURS:
            raise InputError(
                f"k={self.k} is too many for {len(records):,} distinct rows. "
                f"Use {_MOST_NEIGHBOURS // len(records) // 3} or fewer."
            )
        found = job.nearest(depth) if depth > DEPTH else job.neighbours
        own = slice(smaller.start, smaller.stop)
        merit = self.merit(found, found.cosines[:, 0][found.records], own)
        if self.k:
            return _best(job, found, merit, self.k)
        pairs = _pairs(found, deserving(found, merit, own, job.extent))
        if not records.one_table:
            return pairs
        strong = strong_neighbours(found)
        return Pairs.union([pairs, walks(0, strong, strong.__getitem__, job.seed)])

    def merit(self, found: Neighbours, their_best: Array, smaller: slice) -> Array:
        """A candidate deserves its place by how near it comes to the best of both its records."""
        theirs = np.maximum(their_best.clip(1e-9), found.cosines)
        merit = found.cosines / found.cosines[:, :1].clip(1e-9) * (found.cosines / theirs) ** 0.7
        if self.k:
            # The larger table asks too, as many of its rows may belong to one of the smaller.
            rank = np.arange(merit.shape[1], dtype=np.float32)
            merit[smaller] *= ((1 + self.k) / (1 + rank)) ** 0.3
        return merit


def deserving(found: Neighbours, merit: Array, smaller: slice, extent: Extent) -> Array:
    """Which neighbours are candidates, with no budget. `smaller` picks the smaller table's."""
    rank = np.arange(found.records.shape[1], dtype=np.float32)
    kept = (rank < 2) | (merit > np.where(found.cosines > _STRONG, 0.3, 0.2 + 0.04 * rank))
    kept[smaller, :5] = True
    in_larger = np.ones(len(kept), bool)
    in_larger[smaller] = False
    kept[in_larger, DEPTH * min(extent[:2]) // max(*extent[:2], 1) + 2 :] = False
    return kept & (found.records >= 0)


def _pairs(found: Neighbours, kept: Array) -> Pairs:
    kept = kept & (found.records >= 0)
    return Pairs.of(np.nonzero(kept)[0], found.records[kept])


def _best(job: Job, found: Neighbours, merit: Array, k: int) -> Pairs:
    kept, budget = found.records >= 0, _budget(job, k)
    if merit.size > 2 * budget:  # No pair is offered more than twice.
        kept &= merit >= np.partition(merit.ravel(), -2 * budget)[-2 * budget]
    pairs = _pairs(found, kept)
    pair_merit = np.zeros(len(pairs), np.float32)
    np.maximum.at(pair_merit, pairs.find(np.nonzero(kept)[0], found.records[kept]), merit[kept])
    return within_budget(job, pairs, pair_merit, k)


def _budget(job: Job, k: int) -> int:
    return k * min(map(len, job.records.of_row))


def within_budget(job: Job, pairs: Pairs, merit: Array, k: int) -> Pairs:
    """The pairs of most merit, up to `k` pairs of rows for each row of the smaller table."""
    order = np.argsort(-merit, kind="stable")
    copies, budget = job.records.copies, _budget(job, k)
    # Two huge groups of identical rows must not crowd out everything else.
    spent = (copies[pairs.left] * copies[pairs.right])[order].clip(max=budget // 10 + 1).cumsum()
    return pairs[np.sort(order[spent <= budget])]


def strong_neighbours(found: Neighbours) -> Array:
    return np.where(found.cosines > _STRONG, found.records, -1)


def walks(
    first: int, strong: Array, strong_of: Callable[[Array], Array], seed: int, team: Team = ALONE
) -> Pairs:
    """Pairs a few strong steps from the records numbered on from `first`.

    A cluster larger than k is seen only through its nearest pairs, which flatter it. These pairs
    sample the rest, and put any bridge between two clusters to the test.
    """
    origin = at = first + np.flatnonzero(strong[:, 0] >= 0).repeat(2)
    counts, reached = team.gathered(len(origin)), []

    def advance(turn: int) -> Array:
        # All shares draw from one stream, each from its own stretch.
        stream = np.random.PCG64(seed).advance(turn * sum(counts) + sum(counts[: team.rank]))
        offered = strong_of(at) if turn else strong[at - first]
        degree = (offered >= 0).sum(axis=1)
        step = (np.random.Generator(stream).random(len(at)) * degree).astype(np.intp)
        return np.where(degree > 0, offered[np.arange(len(at)), step], at)

    for turn in range(4):
        reached.append(at := team.step(partial(advance, turn)))
    return Pairs.of(np.tile(origin, 2), np.concatenate(reached[1::2]))
