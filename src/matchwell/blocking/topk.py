"""The default blocker: each record's nearest records by TF-IDF cosine."""

from dataclasses import dataclass

import numpy as np

from matchwell.errors import InputError
from matchwell.runtime import Array
from matchwell.similarity.job import DEPTH, Job
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.search import Neighbours

_STRONG = 0.5  # A cosine at which records may well be in one cluster.
_MOST_NEIGHBOURS = 300_000_000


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
        depth = min(3 * (self.k or 0), len(larger))
        if depth * len(records) > _MOST_NEIGHBOURS:
            raise InputError(
                f"k={self.k} is too many for {len(records):,} distinct rows. "
                f"Use {_MOST_NEIGHBOURS // len(records) // 3} or fewer."
            )
        found = job.nearest(depth) if depth > DEPTH else job.neighbours
        rank = np.arange(found.records.shape[1], dtype=np.float32)
        own = slice(smaller.start, smaller.stop)
        merit = _merit(found)
        if self.k:
            # The larger table asks too, as many of its rows may belong to one of the smaller.
            merit[own] *= ((1 + self.k) / (1 + rank)) ** 0.3
            return _best(job, found, merit, self.k)
        kept = (rank < 2) | (merit > np.where(found.cosines > _STRONG, 0.3, 0.2 + 0.04 * rank))
        kept[own, :5] = True
        if not records.one_table:
            kept[larger.start : larger.stop, DEPTH * len(smaller) // len(larger) + 2 :] = False
            return _pairs(found, kept)
        return Pairs.union([_pairs(found, kept), _walks(found, job.seed)])


def _merit(found: Neighbours) -> Array:
    """A candidate deserves its place by how near it comes to the best of both its records."""
    best = found.cosines[:, 0].clip(1e-9)
    theirs = np.maximum(best[found.records], found.cosines)
    return found.cosines / best[:, None] * (found.cosines / theirs) ** 0.7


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


def _walks(found: Neighbours, seed: int) -> Pairs:
    """Pairs a few strong steps apart.

    A cluster larger than k is seen only through its nearest pairs, which flatter it. These pairs
    sample the rest, and put any bridge between two clusters to the test.
    """
    degree = (found.cosines > _STRONG).sum(axis=1)
    origin = at = np.flatnonzero(degree).repeat(2)
    draw = np.random.default_rng(seed)
    reached = []
    for _ in range(4):
        step = (draw.random(len(at)) * degree[at]).astype(np.intp)
        at = np.where(degree[at] > 0, found.records[at, step], at)
        reached.append(at)
    return Pairs.of(np.tile(origin, 2), np.concatenate(reached[1::2]))
