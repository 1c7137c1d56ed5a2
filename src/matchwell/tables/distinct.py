"""Number the distinct items of a long column, through 64-bit hashes."""

from typing import NamedTuple

import numpy as np
import polars as pl

from matchwell.runtime import Array, kernel


def sorted_distinct(items: Array) -> Array:
    items = np.sort(items)
    return items[np.append(True, items[1:] != items[:-1])[: len(items)]]


def dense_ranks(keys: Array) -> Array:
    """Each key's place among the distinct keys, which are not negative."""
    order, ranks = keys.argsort(), np.empty(len(keys), np.int32)
    ranks[order] = (np.diff(keys[order], prepend=-1) != 0).cumsum(dtype=np.int32) - 1
    return ranks


def spans(first: Array, stop: Array) -> Array:
    """The numbers of many ranges, one range after another."""
    sizes = stop - first
    return np.arange(sizes.sum()) + np.repeat(stop - sizes.cumsum(), sizes)


@kernel
def _find(hashes: Array, start: Array, shift: np.uint64, wanted: Array, out: Array) -> None:
    # Two passes, so that the processor can wait for many cache misses at once.
    for item in range(len(wanted)):
        out[item] = start[wanted[item] >> shift]
    for item in range(len(wanted)):
        at = np.uint32(out[item])
        while hashes[at] != wanted[item]:
            at += np.uint32(1)
        out[item] = at


@kernel
def _note_starts(hashes: Array, shift: np.uint64, start: Array) -> None:
    for at in range(len(hashes) - 1, -1, -1):
        start[hashes[at] >> shift] = at


class Directory:
    """Finds hashes among sorted ones. They are evenly spread, so the top bits say where to look."""

    def __init__(self, hashes: Array) -> None:
        bits = len(hashes).bit_length() + 1
        self.hashes, self._shift = hashes, np.uint64(64 - bits)
        self._start = np.empty(1 << bits, np.int32)
        _note_starts(hashes, self._shift, self._start)

    def positions(self, wanted: Array) -> Array:
        """All of `wanted` must be there."""
        out = np.empty(len(wanted), np.int32)
        _find(self.hashes, self._start, self._shift, wanted, out)
        return out


class Distinct(NamedTuple):
    cells: pl.Series  # In an order that the order of the rows does not change.
    of_row: Array


def distinct(cells: pl.Series) -> Distinct:
    hashes = cells.hash().to_numpy(writable=True)
    directory = Directory(sorted_distinct(hashes))
    of_row, a_row = directory.positions(hashes), np.empty(len(directory.hashes), np.uint32)
    a_row[of_row] = np.arange(len(of_row), dtype=np.uint32)
    return Distinct(cells.rechunk().gather(a_row), of_row)
