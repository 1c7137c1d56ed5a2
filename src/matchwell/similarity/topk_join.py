"""The exact k most similar pairs of sets, leaving out pairs that are already known.

Each set lists its tokens from rarest to commonest, so a pair that scores well must meet within
the first few, and the k-th best score so far says how few. As in QJoin (Li 2019, Section 3.4), a
pair is scored only once its prefixes share `q` tokens. Prefixes are `q - 1` tokens longer than
QJoin's, so that the only pairs skipped are those that share fewer than `q` tokens in all. A last
pass finds them, and has work to do only for very small sets.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from matchwell.runtime import Array, kernel
from matchwell.similarity.pairs import Pairs

Measure = Literal["jaccard", "cosine", "dice", "overlap"]
"""Overlap is the number of shared tokens; the others lie between 0 and 1."""

MEASURES = get_args(Measure)
_JACCARD, _COSINE, _DICE = range(3)
_STEPS = 255  # Postings are ordered by their cap, rounded up to one of this many steps.
_NO_LIMIT = 1 << 30


class Sets(NamedTuple):
    """Set s is `tokens[start[s]:start[s + 1]]`, ascending. Low numbers should be rare tokens."""

    start: Array
    tokens: Array
    token_count: int


@dataclass(frozen=True)
class TopPairs:
    pairs: Pairs
    scores: Array


class _Index(NamedTuple):
    """For each token, the sets that have it, those with the highest cap first."""

    start: Array
    owner: Array
    remaining: Array  # The owner's tokens after this one.
    step: Array
    step_size: float


class _Scratch(NamedTuple):
    met: Array  # The sets whose prefixes met the probe's,
    shared: Array  # in how many tokens,
    possible: Array  # and how many more they could share.
    excluded_by: Array
    held_by: Array  # For each token, the last probe that had it.


class _Heap(NamedTuple):
    """The best pairs so far, with the worst of them on top. An empty place scores 0."""

    scores: Array
    keys: Array


@kernel
def _score(measure: int, shared: int, size: int, other_size: int) -> float:
    # One division of whole numbers each, so that equal fractions tie exactly.
    if measure == _JACCARD:
        return shared / (size + other_size - shared)
    if measure == _COSINE:
        return np.sqrt(shared * shared / (size * other_size))
    if measure == _DICE:
        return 2 * shared / (size + other_size)
    return float(shared)


@kernel
def cap(measure: int, size: int, position: int, q: int, most_shared: int) -> float:
    """The best score of a pair whose q-th shared token is at `position` in a set of `size`."""
    shared = min(size, size - position + q - 1, most_shared)
    return _score(measure, shared, size, shared)


@kernel
def _hold(sets: Sets, probe: int, held_by: Array) -> None:
    for at in range(sets.start[probe], sets.start[probe + 1]):
        held_by[sets.tokens[at]] = probe


@kernel
def _count_held(sets: Sets, start: int, stop: int, probe: int, held_by: Array) -> int:
    shared = 0
    for at in range(start, stop):
        shared += held_by[sets.tokens[at]] == probe
    return shared


@kernel
def _score_pairs(
    sets: Sets, measure: int, left: Array, right: Array, held_by: Array, out: Array
) -> None:
    for pair in range(len(left)):
        probe, other = np.int64(left[pair]), right[pair]
        if pair == 0 or probe != left[pair - 1]:
            _hold(sets, probe, held_by)
        start, stop = sets.start[other], sets.start[other + 1]
        shared = _count_held(sets, start, stop, probe, held_by)
        size = sets.start[probe + 1] - sets.start[probe]
        out[pair] = _score(measure, shared, size, stop - start) if shared else 0.0


def similarities(sets: Sets, left: Array, right: Array, measure: Measure = "jaccard") -> Array:
    out = np.empty(len(left))
    held_by = np.full(sets.token_count, -1, np.int32)
    ends = (end.astype(np.int32) for end in (left, right))
    _score_pairs(sets, MEASURES.index(measure), *ends, held_by, out)
    return out


@kernel
def _list_prefixes(
    sets: Sets, first: int, stop: int, measure: int, q: int, floor: float, out: _Index
) -> int:
    """List each prefix token whose cap reaches `floor`, with the token itself in `out.start`."""
    count = 0
    for owner in range(first, stop):
        size = sets.start[owner + 1] - sets.start[owner]
        for position in range(size):
            best = cap(measure, size, position, q, np.int64(_NO_LIMIT))
            if best < floor:
                break
            out.start[count] = sets.tokens[sets.start[owner] + position]
            out.owner[count], out.remaining[count] = owner, size - position - 1
            out.step[count] = min(int(best / out.step_size) + 1, _STEPS)
            count += 1
    return count


@kernel
def _file_postings(listed: _Index, order: Array, cursor: Array, out: _Index) -> None:
    for entry in order:
        at = cursor[listed.start[entry]]
        out.owner[at], out.remaining[at] = listed.owner[entry], listed.remaining[entry]
        out.step[at] = listed.step[entry]
        cursor[listed.start[entry]] += 1


def _build_index(sets: Sets, among: range, measure: int, q: int, floor: float) -> _Index:
    highest = np.diff(sets.start).max() if MEASURES[measure] == "overlap" else 1

    def blank(start: Array, size: int) -> _Index:
        owner, remaining = np.empty((2, size), np.int32)
        return _Index(start, owner, remaining, np.empty(size, np.uint8), highest / (_STEPS - 1))

    room = sets.start[among.stop] - sets.start[among.start]
    listed = blank(np.empty(room, np.int64), room)
    count = _list_prefixes(sets, among.start, among.stop, measure, q, floor, listed)
    sizes = np.bincount(listed.start[:count], minlength=sets.token_count)
    index = blank(np.concatenate([[0], sizes.cumsum()]), count)
    order = np.argsort(~listed.step[:count], kind="stable")
    _file_postings(listed, order, index.start[:-1].copy(), index)
    return index


@kernel
def _is_worse(score: float, key: int, other_score: float, other_key: int) -> bool:
    return score < other_score or (score == other_score and key > other_key)


@kernel
def _offer(heap: _Heap, score: float, key: int) -> None:
    scores, keys = heap
    if not _is_worse(scores[0], keys[0], score, key):
        return
    at = 0
    while 2 * at + 1 < len(scores):
        first, second = 2 * at + 1, min(2 * at + 2, len(scores) - 1)
        child = first + _is_worse(scores[second], keys[second], scores[first], keys[first])
        if not _is_worse(scores[child], keys[child], score, key):
            break
        scores[at], keys[at] = scores[child], keys[child]
        at = child
    scores[at], keys[at] = score, key


@kernel
def _meet(
    index: _Index, token: int, probe: int, remaining: int, bar: float, count: int, work: _Scratch
) -> int:
    """Count `token` for each later set whose prefix has it; return how many sets are now met."""
    least_step = int(bar / index.step_size)
    for at in range(index.start[token], index.start[token + 1]):
        if index.step[at] < least_step:
            break
        other = np.uint32(index.owner[at])
        if other > probe:
            work.met[count] = other
            count += work.shared[other] == 0
            work.shared[other] += 1
            work.possible[other] = min(remaining, index.remaining[at])
    return count


@kernel
def _join(
    sets: Sets,
    index: _Index,
    probes: tuple[int, int],
    excluded: tuple[Array, Array],
    measure: int,
    shared_range: tuple[int, int],
    floor: float,
    work: _Scratch,
    heap: _Heap,
) -> None:
    """Offer the heap each pair that could enter it and shares a number of tokens in the range."""
    q, most_shared = shared_range
    excluded_start, excluded_other = excluded
    for probe in range(*probes):
        bar = heap.scores[0]
        if heap.keys[0] >> 32 < probe:
            # A tie would lose to the pairs held, so a million equal values cost nothing more.
            bar = np.nextafter(bar, np.inf)
        bar = max(bar, floor)
        start, size = sets.start[probe], sets.start[probe + 1] - sets.start[probe]
        count = np.int64(0)
        for position in range(size):
            if cap(measure, size, position, q, most_shared) < bar:
                break
            token = sets.tokens[start + position]
            count = _meet(index, token, probe, size - position - 1, bar, count, work)
        if not count:
            continue
        _hold(sets, probe, work.held_by)
        for at in range(excluded_start[probe], excluded_start[probe + 1]):
            work.excluded_by[excluded_other[at]] = probe
        for at in range(count):
            other = work.met[at]
            shared, work.shared[other] = np.int64(work.shared[other]), 0
            if shared < q or work.excluded_by[other] == probe:
                continue
            first, stop = sets.start[other], sets.start[other + 1]
            at_best = min(shared + work.possible[other], most_shared)
            if _score(measure, at_best, size, stop - first) >= bar:
                shared = _count_held(sets, first, stop, probe, work.held_by)
                score = _score(measure, shared, size, stop - first)
                if score >= bar and shared <= most_shared:
                    _offer(heap, score, probe << 32 | other)


def top_pairs(
    sets: Sets,
    left: range,
    right: range,
    k: int,
    *,
    measure: Measure = "jaccard",
    excluded: Pairs | None = None,
    hints: Pairs | None = None,
    q: int = 2,
) -> TopPairs:
    """The k best pairs that share a token and are not `excluded`. Earlier pairs win ties.

    `right` is the same as `left`, or comes after it. Neither `q` nor `hints` changes the result:
    hints are pairs, not excluded, whose scores tell from the start what is worth looking at.
    """
    code, set_count = MEASURES.index(measure), len(sets.start) - 1
    if not len(sets.tokens):
        return TopPairs(Pairs.none(), np.empty(0))
    floor = 0.0
    if hints is not None and len(hints) >= k:
        floor = np.partition(similarities(sets, hints.left, hints.right, measure), -k)[-k]
    excluded = excluded or Pairs.none()
    by_probe = excluded.left.searchsorted(np.arange(set_count + 1, dtype=np.int32)), excluded.right
    index = _build_index(sets, right, code, q, floor)
    work = _Scratch(
        met=np.empty(set_count + 1, np.int32),
        shared=np.zeros(set_count, np.int32),
        possible=np.empty(set_count, np.int32),
        excluded_by=np.full(set_count, -1, np.int32),
        held_by=np.full(sets.token_count, -1, np.int32),
    )
    heap, probes = _Heap(np.zeros(k), np.full(k, -1)), (left.start, left.stop)
    _join(sets, index, probes, by_probe, code, (q, _NO_LIMIT), floor, work, heap)
    if q > 1:
        _join(sets, index, probes, by_probe, code, (1, q - 1), floor, work, heap)
    order = np.argsort(heap.keys)[(heap.keys < 0).sum() :]
    keys = heap.keys[order]
    return TopPairs(Pairs.of(keys >> 32, keys & 0xFFFFFFFF), heap.scores[order])
