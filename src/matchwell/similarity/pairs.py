"""A set of pairs of records: two integer arrays, sorted and without repeats."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from matchwell.runtime import Array
from matchwell.tables.distinct import sorted_distinct


def _keys(first: Array, second: Array) -> Array:
    first, second = np.asarray(first, np.int64), np.asarray(second, np.int64)
    return np.minimum(first, second) << 32 | np.maximum(first, second)


@dataclass(frozen=True)
class Pairs:
    """`left < right` in every pair, which for two tables puts the left table's record first."""

    left: Array
    right: Array

    @classmethod
    def of(cls, first: Array, second: Array) -> "Pairs":
        """From record numbers in any order, dropping repeats and pairs of a record with itself."""
        return cls.from_keys(_keys(first, second)[np.asarray(first) != np.asarray(second)])

    @classmethod
    def from_keys(cls, keys: Array) -> "Pairs":
        keys = sorted_distinct(keys)
        return cls((keys >> 32).astype(np.int32), keys.astype(np.int32))

    @classmethod
    def union(cls, parts: Iterable["Pairs"]) -> "Pairs":
        parts = [cls.none(), *parts]
        return cls.of(
            np.concatenate([part.left for part in parts]),
            np.concatenate([part.right for part in parts]),
        )

    @classmethod
    def none(cls) -> "Pairs":
        return cls(np.empty(0, np.int32), np.empty(0, np.int32))

    def __len__(self) -> int:
        return len(self.left)

    def __getitem__(self, which: Array | slice) -> "Pairs":
        """The pairs under a mask, a slice or ascending positions."""
        return Pairs(self.left[which], self.right[which])

    @cached_property
    def keys(self) -> Array:
        return _keys(self.left, self.right)

    def find(self, first: Array, second: Array) -> Array:
        """The position of each given pair among these, or -1."""
        wanted = _keys(first, second)
        if not len(self):
            return np.full(len(wanted), -1)
        at = np.searchsorted(self.keys, wanted).clip(max=len(self) - 1)
        return np.where(self.keys[at] == wanted, at, -1)
