"""Sets of integers, one for each owner: a record's values, or a value's words or q-grams."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from matchwell.runtime import Array, kernel


@kernel
def _count_shared(
    start: Array, items: Array, other_start: Array, others: Array, a: Array, b: Array, out: Array
) -> None:
    for pair in range(len(out)):
        at, stop = start[a[pair]], start[a[pair] + 1]
        other_at, other_stop = other_start[b[pair]], other_start[b[pair] + 1]
        shared = 0
        while at < stop and other_at < other_stop:
            ours, theirs = items[at], others[other_at]
            shared += ours == theirs
            at += ours <= theirs
            other_at += ours >= theirs
        out[pair] = shared


@dataclass(frozen=True)
class Bags:
    """Owner `n` has `items[start[n]:start[n + 1]]`, in ascending order."""

    start: Array
    items: Array

    @classmethod
    def of(cls, owners: Array, items: Array, owner_count: int) -> "Bags":
        """From entries in any order, dropping repeats and negative items."""
        keys = np.sort((owners.astype(np.int64) << 32 | items)[items >= 0])
        keys = keys[np.diff(keys, prepend=-1) != 0]
        sizes = np.bincount(keys >> 32, minlength=owner_count)
        return cls(np.append(0, sizes.cumsum()), keys.astype(np.int32))

    def __len__(self) -> int:
        return len(self.start) - 1

    @cached_property
    def sizes(self) -> Array:
        return np.diff(self.start)

    @property
    def owners(self) -> Array:
        """The owner of each item."""
        return np.arange(len(self), dtype=np.int32).repeat(self.sizes)

    @cached_property
    def only(self) -> Array | None:
        """Each owner's one item or -1; None if any has several."""
        if self.sizes.max(initial=0) > 1:
            return None
        only = np.full(len(self), -1, np.int32)
        only[self.sizes == 1] = self.items
        return only

    def gather(self, owners: Array) -> tuple[Array, Array]:
        """All items of `owners`, each after the position of its owner among them."""
        sizes = self.sizes[owners]
        which = np.arange(len(owners)).repeat(sizes)
        offset = self.start[owners] - (sizes.cumsum() - sizes)
        return which, self.items[np.arange(len(which)) + offset[which]]

    def through(self, inner: "Bags") -> "Bags":
        """For each owner, all that its items own in `inner`."""
        which, items = inner.gather(self.items)
        return Bags.of(self.owners[which], items, len(self))

    def shared(self, owners: Array, other: "Bags", other_owners: Array) -> Array:
        """How many items each of `owners` has in common with its counterpart in `other`."""
        counts = np.empty(len(owners), np.int32)
        a, b = owners.astype(np.int32), other_owners.astype(np.int32)
        _count_shared(self.start, self.items, other.start, other.items, a, b, counts)
        return counts


@dataclass(frozen=True)
class Terms:
    """The terms of some texts, numbered from the rarest to the commonest."""

    bags: Bags
    names: pl.Series

    @classmethod
    def of(cls, lists: pl.Series) -> "Terms":
        entries = lists.to_frame("name").with_row_index("text").explode("name").drop_nulls()
        names = entries.group_by("name").len().sort("len", "name").with_row_index("term")
        entries = entries.join(names, on="name")
        bags = Bags.of(entries["text"].to_numpy(), entries["term"].to_numpy(), len(lists))
        return cls(bags, names["name"])


def words_or_grams(texts: pl.Series, q: int | None) -> pl.Series:
    """Each text's words, or its q-grams, padded so that a short text has some too."""
    if q is None:
        return texts.str.split(" ")
    padded = "^" * (q - 1) + pl.col("text") + "$" * (q - 1)
    # Matches do not overlap, so it takes q passes; slicing at each place would be quadratic.
    passes = [padded.str.slice(skip).str.extract_all(f"(?s).{{{q}}}") for skip in range(q)]
    return texts.to_frame("text").select(pl.concat_list(passes)).to_series()
