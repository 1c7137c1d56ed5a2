"""Top-k over a sharded index. Every shard asks every shard that faces it.

Budgets go by the whole table's postings, and shortlists are merged before they are cut, so the
neighbours are those of one index.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from matchwell.blocking.topk import TopK, deserving, strong_neighbours, walks
from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs
from matchwell.similarity.search import BUDGET, RESCORED, Index, Neighbours, build_index, search
from matchwell.similarity.vectors import Vectors, translated
from matchwell.spark.crew import Crew
from matchwell.spark.homes import Home
from matchwell.spark.sharded import Sharded
from matchwell.tables.distinct import spans


class _Searchable(NamedTuple):
    shard: int
    side: int
    first: int
    hashes: Array
    vectors: Vectors
    costs: Array


class Shortlist(NamedTuple):
    records: Array
    cosines: Array
    partial: Array


def _searchable(home: Home) -> _Searchable:
    job, costs = home.job, home.facing_counts
    # In one table, a term that one record has is the asking record's own.
    costs = np.where(job.extent.one_table & (costs == 1), 0, costs)
    return _Searchable(
        home.shard, home.side, home.first, job.frequencies.hashes, job.vectors, costs
    )


def _questions(choose: Callable[[Home], Array], home: Home) -> tuple[_Searchable, Array]:
    own, asked = _searchable(home), choose(home)
    first, stop = own.vectors.start[asked], own.vectors.start[asked + 1]
    at = spans(first, stop)
    vectors = Vectors(
        np.append(0, (stop - first).cumsum()), *(part[at] for part in own.vectors[1:])
    )
    return own._replace(vectors=vectors), asked


def _answer(
    one_table: bool, budget: int, size: int, questions: tuple[_Searchable, Array], held: _Searchable
) -> Iterator[tuple[int, Shortlist]]:
    asking, asked = questions
    if not one_table and asking.side == held.side:
        return
    # Terms that this shard lacks number on, as they still take from the budget.
    term_of = np.searchsorted(held.hashes, asking.hashes)
    lacking = np.append(held.hashes, np.uint64(0))[term_of] != asking.hashes
    term_of[lacking] = len(held.hashes) + np.arange(lacking.sum())
    costs = np.zeros(len(held.hashes) + lacking.sum(), np.int32)
    costs[term_of] = asking.costs
    every = range(len(held.vectors.start) - 1)
    index = build_index(held.vectors, len(costs), every)._replace(cost=costs)
    is_own = asking.shard == held.shard
    queries = asked if is_own else np.arange(len(asked), dtype=np.int32)
    vectors = None if is_own else translated(asking.vectors, term_of)
    yield asking.shard, shortlist(held.vectors, index, held.first, queries, vectors, size, budget)


def shortlist(
    vectors: Vectors,
    index: Index,
    first: int,
    queries: Array,
    asking: Vectors | None,
    size: int,
    budget: int,
) -> Shortlist:
    sums = np.zeros((len(queries), size), np.float32)
    found = search(vectors, index, queries, size, budget=budget, asking=asking, partial=sums)
    records = np.where(found.records < 0, -1, found.records + first).astype(np.int32)
    return Shortlist(records, found.cosines, sums)


def _best(by: Array, count: int, records: Array, *others: Array) -> list[Array]:
    # One integer orders by score and then by record: scores are not negative, so their bits sort.
    order = np.argsort(records - (by.view(np.int32).astype(np.int64) << 32), axis=1)[:, :count]
    return [np.take_along_axis(part, order, 1) for part in (records, *others)]


def merged(first: Shortlist, second: Shortlist) -> Shortlist:
    both = Shortlist(*map(np.hstack, zip(first, second, strict=True)))
    return Shortlist(*_best(both.partial, first.records.shape[1], *both))


def nearest(
    homes: Sharded,
    one_table: bool,
    choose: Callable[[Home], Array],
    depth: int,
    budget: int = BUDGET,
    rescored: int = RESCORED,
) -> Sharded:
    """In each shard, the neighbours of the records that `choose` picks."""
    answer = partial(_answer, one_table, budget, max(depth, rescored))
    questions = homes.map(partial(_questions, choose)).keep()
    found = questions.crossed(homes.map(_searchable).keep(), answer, merged)
    return found.map(lambda own: Neighbours(*_best(own.cosines, depth, own.records, own.cosines)))


def with_weights(weights: Array, home: Home) -> Home:
    return replace(home, job=replace(home.job, field_weights=weights))


def candidates(blocker: TopK, crew: Crew, home: Home, found: Neighbours) -> Pairs:
    """Those of `TopK.block` that belong here: with their record of the larger table."""
    extent, smaller = home.layout.extent, slice(None if home.asks else 0)
    best = np.ascontiguousarray(found.cosines[:, 0])
    merit = blocker.merit(found, crew.looked_up(best, found.records.clip(0)), smaller)
    kept = found.records >= 0 if blocker.k else deserving(found, merit, smaller, extent)
    ends = [home.first + np.nonzero(kept)[0], found.records[kept]]
    if extent.one_table and not blocker.k:
        strong = strong_neighbours(found)
        more = walks(home.first, strong, partial(crew.looked_up, strong), home.job.seed, crew)
        ends = [np.append(ends[0], more.left), np.append(ends[1], more.right)]
    keeper = (np.minimum if extent.asking_side or extent.one_table else np.maximum)(*ends)
    offers = [*ends, merit[kept]] if blocker.k else ends
    first, second, *merits = crew.sent(lambda: home.layout.home(keeper), *offers)
    pairs = Pairs.of(first, second)
    if not blocker.k:
        return pairs
    merit = np.zeros(len(pairs), np.float32)
    np.maximum.at(merit, pairs.find(first, second), merits[0])
    share = blocker.k * min(extent[:2]) / max(crew.total(len(pairs))[0], 1)
    pooled = crew.pooled(merit)
    return pairs if share >= 1 else pairs[merit > np.quantile(pooled, 1 - share, method="higher")]
