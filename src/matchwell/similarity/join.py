"""Joins through a sorted index, whose cost is known before any pair is made.

Every join has one shape. Records are stored under integer keys, each record asks for some ranges of
keys, and what it finds there is checked. Equal keys, close numbers and prefix filters differ only
in the keys that they choose.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from matchwell.runtime import Array, in_chunks, kernel
from matchwell.similarity.join_bags import Bags
from matchwell.similarity.pairs import Pairs

Check = Callable[[Pairs], Array]

_CHUNK_VISITS = 1_000_000
_SAMPLE_VISITS = 500_000
_LEAST_SAMPLE = 50


class Stored(NamedTuple):
    owner: Array
    key: Array


class Asked(NamedTuple):
    owner: Array
    low: Array
    high: Array  # Included.


@dataclass(frozen=True)
class Lookup:
    """Keys such that, of any two owners that belong together, each asks for a key of the other."""

    stored: Stored
    asked: Asked
    names: pl.Series
    """What the keys stand for: key `k` is `names[k // width]`."""
    width: int = 1

    @classmethod
    def of_equal(cls, asking: Bags, stored: Bags, names: pl.Series) -> "Lookup":
        asked = Asked(asking.owners, asking.items, asking.items)
        return cls(Stored(stored.owners, stored.items), asked, names)

    def held_by(self, asking: Bags, stored: Bags) -> "Lookup":
        """The same keys for the owners of these owners: from values to their records."""

        def spread(holders: Bags, owner: Array, *columns: Array) -> list[Array]:
            count = max(owner.max(initial=0), holders.items.max(initial=0)) + 1
            which, entry = Bags.of(owner, np.arange(len(owner)), count).gather(holders.items)
            return [holders.owners[which], *(column[entry] for column in columns)]

        entries = Stored(*spread(stored, *self.stored)), Asked(*spread(asking, *self.asked))
        return Lookup(*entries, self.names, self.width)


@dataclass(frozen=True)
class Scope:
    """Who may pair with whom: one of `left` with one of `right`, in the same group."""

    left: range
    right: range
    group: Array
    """Of each record; -1 pairs with nothing."""
    keys: tuple[tuple[Array, pl.Series], ...] = ()
    """What the groups were made of: each record's key, and the names of the keys."""

    @classmethod
    def whole(cls, left: range, right: range) -> "Scope":
        return cls(left, right, np.zeros(right.stop, np.int64))

    def narrowed(self, key: Array, names: pl.Series) -> "Scope":
        group = np.unique(self.group * len(names) + key, return_inverse=True)[1]
        group[(self.group < 0) | (key < 0)] = -1
        return Scope(self.left, self.right, group, (*self.keys, (key, names)))

    def admits(self, records: Array, side: range) -> Array:
        return (records >= side.start) & (records < side.stop) & (self.group[records] >= 0)


@dataclass(frozen=True)
class Index:
    """Record `asker[n]` looks at `postings[start[n]:stop[n]]`."""

    postings: Array
    asker: Array
    start: Array
    stop: Array
    label: Array
    names: pl.Series
    scope: Scope

    @classmethod
    def of(cls, lookup: Lookup, scope: Scope) -> "Index":
        kept = scope.admits(lookup.stored.owner, scope.right)
        owner, key = (column[kept] for column in lookup.stored)
        kept = scope.admits(lookup.asked.owner, scope.left)
        asker, low, high = (column[kept] for column in lookup.asked)
        span = len(lookup.names) * lookup.width
        key = scope.group[owner] * span + key
        order = np.argsort(key)
        key, base = key[order], scope.group[asker] * span
        # Searching in order is several times faster, as it stays in the cache.
        turn = np.argsort(base + low)
        start = np.searchsorted(key, (base + low)[turn])
        stop = np.searchsorted(key, (base + high)[turn], side="right")
        useful = stop > start
        turn, postings = turn[useful], owner[order].astype(np.int32)
        label = low[turn] // lookup.width
        return cls(postings, asker[turn], start[useful], stop[useful], label, lookup.names, scope)

    @cached_property
    def visits(self) -> int:
        return int((self.stop - self.start).sum())

    def largest(self, count: int) -> list[tuple[int, tuple[str, ...]]]:
        """The keys that cost most: their visits, and the values that make them up."""
        asks = {"group": self.scope.group[self.asker], "label": self.label, "asker": self.asker}
        keys = (
            pl.DataFrame(asks | {"visits": self.stop - self.start})
            .group_by("group", "label")
            .agg(pl.col("visits").sum(), pl.col("asker").min())
            .sort("visits", "group", "label", descending=[True, False, False])
        )
        found = []
        for _, label, visits, asker in keys.head(count).rows():
            parts = [names[int(key[asker])] for key, names in self.scope.keys]
            found.append((visits, tuple(filter(None, [*parts, self.names[label]]))))
        return found


@kernel
def _walk(
    askers: Array,
    first_ask: Array,
    start: Array,
    stop: Array,
    postings: Array,
    both_ways: bool,
    seen_by: Array,
    left: Array,
    right: Array,
) -> int:
    count = 0
    for asker in askers:
        seen_by[asker] = asker
        least = 0 if both_ways else asker
        for ask in range(first_ask[asker], first_ask[asker + 1]):
            for at in range(start[ask], stop[ask]):
                found = postings[at]
                if found >= least and seen_by[found] != asker:
                    seen_by[found] = asker
                    left[count], right[count] = asker, found
                    count += 1
    return count


class Join:
    """The pairs that any of some indexes finds and that pass `check`."""

    def __init__(self, indexes: Sequence[Index], check: Check) -> None:
        self._check = check
        scope = indexes[0].scope
        self._one_table, self._count = scope.left == scope.right, scope.right.stop
        self._postings = np.concatenate([index.postings for index in indexes])
        offsets = np.cumsum([0, *(len(index.postings) for index in indexes[:-1])])
        offset = offsets.repeat([len(index.asker) for index in indexes])
        asker = np.concatenate([index.asker for index in indexes])
        asks = Bags.of(asker, np.arange(len(asker)), self._count)
        self._first_ask = asks.start
        self._start = (np.concatenate([index.start for index in indexes]) + offset)[asks.items]
        self._stop = (np.concatenate([index.stop for index in indexes]) + offset)[asks.items]
        self._visits_before = np.append(0, (self._stop - self._start).cumsum())[asks.start]
        self._visits = np.diff(self._visits_before)
        self.visits = int(self._visits_before[-1])

    def _found(self, askers: Array, *, both_ways: bool = False) -> Pairs:
        """In no order, which is all the same to a check."""
        left, right = np.empty((2, self._visits[askers].clip(max=self._count).sum()), np.int32)
        seen_by = np.full(self._count, -1, np.int32)
        index = self._first_ask, self._start, self._stop, self._postings
        count = _walk(askers, *index, both_ways, seen_by, left, right)
        found = Pairs(left[:count], right[:count])
        return found[self._check(found)]

    def pairs(self) -> Pairs:
        def work(visits: slice) -> Pairs:
            first, last = np.searchsorted(self._visits_before, [visits.start, visits.stop])
            found = self._found(np.arange(first, last))
            return Pairs.of(found.left, found.right)

        # Each chunk has later askers than the one before, so the whole is in order too.
        parts = in_chunks(work, self.visits, _CHUNK_VISITS, "Blocking")
        left = np.concatenate([part.left for part in parts])
        return Pairs(left, np.concatenate([part.right for part in parts]))

    def estimate(self) -> int:
        """How many pairs there are: counted where that is quick, else from a sample of askers."""
        if self.visits <= _SAMPLE_VISITS:
            return len(self._found(np.arange(self._count)))
        # The pairs of an equality lie with the busy askers, and those of a strict similarity with
        # all alike. Even steps through the root of the visits, in order, serve both.
        askers = np.argsort(self._visits, kind="stable")
        weights = np.sqrt(self._visits)
        reached = weights[askers].cumsum()
        size = max(_LEAST_SAMPLE, int(_SAMPLE_VISITS * reached[-1] / (weights**3).sum()))
        step = reached[-1] / size
        drawn = askers[np.searchsorted(reached, (np.arange(size) + 0.5) * step)]
        found = self._found(np.unique(drawn), both_ways=True)
        counts = np.bincount(found.left, minlength=self._count)[drawn]
        return round((counts / weights[drawn]).sum() * step / (2 if self._one_table else 1))
