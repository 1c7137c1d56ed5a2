"""Merge records into clusters by average probability, so that one bad edge chains nothing."""

import numpy as np

from matchwell.runtime import Array, each, kernel
from matchwell.similarity.pairs import Pairs

_UNSEEN_WEIGHT = 0.45
_SHARE = 1 << 17  # Pairs for a thread to work on at a time.


@kernel
def _top(parent: Array, record: np.int64) -> np.int64:
    while parent[record] != record:
        parent[record] = parent[parent[record]]
        record = np.int64(parent[record])
    return record


@kernel
def _join(parent: Array, left: Array, right: Array) -> None:
    for pair in range(len(left)):
        a, b = _top(parent, np.int64(left[pair])), _top(parent, np.int64(right[pair]))
        parent[max(a, b)] = min(a, b)
    for record in range(len(parent)):
        parent[record] = parent[parent[record]]


def components(record_count: int, pairs: Pairs) -> Array:
    """For each record, the lowest record that it is connected to."""
    parent = np.arange(record_count, dtype=np.int32)
    _join(parent, *(np.array(end, np.int32) for end in (pairs.left, pairs.right)))
    return parent


def cluster(
    record_count: int,
    pairs: Pairs,
    scores: Array,
    threshold: float,
    *,
    same: Pairs | None = None,
    different: Pairs | None = None,
    stands_for: Array | None = None,
    numbers: Array | None = None,
) -> Array:
    """For each record, the lowest record of its cluster. `same` and `different` always hold.

    Clusters that are each other's best offer merge, all at once, until no average is high enough.
    A record that `stands_for` several brings the others, unseen, into its cluster.
    Records taken from a larger job give their `numbers` there, which settle ties.
    """
    same, different = same or Pairs.none(), different or Pairs.none()
    root = components(record_count, same)
    size = np.bincount(root, stands_for, record_count)
    left = root[np.concatenate([pairs.left, different.left])]
    right = root[np.concatenate([pairs.right, different.right])]
    total = np.concatenate([scores, np.full(len(different), -np.inf, scores.dtype)])
    # No cluster can span two components of the likely pairs, so the pairs between them can go,
    # and each component can be worked on apart from the others.
    likely = total >= threshold
    reach = components(record_count, Pairs(left[likely], right[likely]))
    inside = np.flatnonzero(reach[left] == reach[right])
    known_as = np.arange(record_count, dtype=np.int32) if numbers is None else numbers
    share_count = len(inside) // _SHARE + 1
    share = reach[left[inside]] % share_count

    def work(number: int) -> None:
        own = inside[share == number]
        _merge(left[own], right[own], total[own], threshold, (reach, root, size, known_as))

    each(work, range(share_count))
    return components(record_count, Pairs(root, np.arange(record_count, dtype=np.int32)))


def _merge(
    left: Array, right: Array, total: Array, threshold: float, by_record: tuple[Array, ...]
) -> None:
    """Merge within whole components, changing `root` and `size` for their records alone."""
    reach, root, size, known_as = by_record
    seen: Array = np.ones(len(total))
    active = np.ones(len(total), bool)
    best, is_open = np.empty(len(root), np.int32), np.empty(len(root), bool)
    while True:
        active &= left != right
        keys, at = np.unique(Pairs(left[active], right[active]).keys, return_inverse=True)
        total, seen = (np.bincount(at, sums[active], len(keys)) for sums in (total, seen))
        left, right = keys >> 32, keys & 0xFFFFFFFF
        # Pairs that blocking passed over count against a merge, but only a few of them can:
        # in a cluster of hundreds, most pairs are passed over for want of room.
        unseen = np.minimum(size[left] * size[right] - seen, np.minimum(size[left], size[right]))
        average = total / (seen + _UNSEEN_WEIGHT * unseen.clip(0))
        offers = np.flatnonzero(average >= threshold)
        if not len(offers):
            return
        # With near ties scrambled, a large cluster halves each round instead of shrinking by one.
        named = Pairs(known_as[left[offers]], known_as[right[offers]]).keys
        scramble = named.astype(np.uint64) * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(20)
        hundredths = (100 * average[offers]).round().astype(np.int64)
        offers = offers[np.argsort(scramble.astype(np.int64) - (hundredths << 44))]
        place, ends = np.arange(len(offers), dtype=np.int32), (left[offers], right[offers])
        best[ends[0]] = best[ends[1]] = len(offers)
        for end in ends:
            np.minimum.at(best, end, place)
        merged = offers[(best[ends[0]] == place) & (best[ends[1]] == place)]
        size[left[merged]] += size[right[merged]]
        root[right[merged]] = left[merged]
        is_open[reach[left]] = False
        is_open[reach[ends[0]]] = True
        left, right = root[left], root[right]
        active = is_open[reach[left]]
