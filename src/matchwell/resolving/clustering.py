"""Merge records into clusters by average probability, so that one bad edge chains nothing."""

import numpy as np

from matchwell.runtime import Array
from matchwell.similarity.pairs import Pairs

_UNSEEN_WEIGHT = 0.45


def _join(parent: Array, pairs: Pairs) -> Array:
    """Each record's lowest record under `pairs`, taken transitively."""
    while not np.array_equal(parent[pairs.left], parent[pairs.right]):
        ends = parent[pairs.left], parent[pairs.right]
        np.minimum.at(parent, np.maximum(*ends), np.minimum(*ends))
        while not np.array_equal(parent, parent[parent]):
            parent = parent[parent]
    return parent


def components(record_count: int, pairs: Pairs) -> Array:
    """For each record, the lowest record that it is connected to."""
    return _join(np.arange(record_count, dtype=np.int32), pairs)


def cluster(
    record_count: int,
    pairs: Pairs,
    scores: Array,
    threshold: float,
    *,
    same: Pairs | None = None,
    different: Pairs | None = None,
) -> Array:
    """For each record, the lowest record of its cluster. `same` and `different` always hold.

    Clusters that are each other's best offer merge, all at once, until no average is high enough.
    """
    same, different = same or Pairs.none(), different or Pairs.none()
    root = components(record_count, same)
    size = np.bincount(root, minlength=record_count)
    left = root[np.concatenate([pairs.left, different.left])]
    right = root[np.concatenate([pairs.right, different.right])]
    total = np.concatenate([scores, np.full(len(different), -np.inf)])
    seen: Array = np.ones(len(total))
    # No cluster can span two components of the likely pairs, so the pairs between them can go.
    likely = total >= threshold
    reach = components(record_count, Pairs(left[likely], right[likely]))
    active = reach[left] == reach[right]
    while True:
        active &= left != right
        between = Pairs.of(left[active], right[active])
        at = between.find(left[active], right[active])
        total, seen = (np.bincount(at, sums[active], len(between)) for sums in (total, seen))
        left, right = between.left, between.right
        # Pairs that blocking passed over count against a merge, but only a few of them can:
        # in a cluster of hundreds, most pairs are passed over for want of room.
        unseen = np.minimum(size[left] * size[right] - seen, np.minimum(size[left], size[right]))
        average = total / (seen + _UNSEEN_WEIGHT * unseen.clip(0))
        offers = np.flatnonzero(average >= threshold)
        if not len(offers):
            return components(record_count, Pairs(root, np.arange(record_count, dtype=np.int32)))
        # With near ties scrambled, a large cluster halves each round instead of shrinking by one.
        scramble = between.keys[offers].astype(np.uint64) * np.uint64(
            0x9E3779B97F4A7C15
        ) >> np.uint64(20)
        offers = offers[np.lexsort((scramble, -average[offers].round(2)))]
        best = np.full(record_count, len(offers))
        for end in (left, right):
            np.minimum.at(best, end[offers], np.arange(len(offers)))
        place = np.arange(len(offers))
        merged = offers[(best[left[offers]] == place) & (best[right[offers]] == place)]
        size[left[merged]] += size[right[merged]]
        root[right[merged]] = left[merged]
        open_component = np.zeros(record_count, bool)
        open_component[reach[left[offers]]] = True
        left, right = root[left], root[right]
        active = open_component[reach[left]]
