"""Approximate top-k cosine search over an inverted index.

A query walks its terms from the most to the least telling until a budget of postings is spent,
then the best records so far are rescored exactly. Common terms, which hold most postings and
little weight, are never walked.
"""

from typing import NamedTuple

import numpy as np

from matchwell.runtime import Array, in_chunks, kernel, prefetch
from matchwell.similarity.vectors import Vectors, dot, load_row, spread

BUDGET, RESCORED = 3000, 50


class Index(NamedTuple):
    postings: Vectors  # A row per term, holding records counted from `first`.
    cost: Array  # What each term takes from the budget: its postings in the whole table.
    first: int
    size: int


class Neighbours(NamedTuple):
    """A row per query, best first, padded with record -1 and cosine 0."""

    records: Array
    cosines: Array

    @classmethod
    def none(cls, count: int, k: int) -> "Neighbours":
        return cls(np.full((count, k), -1, np.int32), np.zeros((count, k), np.float32))


@kernel
def _invert(vectors: Vectors, first: int, stop: int, cursor: Array, postings: Vectors) -> None:
    for record in range(first, stop):
        for at in range(vectors.start[record], vectors.start[record + 1]):
            term = vectors.terms[at]
            postings.terms[cursor[term]] = record - first
            postings.weights[cursor[term]] = vectors.weights[at]
            cursor[term] += 1


@kernel
def _tally(terms: Array, counts: Array) -> None:
    for term in terms:
        counts[np.uint32(term)] += 1


def build_index(vectors: Vectors, term_count: int, records: range) -> Index:
    held = vectors.terms[vectors.start[records.start] : vectors.start[records.stop]]
    counts = np.zeros(term_count, np.int64)
    _tally(held, counts)
    start = np.concatenate([[0], counts.cumsum()])
    postings = Vectors(start, np.empty(len(held), np.int32), np.empty(len(held), np.float32))
    _invert(vectors, records.start, records.stop, start[:-1].copy(), postings)
    return Index(postings, counts.astype(np.int32), records.start, len(records))


@kernel
def _sink(scores: Array, items: Array, size: int, score: float, item: int) -> None:
    """Replace the root of a heap whose root is its worst: the lowest score, then the last item."""
    at = 0
    while 2 * at + 1 < size:
        child = 2 * at + 1
        if child + 1 < size:
            child += (scores[child + 1] < scores[child]) | (
                (scores[child + 1] == scores[child]) & (items[child + 1] > items[child])
            )
        if scores[child] > score or (scores[child] == score and items[child] < item):
            break
        scores[at], items[at] = scores[child], items[child]
        at = child
    scores[at], items[at] = score, item


@kernel
def _sort_heap(scores: Array, items: Array, size: int) -> None:
    for last in range(size - 1, 0, -1):
        score, item = scores[last], np.int64(items[last])
        scores[last], items[last] = scores[0], items[0]
        _sink(scores, items, last, score, item)


@kernel
def _clear(scores: Array, items: Array, size: int) -> None:
    for at in range(size):
        scores[at], items[at] = 0.0, -1


class _Scratch(NamedTuple):
    totals: Array
    touched: Array
    dense: Array
    scores: Array
    items: Array
    bins: Array


_BINS = 128


@kernel
def _accumulate(
    vectors: Vectors, index: Index, query: int, own: bool, budget: int, work: _Scratch
) -> np.int64:
    """Add up partial cosines in `work.totals`; return how many records were touched."""
    start, stop = vectors.start[query], vectors.start[query + 1]
    # Terms are grouped by weight per posting, which finds where the budget ends without a sort.
    for level in range(_BINS):
        work.bins[level] = 0
    for at in range(start, stop):
        prefetch(index.postings.start, vectors.terms[at])
        cost = index.cost[vectors.terms[at]]
        level = _BINS - 1
        if cost > own:
            level = min(int(4 * np.log2(np.float32(1 + cost / vectors.weights[at]))), _BINS - 2)
            work.bins[level] += cost
        work.items[at - start] = level
    last, spent = 0, 0
    while last < _BINS - 2 and spent + work.bins[last] <= budget:
        spent += work.bins[last]
        last += 1

    postings, touched = index.postings, np.uint64(0)
    for at in range(start, stop):
        if work.items[at - start] <= last:
            load_row(postings, np.int64(vectors.terms[at]))
    for at in range(start, stop):
        term, weight = vectors.terms[at], vectors.weights[at]
        level = work.items[at - start]
        if level > last or (level == last and spent >= budget):
            continue
        begin, end = postings.start[term], postings.start[term + 1]
        if level == last:
            if index.cost[term] > budget:
                if 8 * spent > budget:
                    continue
                end = min(end, begin + budget)
            spent += index.cost[term]
        for posting in range(np.uint64(begin), np.uint64(end)):
            record = np.uint32(postings.terms[posting])
            before = work.totals[record]
            work.touched[touched] = record
            touched += np.uint64(before == 0)
            work.totals[record] = before + weight * postings.weights[posting]
    return np.int64(touched)


@kernel
def _search(
    vectors: Vectors,
    index: Index,
    asking: Vectors,
    queries: Array,
    from_inside: bool,
    budget: int,
    rescored: int,
    work: _Scratch,
    out: Neighbours,
    partial: Array,
) -> None:
    for row in range(len(queries)):
        query = np.int64(queries[row])
        own = from_inside and index.first <= query < index.first + index.size
        touched = _accumulate(asking, index, query, own, budget, work)
        _clear(work.scores, work.items, rescored)
        least = np.float32(0)
        for at in range(np.uint64(touched)):
            record = np.uint32(work.touched[at])
            total, work.totals[record] = work.totals[record], 0.0
            if total >= least:
                found = np.int64(record) + index.first
                if not (own and found == query) and (total > least or found < work.items[0]):
                    _sink(work.scores, work.items, rescored, total, found)
                    least = work.scores[0]

        for at in range(rescored):
            prefetch(vectors.start, work.items[at])
        for at in range(rescored):
            load_row(vectors, np.int64(max(work.items[at], 0)))
        spread(asking, query, work.dense, 1.0)
        best, records = out.cosines[row], out.records[row]
        _clear(best, records, len(best))
        for at in range(rescored):
            found = np.int64(work.items[at])
            if found >= 0:
                cosine = dot(vectors, found, work.dense)
                if len(partial):
                    records[at], best[at], partial[row, at] = found, cosine, work.scores[at]
                elif cosine > best[0] or (cosine == best[0] and found < records[0]):
                    _sink(best, records, len(best), cosine, found)
        _sort_heap(best, records, 0 if len(partial) else len(best))
        spread(asking, query, work.dense, 0.0)


def search(
    vectors: Vectors,
    index: Index,
    queries: Array,
    k: int,
    *,
    budget: int = BUDGET,
    rescored: int = RESCORED,
    asking: Vectors | None = None,
    partial: Array | None = None,
) -> Neighbours:
    """The `k` records of the index nearest to each query, never the query itself.

    Queries are rows of `asking`, which by default are the `vectors` that the index was made from.
    Given room for their `partial` cosines, all `k` rescored records come back, in no order.
    """
    from_inside, asking = asking is None, asking or vectors
    rescored = max(k, min(rescored, index.size)) if partial is None else k
    out = Neighbours(np.empty((len(queries), k), np.int32), np.empty((len(queries), k), np.float32))
    sums = np.empty((0, 0), np.float32) if partial is None else partial
    room = max(rescored, int(np.diff(asking.start).max(initial=0)))

    def work(part: slice) -> None:
        scratch = _Scratch(
            totals=np.zeros(index.size, np.float32),
            touched=np.empty(index.size + 1, np.int32),
            dense=np.zeros(len(index.cost), np.float32),
            scores=np.empty(room, np.float32),
            items=np.empty(room, np.int32),
            bins=np.empty(_BINS, np.int64),
        )
        found = Neighbours(out.records[part], out.cosines[part])
        _search(
            vectors,
            index,
            asking,
            queries[part],
            from_inside,
            budget,
            rescored,
            scratch,
            found,
            sums[part],
        )

    in_chunks(work, len(queries), max(512, index.size // 64), "Finding candidates")
    return out


def best_of(lists: list[Neighbours], count: int, k: int) -> Neighbours:
    """The `k` best of several lists for the same `count` queries."""
    padding = Neighbours.none(count, k)
    records, cosines = (np.hstack(parts) for parts in zip(*lists, padding, strict=True))
    order = np.argsort(-cosines, kind="stable")[:, :k]
    return Neighbours(*(np.take_along_axis(part, order, 1) for part in (records, cosines)))
